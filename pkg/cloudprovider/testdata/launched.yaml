BM.GPU.MI300X.8:
  Annotations:
    karpenter.k8s.oci/hourly-price: "48"
    karpenter.k8s.oci/launch: '{"time":"*","instanceType":"BM.GPU.MI300X.8","shape":"BM.GPU.MI300X.8","ocpus":112,"memoryGB":2048,"zone":"PHX-AD-1","capacityType":"reserved","reservationID":"ocid1.capacityreservation.oc1.phx.base","compartmentID":"ocid1.compartment.oc1..aaaaaaaasimcluster","imageID":"*","nodeClassHash":"ddb4541822a945285970ffb2","subnetID":"ocid1.subnet.oc1.phx.aaaaaaaasimworkers","clusterUID":"system"}'
    karpenter.k8s.oci/launch-reasons: '{"zone":"OnlyOffered"}'
    karpenter.k8s.oci/ocinodeclass-hash: ddb4541822a945285970ffb2
    karpenter.k8s.oci/ocinodeclass-hash-version: v1
    karpenter.k8s.oci/work-request-id: '*'
  Labels:
    beta.kubernetes.io/instance-type: BM.GPU.MI300X.8
    karpenter.k8s.oci/capacity-reservation-id: base
    karpenter.k8s.oci/capacity-reservation-slot: f969a9ce63bece67
    karpenter.k8s.oci/instance-bare-metal: "true"
    karpenter.k8s.oci/instance-cpu: "224"
    karpenter.k8s.oci/instance-cpu-manufacturer: intel
    karpenter.k8s.oci/instance-gpu-count: "8"
    karpenter.k8s.oci/instance-gpu-manufacturer: amd
    karpenter.k8s.oci/instance-local-nvme: "30720"
    karpenter.k8s.oci/instance-memory: "2097152"
    karpenter.k8s.oci/instance-ocpus: "112"
    karpenter.k8s.oci/instance-shape: BM.GPU.MI300X.8
    karpenter.k8s.oci/spread-group: a
    karpenter.sh/capacity-type: reserved
    karpenter.sh/nodepool: default
    kubernetes.io/arch: amd64
    kubernetes.io/os: linux
    node.info.ds_proxymux_client: "true"
    node.kubernetes.io/instance-type: BM.GPU.MI300X.8
    oci.oraclecloud.com/fault-domain: '*'
    topology.kubernetes.io/region: phx
    topology.kubernetes.io/zone: PHX-AD-1
  Tags:
    karpenter-oci/cluster: ocid1.cluster.oc1.phx.aaaaaaaasimcluster
    karpenter-oci/nodeclaim-uid: uid-claim-4
    karpenter-oci/nodeclass: default
    karpenter-oci/nodepool: default
    karpenter-oci/origin: system/*
VM.DenseIO.E4.Flex-8-128:
  Annotations:
    karpenter.k8s.oci/hourly-price: "0.80816"
    karpenter.k8s.oci/launch: '{"time":"*","instanceType":"VM.DenseIO.E4.Flex-8-128","shape":"VM.DenseIO.E4.Flex","ocpus":8,"memoryGB":128,"zone":"PHX-AD-1","capacityType":"on-demand","compartmentID":"ocid1.compartment.oc1..aaaaaaaasimcluster","imageID":"*","nodeClassHash":"ddb4541822a945285970ffb2","subnetID":"ocid1.subnet.oc1.phx.aaaaaaaasimworkers","clusterUID":"system"}'
    karpenter.k8s.oci/launch-reasons: '{"zone":"OnlyOffered"}'
    karpenter.k8s.oci/ocinodeclass-hash: ddb4541822a945285970ffb2
    karpenter.k8s.oci/ocinodeclass-hash-version: v1
    karpenter.k8s.oci/work-request-id: '*'
  Labels:
    beta.kubernetes.io/instance-type: VM.DenseIO.E4.Flex-8-128
    karpenter.k8s.oci/instance-bare-metal: "false"
    karpenter.k8s.oci/instance-cpu: "16"
    karpenter.k8s.oci/instance-cpu-manufacturer: amd
    karpenter.k8s.oci/instance-local-nvme: "6800"
    karpenter.k8s.oci/instance-memory: "131072"
    karpenter.k8s.oci/instance-ocpus: "8"
    karpenter.k8s.oci/instance-shape: VM.DenseIO.E4.Flex
    karpenter.k8s.oci/spread-group: a
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/nodepool: default
    kubernetes.io/arch: amd64
    kubernetes.io/os: linux
    node.info.ds_proxymux_client: "true"
    node.kubernetes.io/instance-type: VM.DenseIO.E4.Flex-8-128
    oci.oraclecloud.com/fault-domain: '*'
    topology.kubernetes.io/region: phx
    topology.kubernetes.io/zone: PHX-AD-1
  Tags:
    karpenter-oci/cluster: ocid1.cluster.oc1.phx.aaaaaaaasimcluster
    karpenter-oci/nodeclaim-uid: uid-claim-3
    karpenter-oci/nodeclass: default
    karpenter-oci/nodepool: default
    karpenter-oci/origin: system/*
VM.Standard.E5.Flex-4-32:
  Annotations:
    karpenter.k8s.oci/hourly-price: "0.092"
    karpenter.k8s.oci/launch: '{"time":"*","instanceType":"VM.Standard.E5.Flex-4-32","shape":"VM.Standard.E5.Flex","ocpus":4,"memoryGB":32,"zone":"PHX-AD-1","capacityType":"spot","compartmentID":"ocid1.compartment.oc1..aaaaaaaasimcluster","imageID":"*","nodeClassHash":"ddb4541822a945285970ffb2","subnetID":"ocid1.subnet.oc1.phx.aaaaaaaasimworkers","clusterUID":"system"}'
    karpenter.k8s.oci/launch-reasons: '{"zone":"OnlyOffered"}'
    karpenter.k8s.oci/ocinodeclass-hash: ddb4541822a945285970ffb2
    karpenter.k8s.oci/ocinodeclass-hash-version: v1
    karpenter.k8s.oci/work-request-id: '*'
  Labels:
    beta.kubernetes.io/instance-type: VM.Standard.E5.Flex-4-32
    karpenter.k8s.oci/instance-bare-metal: "false"
    karpenter.k8s.oci/instance-cpu: "8"
    karpenter.k8s.oci/instance-cpu-manufacturer: amd
    karpenter.k8s.oci/instance-memory: "32768"
    karpenter.k8s.oci/instance-ocpus: "4"
    karpenter.k8s.oci/instance-shape: VM.Standard.E5.Flex
    karpenter.k8s.oci/spread-group: b
    karpenter.sh/capacity-type: spot
    karpenter.sh/nodepool: default
    kubernetes.io/arch: amd64
    kubernetes.io/os: linux
    node.info.ds_proxymux_client: "true"
    node.kubernetes.io/instance-type: VM.Standard.E5.Flex-4-32
    oci.oraclecloud.com/fault-domain: '*'
    topology.kubernetes.io/region: phx
    topology.kubernetes.io/zone: PHX-AD-1
  Tags:
    karpenter-oci/cluster: ocid1.cluster.oc1.phx.aaaaaaaasimcluster
    karpenter-oci/nodeclaim-uid: uid-claim-1
    karpenter-oci/nodeclass: default
    karpenter-oci/nodepool: default
    karpenter-oci/origin: system/*
VM.Standard.E5.Flex-4-32-1_2:
  Annotations:
    karpenter.k8s.oci/hourly-price: "0.124"
    karpenter.k8s.oci/launch: '{"time":"*","instanceType":"VM.Standard.E5.Flex-4-32-1_2","shape":"VM.Standard.E5.Flex","ocpus":4,"memoryGB":32,"baseline":"BASELINE_1_2","zone":"PHX-AD-1","capacityType":"on-demand","compartmentID":"ocid1.compartment.oc1..aaaaaaaasimcluster","imageID":"*","nodeClassHash":"ddb4541822a945285970ffb2","subnetID":"ocid1.subnet.oc1.phx.aaaaaaaasimworkers","clusterUID":"system"}'
    karpenter.k8s.oci/launch-reasons: '{"zone":"OnlyOffered"}'
    karpenter.k8s.oci/ocinodeclass-hash: ddb4541822a945285970ffb2
    karpenter.k8s.oci/ocinodeclass-hash-version: v1
    karpenter.k8s.oci/work-request-id: '*'
  Labels:
    beta.kubernetes.io/instance-type: VM.Standard.E5.Flex-4-32-1_2
    karpenter.k8s.oci/instance-bare-metal: "false"
    karpenter.k8s.oci/instance-baseline: BASELINE_1_2
    karpenter.k8s.oci/instance-cpu: "8"
    karpenter.k8s.oci/instance-cpu-manufacturer: amd
    karpenter.k8s.oci/instance-memory: "32768"
    karpenter.k8s.oci/instance-ocpus: "4"
    karpenter.k8s.oci/instance-shape: VM.Standard.E5.Flex
    karpenter.k8s.oci/spread-group: b
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/nodepool: default
    kubernetes.io/arch: amd64
    kubernetes.io/os: linux
    node.info.ds_proxymux_client: "true"
    node.kubernetes.io/instance-type: VM.Standard.E5.Flex-4-32-1_2
    oci.oraclecloud.com/fault-domain: '*'
    topology.kubernetes.io/region: phx
    topology.kubernetes.io/zone: PHX-AD-1
  Tags:
    karpenter-oci/cluster: ocid1.cluster.oc1.phx.aaaaaaaasimcluster
    karpenter-oci/nodeclaim-uid: uid-claim-2
    karpenter-oci/nodeclass: default
    karpenter-oci/nodepool: default
    karpenter-oci/origin: system/*
