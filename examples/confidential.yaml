# VMs whose memory is encrypted. OCI sells them on demand only.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: confidential
spec:
  subnetSelectorTerms:
    - name: workers
  platform:
    confidential: true
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: confidential
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: confidential}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - key: karpenter.k8s.oci/instance-shape
          operator: In
          values: [VM.Standard.E3.Flex, VM.Standard.E4.Flex]
