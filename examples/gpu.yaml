# NVIDIA GPU nodes. For AMD, ask for the manufacturer amd and use the key amd.com/gpu.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: gpu
spec:
  subnetSelectorTerms:
    - name: workers
  bootVolume:
    size: 250Gi
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: gpu
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: gpu}
      requirements:
        - {key: karpenter.k8s.oci/instance-gpu-manufacturer, operator: In, values: [nvidia]}
        - {key: karpenter.k8s.oci/instance-bare-metal, operator: In, values: ["false"]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      # OKE adds this taint to GPU nodes. It stays only because it is declared here.
      taints:
        - {key: nvidia.com/gpu, effect: NoSchedule}
  limits:
    nvidia.com/gpu: 8
