package plan

// Report is what applying the manifests would do. Its JSON form is the CLI's output, and so a promise.
type Report struct {
	// Changes is empty if no spec would differ. Nothing else is filled in then.
	Changes      []Change      `json:"changes"`
	Nodes        []Node        `json:"nodes"`
	StrandedPods []StrandedPod `json:"strandedPods"`
	NewNodes     []NewNode     `json:"newNodes"`
	HourlyBill   *Bill         `json:"hourlyBill,omitempty"`
	Notes        []string      `json:"notes"`
}

// Change is an object that is new, or whose spec would differ.
type Change struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	New  bool   `json:"new,omitempty"`
	// Fields are paths. Values are never shown, since user data and metadata may hold secrets.
	Fields []string `json:"fields,omitempty"`
}

// Action is what would become of a node.
type Action string

// The actions. A node has drifted after all but Keep.
const (
	Replace Action = "Replace"
	// Cordon follows from the OCINodeClass's disruption.drift.
	Cordon Action = "Cordon"
	// Blocked is for a node that Karpenter leaves running, because one of its pods has nowhere to go.
	Blocked Action = "Blocked"
	// Keep is for a node that is out of date now, and would no longer be.
	Keep Action = "Keep"
)

// Node is one that is out of date before the edit, after it, or both.
type Node struct {
	// Name is empty until the node has joined.
	Name      string `json:"name"`
	NodeClaim string `json:"nodeClaim"`
	NodePool  string `json:"nodePool"`
	Action    Action `json:"action"`
	// Reason is that of the claim's Drifted condition.
	Reason string `json:"reason,omitempty"`
	// Causes are the edited fields that make it drift. There are none if it is out of date without the edit.
	Causes []Cause `json:"causes,omitempty"`
}

// Cause is one edited field of one object.
type Cause struct {
	Kind  string `json:"kind"`
	Name  string `json:"name"`
	Field string `json:"field"`
}

// StrandedPod is a pod of a drifted node that fits on no other node, and for which none could be launched.
type StrandedPod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Node      string `json:"node"`
	Reason    string `json:"reason"`
}

// NewNode is one that would be launched.
type NewNode struct {
	NodePool     string `json:"nodePool"`
	InstanceType string `json:"instanceType"`
	CapacityType string `json:"capacityType"`
	Zone         string `json:"zone"`
	// HourlyPrice is nil if the shape's price is not known.
	HourlyPrice *float64 `json:"hourlyPrice"`
}

// Bill is the list price of the running nodes, in USD an hour.
type Bill struct {
	Before float64 `json:"before"`
	After  float64 `json:"after"`
	Change float64 `json:"change"`
}
