# A three-replica database with one NodePool in each availability domain. The DrainGroup spans the three, so a rollout
# or maintenance takes one node at a time, and starts its replacement first. Change the zones to your region's.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: DrainGroup
metadata:
  name: stateful
spec:
  nodeSelector:
    matchLabels: {tier: stateful}
  maxConcurrent: 1
---
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: stateful
spec:
  subnetSelectorTerms: [{name: workers}]
  disruption:
    maintenance: Replace
    postponeMaintenance: true
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: stateful-ad-1
spec:
  template:
    metadata:
      labels: {tier: stateful}
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: stateful}
      taints: [{key: tier, value: stateful, effect: NoSchedule}]
      requirements:
        - {key: topology.kubernetes.io/zone, operator: In, values: [PHX-AD-1]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.oci/instance-shape, operator: In, values: [VM.Standard.E4.Flex, VM.Standard.E5.Flex, VM.Standard.E6.Flex]}
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 5m
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: stateful-ad-2
spec:
  template:
    metadata:
      labels: {tier: stateful}
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: stateful}
      taints: [{key: tier, value: stateful, effect: NoSchedule}]
      requirements:
        - {key: topology.kubernetes.io/zone, operator: In, values: [PHX-AD-2]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.oci/instance-shape, operator: In, values: [VM.Standard.E4.Flex, VM.Standard.E5.Flex, VM.Standard.E6.Flex]}
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 5m
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: stateful-ad-3
spec:
  template:
    metadata:
      labels: {tier: stateful}
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: stateful}
      taints: [{key: tier, value: stateful, effect: NoSchedule}]
      requirements:
        - {key: topology.kubernetes.io/zone, operator: In, values: [PHX-AD-3]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.oci/instance-shape, operator: In, values: [VM.Standard.E4.Flex, VM.Standard.E5.Flex, VM.Standard.E6.Flex]}
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 5m
---
# The group counts nodes. This keeps the next node waiting until the replica that moved is ready again.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: database
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: database}
---
# A stand-in for your database, which would also have volumeClaimTemplates.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: database
spec:
  replicas: 3
  serviceName: database
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: database}
  template:
    metadata:
      labels: {app: database}
    spec:
      nodeSelector: {tier: stateful}
      tolerations: [{key: tier, value: stateful, effect: NoSchedule}]
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          minDomains: 3
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: database}
      containers:
        - name: database
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "1", memory: 4Gi}
