# Manifests in the format of Oracle's provider. Try: karpenter-oci convert -f examples/migrate/oracle.yaml
apiVersion: oci.oraclecloud.com/v1beta1
kind: OCINodeClass
metadata:
  name: general
spec:
  shapeConfigs:
    - {ocpus: 2, memoryInGbs: 32}
    - {ocpus: 5, memoryInGbs: 30}
  volumeConfig:
    bootVolumeConfig:
      sizeInGBs: 100
      vpusPerGB: 20
      imageConfig:
        imageType: OKEImage
        imageFilter: {osFilter: Oracle Linux, osVersionFilter: "8"}
  networkConfig:
    primaryVnicConfig:
      subnetConfig:
        subnetFilter: {displayName: workers}
      networkSecurityGroupConfigs:
        - networkSecurityGroupFilter: {displayName: workers}
      skipSourceDestCheck: true
  kubeletConfig:
    maxPods: 60
    systemReserved: {cpu: 200m}
  freeformTags: {team: web}
  preBootstrapInitScript: IyEvYmluL2Jhc2gKZWNobyBiZWZvcmUK
  postBootstrapInitScript: IyEvYmluL2Jhc2gKZWNobyBhZnRlcgo=
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: general
spec:
  template:
    spec:
      nodeClassRef:
        group: oci.oraclecloud.com
        kind: OCINodeClass
        name: general
      taints:
        - {key: oci.oraclecloud.com/oke-is-preemptible, value: present, effect: NoSchedule}
      requirements:
        - key: karpenter.sh/capacity-type
          operator: In
          values: [spot, on-demand]
        # The sizes that the web tier was tested on.
        - key: node.kubernetes.io/instance-type
          operator: In
          values: [VM.Standard.E5.Flex.2o.32g.1_1b, VM.Standard.E4.Flex.5o.30g.1_1b]
        - key: oci.oraclecloud.com/baremetal-shape
          operator: DoesNotExist
  limits:
    cpu: 200
