package v1alpha1

// ShapePreference puts shapes in an order that comes before their prices.
type ShapePreference struct {
	// Shapes such as `VM.Standard.E5.Flex`, best first. Within each capacity type, every zone of one is tried before the
	// next, and shapes that are not listed follow by price. Letter case and surrounding spaces do not matter.
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:MaxLength=255
	// +optional
	Order []string `json:"order,omitempty"`
	// Replaces a node when a shape that is earlier in the order has capacity again, even at a higher price.
	// +optional
	MoveBack bool `json:"moveBack,omitempty"`
}

// AnnotationMoveBackAttempts is on a NodeClaim that the provider has tried to replace with a better shape. It records,
// as JSON, how often and when last.
const AnnotationMoveBackAttempts = Group + "/move-back-attempts"
