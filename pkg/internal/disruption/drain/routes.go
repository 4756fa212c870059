package drain

import (
	"cmp"
	"context"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// The causes for which a pod leaves a node that stays.
const (
	CauseSpreading = "Spreading"
	CauseDaemonSet = "RoomForDaemonSet"
)

// routesLast is how long routes hold unless they are set again.
const routesLast = 5 * time.Minute

// Route says where a pod is meant to go.
type Route struct {
	Pod *corev1.Pod
	// To is the NameOf its new node.
	To string
	// Cause is set once the pod should leave a node that stays. Without it, the pod waits for its node's evacuation.
	Cause string
}

// NameOf returns a name that a node has from before it joins: that of its NodeClaim, if it has one.
func NameOf(n *state.StateNode) string {
	if n.NodeClaim != nil {
		return n.NodeClaim.Name
	}
	return n.Name()
}

type routeList struct {
	routes []Route
	until  time.Time
}

// SetRoutes replaces all routes. They are lost in a restart, and kube-scheduler then chooses freely. It may be called
// from any goroutine.
func (e *Mover) SetRoutes(routes []Route) {
	e.routes.Store(&routeList{routes, e.Clock.Now().Add(routesLast)})
}

// followRoutes gives the moves their destinations, and adds the pods that leave nodes which stay. It also returns the
// names of the Nodes that have pods with a route.
func (e *Mover) followRoutes(ctx context.Context, moves []move, owners *workloads) ([]move, sets.Set[string]) {
	origins, list := sets.New[string](), lo.FromPtr(e.routes.Load())
	if len(list.routes) == 0 || e.Clock.Now().After(list.until) {
		clear(e.offRoute)
		return moves, origins
	}
	e.offRoute = e.offRoute.Intersection(sets.New(lo.Map(list.routes, func(r Route, _ int) types.UID { return r.Pod.UID })...))
	ready := map[string]*corev1.Node{}
	for n := range e.Cluster.Nodes() {
		if isStaying(n) && n.Initialized() {
			ready[NameOf(n)] = n.Node
		}
	}
	destinations, evacuated := map[types.UID]*corev1.Node{}, sets.New(lo.Map(podsOf(moves), uidOf)...)
	for _, r := range list.routes {
		pod, to := &corev1.Pod{}, ready[r.To]
		err := e.Kube.Get(ctx, client.ObjectKeyFromObject(r.Pod), pod, client.UnsafeDisableDeepCopy)
		if err != nil || to == nil || pod.UID != r.Pod.UID || !podutils.IsActive(pod) || e.offRoute.Has(pod.UID) {
			continue
		}
		// The node may be empty until its pods arrive, and core does not remove a node that is nominated.
		e.Cluster.NominateNodeForPod(ctx, cmp.Or(to.Spec.ProviderID, to.Name))
		origins.Insert(pod.Spec.NodeName)
		destinations[pod.UID] = to
		if r.Cause != "" && !evacuated.Has(pod.UID) && !isReleased(pod) && e.evicted[pod.UID].IsZero() && podutils.IsDisruptable(pod, e.Clock, nil) {
			moves = append(moves, move{pod: pod, workload: owners.ownerOf(ctx, pod).workload, ownCause: r.Cause})
		}
	}
	for i, m := range moves {
		if m.source == nil || m.source.planned() {
			moves[i].to = destinations[m.pod.UID]
		}
	}
	return moves, origins
}

// tiedToDestination returns the move's pod, or a copy that fits on no other node than its destination. A pod with a spread
// constraint is not tied, since the constraint would then count the pods of that node alone.
func tiedToDestination(m move, _ int) *corev1.Pod {
	if m.to == nil || len(m.pod.Spec.TopologySpreadConstraints) > 0 {
		return m.pod
	}
	pod := m.pod.DeepCopy()
	pod.Spec.NodeSelector = lo.Assign(pod.Spec.NodeSelector, map[string]string{corev1.LabelHostname: cmp.Or(m.to.Labels[corev1.LabelHostname], m.to.Name)})
	return pod
}
