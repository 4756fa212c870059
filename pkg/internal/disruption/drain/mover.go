package drain

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
)

// Interval is the pause between two rounds. Every wave of evictions can lose this much, out of the twenty seconds or
// so that are left once the replacements have booted.
const Interval = 250 * time.Millisecond

// callTimeout keeps one slow call, such as an eviction that waits for a webhook, from delaying every other pod.
const callTimeout = 3 * time.Second

// Core is what the Mover uses of Kubernetes and of Karpenter core.
type Core struct {
	coreadapter.Simulator
	// StaticNodePools is core's controller that keeps static NodePools at their size. It is nil if they are turned off.
	StaticNodePools reconcile.ObjectReconciler[*karpv1.NodePool]
	// StandbyOvertakes reports whether a booting claim is too late for the pods of one that is leaving, and their NodePool
	// has a standby node that would be ready sooner. It must not say so of a claim that was made for those pods.
	StandbyOvertakes func(ctx context.Context, booting, leaving *karpv1.NodeClaim) bool
	// Live reads from the API server.
	Live client.Reader
	// Surge says whether a pod's successor is started first where its Deployment allows that, and PodReadyTimeout how
	// long it may then take to become Ready.
	Surge           bool
	PodReadyTimeout time.Duration
	// EvictionMargin is how long before its grace period must begin that a pod is forced off. It covers the pause
	// between two rounds and the call itself.
	EvictionMargin time.Duration
}

// Mover carries out all of the cluster's evacuations together, since a workload's pods may be on several of the
// nodes. Only one goroutine may call Round. A restart loses no evacuation.
type Mover struct {
	Core

	// sources has the evacuations under way, by provider ID.
	sources map[string]*source
	routes  atomic.Pointer[routeList]
	// offRoute has the pods whose destination no longer had room for them.
	offRoute sets.Set[types.UID]
	// lastWave is empty once its successors have been scheduled.
	lastWave       wave
	lastSimulation launchState
	// noRoom spaces out the simulations that look for room while there is none, and noRoomAhead those for pods that go ahead.
	noRoom, noRoomAhead repetition
	// moving has the workloads that have pods to move.
	moving map[workload]*progress
	// policies has the NetworkPolicies of their namespaces.
	policies map[string][]networkingv1.NetworkPolicy
	// evicted has the pods that were evicted lately, which the cache may still show as serving.
	evicted map[types.UID]time.Time
	// refused has the pods whose eviction failed lately, and unanswered those of them that may have been evicted even so.
	refused, unanswered map[types.UID]time.Time
}

// New returns a Mover.
func New(core Core) *Mover {
	return &Mover{
		Core: core, sources: map[string]*source{}, offRoute: sets.New[types.UID](), moving: map[workload]*progress{},
		policies: map[string][]networkingv1.NetworkPolicy{},
		evicted:  map[types.UID]time.Time{}, refused: map[types.UID]time.Time{}, unanswered: map[types.UID]time.Time{},
	}
}

// move is a pod that has to leave its node.
type move struct {
	pod      *corev1.Pod
	workload workload
	// source is the node's evacuation. It is nil if the node stays, and ownCause then says why the pod leaves.
	source   *source
	ownCause string
	// to is the destination of its route, or nil.
	to *corev1.Node
	// lateNodes has the host names of the booting nodes that the pod cannot wait for.
	lateNodes []string
	// evictBy is zero unless the node has a deadline.
	evictBy time.Time
	// stays says that the pod is not to be moved yet, although room is made for it. Its eviction deadline still applies.
	stays bool
	// whyNoSurge is set once the pod is chosen, if it is to be evicted before its successor has started.
	whyNoSurge string
	// ahead is set for a single replica whose surge can wait no longer. It may take room that other pods are meant for.
	ahead bool
	// serving is set for one that is to be released: how many pods of its ReplicaSet serve.
	serving int
}

func (m move) cause() string {
	if m.source == nil {
		return m.ownCause
	}
	return m.source.Reason
}

// overdue reports whether the pod is due to be forced off its node.
func (m move) overdue(now time.Time) bool {
	return m.source.Forces() && !now.Before(m.evictBy)
}

func podsOf(moves []move) []*corev1.Pod {
	return lo.Map(moves, func(m move, _ int) *corev1.Pod { return m.pod })
}

// Round takes every evacuation one step further. A failure for one node or pod does not keep the others from theirs.
func (e *Mover) Round(ctx context.Context) error {
	var list karpv1.NodeClaimList
	if err := e.Kube.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing NodeClaims: %w", err)
	}
	claims, owners := lo.ToSlicePtr(list.Items), newWorkloads(e.Kube)
	e.forgetOldEvictions()

	moves, nodesErr := e.tendSources(ctx, claims, owners)
	moves = lo.Filter(moves, func(m move, _ int) bool {
		// The Enforcer deletes it, and its workload's pace must count it as down already.
		if m.overdue(e.Clock.Now()) {
			e.evicted[m.pod.UID] = e.Clock.Now()
		}
		return e.evicted[m.pod.UID].IsZero()
	})
	launchErr := e.launch(ctx, moves)
	return errors.Join(nodesErr, launchErr, e.movePods(ctx, moves, owners), e.reportBlocked(ctx, moves, owners))
}

// Publish records an event, unless the object has just had the same.
func (e Core) Publish(about client.Object, eventType, reason, message string) {
	e.Recorder.Publish(events.Event{
		InvolvedObject: about, Type: eventType, Reason: reason, Message: message, DedupeValues: []string{string(about.GetUID()), message},
	})
}
