# A database that is replaced one zone at a time, on weekday nights. Each node's replica must have been Ready for five
# minutes on its new node before the next one goes, and the rollout halts if two in a row do not come back.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: DrainGroup
metadata:
  name: database
spec:
  nodeSelector:
    matchLabels: {tier: database}
  maxConcurrent: 1
  groupBy: [topology.kubernetes.io/zone]
  bucketOrder: Sequential
  windows:
    - {schedule: "0 22 * * 1-5", duration: 6h, timeZone: Europe/Berlin}
  settleFor: 5m
  haltAfterFailures: 2
---
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: database
spec:
  subnetSelectorTerms: [{name: workers}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: database
spec:
  template:
    metadata:
      labels: {tier: database}
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: database}
      taints: [{key: tier, value: database, effect: NoSchedule}]
      requirements:
        # Change the zones to your region's.
        - {key: topology.kubernetes.io/zone, operator: In, values: [PHX-AD-1, PHX-AD-2]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.oci/instance-shape, operator: In, values: [VM.Standard.E4.Flex, VM.Standard.E5.Flex, VM.Standard.E6.Flex]}
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 5m
    # The DrainGroup sets the pace.
    budgets: [{nodes: "100%"}]
---
# A stand-in for your database, which would also have volumeClaimTemplates and a readiness probe.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: database
spec:
  replicas: 4
  serviceName: database
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: database}
  template:
    metadata:
      labels: {app: database}
    spec:
      nodeSelector: {tier: database}
      tolerations: [{key: tier, value: database, effect: NoSchedule}]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: database}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          minDomains: 2
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: database}
      containers:
        - name: database
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "1", memory: 4Gi}
