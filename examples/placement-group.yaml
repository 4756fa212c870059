# Nodes that are close together, in the availability domain of a cluster placement group.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: low-latency
spec:
  subnetSelectorTerms:
    - name: workers
  placementGroupSelectorTerms:
    - name: low-latency
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: low-latency
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: low-latency}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - key: karpenter.k8s.oci/instance-shape
          operator: In
          values: [VM.Standard.E4.Flex, VM.Standard.E5.Flex]
