---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: draingroups.karpenter.k8s.oci
spec:
  group: karpenter.k8s.oci
  names:
    categories:
    - karpenter
    kind: DrainGroup
    listKind: DrainGroupList
    plural: draingroups
    singular: draingroup
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.maxConcurrent
      name: Max
      type: integer
    - jsonPath: .status.members
      name: Members
      type: integer
    - jsonPath: .status.down
      name: Down
      type: integer
    - jsonPath: .status.waiting
      name: Waiting
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.progress
      name: Replaced
      type: string
    - jsonPath: .status.waitingFor
      name: Waiting For
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: DrainGroup limits how many related nodes are down at once, across
          NodePools.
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
            description: DrainGroupSpec names the members, and says how many of them
              may be disrupted and when.
            properties:
              bucketOrder:
                description: '`Sequential` finishes one `groupBy` bucket before it
                  starts the next. The default is `Parallel`.'
                enum:
                - Parallel
                - Sequential
                type: string
              groupBy:
                description: Label keys. Each combination of their values has slots
                  of its own.
                items:
                  description: LabelKey is the key of a label.
                  maxLength: 317
                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                  type: string
                  x-kubernetes-validations:
                  - message: the part before the slash may have at most 253 characters
                    rule: self.indexOf('/') <= 253
                maxItems: 8
                type: array
                x-kubernetes-list-type: set
              haltAfterFailures:
                description: Halts the rollout when this many replacements in a row
                  fail, or the pods that moved do not become Ready.
                format: int32
                minimum: 1
                type: integer
              maxConcurrent:
                default: 1
                description: No voluntary disruption starts while this many members
                  are down.
                format: int32
                minimum: 1
                type: integer
              nodeSelector:
                description: The nodes that are members. Nodes that Karpenter does
                  not manage count too.
                properties:
                  matchExpressions:
                    description: Requirements that a member must meet.
                    items:
                      description: LabelRequirement relates one label to a set of
                        values.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                          x-kubernetes-validations:
                          - message: the part before the slash may have at most 253
                              characters
                            rule: self.indexOf('/') <= 253
                        operator:
                          description: How the label relates to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values, for `In` and `NotIn`.
                          items:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 256
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist
                          take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that a member must have.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a label key, such as tier or example.com/tier
                      rule: self.all(k, k.indexOf('/') <= 253 && k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
                x-kubernetes-validations:
                - message: give matchLabels or matchExpressions; for all of Karpenter's
                    nodes, use the key karpenter.sh/nodepool with the operator Exists
                  rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions)
                    && size(self.matchExpressions) > 0)
              paused:
                description: Starts no voluntary disruption. Repairs and deadlines
                  still go ahead.
                type: boolean
              settleFor:
                description: A member keeps its slot until the pods that moved off
                  it have been Ready for this long, such as `5m`.
                pattern: ^([0-9]{1,5}(s|m|h)){1,3}$
                type: string
              windows:
                description: Voluntary disruption starts only inside one of these.
                  With none, it may start at any time.
                items:
                  description: DrainWindow is a recurring time in which voluntary
                    disruption may start.
                  properties:
                    duration:
                      description: How long it stays open, such as `6h`.
                      pattern: ^([0-9]{1,5}(s|m|h)){1,3}$
                      type: string
                    schedule:
                      description: When the window opens, as five cron fields, such
                        as `0 22 * * 1-5`.
                      maxLength: 256
                      minLength: 1
                      type: string
                    timeZone:
                      description: The schedule's time zone, as an IANA name such
                        as `Europe/Berlin`. The default is `UTC`.
                      maxLength: 64
                      type: string
                  required:
                  - duration
                  - schedule
                  type: object
                maxItems: 16
                type: array
            required:
            - nodeSelector
            type: object
          status:
            description: DrainGroupStatus says who is down and who waits, and holds
              what a rollout must remember across a restart.
            properties:
              conditions:
                description: Whether the group is in force, has halted, or will have
                  to exceed `maxConcurrent`.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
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
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              currentBucket:
                description: 'The bucket that is being finished under `bucketOrder:
                  Sequential`.'
                type: string
              down:
                description: How many members are being replaced, deleting, rebooting
                  or not ready.
                format: int32
                type: integer
              downNodes:
                description: 'The members that are down: the first 50 by name.'
                items:
                  description: DrainGroupNode is a member that is down or waits.
                  properties:
                    bucket:
                      description: Its values of the `groupBy` labels.
                      type: string
                    deadline:
                      description: 'From this time on it waits for nothing but a slot:
                        `drainBefore` ahead of its maintenance, or its expiry.'
                      format: date-time
                      type: string
                    name:
                      description: The node's name.
                      type: string
                    reason:
                      description: Why it is down, or why it is due to go.
                      type: string
                    since:
                      description: When it went down.
                      format: date-time
                      type: string
                    startBy:
                      description: When it must start, slot or no slot, for it and
                        the members behind it to be replaced in time.
                      format: date-time
                      type: string
                    waitsFor:
                      description: |-
                        The nodes, at most ten, that hold the slots it needs in this group or another. If there are none, it
                        is next, or the group's `waitingFor` or its own events say what else holds it.
                      items:
                        type: string
                      type: array
                  required:
                  - name
                  - reason
                  type: object
                type: array
              failures:
                description: How many replacements in a row have failed.
                format: int32
                type: integer
              lastFailure:
                description: How the last of them failed.
                type: string
              members:
                description: How many nodes are members. A new node joins once it
                  is initialized.
                format: int32
                type: integer
              observedResume:
                description: The value of the annotation karpenter.k8s.oci/resume
                  that has been acted on.
                type: string
              progress:
                description: The same out of all that are due, such as 2/6.
                type: string
              replaced:
                description: How many members have gone in the present rollout, or
                  in the last one if none is under way.
                format: int32
                type: integer
              replacementTimes:
                description: How long the last five replacements took. Deadlines are
                  planned from these.
                items:
                  type: string
                type: array
              replacements:
                description: The replacements whose outcome is not known yet, under
                  `settleFor` or `haltAfterFailures`. Each holds a slot.
                items:
                  description: DrainGroupReplacement is the disruption of one member,
                    from its start until the pods that moved have settled.
                  properties:
                    bucket:
                      description: Its values of the `groupBy` labels.
                      type: string
                    due:
                      description: Whether it counts as a failure if the node stays,
                        as it does for drift and not for consolidation.
                      type: boolean
                    failed:
                      description: Whether it has been counted as a failure.
                      type: boolean
                    goneAt:
                      description: When the old node was found gone.
                      format: date-time
                      type: string
                    node:
                      description: The name of the old node.
                      type: string
                    pods:
                      description: The pods that were Ready on the old node, by their
                        owner.
                      items:
                        description: MovedPods are those of one ReplicaSet, StatefulSet
                          or other owner.
                        properties:
                          count:
                            description: How many pods.
                            format: int32
                            type: integer
                          namespace:
                            description: The pods' namespace.
                            type: string
                          owner:
                            description: The owner's UID.
                            type: string
                        required:
                        - count
                        - namespace
                        - owner
                        type: object
                      type: array
                    startedAt:
                      description: When the disruption began.
                      format: date-time
                      type: string
                  required:
                  - node
                  - startedAt
                  type: object
                type: array
              waiting:
                description: How many members are due to go and have not started.
                format: int32
                type: integer
              waitingFor:
                description: What keeps the next member from starting, in a few words.
                type: string
              waitingNodes:
                description: 'The members that wait: the first 50 by deadline.'
                items:
                  description: DrainGroupNode is a member that is down or waits.
                  properties:
                    bucket:
                      description: Its values of the `groupBy` labels.
                      type: string
                    deadline:
                      description: 'From this time on it waits for nothing but a slot:
                        `drainBefore` ahead of its maintenance, or its expiry.'
                      format: date-time
                      type: string
                    name:
                      description: The node's name.
                      type: string
                    reason:
                      description: Why it is down, or why it is due to go.
                      type: string
                    since:
                      description: When it went down.
                      format: date-time
                      type: string
                    startBy:
                      description: When it must start, slot or no slot, for it and
                        the members behind it to be replaced in time.
                      format: date-time
                      type: string
                    waitsFor:
                      description: |-
                        The nodes, at most ten, that hold the slots it needs in this group or another. If there are none, it
                        is next, or the group's `waitingFor` or its own events say what else holds it.
                      items:
                        type: string
                      type: array
                  required:
                  - name
                  - reason
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
