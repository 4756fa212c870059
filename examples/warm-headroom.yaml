# Keeps room for three pods on on-demand nodes that have already booted. Add it to a NodePool that allows on-demand.
# Needs the chart value settings.featureGates.capacityBuffer=true.
apiVersion: v1
kind: PodTemplate
metadata:
  name: headroom
  namespace: default
template:
  spec:
    # Headroom on spot would go with the nodes that it is there for.
    nodeSelector:
      karpenter.sh/capacity-type: on-demand
    containers:
      # This never runs. Give it the requests of the pods that need the room.
      - name: room
        image: registry.k8s.io/pause:3.10
        resources:
          requests: {cpu: 1500m, memory: 1Gi}
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata:
  name: headroom
  namespace: default
spec:
  podTemplateRef: {name: headroom}
  replicas: 3
