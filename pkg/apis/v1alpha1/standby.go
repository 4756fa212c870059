package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The marks of a NodeClaim that is launched only to become a standby node.
const (
	// AnnotationStandbyFor holds the name of the NodePool that the standby node will serve.
	AnnotationStandbyFor = Group + "/standby-for"
	// TaintStandby keeps pods off the node until it is stopped. Its effect is NoSchedule.
	TaintStandby = Group + "/standby"
)

// Standby asks for on-demand nodes that have joined the cluster once, and are stopped until a NodePool needs them.
type Standby struct {
	// Keeps enough standby nodes to take this share of each NodePool's spot pods, in percent. The default is 0.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	SpotPercent int32 `json:"spotPercent,omitempty"`
	// Keeps at least this many for each NodePool that allows on-demand. The default is 0.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	MinNodes int32 `json:"minNodes,omitempty"`
	// How long a standby node is kept before it is replaced. The default is `168h`.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(s|m|h)){1,3}$`
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('30s')",message="give at least 30s, such as 168h; to keep no standby nodes, remove standby"
	// +optional
	MaxAge *metav1.Duration `json:"maxAge,omitempty"`
}

// Enabled reports whether any standby nodes are asked for.
func (in Standby) Enabled() bool { return in.SpotPercent > 0 || in.MinNodes > 0 }

// StandbyState is what is being done with a standby node.
type StandbyState string

// The states of a standby node.
const (
	// StandbyStopping has joined, and is being stopped.
	StandbyStopping StandbyState = "Stopping"
	// StandbyStopped is ready to be started.
	StandbyStopped StandbyState = "Stopped"
	// StandbyStarting has been given to a NodeClaim, and has yet to join again.
	StandbyStarting StandbyState = "Starting"
	// StandbyTerminating is no longer wanted.
	StandbyTerminating StandbyState = "Terminating"
)

// StandbyNode is an instance that the controller has stopped, in order to start it later.
type StandbyNode struct {
	// The OCID of the instance.
	InstanceID string `json:"instanceID"`
	// The NodePool that it serves.
	NodePool string `json:"nodePool"`
	// The instance type.
	InstanceType string `json:"instanceType"`
	// The zone.
	Zone string `json:"zone"`
	// `Stopping`, `Stopped`, `Starting` or `Terminating`.
	State StandbyState `json:"state"`
	// Why it is terminated.
	// +optional
	Reason string `json:"reason,omitempty"`
	// When it became a standby node.
	Since metav1.Time `json:"since"`
	// The UID of the NodeClaim for which it is starting.
	// +optional
	NodeClaimUID types.UID `json:"nodeClaimUID,omitempty"`
	// The list price of its volumes, in USD an hour.
	HourlyPrice string `json:"hourlyPrice"`
	// What was asked of OCI at its launch, as JSON.
	Launch string `json:"launch"`
}

// StormOutlook says whether new nodes would be ready in time if every spot node had its preemption notice now.
type StormOutlook struct {
	// Whether they would.
	Survivable bool `json:"survivable"`
	// Why, and if not, what to set.
	Message string `json:"message"`
	// The median time from a launch to a working node, of the latest five.
	// +optional
	BootSeconds int32 `json:"bootSeconds,omitempty"`
	// The same from the start of a standby node.
	// +optional
	StartSeconds int32 `json:"startSeconds,omitempty"`
}
