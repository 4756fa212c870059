# Nodes whose local NVMe disks hold images, logs and emptyDir volumes.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: nvme
spec:
  subnetSelectorTerms:
    - name: workers
  localNVMe: Ephemeral
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: nvme
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: nvme}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - key: karpenter.k8s.oci/instance-shape
          operator: In
          values: [VM.DenseIO.E4.Flex, VM.DenseIO.E5.Flex]
