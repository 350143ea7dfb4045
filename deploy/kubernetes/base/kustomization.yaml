apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tocsin
resources:
  - worker.yaml
  - scaling.yaml
  - surge.yaml
  - board.yaml
labels:
  - pairs: {app.kubernetes.io/name: tocsin}
    includeSelectors: true
patches:
  - path: hardening.yaml
    target: {kind: Deployment}
images:
  - name: tocsin
    newTag: 0.1.0
# Any option can be set here. Passwords go in the Secret named tocsin: see docs/deploy.md.
configMapGenerator:
  - name: tocsin
    literals:
      # Fully qualified, since KEDA resolves it in its own namespace.
      - TOCSIN_KAFKA=kafka.tocsin.svc.cluster.local:9092
      - TOCSIN_PARTITIONS=12
      - TOCSIN_METRICS_HOST=0.0.0.0
      - TOCSIN_METRICS_PORT=9100
