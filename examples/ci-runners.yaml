# Nodes for CI jobs in bare pods, which nothing would restart. A node that has drifted or is due for maintenance takes
# no new jobs, finishes those that it has, and goes.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: ci
spec:
  subnetSelectorTerms: [{name: workers}]
  disruption:
    maintenance: Cordon
    drift: Cordon
    # This long before a maintenance window, the node is evacuated. Jobs still run until just before the window.
    drainBefore: 10m
    postponeMaintenance: true
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: ci
spec:
  template:
    metadata:
      labels: {tier: ci}
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: ci}
      taints: [{key: tier, value: ci, effect: NoSchedule}]
      # Expiry drains a node whatever the policy. New images renew these nodes through drift instead.
      expireAfter: Never
      requirements:
        # Add spot if a job can be run again: a preemption cannot wait for it.
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.oci/instance-shape, operator: In, values: [VM.Standard.E4.Flex, VM.Standard.E5.Flex, VM.Standard.E6.Flex]}
  disruption:
    # Cordon protects only nodes that are due to go. This keeps consolidation from moving jobs on all the others.
    consolidationPolicy: WhenEmpty
    consolidateAfter: 5m
    budgets: [{nodes: "100%"}]
---
# A stand-in for the pods that your runners create.
apiVersion: v1
kind: Pod
metadata:
  name: build
spec:
  restartPolicy: Never
  nodeSelector: {tier: ci}
  tolerations: [{key: tier, value: ci, effect: NoSchedule}]
  containers:
    - name: build
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "1", memory: 2Gi}
