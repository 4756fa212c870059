# Nodes with further block volumes. The volumes are deleted with their node.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: volumes
spec:
  subnetSelectorTerms:
    - name: workers
  blockVolumes:
    # Pods reach this one through a hostPath volume.
    - {size: 100Gi, vpusPerGB: 20, mountPath: /data}
    # This one is the node's ephemeral storage, in place of the boot volume.
    - {size: 500Gi, mountPath: /var/lib/kubelet}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: volumes
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: volumes}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
        - key: karpenter.k8s.oci/instance-shape
          operator: In
          values: [VM.Standard.E4.Flex, VM.Standard.E5.Flex]
