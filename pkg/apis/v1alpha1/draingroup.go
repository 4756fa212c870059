package v1alpha1

import (
	"github.com/awslabs/operatorpkg/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DrainGroup limits how many related nodes are down at once, across NodePools.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=draingroups,scope=Cluster,categories=karpenter
// +kubebuilder:subresource:status
type DrainGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec DrainGroupSpec `json:"spec"`
	// +optional
	Status DrainGroupStatus `json:"status,omitzero"`
}

// DrainGroupList is a list of DrainGroups.
//
// +kubebuilder:object:root=true
type DrainGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []DrainGroup `json:"items"`
}

// DrainGroupSpec names the members and their limit.
type DrainGroupSpec struct {
	// The nodes that are members.
	NodeSelector metav1.LabelSelector `json:"nodeSelector"`
	// Label keys. Each combination of their values has slots of its own.
	// +optional
	GroupBy []string `json:"groupBy,omitempty"`
	// No voluntary disruption starts while this many members are down.
	// +kubebuilder:default=1
	// +optional
	MaxConcurrent *int32 `json:"maxConcurrent,omitempty"`
}

// DrainGroupStatus says who is down and who waits.
type DrainGroupStatus struct {
	// Whether the group is in force.
	// +optional
	Conditions []status.Condition `json:"conditions,omitempty"`
}
