# Prefer E5 although E4 is cheaper, and fall back to E4 and then Standard3.
# Needs the chart value settings.featureGates.nodeOverlay=true.
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata:
  name: prefer-e5
spec:
  requirements:
    - key: karpenter.k8s.oci/instance-shape
      operator: In
      values: [VM.Standard.E5.Flex]
  priceAdjustment: "-40%"
---
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: default
spec:
  subnetSelectorTerms:
    - name: workers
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
          values: [on-demand]
        - key: karpenter.k8s.oci/instance-shape
          operator: In
          values: [VM.Standard.E5.Flex, VM.Standard.E4.Flex, VM.Standard3.Flex]
  disruption:
    consolidateAfter: 5m
