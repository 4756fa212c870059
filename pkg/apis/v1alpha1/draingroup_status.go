package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The conditions of a DrainGroup, beside Ready.
const (
	// ConditionHalted is true while the group starts nothing because of haltAfterFailures.
	ConditionHalted = "Halted"
	// ConditionDeadlinePressure is true while the members' deadlines cannot be met within maxConcurrent.
	ConditionDeadlinePressure = "DeadlinePressure"
)

// AnnotationResume is set by a person on a DrainGroup. Each new value forgets the group's failures, and so ends a halt.
const AnnotationResume = Group + "/resume"

// DrainGroupStatus says who is down and who waits, and holds what a rollout must remember across a restart.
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
	// How many members have gone in the present rollout, or in the last one if none is under way.
	// +optional
	Replaced int32 `json:"replaced,omitempty"`
	// The same out of all that are due, such as 2/6.
	// +optional
	Progress string `json:"progress,omitempty"`
	// What keeps the next member from starting, in a few words.
	// +optional
	WaitingFor string `json:"waitingFor,omitempty"`
	// The members that are down: the first 50 by name.
	// +optional
	DownNodes []DrainGroupNode `json:"downNodes,omitempty"`
	// The members that wait: the first 50 by deadline.
	// +optional
	WaitingNodes []DrainGroupNode `json:"waitingNodes,omitempty"`
	// The bucket that is being finished under `bucketOrder: Sequential`.
	// +optional
	CurrentBucket *string `json:"currentBucket,omitempty"`
	// The replacements whose outcome is not known yet, under `settleFor` or `haltAfterFailures`. Each holds a slot.
	// +optional
	Replacements []DrainGroupReplacement `json:"replacements,omitempty"`
	// How long the last five replacements took. Deadlines are planned from these.
	// +optional
	ReplacementTimes []metav1.Duration `json:"replacementTimes,omitempty"`
	// How many replacements in a row have failed.
	// +optional
	Failures int32 `json:"failures,omitempty"`
	// How the last of them failed.
	// +optional
	LastFailure string `json:"lastFailure,omitempty"`
	// The value of the annotation karpenter.k8s.oci/resume that has been acted on.
	// +optional
	ObservedResume string `json:"observedResume,omitempty"`
	// Whether the group is in force, has halted, or will have to exceed `maxConcurrent`.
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
	// When it went down.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`
	// From this time on it waits for nothing but a slot: `drainBefore` ahead of its maintenance, or its expiry.
	// +optional
	Deadline *metav1.Time `json:"deadline,omitempty"`
	// When it must start, slot or no slot, for it and the members behind it to be replaced in time.
	// +optional
	StartBy *metav1.Time `json:"startBy,omitempty"`
	// The nodes, at most ten, that hold the slots it needs in this group or another. If there are none, it
	// is next, or the group's `waitingFor` or its own events say what else holds it.
	// +optional
	WaitsFor []string `json:"waitsFor,omitempty"`
}

// DrainGroupReplacement is the disruption of one member, from its start until the pods that moved have settled.
type DrainGroupReplacement struct {
	// The name of the old node.
	Node string `json:"node"`
	// Its values of the `groupBy` labels.
	// +optional
	Bucket string `json:"bucket,omitempty"`
	// Whether it counts as a failure if the node stays, as it does for drift and not for consolidation.
	// +optional
	Due bool `json:"due,omitempty"`
	// When the disruption began.
	StartedAt metav1.Time `json:"startedAt"`
	// When the old node was found gone.
	// +optional
	GoneAt *metav1.Time `json:"goneAt,omitempty"`
	// Whether it has been counted as a failure.
	// +optional
	Failed bool `json:"failed,omitempty"`
	// The pods that were Ready on the old node, by their owner.
	// +optional
	Pods []MovedPods `json:"pods,omitempty"`
}

// MovedPods are those of one ReplicaSet, StatefulSet or other owner.
type MovedPods struct {
	// The pods' namespace.
	Namespace string `json:"namespace"`
	// The owner's UID.
	Owner types.UID `json:"owner"`
	// How many pods.
	Count int32 `json:"count"`
}
