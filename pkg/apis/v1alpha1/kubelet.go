package v1alpha1

// Kubelet is the part of the kubelet's configuration that a NodeClass can set.
//
// +kubebuilder:validation:XValidation:rule="!has(self.imageGCHighThresholdPercent) || !has(self.imageGCLowThresholdPercent) || self.imageGCHighThresholdPercent > self.imageGCLowThresholdPercent",message="imageGCHighThresholdPercent must be above imageGCLowThresholdPercent"
type Kubelet struct {
	// The addresses of the cluster's DNS. The default is that of the Service kube-dns.
	// +kubebuilder:validation:MaxItems=3
	// +optional
	ClusterDNS []string `json:"clusterDNS,omitempty"`
	// The most pods on a node. The default is 110. With VCN-native pods the size's VNICs may allow fewer, and
	// OKE's flannel allows 125. With `podNetwork.vnics`, the default and the limit is the sum of their addresses.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1024
	// +optional
	MaxPods *int32 `json:"maxPods,omitempty"`
	// The most pods for each vCPU. 0 sets no limit.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1024
	// +optional
	PodsPerCore *int32 `json:"podsPerCore,omitempty"`
	// Reserved for the operating system: cpu, memory, ephemeral-storage and pid. The default is 100m and 100Mi.
	// +optional
	SystemReserved map[string]string `json:"systemReserved,omitempty"`
	// Reserved for Kubernetes' daemons, with the same keys. The default grows with the size.
	// +optional
	KubeReserved map[string]string `json:"kubeReserved,omitempty"`
	// Hard eviction thresholds by signal, as quantities or percentages. They are laid over the kubelet's defaults.
	// +optional
	EvictionHard map[string]string `json:"evictionHard,omitempty"`
	// Soft eviction thresholds by signal. Each needs a grace period.
	// +optional
	EvictionSoft map[string]string `json:"evictionSoft,omitempty"`
	// How long each soft threshold may be crossed, such as `90s`.
	// +optional
	EvictionSoftGracePeriod map[string]string `json:"evictionSoftGracePeriod,omitempty"`
	// The longest grace period, in seconds, of a pod that is evicted for a soft threshold.
	// +kubebuilder:validation:Minimum=0
	// +optional
	EvictionMaxPodGracePeriod *int32 `json:"evictionMaxPodGracePeriod,omitempty"`
	// The disk use at which images are always collected.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	ImageGCHighThresholdPercent *int32 `json:"imageGCHighThresholdPercent,omitempty"`
	// The disk use below which images are never collected.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	ImageGCLowThresholdPercent *int32 `json:"imageGCLowThresholdPercent,omitempty"`
	// Whether CPU limits are enforced.
	// +optional
	CPUCFSQuota *bool `json:"cpuCFSQuota,omitempty"`
	// Further flags, one in each entry, such as `--pod-max-pids=4096`. Those that change a node's resources or its
	// registration are refused.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=1024
	// +optional
	ExtraArgs []string `json:"extraArgs,omitempty"`
}
