# For a cluster whose pods get their addresses from the VCN.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: default
spec:
  subnetSelectorTerms:
    - name: workers
  podNetwork:
    # Each node takes addresses for all the pods that it could run, as it starts.
    subnetSelectorTerms:
      - name: pods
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
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
        - key: karpenter.k8s.oci/instance-shape
          operator: In
          values: [VM.Standard.E4.Flex, VM.Standard.E5.Flex, VM.Standard.E6.Flex]
