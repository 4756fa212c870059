# Spot for most of the fleet, and never too much of it in one pool. What is over a share is launched on-demand.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: default
spec:
  subnetSelectorTerms:
    - name: workers
  spot:
    # Whatever happens to spot, three tenths of each NodePool's vCPUs stay.
    maxPercent: 70
    # Even if only one pool has capacity, one reclaim takes no more than this.
    maxPoolPercent: 40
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
        # Shares bind only a NodePool that allows on-demand.
        - key: karpenter.sh/capacity-type
          operator: In
          values: [spot, on-demand]
        - key: karpenter.k8s.oci/instance-shape
          operator: In
          values: [VM.Standard.E4.Flex, VM.Standard.E5.Flex, VM.Standard.E6.Flex]
        # A share is met in whole nodes, so small ones come closer to it.
        - key: karpenter.k8s.oci/instance-ocpus
          operator: Lt
          values: ["5"]
  disruption:
    consolidateAfter: 1m
