# Keeps half of a Deployment on on-demand. Use it with a NodePool that allows spot and on-demand.
#
# While spot is unavailable the spot half waits, beyond one pod for each step of maxSkew. To let it fall back too,
# raise maxSkew, or run two Deployments: one pinned to on-demand, and one that is free.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: default
spec:
  replicas: 4
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      topologySpreadConstraints:
        - topologyKey: karpenter.sh/capacity-type
          maxSkew: 1
          # Without this, the scheduler sees no skew while there are nodes of one kind only.
          minDomains: 2
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: web}
      containers:
        - name: web
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 500m, memory: 256Mi}
