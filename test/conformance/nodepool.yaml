apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
spec:
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized
    consolidateAfter: Never
  template:
    spec:
      requirements:
        - {key: kubernetes.io/os, operator: In, values: [linux]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        # The suites put this limit on KWOK's sizes themselves, and leave other providers to set their own.
        - {key: karpenter.k8s.oci/instance-cpu, operator: Lt, values: ["32"]}
