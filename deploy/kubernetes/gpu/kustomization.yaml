# Workers on one GPU each, from the image built with DEVICE=cuda. The other pods use the CPU image.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - path: worker.yaml
  - target: {kind: ScaledObject}
    patch: |
      - {op: replace, path: /spec/minReplicaCount, value: 1}
      - {op: replace, path: /spec/maxReplicaCount, value: 2}
