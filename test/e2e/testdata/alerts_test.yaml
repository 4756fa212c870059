# Input of `promtool test rules`.
rule_files: [../../../charts/karpenter-oci/files/alerts.yaml]
tests:
  - name: a healthy controller is quiet, also when it falls back
    interval: 5m
    input_series:
      - {series: 'leader_election_master_status{name="karpenter-leader-election",pod="a"}', values: 1x100}
      - {series: 'leader_election_master_status{name="karpenter-leader-election",pod="b"}', values: 0x100}
      - {series: 'karpenter_oci_nodeclass_ready{nodeclass="a"}', values: 1x100}
      - {series: 'karpenter_oci_unavailable_offerings{nodeclass="a",cause="OutOfCapacity"}', values: 3x100}
      - {series: 'karpenter_oci_launches_total{outcome="OutOfCapacity"}', values: 1+1x100}
      - {series: 'karpenter_oci_launches_total{outcome="Accepted"}', values: 1+1x100}
      - {series: 'karpenter_oci_api_calls_total{operation="LaunchInstance",result="refused"}', values: 1+1x100}
      - {series: 'karpenter_oci_api_calls_total{operation="ListInstances",result="ok"}', values: 1+10x100}
      - {series: 'karpenter_oci_spot_concentration_ratio{nodepool="small"}', values: 1x100}
      - {series: 'karpenter_oci_spot_nodes{nodepool="small"}', values: 1x100}
      - {series: 'karpenter_oci_fallback_extra_hourly_cost_dollars{nodepool="small"}', values: 0x100}
      - {series: 'karpenter_oci_draingroup_waiting{draingroup="moving"}', values: 200-1x100}
      - {series: 'karpenter_oci_draingroup_waiting{draingroup="paused"}', values: 2x100}
      - {series: 'karpenter_oci_draingroup_held{draingroup="paused"}', values: 1x100}
      - {series: 'karpenter_oci_draingroup_halted{draingroup="moving"}', values: 0x100}
      - {series: 'karpenter_oci_draingroup_deadline_excess{draingroup="moving"}', values: 0x100}
      - {series: 'karpenter_oci_orphans_terminated_total', values: 1x100}
      - {series: 'karpenter_oci_orphans_held', values: 0x100}
      - {series: 'karpenter_oci_service_limit_used_ratio{limit="standard-e4-core-count",zone="PHX-AD-1"}', values: 0.7x100}
      # The permission to read limits is optional.
      - {series: 'karpenter_oci_api_calls_total{operation="GetResourceAvailability",result="refused"}', values: 1+1x100}
      - {series: 'karpenter_oci_terminations_denied_total', values: 3x100}
      - {series: 'karpenter_oci_exposed_workload_replicas{namespace="shop",kind="Deployment",workload="admin",cause="SingleReplica"}', values: 1x100}
      # In a long rollout there is always a released pod, but never the same one.
      - {series: 'karpenter_oci_released_pods', values: 4x100}
      - {series: 'karpenter_oci_released_pod_age_seconds', values: 120x100}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 7h, exp_samples: []}
  - name: every alert can fire
    interval: 5m
    input_series:
      - {series: 'leader_election_master_status{name="karpenter-leader-election"}', values: 0x100}
      - {series: 'karpenter_oci_nodeclass_ready{nodeclass="a"}', values: 0x100}
      - {series: 'karpenter_oci_unavailable_offerings{nodeclass="a",cause="NotJoining"}', values: 1x100}
      - {series: 'karpenter_oci_unavailable_offerings{nodeclass="a",cause="Quota"}', values: 1x100}
      - {series: 'karpenter_oci_unavailable_offerings{nodeclass="a",cause="PreemptionStorm"}', values: 1x100}
      - {series: 'karpenter_oci_launches_total{outcome="OutOfCapacity"}', values: 1+1x100}
      - {series: 'karpenter_oci_launches_total{outcome="Accepted"}', values: 1x100}
      - {series: 'karpenter_oci_api_calls_total{operation="ListInstances",result="refused"}', values: 1+10x100}
      - {series: 'karpenter_oci_api_calls_total{operation="ListShapes",result="throttled"}', values: 1+10x100}
      - {series: 'karpenter_oci_spot_concentration_ratio{nodepool="large"}', values: 0.8x100}
      - {series: 'karpenter_oci_spot_nodes{nodepool="large"}', values: 10x100}
      - {series: 'karpenter_oci_fallback_extra_hourly_cost_dollars{nodepool="large"}', values: 2x100}
      - {series: 'karpenter_oci_draingroup_waiting{draingroup="stuck"}', values: 2x100}
      - {series: 'karpenter_oci_draingroup_halted{draingroup="stuck"}', values: 1x100}
      - {series: 'karpenter_oci_draingroup_deadline_excess{draingroup="stuck"}', values: 1x100}
      - {series: 'karpenter_oci_orphans_terminated_total', values: _x80 1x10}
      - {series: 'karpenter_oci_orphans_held', values: 6x100}
      - {series: 'karpenter_oci_service_limit_used_ratio{limit="standard-e4-core-count",zone="PHX-AD-1"}', values: 0.9x100}
      - {series: 'karpenter_oci_terminations_denied_total', values: 0+5x100}
      - {series: 'karpenter_oci_exposed_workload_replicas{namespace="shop",kind="Deployment",workload="web",cause="OneNode"}', values: 14x100}
      - {series: 'karpenter_oci_released_pod_age_seconds', values: 0+300x100}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 7h
        exp_samples: [{labels: "{}", value: 19}]
  - name: an exposed workload is named after half an hour, also if it moves from one node to one pool meanwhile
    interval: 5m
    input_series:
      - {series: 'karpenter_oci_exposed_workload_replicas{namespace="shop",kind="Deployment",workload="web",cause="OneNode"}', values: 14x3 stale}
      - {series: 'karpenter_oci_exposed_workload_replicas{namespace="shop",kind="Deployment",workload="web",cause="OnePool"}', values: _x4 14x10}
    alert_rule_test:
      - {alertname: KarpenterOCIWorkloadExposed, eval_time: 25m, exp_alerts: []}
      - alertname: KarpenterOCIWorkloadExposed
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: Deployment, workload: web}
            exp_annotations:
              summary: Losing one spot node or capacity pool would take down every replica of Deployment shop/web.
              description: Spread its pods over nodes, allow more shapes or zones, or keep some replicas on on-demand. karpenter-oci doctor says which applies.
