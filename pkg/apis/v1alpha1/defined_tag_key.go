package v1alpha1

// DefinedTagKey names a defined tag.
type DefinedTagKey struct {
	// The tag namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=100
	Namespace string `json:"namespace"`
	// The tag's key in that namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=100
	Key string `json:"key"`
}
