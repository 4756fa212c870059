# A Prometheus rule file. The chart wraps it in a PrometheusRule.
groups:
  - name: karpenter-oci
    rules:
      - alert: KarpenterOCINoLeader
        expr: absent(leader_election_master_status{name="karpenter-leader-election"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Karpenter replica leads, so no node is launched or replaced.
          description: Look at the controller's pods, and run karpenter-oci doctor.
      - alert: KarpenterOCINodeClassNotReady
        expr: max by (nodeclass) (karpenter_oci_nodeclass_ready) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: OCINodeClass {{ $labels.nodeclass }} launches nothing.
          description: kubectl get ocinodeclass {{ $labels.nodeclass }} gives the cause.
      - alert: KarpenterOCINodesNotJoining
        expr: sum by (nodeclass) (karpenter_oci_unavailable_offerings{cause="NotJoining"}) > 0
        labels: {severity: warning}
        annotations:
          summary: Instances of OCINodeClass {{ $labels.nodeclass }} start, are billed, and do not become nodes.
          description: Check the nodes' dynamic group, its CLUSTER_JOIN permission, and the subnet's rules.
      - alert: KarpenterOCILaunchesFailing
        expr: >-
          sum(increase(karpenter_oci_launches_total{outcome!="Accepted"}[30m])) > 0
          unless sum(karpenter_oci_launches_total{outcome="Accepted"} unless karpenter_oci_launches_total{outcome="Accepted"} offset 30m) > 0
          unless sum(increase(karpenter_oci_launches_total{outcome="Accepted"}[30m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: OCI has refused every launch for half an hour.
          description: karpenter-oci offerings shows what is blocked. Allow more shapes, zones or on-demand.
      - alert: KarpenterOCILimitNearlyReached
        expr: max by (limit, zone) (karpenter_oci_service_limit_used_ratio) >= 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the service limit or quota {{ $labels.limit }} ({{ $labels.zone }}) is in use.'
          description: Request a higher limit or quota, or allow other shapes.
      - alert: KarpenterOCILimitReached
        expr: sum by (nodeclass, cause) (karpenter_oci_unavailable_offerings{cause=~"ServiceLimit|Quota|SubnetFull|PodSubnetFull"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: OCINodeClass {{ $labels.nodeclass }} has run into {{ $labels.cause }}.
          description: karpenter-oci doctor names the limit or the subnet.
      - alert: KarpenterOCIPreemptionStorm
        expr: sum by (nodeclass) (karpenter_oci_unavailable_offerings{cause="PreemptionStorm"}) > 0
        labels: {severity: info}
        annotations:
          summary: OCI keeps reclaiming spot nodes of OCINodeClass {{ $labels.nodeclass }}.
          description: Those pools are avoided for a while. Allow more shapes to keep the fleet on spot.
      - alert: KarpenterOCILongFallback
        expr: max by (nodepool) (karpenter_oci_fallback_extra_hourly_cost_dollars) > 0
        for: 6h
        labels: {severity: info}
        annotations:
          summary: NodePool {{ $labels.nodepool }} pays {{ $value | printf "%.2f" }} USD an hour extra for on-demand nodes in place of spot.
          description: Allow more shapes, and check that consolidation may move its pods.
      - alert: KarpenterOCISpotConcentrated
        expr: max by (nodepool) (karpenter_oci_spot_concentration_ratio) > 0.5 and max by (nodepool) (karpenter_oci_spot_nodes) >= 6
        for: 1h
        labels: {severity: info}
        annotations:
          summary: One reclaim could take {{ $value | humanizePercentage }} of the spot vCPUs of NodePool {{ $labels.nodepool }}.
          description: Allow more shapes or zones, or raise spot.priceTolerancePercent.
      - alert: KarpenterOCIWorkloadExposed
        # Spreading cannot help a workload with a single replica, and its owner has accepted that it goes down at times.
        expr: max by (namespace, kind, workload) (karpenter_oci_exposed_workload_replicas{cause!="SingleReplica"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Losing one spot node or capacity pool would take down every replica of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.workload }}.
          description: Spread its pods over nodes, allow more shapes or zones, or keep some replicas on on-demand. karpenter-oci doctor says which applies.
      - alert: KarpenterOCIReleasedPodLingers
        expr: max(karpenter_oci_released_pod_age_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A pod has been out of its ReplicaSet for {{ $value | humanizeDuration }}, so no rollout would replace it.
          description: kubectl get events -A --field-selector reason=Surging names recent ones. Find out why the successor of the pod with the annotation karpenter.k8s.oci/released is not Ready.
      - alert: KarpenterOCIDrainGroupStuck
        expr: max by (draingroup) (karpenter_oci_draingroup_waiting > 0 and changes(karpenter_oci_draingroup_waiting[1h]) == 0 unless karpenter_oci_draingroup_held == 1)
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The queue of DrainGroup {{ $labels.draingroup }} has not moved for hours.
          description: kubectl describe draingroup {{ $labels.draingroup }} says what each node waits for.
      - alert: KarpenterOCIDrainGroupHalted
        expr: max by (draingroup) (karpenter_oci_draingroup_halted) == 1
        labels: {severity: warning}
        annotations:
          summary: The rollout of DrainGroup {{ $labels.draingroup }} has halted after failed replacements.
          description: kubectl describe draingroup {{ $labels.draingroup }} says why, and how to resume.
      - alert: KarpenterOCIDrainGroupDeadlinePressure
        expr: max by (draingroup) (karpenter_oci_draingroup_deadline_excess) > 0
        labels: {severity: warning}
        annotations:
          summary: To meet its deadlines, DrainGroup {{ $labels.draingroup }} will have {{ $value }} more members down than maxConcurrent.
          description: Postpone the maintenance, or recover the members that are down. kubectl describe draingroup {{ $labels.draingroup }} gives the times.
      - alert: KarpenterOCIThrottled
        expr: sum(rate(karpenter_oci_api_calls_total{result="throttled"}[10m])) / sum(rate(karpenter_oci_api_calls_total[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: OCI throttles {{ $value | humanizePercentage }} of the controller's calls.
          description: Set or lower settings.ociQPS, or find what else calls OCI in this tenancy.
      - alert: KarpenterOCICallsFailing
        expr: >-
          sum by (operation) (rate(karpenter_oci_api_calls_total{operation!~"LaunchInstance|GetResourceAvailability",result=~"failed|refused"}[10m]))
          / sum by (operation) (rate(karpenter_oci_api_calls_total[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most {{ $labels.operation }} calls to OCI fail.
          description: The cause is a missing policy or an outage. The controller's log says which.
      - alert: KarpenterOCIOrphansTerminated
        # A counter starts at its first event, which increase alone would miss.
        expr: sum(increase(karpenter_oci_orphans_terminated_total[1h]) > 0 or karpenter_oci_orphans_terminated_total unless karpenter_oci_orphans_terminated_total offset 1h) > 0
        labels: {severity: warning}
        annotations:
          summary: Instances of this cluster that had no NodeClaim were terminated.
          description: If this repeats, check whether launch calls time out, or something removes NodeClaims.
      - alert: KarpenterOCIOrphansHeld
        expr: max(karpenter_oci_orphans_held) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value }} instances of this cluster have no NodeClaim. They are kept, and billed, until you decide.'
          description: kubectl get events -A --field-selector reason=OrphansHeld names some, and gives the command that removes them.
      - alert: KarpenterOCITerminationDenied
        expr: sum(increase(karpenter_oci_terminations_denied_total[15m])) > 2
        labels: {severity: warning}
        annotations:
          summary: OCI refuses to terminate instances, which go on being billed.
          description: kubectl get events -A --field-selector reason=TerminationDenied names them, and the permission that is missing.
