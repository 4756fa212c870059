# A setting that is left out keeps the controller's default. values.schema.json lists and describes them all,
# and refuses any other key.
settings:
  # The OKE cluster's OCID. Outside OKE, any name that is unique in the tenancy. Required; never change it.
  clusterID: ""
  # The region, such as us-phoenix-1. Required.
  region: ""
  # Spreads each Deployment and StatefulSet over three nodes, unless its pods have spread constraints of their own.
  spreadWorkloads: true
  # Further node conditions to repair, such as `{conditionType: GpuUnhealthy, after: 2m}`. They need the gate nodeRepair.
  repairPolicies: []
  # Durations, such as `launchTimeout: 45s`.
  timing: {}
  # Karpenter's feature gates, such as `nodeRepair: true`.
  featureGates: {}

auth:
  # workload-identity, instance-principal, api-key or session-token.
  mode: workload-identity
  # For api-key and session-token: a Secret in the release's namespace, mounted at /etc/oci. Its key `config`
  # is an OCI configuration file, which names the Secret's other keys as in `key_file=/etc/oci/key.pem`.
  secretName: ""
  # The profile in that file, if it is not DEFAULT.
  profile: ""

# debug, info or error.
logLevel: info

crds:
  # Installs and upgrades the CRDs with the release. `helm uninstall` leaves them, and so your nodes, in place.
  #
  # Helm refuses CRDs that another provider's chart left behind ("invalid ownership metadata"). Following
  # docs/migrate.md, adopt them by adding --take-ownership to `helm upgrade --install` (Helm 3.17
  # or newer; with Helm 4 add --force-conflicts too). Uninstalling a chart that still owns them may delete
  # them and every node with them, so first annotate them with helm.sh/resource-policy=keep.
  #
  # Set false to manage them yourself: kubectl apply --server-side -f files/crds
  enabled: true

image:
  # The registry and name to which you pushed the controller's image. OKE's nodes refuse a name without a registry.
  # No image is published: the default is the name that the archive of `make dist` gets when it is loaded on a node.
  repository: docker.io/library/karpenter-provider-oci
  # The default is the chart's appVersion.
  tag: ""
  # sha256:...; it takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica leads and the others stand by. Each needs a node of its own that Karpenter does not manage.
replicas: 2
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
priorityClassName: system-cluster-critical
# The node's resolver, so that the controller can start before the cluster's DNS has a node to run on.
dnsPolicy: Default

resources:
  requests:
    cpu: 500m
    memory: 1Gi
  limits:
    memory: 1Gi

ports:
  metrics: 8080
  health: 8081

monitoring:
  # These two need the Prometheus Operator. Give them the labels that your Prometheus selects, such as `release`.
  serviceMonitor:
    enabled: false
    labels: {}
    # The default is Prometheus's.
    interval: ""
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

serviceAccount:
  # Under workload identity, the IAM policy names it.
  name: karpenter
  annotations: {}
# Labels for every object and pod. They do not replace the chart's own.
commonLabels: {}
podLabels: {}
podAnnotations: {}
# Further environment variables of the controller, such as HTTPS_PROXY, as a list of name and value or valueFrom.
extraEnv: []
# Further volumes of the pod and mounts of the controller, as Kubernetes writes them: for a proxy's CA, say.
extraVolumes: []
extraVolumeMounts: []

nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - key: CriticalAddonsOnly
    operator: Exists
# Replaces the default, which keeps the replicas apart and off Karpenter's own nodes.
affinity: {}
# Replaces the default, which prefers a different availability domain for each replica.
topologySpreadConstraints: []
