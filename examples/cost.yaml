# Exact sizes, a ceiling on each node's price, and a tag that splits OCI's cost reports by NodePool.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: default
spec:
  subnetSelectorTerms:
    - name: workers
  flex:
    fit: Exact
  maxHourlyPrice: "2.50"
  nodePoolTag: {namespace: finance, key: nodepool}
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
          values: [VM.Standard.E4.Flex, VM.Standard.E5.Flex]
  disruption:
    consolidateAfter: 1m
