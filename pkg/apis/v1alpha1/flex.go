package v1alpha1

// Baseline is the share of each OCPU that a burstable instance can always use.
//
// +kubebuilder:validation:Enum=BASELINE_1_8;BASELINE_1_2
type Baseline string

// The baselines, under OCI's names.
const (
	BaselineEighth Baseline = "BASELINE_1_8"
	BaselineHalf   Baseline = "BASELINE_1_2"
)

// Flex is a grid of sizes, or a list of them. Each shape offers those that lie within its limits.
type Flex struct {
	// `Grid`, the default, launches the sizes of the grid. `Exact` launches the fewest OCPUs and GB that hold a
	// NodeClaim's pods, and the grid then sets only how large a node can be.
	// +optional
	Fit FlexFit `json:"fit,omitempty"`
	// The OCPU counts. The default is 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48 and 64.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:Minimum=1
	// +kubebuilder:validation:items:Maximum=1024
	// +optional
	OCPUs []int32 `json:"ocpus,omitempty"`
	// The GB of memory for each vCPU. The default is 2, 4, 8 and 16.
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:items:Minimum=1
	// +kubebuilder:validation:items:Maximum=1024
	// +optional
	MemoryPerVCPU []int32 `json:"memoryPerVCPU,omitempty"`
	// Burstable variants to offer beside the full sizes. They are on-demand only.
	// +kubebuilder:validation:MaxItems=2
	// +optional
	Baselines []Baseline `json:"baselines,omitempty"`
	// The only sizes to offer, in place of a grid. Leave the other fields of `flex` out.
	// +kubebuilder:validation:MaxItems=768
	// +optional
	Sizes []FlexSize `json:"sizes,omitempty"`
}

// FlexFit says how closely a node's size follows its pods' requests. If it is empty, it is FitGrid.
//
// +kubebuilder:validation:Enum=Grid;Exact
type FlexFit string

// The fits.
const (
	FitGrid  FlexFit = "Grid"
	FitExact FlexFit = "Exact"
)

// FlexSize is one size of a flexible shape.
type FlexSize struct {
	// The number of OCPUs.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1024
	OCPUs int32 `json:"ocpus"`
	// The memory in GB.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65536
	MemoryGB int32 `json:"memoryGB"`
	// Makes the size burstable, and so on-demand only.
	// +optional
	Baseline Baseline `json:"baseline,omitempty"`
}
