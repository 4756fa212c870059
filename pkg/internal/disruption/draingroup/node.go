package draingroup

import (
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/notice"
)

// Outage is why a node is down.
type Outage string

// The outages. Up is none.
const (
	Up         Outage = ""
	Deleting   Outage = "Deleting"
	Disrupting Outage = "Disrupting"
	Rebooting  Outage = "Rebooting"
	NotReady   Outage = "NotReady"
)

// Going reports whether the node is on its way out, as opposed to up or expected back.
func (o Outage) Going() bool { return o == Deleting || o == Disrupting }

// Node is what groups need to know of a node.
type Node struct {
	Name    string
	Labels  labels.Set
	Created time.Time
	Outage  Outage
	// DownSince may be zero for a moment after the node has gone down.
	DownSince time.Time
	// Claim is nil if Karpenter does not manage the node. It is not to be changed.
	Claim *karpv1.NodeClaim
}

// NodeFrom describes one of core's nodes. It returns false for one that has yet to initialize, which carries no
// work: otherwise every replacement would take a second slot while it boots.
func NodeFrom(n *state.StateNode) (Node, bool) {
	if n.Node == nil || !n.Initialized() && !n.RebootInProgress() {
		return Node{}, false
	}
	node := Node{Name: n.Node.Name, Labels: n.Labels(), Created: n.Node.CreationTimestamp.Time, Claim: n.NodeClaim}
	_, evacuating := drain.Of(n.NodeClaim)
	ready := nodeutils.GetCondition(n.Node, corev1.NodeReady)
	switch {
	case n.Deleted() || !n.Node.DeletionTimestamp.IsZero():
		node.Outage, node.DownSince = Deleting, goingSince(n)
	case n.MarkedForDeletion() || evacuating:
		node.Outage, node.DownSince = Disrupting, goingSince(n)
	case n.RebootInProgress():
		node.Outage, node.DownSince = Rebooting, goingSince(n)
	case ready.Status != corev1.ConditionTrue:
		node.Outage, node.DownSince = NotReady, ready.LastTransitionTime.Time
	}
	return node, true
}

// Nodes describes all of core's nodes that have initialized.
func Nodes(cluster *state.Cluster) []Node {
	var nodes []Node
	for n := range cluster.Nodes() {
		if node, ok := NodeFrom(n); ok {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func goingSince(n *state.StateNode) time.Time {
	times := []time.Time{lo.FromPtr(n.Node.DeletionTimestamp).Time}
	if claim := n.NodeClaim; claim != nil {
		record, _ := drain.Of(claim)
		times = append(times, record.Since, lo.FromPtr(claim.DeletionTimestamp).Time, trueSince(claim, karpv1.ConditionTypeDisruptionReason))
	}
	return lo.MinBy(times, func(a, b time.Time) bool { return notice.CompareDeadlines(a, b) < 0 })
}

// Due reports whether the node has to go sooner or later, for drift, maintenance or expiry.
func (n Node) Due() bool {
	return n.Claim != nil && n.Claim.StatusConditions(status.WithObservedOnly()).IsTrue(karpv1.ConditionTypeDrifted)
}

// Boot returns how long the node took from its claim to being ready for pods, if that is known.
func (n Node) Boot() (time.Duration, bool) {
	if n.Claim == nil {
		return 0, false
	}
	took := trueSince(n.Claim, karpv1.ConditionTypeInitialized).Sub(n.Claim.CreationTimestamp.Time)
	return took, took > 0
}

// trueSince is zero unless the claim's condition is true.
func trueSince(claim *karpv1.NodeClaim, conditionType string) time.Time {
	if condition := claim.StatusConditions(status.WithObservedOnly()).Get(conditionType); condition.IsTrue() {
		return condition.LastTransitionTime.Time
	}
	return time.Time{}
}
