apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: whole
spec:
  compartmentID: ocid1.compartment.oc1..nodes
  subnetSelectorTerms: [{name: workers}]
  assignPublicIP: true
  image: {family: Ubuntu, minAge: 168h}
  bootVolume: {size: 100Gi, vpusPerGB: 20, kmsKeyID: ocid1.key.oc1.phx.own, encryptInTransit: true}
  kubelet:
    clusterDNS: [169.254.20.10]
    maxPods: 60
    podsPerCore: 10
    systemReserved: {cpu: 200m}
    kubeReserved: {memory: 1Gi}
    evictionHard: {memory.available: 5%}
    evictionSoft: {memory.available: 10%}
    evictionSoftGracePeriod: {memory.available: 90s}
    evictionMaxPodGracePeriod: 60
    imageGCHighThresholdPercent: 70
    imageGCLowThresholdPercent: 50
    cpuCFSQuota: false
  userData: |
    #!/bin/sh
    echo hello
  sshAuthorizedKeys: [ssh-ed25519 AAAAC3 one, ssh-ed25519 AAAAC3 two]
  metadata: {role: web}
  freeformTags: {team: web}
  definedTags: {ops: {owner: web}}
  agentPlugins: [{name: Bastion}, {name: Vulnerability Scanning, enabled: false}]
  launchOptions: {bootVolumeType: PARAVIRTUALIZED, remoteDataVolumeType: ISCSI, firmware: UEFI_64, networkType: VFIO, consistentVolumeNaming: true}
