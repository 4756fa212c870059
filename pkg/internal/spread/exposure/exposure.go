// Package exposure finds the workloads that would lose every running replica if OCI reclaimed one spot node or one
// spot pool. It does no I/O, and changes none of the objects that it is given, so they may be a cache's own.
package exposure

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
)

// Cause says why a workload is exposed. Its values are those of a metric's label, and so a promise.
type Cause string

const (
	// OneNode means that all running replicas are on one spot node.
	OneNode Cause = "OneNode"
	// OnePool means that they are on several spot nodes, all of one shape in one zone.
	OnePool Cause = "OnePool"
	// SingleReplica means that the workload has only one replica, which runs on spot. Spreading cannot help it.
	SingleReplica Cause = "SingleReplica"
)

// Causes lists every Cause.
var Causes = []Cause{OneNode, OnePool, SingleReplica}

// Exposure is a workload that one reclaim would take down.
type Exposure struct {
	Workload
	Cause Cause
	// Running is the number of replicas that would be lost.
	Running int
	// Claim is the NodeClaim of the node that runs them. With OnePool it is that of one of their nodes.
	Claim *karpv1.NodeClaim
	// OwnSpread is true if the pods have topology spread constraints, which take the place of the default spreading.
	OwnSpread bool
}

// Census collects where the replicas of each workload run.
type Census struct {
	spotNodes map[string]*spotNode
	workloads map[Workload]*replicas
}

type spotNode struct {
	claim *karpv1.NodeClaim
	pool  unavailable.Key
}

// replicas is what has been seen of one workload's pods.
type replicas struct {
	// byController counts the pending and running pods of each ReplicaSet, or of the StatefulSet.
	byController map[string]int
	running      int
	// first is the node of the first running pod that is on spot.
	first *spotNode
	// severalNodes and survives compare the other running pods with that one.
	severalNodes, survives bool
	ownSpread              bool
}

// NewCensus returns a Census without pods. The claims must be this provider's.
func NewCensus(claims []*karpv1.NodeClaim) *Census {
	c := &Census{spotNodes: map[string]*spotNode{}, workloads: map[Workload]*replicas{}}
	for _, claim := range claims {
		if claim.Status.NodeName != "" && claim.Labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot {
			c.spotNodes[claim.Status.NodeName] = &spotNode{claim, unavailable.PoolOf(claim)}
		}
	}
	return c
}

// HasSpotNodes reports whether anything can be exposed. If not, there is no need to read the pods.
func (c *Census) HasSpotNodes() bool { return len(c.spotNodes) > 0 }

// Add counts pods. It keeps none of them, so a long list can be read one page at a time.
func (c *Census) Add(pods []corev1.Pod) {
	for i := range pods {
		pod := &pods[i]
		workload, controller, ok := workloadOf(pod)
		if !ok || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		r := c.workloads[workload]
		if r == nil {
			r = &replicas{byController: map[string]int{}}
			c.workloads[workload] = r
		}
		r.byController[controller]++
		if pod.Status.Phase == corev1.PodRunning {
			r.addRunning(pod, c.spotNodes[pod.Spec.NodeName])
		}
	}
}

// addRunning counts a running pod. The node is nil unless it is one of the provider's spot nodes.
func (r *replicas) addRunning(pod *corev1.Pod, node *spotNode) {
	r.running++
	r.ownSpread = r.ownSpread || len(pod.Spec.TopologySpreadConstraints) > 0
	r.first = cmp.Or(r.first, node)
	r.severalNodes = r.severalNodes || node != r.first
	r.survives = r.survives || node == nil || node.pool != r.first.pool
}

// Exposed returns the exposed workloads, those with the most running replicas first and those with a single replica
// last. Names break ties, so the order does not depend on that of the pods.
func (c *Census) Exposed() []Exposure {
	var exposed []Exposure
	for workload, r := range c.workloads {
		if r.running > 0 && !r.survives {
			exposed = append(exposed, Exposure{Workload: workload, Cause: r.cause(), Running: r.running, Claim: r.first.claim, OwnSpread: r.ownSpread})
		}
	}
	rank := func(e Exposure) int { return lo.Ternary(e.Cause == SingleReplica, 0, e.Running) }
	slices.SortFunc(exposed, func(a, b Exposure) int {
		return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return exposed
}

func (r *replicas) cause() Cause {
	switch {
	// During a rollout, a Deployment of one replica has a pod in each of two ReplicaSets. It still has one replica.
	case lo.Max(lo.Values(r.byController)) == 1:
		return SingleReplica
	case r.severalNodes:
		return OnePool
	default:
		return OneNode
	}
}
