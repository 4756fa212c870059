# Launch E5 in any zone although E4 is cheaper, then E4, and then whichever other shape of the NodePool is cheapest.
# Nodes that had to fall back return to a better shape once OCI has it again, one at a time.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: default
spec:
  subnetSelectorTerms:
    - name: workers
  shapePreference:
    order: [VM.Standard.E5.Flex, VM.Standard.E4.Flex]
    moveBack: true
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
        - key: kubernetes.io/arch
          operator: In
          values: [amd64]
  disruption:
    consolidateAfter: 5m
    budgets:
      - nodes: "1"
