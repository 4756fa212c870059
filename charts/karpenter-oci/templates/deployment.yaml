{{- include "karpenter.validate" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: karpenter
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- /* The CLI finds the Deployment by this name. Under an alias, a dependency's .Chart.Name is the alias. */}}
    {{- merge (dict "app.kubernetes.io/name" "karpenter-oci") (include "karpenter.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      # With as many nodes as replicas, a new pod has no place until an old one has gone.
      maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "karpenter.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "karpenter.selectorLabels" . | fromYaml) .Values.podLabels (.Values.commonLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "karpenter.serviceAccountName" . }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      dnsPolicy: {{ .Values.dnsPolicy }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: {{ include "karpenter.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          env:
            - name: LEADER_ELECTION_NAMESPACE
              value: {{ .Release.Namespace | quote }}
            - name: METRICS_PORT
              value: {{ .Values.ports.metrics | quote }}
            - name: HEALTH_PROBE_PORT
              value: {{ .Values.ports.health | quote }}
            - name: MEMORY_LIMIT
              valueFrom:
                resourceFieldRef: {containerName: controller, resource: limits.memory, divisor: "1"}
            - name: CPU_REQUESTS
              valueFrom:
                resourceFieldRef: {containerName: controller, resource: requests.cpu, divisor: 1m}
            {{- include "karpenter.settingsEnv" . | trim | nindent 12 }}
            {{- if eq .Values.auth.mode "workload-identity" }}
            - name: OCI_RESOURCE_PRINCIPAL_VERSION
              value: "2.2"
            - name: OCI_RESOURCE_PRINCIPAL_REGION
              value: {{ .Values.settings.region | trim | lower | quote }}
            {{- end }}
            {{- if include "karpenter.usesSecret" . }}
            - name: OCI_CONFIG_FILE
              value: /etc/oci/config
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http-metrics, containerPort: {{ .Values.ports.metrics }}}
            - {name: http, containerPort: {{ .Values.ports.health }}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 20
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          {{- if or (include "karpenter.usesSecret" .) .Values.extraVolumeMounts }}
          volumeMounts:
            {{- if include "karpenter.usesSecret" . }}
            - {name: oci, mountPath: /etc/oci, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
      {{- if or (include "karpenter.usesSecret" .) .Values.extraVolumes }}
      volumes:
        {{- if include "karpenter.usesSecret" . }}
        - name: oci
          secret:
            secretName: {{ .Values.auth.secretName | quote }}
            defaultMode: 288 # 0440
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: karpenter.sh/nodepool, operator: DoesNotExist}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "karpenter.selectorLabels" . | nindent 18 }}
        {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "karpenter.selectorLabels" . | nindent 14 }}
        {{- end }}
