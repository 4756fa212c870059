---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: ocinodeclasses.karpenter.k8s.oci
spec:
  group: karpenter.k8s.oci
  names:
    categories:
    - karpenter
    kind: OCINodeClass
    listKind: OCINodeClassList
    plural: ocinodeclasses
    shortNames:
    - onc
    singular: ocinodeclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: OCINodeClass describes the OCI instances that a NodePool launches.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: OCINodeClassSpec is what the user asks for.
            properties:
              agentPlugins:
                description: Oracle Cloud Agent plugins to turn on or off.
                items:
                  description: AgentPlugin is the state of one Oracle Cloud Agent
                    plugin.
                  properties:
                    enabled:
                      description: Whether it runs. The default is true.
                      type: boolean
                    name:
                      description: The plugin's name as OCI spells it, such as `Bastion`.
                      maxLength: 255
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              assignPublicIP:
                description: Gives each node a public address. The subnets must be
                  public.
                type: boolean
              blockVolumes:
                description: Further volumes, which are made with each instance and
                  deleted with it. They count against its limit of attachments.
                items:
                  description: BlockVolume is a volume that is made with an instance,
                    and deleted with it.
                  properties:
                    kmsKeyID:
                      description: The OCID of the Vault key that encrypts the volume.
                        The default is a key that Oracle manages.
                      maxLength: 255
                      pattern: ^(ocid1\.key\.[a-z0-9._-]+)?$
                      type: string
                    mountPath:
                      description: Where the volume is mounted, as ext4, before the
                        node joins. Without it, the volume is left blank.
                      maxLength: 255
                      type: string
                    size:
                      anyOf:
                      - type: integer
                      - type: string
                      description: From 50Gi to 32Ti. It is rounded up to whole Gi.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: give a size from 50Gi to 32Ti, with its unit
                        rule: type(self) == string && quantity(self).compareTo(quantity('50Gi'))
                          >= 0 && quantity(self).compareTo(quantity('32Ti')) <= 0
                    vpusPerGB:
                      description: 'Performance units: 0 to 120 in steps of 10. The
                        default is 10.'
                      format: int32
                      maximum: 120
                      minimum: 0
                      multipleOf: 10
                      type: integer
                  required:
                  - size
                  type: object
                maxItems: 10
                type: array
              bootVolume:
                description: The boot volume. The root file system is grown to fill
                  it.
                properties:
                  encryptInTransit:
                    description: Encrypts traffic to paravirtualized volumes. Bare
                      metal has none, so it is not offered with this.
                    type: boolean
                  kmsKeyID:
                    description: The OCID of the Vault key that encrypts the volume.
                      The default is a key that Oracle manages.
                    maxLength: 255
                    pattern: ^(ocid1\.key\.[a-z0-9._-]+)?$
                    type: string
                  size:
                    anyOf:
                    - type: integer
                    - type: string
                    description: From 50Gi, the default, to 32Ti. It is rounded up
                      to whole Gi.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: give a size from 50Gi to 32Ti, with its unit
                      rule: type(self) == string && quantity(self).compareTo(quantity('50Gi'))
                        >= 0 && quantity(self).compareTo(quantity('32Ti')) <= 0
                  vpusPerGB:
                    description: 'Performance units: 10, the default, to 120 in steps
                      of 10.'
                    format: int32
                    maximum: 120
                    minimum: 10
                    multipleOf: 10
                    type: integer
                type: object
              capacityReservationSelectorTerms:
                description: Capacity reservations to offer under the capacity type
                  `reserved`.
                items:
                  description: SelectorTerm finds OCI resources by exactly one of
                    id, name and tags. A list of terms selects what any of them finds.
                  properties:
                    compartmentID:
                      description: The compartment to search. The default is the NodeClass's
                        and the cluster's.
                      maxLength: 255
                      pattern: ^ocid1\.(compartment|tenancy)\.[a-z0-9._-]+$
                      type: string
                    id:
                      description: The OCID.
                      maxLength: 255
                      pattern: ^ocid1\.[a-z0-9._-]+$
                      type: string
                    name:
                      description: The exact display name.
                      maxLength: 255
                      minLength: 1
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      description: Tags that must all be present. A key `namespace.key`
                        is a defined tag; the value `*` matches any value.
                      maxProperties: 20
                      minProperties: 1
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of id, name and tags
                    rule: '[has(self.id), has(self.name), has(self.tags)].exists_one(x,
                      x)'
                  - message: compartmentID goes with name or tags; an id needs none
                    rule: '!(has(self.id) && has(self.compartmentID))'
                maxItems: 30
                type: array
              compartmentID:
                description: The compartment of the instances. The default is the
                  cluster's.
                maxLength: 255
                pattern: ^ocid1\.(compartment|tenancy)\.[a-z0-9._-]+$
                type: string
              computeClusterSelectorTerms:
                description: Compute clusters to launch into, one for each availability
                  domain. Only shapes with RDMA are offered.
                items:
                  description: SelectorTerm finds OCI resources by exactly one of
                    id, name and tags. A list of terms selects what any of them finds.
                  properties:
                    compartmentID:
                      description: The compartment to search. The default is the NodeClass's
                        and the cluster's.
                      maxLength: 255
                      pattern: ^ocid1\.(compartment|tenancy)\.[a-z0-9._-]+$
                      type: string
                    id:
                      description: The OCID.
                      maxLength: 255
                      pattern: ^ocid1\.[a-z0-9._-]+$
                      type: string
                    name:
                      description: The exact display name.
                      maxLength: 255
                      minLength: 1
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      description: Tags that must all be present. A key `namespace.key`
                        is a defined tag; the value `*` matches any value.
                      maxProperties: 20
                      minProperties: 1
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of id, name and tags
                    rule: '[has(self.id), has(self.name), has(self.tags)].exists_one(x,
                      x)'
                  - message: compartmentID goes with name or tags; an id needs none
                    rule: '!(has(self.id) && has(self.compartmentID))'
                maxItems: 30
                type: array
              definedTags:
                additionalProperties:
                  additionalProperties:
                    type: string
                  type: object
                description: Defined tags of the instances, by namespace and key.
                  Both must exist in the tenancy.
                type: object
              disruption:
                description: What happens to a node that is due for maintenance or
                  has drifted.
                properties:
                  drainBefore:
                    description: How long before its maintenance window a node is
                      evacuated, whatever runs on it. A DrainGroup's member then waits
                      only for a slot. The default is `30m`.
                    pattern: ^([0-9]{1,5}(\.[0-9]+)?(s|m|h)){1,3}$
                    type: string
                  drift:
                    description: For drifted nodes. The default is `Replace`.
                    enum:
                    - Replace
                    - Cordon
                    type: string
                  maintenance:
                    description: For OCI maintenance events. The default is `Replace`.
                    enum:
                    - Replace
                    - Cordon
                    - Ignore
                    type: string
                  postponeMaintenance:
                    description: Moves the maintenance of a node that is still waiting
                      to a later window, where OCI allows it.
                    type: boolean
                type: object
              flex:
                description: The sizes in which flexible shapes are offered.
                properties:
                  baselines:
                    description: Burstable variants to offer beside the full sizes.
                      They are on-demand only.
                    items:
                      description: Baseline is the share of each OCPU that a burstable
                        instance can always use.
                      enum:
                      - BASELINE_1_8
                      - BASELINE_1_2
                      type: string
                    maxItems: 2
                    type: array
                  fit:
                    description: |-
                      `Grid`, the default, launches the sizes of the grid. `Exact` launches the fewest OCPUs and GB that hold a
                      NodeClaim's pods, and the grid then sets only how large a node can be.
                    enum:
                    - Grid
                    - Exact
                    type: string
                  memoryPerVCPU:
                    description: The GB of memory for each vCPU. The default is 2,
                      4, 8 and 16.
                    items:
                      format: int32
                      maximum: 1024
                      minimum: 1
                      type: integer
                    maxItems: 8
                    type: array
                  ocpus:
                    description: The OCPU counts. The default is 1, 2, 3, 4, 6, 8,
                      12, 16, 24, 32, 48 and 64.
                    items:
                      format: int32
                      maximum: 1024
                      minimum: 1
                      type: integer
                    maxItems: 32
                    type: array
                  sizes:
                    description: The only sizes to offer, in place of a grid. Leave
                      the other fields of `flex` out.
                    items:
                      description: FlexSize is one size of a flexible shape.
                      properties:
                        baseline:
                          description: Makes the size burstable, and so on-demand
                            only.
                          enum:
                          - BASELINE_1_8
                          - BASELINE_1_2
                          type: string
                        memoryGB:
                          description: The memory in GB.
                          format: int32
                          maximum: 65536
                          minimum: 1
                          type: integer
                        ocpus:
                          description: The number of OCPUs.
                          format: int32
                          maximum: 1024
                          minimum: 1
                          type: integer
                      required:
                      - memoryGB
                      - ocpus
                      type: object
                    maxItems: 768
                    type: array
                type: object
              freeformTags:
                additionalProperties:
                  type: string
                description: 'Freeform tags of the instances: at most six, since OCI
                  allows ten and the provider uses four.'
                type: object
              hugepages:
                description: Huge pages to reserve on each node. They are taken off
                  its allocatable memory.
                properties:
                  1Gi:
                    description: Pages of 1 GiB, which pods request as `hugepages-1Gi`.
                      Arm shapes are not offered with these.
                    format: int32
                    maximum: 8192
                    minimum: 0
                    type: integer
                  2Mi:
                    description: Pages of 2 MiB, which pods request as `hugepages-2Mi`.
                    format: int32
                    maximum: 4194304
                    minimum: 0
                    type: integer
                type: object
              image:
                default: {}
                description: The operating system of the nodes.
                properties:
                  family:
                    description: How the node is joined to the cluster. The default
                      is `OracleLinux`.
                    enum:
                    - OracleLinux
                    - Ubuntu
                    - Custom
                    type: string
                  minAge:
                    default: 72h
                    description: |-
                      How old an image must be before it is used, or `0s` for no wait. The default is `72h`, which does not hold back an
                      image that is in use already, or that has no older one to stand in for it. It does not apply to an image selected by id.
                    pattern: ^([0-9]{1,5}(\.[0-9]+)?(s|m|h)){1,3}$
                    type: string
                  osVersion:
                    description: |-
                      The release of the operating system whose OKE images nodes follow, such as `"9"` for Oracle Linux or `"22.04"`
                      for Ubuntu. The default is Oracle Linux 8, or the newest Ubuntu. It does not apply to selectorTerms.
                    maxLength: 32
                    type: string
                  selectorTerms:
                    description: The images to use. Without any, nodes follow the
                      newest OKE image for the cluster's version.
                    items:
                      description: SelectorTerm finds OCI resources by exactly one
                        of id, name and tags. A list of terms selects what any of
                        them finds.
                      properties:
                        compartmentID:
                          description: The compartment to search. The default is the
                            NodeClass's and the cluster's.
                          maxLength: 255
                          pattern: ^ocid1\.(compartment|tenancy)\.[a-z0-9._-]+$
                          type: string
                        id:
                          description: The OCID.
                          maxLength: 255
                          pattern: ^ocid1\.[a-z0-9._-]+$
                          type: string
                        name:
                          description: The exact display name.
                          maxLength: 255
                          minLength: 1
                          type: string
                        tags:
                          additionalProperties:
                            type: string
                          description: Tags that must all be present. A key `namespace.key`
                            is a defined tag; the value `*` matches any value.
                          maxProperties: 20
                          minProperties: 1
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: give exactly one of id, name and tags
                        rule: '[has(self.id), has(self.name), has(self.tags)].exists_one(x,
                          x)'
                      - message: compartmentID goes with name or tags; an id needs
                          none
                        rule: '!(has(self.id) && has(self.compartmentID))'
                    maxItems: 30
                    type: array
                type: object
                x-kubernetes-validations:
                - message: family Custom needs selectorTerms that name the image
                  rule: '!has(self.family) || self.family != ''Custom'' || (has(self.selectorTerms)
                    && size(self.selectorTerms) > 0)'
              kubelet:
                description: Kubelet settings. Karpenter's prediction of a node's
                  allocatable resources follows them.
                properties:
                  clusterDNS:
                    description: The addresses of the cluster's DNS. The default is
                      that of the Service kube-dns.
                    items:
                      type: string
                    maxItems: 3
                    type: array
                  cpuCFSQuota:
                    description: Whether CPU limits are enforced.
                    type: boolean
                  evictionHard:
                    additionalProperties:
                      type: string
                    description: Hard eviction thresholds by signal, as quantities
                      or percentages. They are laid over the kubelet's defaults.
                    type: object
                  evictionMaxPodGracePeriod:
                    description: The longest grace period, in seconds, of a pod that
                      is evicted for a soft threshold.
                    format: int32
                    minimum: 0
                    type: integer
                  evictionSoft:
                    additionalProperties:
                      type: string
                    description: Soft eviction thresholds by signal. Each needs a
                      grace period.
                    type: object
                  evictionSoftGracePeriod:
                    additionalProperties:
                      type: string
                    description: How long each soft threshold may be crossed, such
                      as `90s`.
                    type: object
                  extraArgs:
                    description: |-
                      Further flags, one in each entry, such as `--pod-max-pids=4096`. Those that change a node's resources or its
                      registration are refused.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 64
                    type: array
                  imageGCHighThresholdPercent:
                    description: The disk use at which images are always collected.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  imageGCLowThresholdPercent:
                    description: The disk use below which images are never collected.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  kubeReserved:
                    additionalProperties:
                      type: string
                    description: Reserved for Kubernetes' daemons, with the same keys.
                      The default grows with the size.
                    type: object
                  maxPods:
                    description: |-
                      The most pods on a node. The default is 110. With VCN-native pods the size's VNICs may allow fewer, and
                      OKE's flannel allows 125. With `podNetwork.vnics`, the default and the limit is the sum of their addresses.
                    format: int32
                    maximum: 1024
                    minimum: 1
                    type: integer
                  podsPerCore:
                    description: The most pods for each vCPU. 0 sets no limit.
                    format: int32
                    maximum: 1024
                    minimum: 0
                    type: integer
                  systemReserved:
                    additionalProperties:
                      type: string
                    description: 'Reserved for the operating system: cpu, memory,
                      ephemeral-storage and pid. The default is 100m and 100Mi.'
                    type: object
                type: object
                x-kubernetes-validations:
                - message: imageGCHighThresholdPercent must be above imageGCLowThresholdPercent
                  rule: '!has(self.imageGCHighThresholdPercent) || !has(self.imageGCLowThresholdPercent)
                    || self.imageGCHighThresholdPercent > self.imageGCLowThresholdPercent'
              launchOptions:
                description: Overrides of the image's launch options.
                properties:
                  bootVolumeType:
                    description: How the boot volume is attached.
                    enum:
                    - ISCSI
                    - SCSI
                    - IDE
                    - VFIO
                    - PARAVIRTUALIZED
                    type: string
                  consistentVolumeNaming:
                    description: Whether volumes keep their device paths across reboots.
                    type: boolean
                  firmware:
                    description: The firmware.
                    enum:
                    - BIOS
                    - UEFI_64
                    type: string
                  networkType:
                    description: The kind of network interface.
                    enum:
                    - E1000
                    - VFIO
                    - PARAVIRTUALIZED
                    type: string
                  remoteDataVolumeType:
                    description: How block volumes are attached.
                    enum:
                    - ISCSI
                    - SCSI
                    - IDE
                    - VFIO
                    - PARAVIRTUALIZED
                    type: string
                type: object
              localNVMe:
                description: With `Ephemeral`, a shape's local disks hold the kubelet's
                  files, images and logs. The default leaves them alone.
                enum:
                - Ephemeral
                type: string
              maxHourlyPrice:
                description: The most that one node may cost an hour, in USD, such
                  as `"2.50"`. Running nodes that cost more stay.
                maxLength: 20
                type: string
                x-kubernetes-validations:
                - message: give a positive number of US dollars, in quotes and with
                    no currency sign, such as '2.50'
                  rule: self.matches('^[0-9]*[.]?[0-9]+$') && self.matches('[1-9]')
              metadata:
                additionalProperties:
                  type: string
                description: Further instance metadata. Keys that the provider sets
                  itself are refused.
                maxProperties: 100
                type: object
              networkSecurityGroupSelectorTerms:
                description: The network security groups of the nodes. OCI allows
                  five.
                items:
                  description: SelectorTerm finds OCI resources by exactly one of
                    id, name and tags. A list of terms selects what any of them finds.
                  properties:
                    compartmentID:
                      description: The compartment to search. The default is the NodeClass's
                        and the cluster's.
                      maxLength: 255
                      pattern: ^ocid1\.(compartment|tenancy)\.[a-z0-9._-]+$
                      type: string
                    id:
                      description: The OCID.
                      maxLength: 255
                      pattern: ^ocid1\.[a-z0-9._-]+$
                      type: string
                    name:
                      description: The exact display name.
                      maxLength: 255
                      minLength: 1
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      description: Tags that must all be present. A key `namespace.key`
                        is a defined tag; the value `*` matches any value.
                      maxProperties: 20
                      minProperties: 1
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of id, name and tags
                    rule: '[has(self.id), has(self.name), has(self.tags)].exists_one(x,
                      x)'
                  - message: compartmentID goes with name or tags; an id needs none
                    rule: '!(has(self.id) && has(self.compartmentID))'
                maxItems: 30
                type: array
              nodePoolTag:
                description: A defined tag whose value on each instance is the name
                  of its NodePool, for OCI's cost reports. It must exist in the tenancy.
                properties:
                  key:
                    description: The tag's key in that namespace.
                    maxLength: 100
                    minLength: 1
                    type: string
                  namespace:
                    description: The tag namespace.
                    maxLength: 100
                    minLength: 1
                    type: string
                required:
                - key
                - namespace
                type: object
              placementGroupSelectorTerms:
                description: Cluster placement groups to launch into, one for each
                  availability domain. Other domains are not offered.
                items:
                  description: SelectorTerm finds OCI resources by exactly one of
                    id, name and tags. A list of terms selects what any of them finds.
                  properties:
                    compartmentID:
                      description: The compartment to search. The default is the NodeClass's
                        and the cluster's.
                      maxLength: 255
                      pattern: ^ocid1\.(compartment|tenancy)\.[a-z0-9._-]+$
                      type: string
                    id:
                      description: The OCID.
                      maxLength: 255
                      pattern: ^ocid1\.[a-z0-9._-]+$
                      type: string
                    name:
                      description: The exact display name.
                      maxLength: 255
                      minLength: 1
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      description: Tags that must all be present. A key `namespace.key`
                        is a defined tag; the value `*` matches any value.
                      maxProperties: 20
                      minProperties: 1
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of id, name and tags
                    rule: '[has(self.id), has(self.name), has(self.tags)].exists_one(x,
                      x)'
                  - message: compartmentID goes with name or tags; an id needs none
                    rule: '!(has(self.id) && has(self.compartmentID))'
                maxItems: 30
                type: array
              platform:
                description: Shielded and confidential instances, and SMT. Only the
                  shapes that support the choice are offered.
                properties:
                  confidential:
                    description: Encrypts the instance's memory. Such instances are
                      on-demand only.
                    type: boolean
                  measuredBoot:
                    description: Records the boot in a Trusted Platform Module. Only
                      VMs have it.
                    type: boolean
                  secureBoot:
                    description: Lets only signed boot loaders, kernels and drivers
                      run.
                    type: boolean
                  smt:
                    description: Whether each x86 core runs two threads. The default
                      is true. With false, an OCPU is one vCPU at the same price.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: 'OCI does not combine confidential with secureBoot or measuredBoot:
                    choose one kind'
                  rule: '!(has(self.confidential) && self.confidential && (has(self.secureBoot)
                    && self.secureBoot || has(self.measuredBoot) && self.measuredBoot))'
              podNetwork:
                description: Where pods get their addresses. A cluster with VCN-native
                  pod networking needs it; others ignore it.
                properties:
                  networkSecurityGroupSelectorTerms:
                    description: The network security groups of the pods. OCI allows
                      five.
                    items:
                      description: SelectorTerm finds OCI resources by exactly one
                        of id, name and tags. A list of terms selects what any of
                        them finds.
                      properties:
                        compartmentID:
                          description: The compartment to search. The default is the
                            NodeClass's and the cluster's.
                          maxLength: 255
                          pattern: ^ocid1\.(compartment|tenancy)\.[a-z0-9._-]+$
                          type: string
                        id:
                          description: The OCID.
                          maxLength: 255
                          pattern: ^ocid1\.[a-z0-9._-]+$
                          type: string
                        name:
                          description: The exact display name.
                          maxLength: 255
                          minLength: 1
                          type: string
                        tags:
                          additionalProperties:
                            type: string
                          description: Tags that must all be present. A key `namespace.key`
                            is a defined tag; the value `*` matches any value.
                          maxProperties: 20
                          minProperties: 1
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: give exactly one of id, name and tags
                        rule: '[has(self.id), has(self.name), has(self.tags)].exists_one(x,
                          x)'
                      - message: compartmentID goes with name or tags; an id needs
                          none
                        rule: '!(has(self.id) && has(self.compartmentID))'
                    maxItems: 30
                    type: array
                  subnetSelectorTerms:
                    description: The subnets of the pods.
                    items:
                      description: SelectorTerm finds OCI resources by exactly one
                        of id, name and tags. A list of terms selects what any of
                        them finds.
                      properties:
                        compartmentID:
                          description: The compartment to search. The default is the
                            NodeClass's and the cluster's.
                          maxLength: 255
                          pattern: ^ocid1\.(compartment|tenancy)\.[a-z0-9._-]+$
                          type: string
                        id:
                          description: The OCID.
                          maxLength: 255
                          pattern: ^ocid1\.[a-z0-9._-]+$
                          type: string
                        name:
                          description: The exact display name.
                          maxLength: 255
                          minLength: 1
                          type: string
                        tags:
                          additionalProperties:
                            type: string
                          description: Tags that must all be present. A key `namespace.key`
                            is a defined tag; the value `*` matches any value.
                          maxProperties: 20
                          minProperties: 1
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: give exactly one of id, name and tags
                        rule: '[has(self.id), has(self.name), has(self.tags)].exists_one(x,
                          x)'
                      - message: compartmentID goes with name or tags; an id needs
                          none
                        rule: '!(has(self.id) && has(self.compartmentID))'
                    maxItems: 30
                    type: array
                  vnics:
                    description: |-
                      Secondary VNICs with subnets and security groups of their own, in place of the two other fields. A node takes a pod
                      for each of their addresses, and sizes with too few VNICs are not offered.
                    items:
                      description: PodVNIC is a secondary VNIC from which VCN-native
                        pods get their addresses.
                      properties:
                        ipCount:
                          description: How many pod addresses it has. The default
                            is 32, and a node can have 256 in all.
                          enum:
                          - 1
                          - 2
                          - 4
                          - 8
                          - 16
                          - 32
                          - 64
                          - 128
                          - 256
                          format: int32
                          type: integer
                        networkSecurityGroupSelectorTerms:
                          description: The network security groups of the VNIC. OCI
                            allows five.
                          items:
                            description: SelectorTerm finds OCI resources by exactly
                              one of id, name and tags. A list of terms selects what
                              any of them finds.
                            properties:
                              compartmentID:
                                description: The compartment to search. The default
                                  is the NodeClass's and the cluster's.
                                maxLength: 255
                                pattern: ^ocid1\.(compartment|tenancy)\.[a-z0-9._-]+$
                                type: string
                              id:
                                description: The OCID.
                                maxLength: 255
                                pattern: ^ocid1\.[a-z0-9._-]+$
                                type: string
                              name:
                                description: The exact display name.
                                maxLength: 255
                                minLength: 1
                                type: string
                              tags:
                                additionalProperties:
                                  type: string
                                description: Tags that must all be present. A key
                                  `namespace.key` is a defined tag; the value `*`
                                  matches any value.
                                maxProperties: 20
                                minProperties: 1
                                type: object
                            type: object
                            x-kubernetes-validations:
                            - message: give exactly one of id, name and tags
                              rule: '[has(self.id), has(self.name), has(self.tags)].exists_one(x,
                                x)'
                            - message: compartmentID goes with name or tags; an id
                                needs none
                              rule: '!(has(self.id) && has(self.compartmentID))'
                          maxItems: 30
                          type: array
                        subnetSelectorTerms:
                          description: The subnets of the VNIC. A launch uses the
                            first that serves its availability domain and is not full.
                          items:
                            description: SelectorTerm finds OCI resources by exactly
                              one of id, name and tags. A list of terms selects what
                              any of them finds.
                            properties:
                              compartmentID:
                                description: The compartment to search. The default
                                  is the NodeClass's and the cluster's.
                                maxLength: 255
                                pattern: ^ocid1\.(compartment|tenancy)\.[a-z0-9._-]+$
                                type: string
                              id:
                                description: The OCID.
                                maxLength: 255
                                pattern: ^ocid1\.[a-z0-9._-]+$
                                type: string
                              name:
                                description: The exact display name.
                                maxLength: 255
                                minLength: 1
                                type: string
                              tags:
                                additionalProperties:
                                  type: string
                                description: Tags that must all be present. A key
                                  `namespace.key` is a defined tag; the value `*`
                                  matches any value.
                                maxProperties: 20
                                minProperties: 1
                                type: object
                            type: object
                            x-kubernetes-validations:
                            - message: give exactly one of id, name and tags
                              rule: '[has(self.id), has(self.name), has(self.tags)].exists_one(x,
                                x)'
                            - message: compartmentID goes with name or tags; an id
                                needs none
                              rule: '!(has(self.id) && has(self.compartmentID))'
                          maxItems: 30
                          minItems: 1
                          type: array
                      required:
                      - subnetSelectorTerms
                      type: object
                    maxItems: 16
                    type: array
                type: object
              postJoinScript:
                description: A script that runs once, as root, after the kubelet has
                  been started. Without a `#!` line, bash runs it.
                maxLength: 262144
                type: string
              shapePreference:
                description: Shapes to launch ahead of cheaper ones.
                properties:
                  moveBack:
                    description: Replaces a node when a shape that is earlier in the
                      order has capacity again, even at a higher price.
                    type: boolean
                  order:
                    description: |-
                      Shapes such as `VM.Standard.E5.Flex`, best first. Within each capacity type, every zone of one is tried before the
                      next, and shapes that are not listed follow by price. Letter case and surrounding spaces do not matter.
                    items:
                      maxLength: 255
                      type: string
                    maxItems: 20
                    type: array
                type: object
              spot:
                description: How spot launches are spread.
                properties:
                  maxPercent:
                    description: |-
                      The most of each NodePool's vCPUs that may be spot, in percent. The rest is launched on-demand. It binds only
                      NodePools that allow on-demand. The default is 100.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  maxPoolPercent:
                    description: The same for any one capacity pool. The default is
                      100.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  minOnDemandReplicasPercent:
                    description: |-
                      The least of each Deployment and StatefulSet of two replicas or more that is kept off spot, in percent and rounded
                      up. It binds only NodePools that allow on-demand. The default is 0.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  priceTolerancePercent:
                    description: Launches are spread over the capacity pools that
                      cost at most this much more than the cheapest. The default is
                      30.
                    format: int32
                    maximum: 1000
                    minimum: 0
                    type: integer
                type: object
              sshAuthorizedKeys:
                description: Public keys that may log in over SSH.
                items:
                  maxLength: 8192
                  type: string
                maxItems: 32
                type: array
              standby:
                description: Stopped on-demand nodes, which start faster than new
                  ones boot. Only their volumes are billed.
                properties:
                  maxAge:
                    description: How long a standby node is kept before it is replaced.
                      The default is `168h`.
                    maxLength: 40
                    pattern: ^([0-9]{1,5}(\.[0-9]+)?(s|m|h)){1,3}$
                    type: string
                    x-kubernetes-validations:
                    - message: give at least 30s, such as 168h; to keep no standby
                        nodes, remove standby
                      rule: duration(self) >= duration('30s')
                  minNodes:
                    description: Keeps at least this many for each NodePool that allows
                      on-demand. The default is 0.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  spotPercent:
                    description: Keeps enough standby nodes to take this share of
                      each NodePool's spot pods, in percent. The default is 0.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                type: object
              subnetSelectorTerms:
                description: The subnets of the nodes. A launch uses one that serves
                  its availability domain, and moves on when it is full.
                items:
                  description: SelectorTerm finds OCI resources by exactly one of
                    id, name and tags. A list of terms selects what any of them finds.
                  properties:
                    compartmentID:
                      description: The compartment to search. The default is the NodeClass's
                        and the cluster's.
                      maxLength: 255
                      pattern: ^ocid1\.(compartment|tenancy)\.[a-z0-9._-]+$
                      type: string
                    id:
                      description: The OCID.
                      maxLength: 255
                      pattern: ^ocid1\.[a-z0-9._-]+$
                      type: string
                    name:
                      description: The exact display name.
                      maxLength: 255
                      minLength: 1
                      type: string
                    tags:
                      additionalProperties:
                        type: string
                      description: Tags that must all be present. A key `namespace.key`
                        is a defined tag; the value `*` matches any value.
                      maxProperties: 20
                      minProperties: 1
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of id, name and tags
                    rule: '[has(self.id), has(self.name), has(self.tags)].exists_one(x,
                      x)'
                  - message: compartmentID goes with name or tags; an id needs none
                    rule: '!(has(self.id) && has(self.compartmentID))'
                maxItems: 30
                minItems: 1
                type: array
              userData:
                description: |-
                  A shell script, cloud-config or MIME multipart that runs before the node joins. With the image family
                  `Custom` it is a Go template, and the whole of the user data.
                maxLength: 262144
                type: string
            required:
            - subnetSelectorTerms
            type: object
            x-kubernetes-validations:
            - message: image.family Custom needs userData that joins the node to the
                cluster
              rule: '!has(self.image) || !has(self.image.family) || self.image.family
                != ''Custom'' || (has(self.userData) && size(self.userData) > 0)'
            - message: give at most one of capacityReservationSelectorTerms, placementGroupSelectorTerms
                and computeClusterSelectorTerms
              rule: '[has(self.capacityReservationSelectorTerms) && size(self.capacityReservationSelectorTerms)
                > 0, has(self.placementGroupSelectorTerms) && size(self.placementGroupSelectorTerms)
                > 0, has(self.computeClusterSelectorTerms) && size(self.computeClusterSelectorTerms)
                > 0].filter(x, x).size() <= 1'
          status:
            description: OCINodeClassStatus is what the selectors found, and what
              cannot be launched at present.
            properties:
              capacityReservations:
                description: One entry for each configuration of each reservation.
                items:
                  description: CapacityReservation is the part of a reservation that
                    holds one instance type.
                  properties:
                    faultDomain:
                      description: The fault domain, if the reservation names one.
                      type: string
                    id:
                      description: The OCID.
                      type: string
                    instanceType:
                      description: The instance type that is reserved.
                      type: string
                    name:
                      description: The display name.
                      type: string
                    reserved:
                      description: How many instances are reserved.
                      format: int32
                      type: integer
                    used:
                      description: How many of them were in use at the last reading.
                      format: int32
                      type: integer
                    zone:
                      description: The zone, for a resource that is bound to one.
                      type: string
                  required:
                  - id
                  - instanceType
                  - reserved
                  - used
                  type: object
                type: array
              compartmentIDs:
                description: |-
                  The compartments, other than the cluster's, that may hold instances of the NodeClass. One that it no longer names
                  stays until it is empty.
                items:
                  type: string
                type: array
              conditions:
                description: Whether the NodeClass can be used, and if not, why.
                items:
                  description: Condition aliases the upstream type and adds additional
                    helper methods
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              images:
                description: The images. A launch uses the first that fits its shape.
                  While ImagesReady is false, these are the last that were accepted.
                items:
                  description: Resource is an OCI resource that a selector found.
                  properties:
                    id:
                      description: The OCID.
                      type: string
                    name:
                      description: The display name.
                      type: string
                    zone:
                      description: The zone, for a resource that is bound to one.
                      type: string
                  required:
                  - id
                  type: object
                type: array
              networkSecurityGroups:
                description: The network security groups of the nodes.
                items:
                  description: Resource is an OCI resource that a selector found.
                  properties:
                    id:
                      description: The OCID.
                      type: string
                    name:
                      description: The display name.
                      type: string
                    zone:
                      description: The zone, for a resource that is bound to one.
                      type: string
                  required:
                  - id
                  type: object
                type: array
              placementGroups:
                description: The cluster placement groups or compute clusters.
                items:
                  description: Resource is an OCI resource that a selector found.
                  properties:
                    id:
                      description: The OCID.
                      type: string
                    name:
                      description: The display name.
                      type: string
                    zone:
                      description: The zone, for a resource that is bound to one.
                      type: string
                  required:
                  - id
                  type: object
                type: array
              podNetworkSecurityGroups:
                description: The network security groups of VCN-native pods.
                items:
                  description: Resource is an OCI resource that a selector found.
                  properties:
                    id:
                      description: The OCID.
                      type: string
                    name:
                      description: The display name.
                      type: string
                    zone:
                      description: The zone, for a resource that is bound to one.
                      type: string
                  required:
                  - id
                  type: object
                type: array
              podSubnets:
                description: The subnets of VCN-native pods.
                items:
                  description: Resource is an OCI resource that a selector found.
                  properties:
                    id:
                      description: The OCID.
                      type: string
                    name:
                      description: The display name.
                      type: string
                    zone:
                      description: The zone, for a resource that is bound to one.
                      type: string
                  required:
                  - id
                  type: object
                type: array
              rollouts:
                description: The changes that have left nodes out of date.
                items:
                  description: Rollout is the replacement of nodes after a change
                    to the NodeClass, or to what its selectors find.
                  properties:
                    canaries:
                      description: The NodeClaims that drift first.
                      items:
                        type: string
                      type: array
                    hardware:
                      description: |-
                        The kind of machine on which the change must be proven, if not any: such as `arm64` or `amd64/nvidia` for a new
                        image, and `local-nvme` or `bare-metal` for a NodeClass with further disks.
                      type: string
                    proven:
                      description: Whether the change has made a working node. Until
                        it has, only the canaries drift.
                      type: boolean
                    revision:
                      description: Identifies what the NodeClass launches now.
                      type: string
                  required:
                  - proven
                  - revision
                  type: object
                type: array
              standbyNodes:
                description: The standby nodes. The controller has no other record
                  of them.
                items:
                  description: StandbyNode is an instance that the controller has
                    stopped, in order to start it later.
                  properties:
                    hourlyPrice:
                      description: The list price of its volumes, in USD an hour.
                      type: string
                    instanceID:
                      description: The OCID of the instance.
                      type: string
                    instanceType:
                      description: The instance type.
                      type: string
                    launch:
                      description: What was asked of OCI at its launch, as JSON.
                      type: string
                    nodeClaimUID:
                      description: The UID of the NodeClaim for which it is starting.
                      type: string
                    nodePool:
                      description: The NodePool that it serves.
                      type: string
                    reason:
                      description: Why it is terminated.
                      type: string
                    since:
                      description: When it became a standby node.
                      format: date-time
                      type: string
                    state:
                      description: '`Stopping`, `Stopped`, `Starting` or `Terminating`.'
                      type: string
                    zone:
                      description: The zone.
                      type: string
                  required:
                  - hourlyPrice
                  - instanceID
                  - instanceType
                  - launch
                  - nodePool
                  - since
                  - state
                  - zone
                  type: object
                type: array
              storm:
                description: Whether the pods would keep serving if all spot were
                  preempted at once.
                properties:
                  bootSeconds:
                    description: The median time from a launch to a working node,
                      of the latest five.
                    format: int32
                    type: integer
                  message:
                    description: Why, and if not, what to set.
                    type: string
                  startSeconds:
                    description: The same from the start of a standby node.
                    format: int32
                    type: integer
                  survivable:
                    description: Whether they would.
                    type: boolean
                required:
                - message
                - survivable
                type: object
              subnets:
                description: The subnets of the nodes.
                items:
                  description: Resource is an OCI resource that a selector found.
                  properties:
                    id:
                      description: The OCID.
                      type: string
                    name:
                      description: The display name.
                      type: string
                    zone:
                      description: The zone, for a resource that is bound to one.
                      type: string
                  required:
                  - id
                  type: object
                type: array
              unavailableOfferings:
                description: 'The offerings that are unavailable at present: at most
                  200 entries, those that last longest.'
                items:
                  description: |-
                    UnavailableOffering is something that will not be launched until a given time. A field that is left out
                    matches everything.
                  properties:
                    burstableOnly:
                      description: Sizes that are not burstable are still tried.
                      type: boolean
                    capacityType:
                      description: The capacity type.
                      type: string
                    cause:
                      description: Why, such as `OutOfCapacity`, `ServiceLimit` or
                        `PreemptionStorm`.
                      type: string
                    faultDomain:
                      description: The fault domain.
                      type: string
                    message:
                      description: What OCI said.
                      type: string
                    minMemoryGB:
                      description: Sizes with less memory are still tried.
                      format: int32
                      type: integer
                    minOCPUs:
                      description: Sizes with fewer OCPUs are still tried.
                      format: int32
                      type: integer
                    resourceID:
                      description: The subnet or reservation that is unavailable.
                      type: string
                    shape:
                      description: The shape.
                      type: string
                    until:
                      description: When it will be tried again.
                      format: date-time
                      type: string
                    zone:
                      description: The zone.
                      type: string
                  required:
                  - cause
                  - until
                  type: object
                type: array
              volumeCompartmentIDs:
                description: The compartments that may hold block volumes of the NodeClass.
                  One stays until its last volume has been deleted.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
