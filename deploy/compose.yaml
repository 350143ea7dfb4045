# All services on one machine. See docs/deploy.md.
name: tocsin

x-settings: &settings
  TOCSIN_ARCHIVE: postgresql://tocsin@postgres/tocsin
  # Separate from the URL, so that it needs no escaping.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}

x-tocsin: &tocsin
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  mem_limit: 1g
  stop_grace_period: 60s

x-streaming: &streaming
  <<: *tocsin
  environment:
    <<: *settings
    TOCSIN_KAFKA: kafka:19092
    TOCSIN_METRICS_HOST: 0.0.0.0
    TOCSIN_METRICS_PORT: "9100"
  healthcheck:
    test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:9100/readyz')"]
    interval: 10s
    start_period: 60s
  depends_on:
    kafka: {condition: service_healthy}
    postgres: {condition: service_healthy}

services:
  worker:
    <<: *streaming
    command: [worker]
    deploy:
      replicas: 2

  surge:
    <<: *streaming
    command: [surge]

  board:
    <<: *tocsin
    command: [board]
    environment:
      <<: *settings
      TOCSIN_HOST: 0.0.0.0
      TOCSIN_PORT: "8080"
      TOCSIN_TOKEN: ${TOCSIN_TOKEN:?set the board password in deploy/.env}
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8080/healthz')"]
      interval: 10s
    depends_on:
      worker: {condition: service_healthy}  # the workers create the tables

  kafka:
    image: apache/kafka:4.2.2  # not 4.3 or 4.4: see docs/deploy.md
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_NUM_PARTITIONS: "6"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 30s
      start_period: 60s

  postgres:
    image: postgres:17  # a later major version cannot open an existing volume
    restart: unless-stopped
    environment:
      POSTGRES_USER: tocsin
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    shm_size: 256m
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP: the first start runs a temporary server on the Unix socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tocsin]
      interval: 5s
      start_period: 30s

volumes:
  kafka:
  postgres:
