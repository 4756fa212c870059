# Spot that keeps serving when all of it is preempted at once, even if new nodes boot more slowly than the notice allows.
# It needs the stream of preemption notices: settings.streamID.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: default
spec:
  subnetSelectorTerms:
    - name: workers
  # Each node gets just the OCPUs and memory that its pods request.
  flex:
    fit: Exact
  # Stopped on-demand nodes with room for all spot pods. Only their boot volumes are billed.
  standby:
    spotPercent: 100
  # A quarter of each workload, rounded up, runs on on-demand at twice the price, and serves even if no notice comes.
  spot:
    minOnDemandReplicasPercent: 25
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: default}
      requirements:
        - key: karpenter.sh/capacity-type
          operator: In
          values: [spot, on-demand]
        - key: karpenter.k8s.oci/instance-shape
          operator: In
          values: [VM.Standard.E4.Flex, VM.Standard.E5.Flex, VM.Standard.E6.Flex]
        # Karpenter fills the largest size that it may use, so this sets how much one node carries.
        - key: karpenter.k8s.oci/instance-ocpus
          operator: Lt
          values: ["9"]
  limits:
    cpu: 1000
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized
    consolidateAfter: 1m
    budgets:
      - {nodes: 10%, reasons: [Drifted, Unhealthy]}
      # After a storm, both fleets are paid for until the last on-demand node has gone. Each workload keeps its own pace.
      - {nodes: 50%, reasons: [Empty, Underutilized]}
