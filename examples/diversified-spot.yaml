# Spot over many pools. Launches go to the pool (shape and zone) where this NodePool has the fewest vCPUs.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: default
spec:
  subnetSelectorTerms:
    - name: workers
  spot:
    # Wide enough to take in Standard3, which costs up to 50% more than E4.
    priceTolerancePercent: 55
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
        # With on-demand allowed, pools that are being reclaimed can be left alone.
        - key: karpenter.sh/capacity-type
          operator: In
          values: [spot, on-demand]
        - key: karpenter.k8s.oci/instance-shape
          operator: In
          values: [VM.Standard.E4.Flex, VM.Standard.E5.Flex, VM.Standard.E6.Flex, VM.Standard3.Flex]
        # Small nodes reach more capacity pools, and each takes fewer pods with it.
        - key: karpenter.k8s.oci/instance-ocpus
          operator: Lt
          values: ["5"]
  disruption:
    # Consolidation also moves nodes from on-demand back to spot.
    consolidationPolicy: WhenEmptyOrUnderutilized
    consolidateAfter: 5m
    budgets:
      - nodes: 20%
