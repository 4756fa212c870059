# GPU hosts on the RDMA network of a compute cluster, which must be in the nodes' compartment.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: training
spec:
  subnetSelectorTerms:
    - name: workers
  computeClusterSelectorTerms:
    - name: training
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: training
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: training}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - key: karpenter.k8s.oci/instance-shape
          operator: In
          values: [BM.GPU.H100.8]
      taints:
        - {key: nvidia.com/gpu, effect: NoSchedule}
