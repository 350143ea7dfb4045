apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: tocsin-worker
spec:
  scaleTargetRef:
    name: tocsin-worker
  minReplicaCount: 2  # never zero: the first post of an incident must not wait for a pod
  maxReplicaCount: 12  # the partition count of the input topic
  triggers:
    - type: kafka
      metadata:
        bootstrapServersFromEnv: TOCSIN_KAFKA
        consumerGroup: tocsin
        topic: tocsin.raw
        lagThreshold: "2000"
        offsetResetPolicy: earliest
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tocsin-worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow  # an outage makes all pods unready, and must not block a drain
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
