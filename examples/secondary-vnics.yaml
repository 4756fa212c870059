# VCN-native pods on two VNICs, each with its own subnet and security groups. A node takes 48 pods.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: vnics
spec:
  subnetSelectorTerms:
    - name: workers
  podNetwork:
    vnics:
      - subnetSelectorTerms: [{name: pods}]
        ipCount: 32
      - subnetSelectorTerms: [{name: payments}]
        networkSecurityGroupSelectorTerms: [{name: payments}]
        ipCount: 16
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: vnics
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: vnics}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
        - key: karpenter.k8s.oci/instance-shape
          operator: In
          values: [VM.Standard.E4.Flex, VM.Standard.E5.Flex]
