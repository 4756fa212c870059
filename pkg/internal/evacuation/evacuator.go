package evacuation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
)

// Interval is the pause between two rounds. Every wave of evictions can lose this much, out of the twenty seconds or
// so that are left once the replacements have booted.
const Interval = 250 * time.Millisecond

// callTimeout keeps one slow call, such as an eviction that waits for a webhook, from delaying every other pod.
const callTimeout = 3 * time.Second

// Core is what the Evacuator uses of Kubernetes and of Karpenter core.
type Core struct {
	// Kube reads from the informers' cache.
	Kube        client.Client
	Cluster     *state.Cluster
	Provisioner *provisioning.Provisioner
	// StaticNodePools is core's controller that keeps static NodePools at their size. It is nil if they are turned off.
	StaticNodePools reconcile.ObjectReconciler[*karpv1.NodePool]
	Recorder        events.Recorder
	Clock           clock.Clock
}

// Evacuator carries out all of the cluster's evacuations together, since a workload's pods may be on several of the
// nodes. Only one goroutine may call Round. A restart loses no evacuation. It does lose the record of
// crowded workloads, so a surplus may be moved a second time.
type Evacuator struct {
	Core

	// sources has the evacuations under way, by provider ID.
	sources map[string]*source
	// crowds has the workloads that were found crowded onto a new node.
	crowds         map[crowdKey]*crowd
	crowdsSeen     time.Time
	lastSimulation launchState
	// moving has the workloads that have pods to move.
	moving map[workload]*progress
	// evicted has the pods that were evicted lately, which the cache may still show as serving.
	evicted map[types.UID]time.Time
	// refused has the pods whose eviction failed lately, and unanswered those of them that may have been evicted even so.
	refused, unanswered map[types.UID]time.Time
}

// New returns an Evacuator.
func New(core Core) *Evacuator {
	return &Evacuator{
		Core: core, sources: map[string]*source{}, crowds: map[crowdKey]*crowd{}, moving: map[workload]*progress{},
		evicted: map[types.UID]time.Time{}, refused: map[types.UID]time.Time{}, unanswered: map[types.UID]time.Time{},
	}
}

// move is a pod that has to leave its node.
type move struct {
	pod      *corev1.Pod
	workload workload
	// source is the node's evacuation. It is nil if the node stays, and the pod moves to spread its workload.
	source *source
	// evictBy is zero unless the node has a deadline.
	evictBy time.Time
	// stays says that the pod is not evicted before its eviction deadline, although room is made for it.
	stays bool
}

func podsOf(moves []move) []*corev1.Pod {
	return lo.Map(moves, func(m move, _ int) *corev1.Pod { return m.pod })
}

// Round takes every evacuation one step further. A failure for one node or pod does not keep the others from theirs.
func (e *Evacuator) Round(ctx context.Context) error {
	var list karpv1.NodeClaimList
	if err := e.Kube.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing NodeClaims: %w", err)
	}
	claims, owners := lo.ToSlicePtr(list.Items), newWorkloads(e.Kube)
	e.forgetOldEvictions()

	moves, nodesErr := e.tendSources(ctx, claims, owners)
	// Pods that are out of time go before any simulation, which can be slow or fail.
	moves, forceErr := e.forceOverdue(ctx, moves, owners)
	crowdsErr := e.findCrowds(ctx, claims, owners)
	launchErr := e.launch(ctx, moves)
	return errors.Join(nodesErr, forceErr, crowdsErr, launchErr, e.evictPaced(ctx, append(moves, e.surplusMoves(ctx)...), owners))
}

// inParallel makes one call for each item, and returns the errors in the items' order.
func inParallel[T any](ctx context.Context, items []T, call func(context.Context, T) error) []error {
	errs := make([]error, len(items))
	workqueue.ParallelizeUntil(ctx, 50, len(items), func(i int) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		errs[i] = call(ctx, items[i])
	})
	return errs
}

func (e *Evacuator) publish(about client.Object, eventType, reason, message string) {
	e.Recorder.Publish(events.Event{
		InvolvedObject: about, Type: eventType, Reason: reason, Message: message, DedupeValues: []string{string(about.GetUID()), message},
	})
}
