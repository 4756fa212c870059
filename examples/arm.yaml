# Arm nodes. The taint keeps away pods whose images are built for x86 only.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: arm
spec:
  subnetSelectorTerms:
    - name: workers
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: arm
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: arm}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [arm64]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
        - {key: karpenter.k8s.oci/instance-cpu, operator: Lt, values: ["17"]}
      taints:
        - {key: example.com/arm, effect: NoSchedule}
