# A NodeClass that shapes the machine: Ubuntu, a week-old image, a larger disk, kubelet settings and user data.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: custom
spec:
  subnetSelectorTerms:
    - name: workers
  image:
    family: Ubuntu
    minAge: 168h
  flex:
    ocpus: [2, 4, 8]
    memoryPerVCPU: [4, 8]
  bootVolume:
    size: 100Gi
  kubelet:
    maxPods: 60
    evictionHard:
      memory.available: 500Mi
  freeformTags:
    team: platform
  userData: |
    #cloud-config
    packages: [nfs-common]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: custom
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: custom}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: karpenter.k8s.oci/instance-shape, operator: In, values: [VM.Standard.E5.Flex]}
