# Manifests in the format of Zoom's provider. Try: karpenter-oci convert -f examples/migrate/zoom.yaml
apiVersion: karpenter.k8s.oracle/v1alpha1
kind: OciNodeClass
metadata:
  name: batch
spec:
  vcnId: ocid1.vcn.oc1.phx.aaaaaaaaexample
  imageFamily: OracleOKELinux
  imageSelector:
    - name: Oracle-Linux-8.10-2025.09.16-0-OKE-1.34.1-1330
  subnetSelector:
    - name: workers
  securityGroupSelector:
    - name: workers
  bootConfig:
    bootVolumeSizeInGBs: 80
    bootVolumeVpusPerGB: 10
  blockDevices:
    - {sizeInGBs: 200, vpusPerGB: 10}
  preInstallScript: |
    #!/bin/bash
    echo preparing
  agentList: [Bastion]
  freeFormTags: {team: data}
  kubelet:
    evictionHard: {memory.available: 500Mi}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: batch
spec:
  template:
    metadata:
      labels: {tier: batch}
    spec:
      nodeClassRef:
        group: karpenter.k8s.oracle
        kind: OciNodeClass
        name: batch
      requirements:
        - key: karpenter.sh/capacity-type
          operator: In
          values: [preemptible]
        - key: node.kubernetes.io/instance-type
          operator: In
          values: [VM.Standard.E4.Flex, VM.Standard.E5.Flex]
        - key: karpenter.k8s.oracle/instance-cpu
          operator: In
          values: ["8", "16"]
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 10m
