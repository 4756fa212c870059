{{- /* Helm never upgrades what is in a chart's crds folder, so these are rendered like any other object. */}}
{{- if .Values.crds.enabled }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $ours := dict "annotations" (dict "helm.sh/resource-policy" "keep") "labels" (include "karpenter.labels" $ | fromYaml) }}
---
{{ merge ($.Files.Get $path | fromYaml) (dict "metadata" $ours) | toYaml }}
{{- end }}
{{- end }}
