apiVersion: apps/v1
kind: Deployment
metadata:
  name: tocsin-board
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: board}
  template:
    metadata:
      labels: {app.kubernetes.io/component: board}
    spec:
      containers:
        - name: tocsin
          image: tocsin
          args: [board, --host, 0.0.0.0, --port, "8080"]
          envFrom:
            - configMapRef: {name: tocsin}
          env:  # not the whole Secret: the board does not need Kafka's password
            - name: TOCSIN_ARCHIVE
              valueFrom:
                secretKeyRef: {name: tocsin, key: TOCSIN_ARCHIVE}
            - name: TOCSIN_TOKEN
              valueFrom:
                secretKeyRef: {name: tocsin, key: TOCSIN_TOKEN}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "1", memory: 512Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: tocsin-board
spec:
  selector: {app.kubernetes.io/component: board}
  ports:
    - {name: http, port: 80, targetPort: http}
