{{- define "karpenter.selectorLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The labels of every object. commonLabels cannot replace the chart's own, which selectors rely on. */}}
{{- define "karpenter.labels" -}}
{{ merge (include "karpenter.ownLabels" . | fromYaml) (.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{- define "karpenter.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default "karpenter" | quote }}
{{- end }}

{{- define "karpenter.ownLabels" -}}
{{ include "karpenter.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "karpenter.image" -}}
{{- if .Values.image.digest -}}
{{ .Values.image.repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}
{{- end }}

{{/* Not empty when the credentials come from a Secret. */}}
{{- define "karpenter.usesSecret" -}}
{{- if has .Values.auth.mode (list "api-key" "session-token") }}true{{ end }}
{{- end }}

{{/* The checks whose errors a schema cannot word. */}}
{{- define "karpenter.validate" -}}
{{- if not (trim .Values.settings.clusterID) }}
{{- fail "settings.clusterID is not set: add --set settings.clusterID=ocid1.cluster... (`oci ce cluster list` shows it; outside OKE, give any name that is unique in the tenancy)" }}
{{- end }}
{{- if not (trim .Values.settings.region) }}
{{- fail "settings.region is not set: add the cluster's region, as in --set settings.region=us-phoenix-1" }}
{{- end }}
{{- if and .Values.settings.repairPolicies (not (.Values.settings.featureGates | default dict).nodeRepair) }}
{{- fail "settings.repairPolicies is set, but nodes are not repaired: add --set settings.featureGates.nodeRepair=true" }}
{{- end }}
{{- if and (include "karpenter.usesSecret" .) (not .Values.auth.secretName) }}
{{- fail (printf "auth.mode is %s, but auth.secretName is not set: name a Secret whose key `config` is an OCI configuration file" .Values.auth.mode) }}
{{- end }}
{{- if and .Values.auth.secretName (not (include "karpenter.usesSecret" .)) }}
{{- fail (printf "auth.secretName is set, but auth.mode %s does not use it: set auth.mode to api-key or session-token" .Values.auth.mode) }}
{{- end }}
{{- end }}

{{/* One variable for each value of files/env.yaml that is set. Kubernetes would expand $(NAME), hence the $$. */}}
{{- define "karpenter.settingsEnv" -}}
{{- range $name, $path := .Files.Get "files/env.yaml" | fromYaml }}
{{- $value := $.Values }}
{{- range splitList "." $path }}
{{- $value = get ($value | default dict) . }}
{{- end }}
{{- if or $value (kindIs "bool" $value) }}
{{- if kindIs "slice" $value }}
{{- $value = toJson $value }}
{{- end }}
- name: {{ $name }}
  value: {{ ternary (int64 $value) $value (kindIs "float64" $value) | toString | replace "$" "$$" | quote }}
{{- end }}
{{- end }}
{{- $gates := list }}
{{- range $gate, $on := .Values.settings.featureGates }}
{{- $gates = append $gates (printf "%s=%t" (title $gate) $on) }}
{{- end }}
{{- with $gates }}
- name: FEATURE_GATES
  value: {{ join "," . | quote }}
{{- end }}
{{- end }}
