apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "karpenter.serviceAccountName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "karpenter.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: karpenter-oci
  labels:
    {{- include "karpenter.labels" . | nindent 4 }}
rules:
  # What the scheduling simulation reads. Services also give the address of the cluster's DNS.
  - apiGroups: [""]
    resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, podtemplates, replicationcontrollers, services]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, storageclasses, volumeattachments]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  # Whether OKE found addresses for a node's pods, and asking it for those of podNetwork.vnics. A standby node's
  # are kept while it has no Node, and deleted with it.
  - apiGroups: [oci.oraclecloud.com]
    resources: [nativepodnetworks]
    verbs: [get, list, create, patch, delete]
  - {apiGroups: [""], resources: [events], verbs: [list]}

  # Karpenter's kinds.
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [karpenter.sh]
    resources: [nodeoverlays]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims/status, nodeclaims/finalizers, nodepools/status, nodepools/finalizers, nodeoverlays/status]
    verbs: [update, patch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [capacitybuffers/status]
    verbs: [update, patch]

  # The provider's kinds.
  - apiGroups: [karpenter.k8s.oci]
    resources: [ocinodeclasses]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [karpenter.k8s.oci]
    resources: [draingroups]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.k8s.oci]
    resources: [ocinodeclasses/status, ocinodeclasses/finalizers, draingroups/status]
    verbs: [update, patch]

  # Remembering across a restart that orphaned instances are being held.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [patch]}

  # Labelling, tainting, draining and removing nodes.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [patch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  {{- if ne (toString .Values.settings.surge) "false" }}
  # Whether a pod would lose a policy if it were released from its ReplicaSet.
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list]}
  {{- end }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: karpenter-oci
  labels:
    {{- include "karpenter.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: karpenter-oci}
subjects:
  - {kind: ServiceAccount, name: {{ include "karpenter.serviceAccountName" . }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: karpenter
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "karpenter.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [karpenter-leader-election]
    verbs: [get, update]
  # RBAC cannot limit create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: karpenter
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "karpenter.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: karpenter}
subjects:
  - {kind: ServiceAccount, name: {{ include "karpenter.serviceAccountName" . }}, namespace: {{ .Release.Namespace | quote }}}
