# Nodes with huge pages, further kubelet flags, and a script that runs after the join.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: tuned
spec:
  subnetSelectorTerms:
    - name: workers
  hugepages:
    2Mi: 512
    1Gi: 2
  kubelet:
    extraArgs:
      - --cpu-manager-policy=static
      - --allowed-unsafe-sysctls=net.core.*
  postJoinScript: |
    logger "joined with $(nproc) CPUs"
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: tuned
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: tuned}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
        - key: karpenter.k8s.oci/instance-shape
          operator: In
          values: [VM.Standard.E4.Flex, VM.Standard.E5.Flex]
