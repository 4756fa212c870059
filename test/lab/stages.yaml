# How KWOK runs pods. A timer only leaves a mark, and a second stage acts on that mark: KWOK lets a timer
# fire after its node has died, but it starts no new stage there.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: node-never}
spec:
  # KWOK tracks nodes only if they have a stage. Their status is the simulator's.
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchLabels: {ocilab/kubelet: never}
  steps:
  - event: {type: Normal, reason: Never, message: This stage matches no node.}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-start}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Pending]}
    # Package csi sets this annotation once the pod's volumes are attached.
    - {key: 'any(.spec.volumes[]?; .persistentVolumeClaim) and .metadata.annotations["ocilab/mounted"] != .metadata.uid', operator: In, values: ["false"]}
  steps:
  - patch:
      subresource: status
      root: status
      type: strategic
      template: |
        {{ $now := Now | Quote }}
        {{ $ready := "True" }}
        {{ with .metadata.labels }}{{ if eq (or (index . "kwok.x-k8s.io/stage") "") "unhealthy" }}{{ $ready = "False" }}{{ end }}{{ end }}
        {{ $wait := "" }}
        {{ with .metadata.annotations }}{{ if eq $ready "True" }}{{ $wait = regexFind "^[0-9]+[smh]$" (or (index . "ocilab/start-after") "") }}{{ end }}{{ end }}
        {{ if $wait }}{{ $ready = "False" }}{{ end }}
        phase: Running
        startTime: {{ $now }}
        hostIP: {{ NodeIPWith .spec.nodeName | Quote }}
        podIP: {{ PodIPWith .spec.nodeName (or .spec.hostNetwork false) .metadata.uid .metadata.name .metadata.namespace | Quote }}
        conditions:
        - {type: Initialized, status: "True", lastTransitionTime: {{ $now }} }
        - {type: ContainersReady, status: "{{ $ready }}", lastTransitionTime: {{ $now }} }
        - {type: Ready, status: "{{ $ready }}", lastTransitionTime: {{ $now }} }
        {{ if $wait }}
        # The API server rounds timestamps to seconds, so the exact moment to become Ready is kept in a message.
        - {type: ocilab/Starting, status: "True", message: {{ now | dateModify $wait | date "2006-01-02T15:04:05.000Z07:00" | Quote }} }
        {{ end }}
        containerStatuses:
        {{ range .spec.containers }}
        - {name: {{ .name | Quote }}, image: {{ .image | Quote }}, ready: {{ eq $ready "True" }}, state: {running: {startedAt: {{ $now }} }}}
        {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-warm-up}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: 'any(.status.conditions[]?; .type == "ocilab/Starting" and .status == "True")', operator: In, values: ["true"]}
    - {key: '.metadata.annotations["ocilab/started"] == .metadata.uid', operator: In, values: ["false"]}
  delay:
    durationFrom:
      expressionFrom: '.status.conditions[] | select(.type == "ocilab/Starting") | .message'
  steps:
  # A StatefulSet reuses its pods' names, so the mark says which pod the timer was for.
  - patch:
      root: metadata
      template: 'annotations: {ocilab/started: {{ .metadata.uid | Quote }} }'
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-ready}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: 'any(.status.conditions[]?; .type == "ocilab/Starting" and .status == "True")', operator: In, values: ["true"]}
    - {key: '.metadata.annotations["ocilab/started"] == .metadata.uid', operator: In, values: ["true"]}
  steps:
  - patch:
      subresource: status
      root: status
      type: strategic
      template: |
        {{ $now := Now | Quote }}
        conditions:
        - {type: ocilab/Starting, status: "False"}
        - {type: ContainersReady, status: "True", lastTransitionTime: {{ $now }} }
        - {type: Ready, status: "True", lastTransitionTime: {{ $now }} }
        containerStatuses:
        {{ range .status.containerStatuses }}
        - {name: {{ .name | Quote }}, image: {{ .image | Quote }}, ready: true, state: {running: {startedAt: {{ .state.running.startedAt | Quote }} }}}
        {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-run}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Running]}
    - {key: 'any(.status.conditions[]?; .type == "ocilab/Starting" and .status == "True")', operator: In, values: ["false"]}
    - {key: '.metadata.annotations["ocilab/run-for"] // "" | test("^[0-9]+[smh]$")', operator: In, values: ["true"]}
    - {key: '.metadata.annotations["ocilab/finished"]', operator: DoesNotExist}
  delay:
    durationFrom:
      expressionFrom: >-
        (.status.startTime | fromdate)
        + (.metadata.annotations["ocilab/run-for"] | (.[:-1] | tonumber) * {s: 1, m: 60, h: 3600}[.[-1:]])
        | todate
  steps:
  - patch:
      root: metadata
      template: 'annotations: {ocilab/finished: "true"}'
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-succeed}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchAnnotations: {ocilab/finished: "true"}
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Running]}
  steps:
  - patch:
      subresource: status
      root: status
      type: strategic
      template: |
        {{ $now := Now | Quote }}
        phase: Succeeded
        conditions:
        - {type: ContainersReady, status: "False", reason: PodCompleted, lastTransitionTime: {{ $now }} }
        - {type: Ready, status: "False", reason: PodCompleted, lastTransitionTime: {{ $now }} }
        containerStatuses:
        {{ range .spec.containers }}
        - {name: {{ .name | Quote }}, image: {{ .image | Quote }}, ready: false, state: {terminated: {exitCode: 0, reason: Completed, finishedAt: {{ $now }} }}}
        {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-stop}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: Exists}
    - {key: '(.metadata.annotations["ocilab/stop-after"] // any(.spec.containers[]; .lifecycle.preStop)) and .metadata.annotations["ocilab/stopped"] == null', operator: In, values: ["true"]}
  delay:
    durationFrom:
      expressionFrom: >-
        (.metadata.deletionGracePeriodSeconds // 0) as $grace
        | [.spec.containers[].lifecycle.preStop
          | .sleep.seconds // (.exec.command // [] | join(" ") | capture("sleep (?<n>[0-9]+)$").n | tonumber)] as $hooks
        | [.metadata.annotations["ocilab/stop-after"] // "" | select(test("^[0-9]+[smh]$"))
          | (.[:-1] | tonumber) * {s: 1, m: 60, h: 3600}[.[-1:]]] as $stated
        | (.metadata.deletionTimestamp | fromdate) - $grace + ([$grace, ($hooks | max) + ($stated | max) + 0] | min)
        | todate
  steps:
  - patch:
      root: metadata
      template: 'annotations: {ocilab/stopped: "true"}'
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-delete}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: Exists}
    - {key: '(.metadata.annotations["ocilab/stop-after"] // any(.spec.containers[]; .lifecycle.preStop)) and .metadata.annotations["ocilab/stopped"] == null', operator: In, values: ["false"]}
  steps:
  - delete: true
