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
// +kubebuilder:printcolumn:name="Replaced",type=string,JSONPath=`.status.progress`
// +kubebuilder:printcolumn:name="Waiting For",type=string,JSONPath=`.status.waitingFor`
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

// DrainGroupSpec names the members, and says how many of them may be disrupted and when.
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
	// Starts no voluntary disruption. Repairs and deadlines still go ahead.
	// +optional
	Paused bool `json:"paused,omitempty"`
	// Voluntary disruption starts only inside one of these. With none, it may start at any time.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Windows []DrainWindow `json:"windows,omitempty"`
	// `Sequential` finishes one `groupBy` bucket before it starts the next. The default is `Parallel`.
	// +kubebuilder:validation:Enum=Parallel;Sequential
	// +optional
	BucketOrder BucketOrder `json:"bucketOrder,omitempty"`
	// A member keeps its slot until the pods that moved off it have been Ready for this long, such as `5m`.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(s|m|h)){1,3}$`
	// +optional
	SettleFor *metav1.Duration `json:"settleFor,omitempty"`
	// Halts the rollout when this many replacements in a row fail, or the pods that moved do not become Ready.
	// +kubebuilder:validation:Minimum=1
	// +optional
	HaltAfterFailures *int32 `json:"haltAfterFailures,omitempty"`
}

// BucketOrder says whether a group's buckets are disrupted together.
type BucketOrder string

// The orders of buckets.
const (
	BucketOrderParallel   BucketOrder = "Parallel"
	BucketOrderSequential BucketOrder = "Sequential"
)

// DrainWindow is a recurring time in which voluntary disruption may start.
type DrainWindow struct {
	// When the window opens, as five cron fields, such as `0 22 * * 1-5`.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Schedule string `json:"schedule"`
	// How long it stays open, such as `6h`.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(s|m|h)){1,3}$`
	Duration metav1.Duration `json:"duration"`
	// The schedule's time zone, as an IANA name such as `Europe/Berlin`. The default is `UTC`.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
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
