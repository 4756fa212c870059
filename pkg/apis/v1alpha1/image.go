package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DefaultImageMinAge is the image.minAge that the API server gives a NodeClass without one. WithDefaults does not
// apply it, because a zero MinAge in Go may also be an explicit `0s`. For the same reason, a Go client that wants
// no delay must set a short one, such as a second.
const DefaultImageMinAge = 72 * time.Hour

// ImageFamily decides how a node is joined to the cluster.
//
// +kubebuilder:validation:Enum=OracleLinux;Ubuntu;Custom
type ImageFamily string

// The image families.
const (
	ImageFamilyOracleLinux ImageFamily = "OracleLinux"
	ImageFamilyUbuntu      ImageFamily = "Ubuntu"
	ImageFamilyCustom      ImageFamily = "Custom"
)

// Image chooses the images of the nodes.
//
// +kubebuilder:validation:XValidation:rule="!has(self.family) || self.family != 'Custom' || (has(self.selectorTerms) && size(self.selectorTerms) > 0)",message="family Custom needs selectorTerms that name the image"
type Image struct {
	// How the node is joined to the cluster. The default is `OracleLinux`.
	// +optional
	Family ImageFamily `json:"family,omitempty"`
	// The release of the operating system whose OKE images nodes follow, such as `"9"` for Oracle Linux or `"22.04"`
	// for Ubuntu. The default is Oracle Linux 8, or the newest Ubuntu. It does not apply to selectorTerms.
	// +kubebuilder:validation:MaxLength=32
	// +optional
	OSVersion string `json:"osVersion,omitempty"`
	// The images to use. Without any, nodes follow the newest OKE image for the cluster's version.
	// +kubebuilder:validation:MaxItems=30
	// +optional
	SelectorTerms []SelectorTerm `json:"selectorTerms,omitempty"`
	// How old an image must be before it is used, or `0s` for no wait. The default is `72h`, which does not hold back an
	// image that is in use already, or that has no older one to stand in for it. It does not apply to an image selected by id.
	// +kubebuilder:default="72h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(s|m|h)){1,3}$`
	// +optional
	MinAge metav1.Duration `json:"minAge,omitzero"`
}
