"""Temporary databases, topic prefixes and Kafka clusters, for tests and benchmarks."""

import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from kafka import KafkaAdminClient
from sqlalchemy import create_engine, make_url, text

from deploy.services.broker import Broker
from deploy.services.system import ENV_FILE, ServiceError


def read_addresses() -> tuple[str, str]:
    """Return Kafka's host:port and Postgres's URL."""
    if not ENV_FILE.exists():
        raise ServiceError("Kafka and Postgres are not running; run `make services` first")
    variables = dict(line.split("=", 1) for line in ENV_FILE.read_text().splitlines())
    return variables["TOCSIN_KAFKA"], variables["TOCSIN_ARCHIVE"]


@contextmanager
def create_scratch_database(url: str) -> Iterator[str]:
    name, engine = f"test_{uuid.uuid4().hex}", create_engine(url, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.execute(text(f"CREATE DATABASE {name}"))
        try:
            yield make_url(url).set(database=name).render_as_string(hide_password=False)
        finally:
            connection.execute(text(f"DROP DATABASE {name} WITH (FORCE)"))
    engine.dispose()


@contextmanager
def run_scratch_cluster(broker_count: int) -> Iterator[list[Broker]]:
    brokers = Broker.create_cluster(broker_count)
    try:
        with ThreadPoolExecutor(broker_count) as pool:
            list(pool.map(Broker.start, brokers))
        yield brokers
    finally:
        for broker in brokers:
            broker.remove()


@contextmanager
def create_scratch_prefix(servers: str) -> Iterator[str]:
    prefix = f"test-{uuid.uuid4().hex[:12]}"
    try:
        yield prefix
    finally:
        with KafkaAdminClient(bootstrap_servers=servers) as admin:
            if topics := [topic for topic in admin.list_topics() if topic.startswith(prefix)]:
                admin.delete_topics(topics)
