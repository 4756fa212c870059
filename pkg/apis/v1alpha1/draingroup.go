package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DrainGroup limits how many related nodes are down at once, across NodePools.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=draingroups,scope=Cluster,categories=karpenter
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Max",type=integer,JSONPath=`.spec.maxConcurrent`
// +kubebuilder:printcolumn:name="Members",type=integer,JSONPath=`.status.members`
// +kubebuilder:printcolumn:name="Down",type=integer,JSONPath=`.status.down`
// +kubebuilder:printcolumn:name="Waiting",type=integer,JSONPath=`.status.waiting`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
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
	// The nodes that are members. Nodes that Karpenter does not manage count too.
	NodeSelector NodeSelector `json:"nodeSelector"`
	// Label keys. Each combination of their values has slots of its own.
	// +kubebuilder:validation:MaxItems=8
	// +listType=set
	// +optional
	GroupBy []LabelKey `json:"groupBy,omitempty"`
	// No voluntary disruption starts while this many members are down.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +optional
	MaxConcurrent *int32 `json:"maxConcurrent,omitempty"`
}

// NodeSelector is a Kubernetes label selector, with the bounds that let the API server check it.
//
// +kubebuilder:validation:XValidation:rule="(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",message="give matchLabels or matchExpressions; for all of Karpenter's nodes, use the key karpenter.sh/nodepool with the operator Exists"
type NodeSelector struct {
	// Labels that a member must have.
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.indexOf('/') <= 253 && k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))",message="each key must be a label key, such as tier or example.com/tier"
	// +optional
	MatchLabels map[string]LabelValue `json:"matchLabels,omitempty"`
	// Requirements that a member must meet.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	MatchExpressions []LabelRequirement `json:"matchExpressions,omitempty"`
}

// LabelRequirement relates one label to a set of values.
//
// +kubebuilder:validation:XValidation:rule="(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",message="In and NotIn need values; Exists and DoesNotExist take none"
type LabelRequirement struct {
	// The label's key.
	Key LabelKey `json:"key"`
	// How the label relates to the values.
	// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist
	Operator metav1.LabelSelectorOperator `json:"operator"`
	// The values, for `In` and `NotIn`.
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Values []LabelValue `json:"values,omitempty"`
}

// LabelKey is the key of a label.
//
// +kubebuilder:validation:MaxLength=317
// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
// +kubebuilder:validation:XValidation:rule="self.indexOf('/') <= 253",message="the part before the slash may have at most 253 characters"
type LabelKey string

// LabelValue is the value of a label.
//
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`
type LabelValue string

// DrainGroupStatus says who is down and who waits.
type DrainGroupStatus struct {
	// How many nodes are members. A new node joins once it is initialized.
	// +optional
	Members int32 `json:"members"`
	// How many members are being replaced, deleting, rebooting or not ready.
	// +optional
	Down int32 `json:"down"`
	// How many members are due to go and have not started.
	// +optional
	Waiting int32 `json:"waiting"`
	// The members that are down: the first 50 by name.
	// +optional
	DownNodes []DrainGroupNode `json:"downNodes,omitempty"`
	// The members that wait: the first 50 by deadline.
	// +optional
	WaitingNodes []DrainGroupNode `json:"waitingNodes,omitempty"`
	// Whether the group is in force.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// DrainGroupNode is a member that is down or waits.
type DrainGroupNode struct {
	// The node's name.
	Name string `json:"name"`
	// Its values of the `groupBy` labels.
	// +optional
	Bucket string `json:"bucket,omitempty"`
	// Why it is down, or why it is due to go.
	Reason string `json:"reason"`
	// When it will be drained whether or not it has a slot.
	// +optional
	Deadline *metav1.Time `json:"deadline,omitempty"`
	// The nodes, at most ten, that hold the slots it needs in this group or another. If there are none, it
	// is next, or its events say what else holds it.
	// +optional
	WaitsFor []string `json:"waitsFor,omitempty"`
}
