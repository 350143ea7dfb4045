apiVersion: apps/v1
kind: Deployment
metadata:
  name: tocsin-worker
  namespace: tocsin
spec:
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}  # there may be no spare GPU for an extra pod
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: tocsin
          image: tocsin:0.1.0-cuda
          args: [worker, --device, cuda]
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {cpu: "4", memory: 8Gi, nvidia.com/gpu: 1}
