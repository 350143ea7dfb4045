apiVersion: apps/v1
kind: Deployment
metadata:
  name: tocsin-surge
spec:
  replicas: 1  # it must consume every post
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: surge}
  template:
    metadata:
      labels: {app.kubernetes.io/component: surge}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9100"}
    spec:
      containers:
        - name: tocsin
          image: tocsin
          args: [surge]
          envFrom:
            - configMapRef: {name: tocsin}
            - secretRef: {name: tocsin}
          ports:
            - {name: metrics, containerPort: 9100}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 200m, memory: 512Mi}
            limits: {cpu: "1", memory: 1Gi}
