apiVersion: v1
kind: Service
metadata:
  name: karpenter
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "karpenter.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "karpenter.selectorLabels" . | nindent 4 }}
  ports:
    - {name: http-metrics, port: {{ .Values.ports.metrics }}, targetPort: http-metrics}
