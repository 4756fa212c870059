package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	coremetrics "sigs.k8s.io/karpenter/pkg/metrics"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
)

const (
	// simulateInterval is the pause between two simulations with new nodes, which cost far more than the rest of a round.
	simulateInterval = time.Second
	// createInterval keeps claims that fail at once from being made again and again.
	createInterval = 3 * time.Second
)

// launchState is what the last simulation showed, and what was done about it.
type launchState struct {
	simulated time.Time
	repeated  repetition
	// destinations has the provider IDs of the nodes that the pods are meant for.
	destinations sets.Set[string]
	// roomless has since when each pod has had neither a node to go to nor one that could be launched.
	roomless map[types.UID]time.Time
	// waiting has the workloads with a pod that is meant for a node which is not ready yet.
	waiting sets.Set[workload]
	// triggered is when core's provisioner was last woken, and created when claims were last made here.
	triggered, created time.Time
}

// launch sees to it that there will be room for the pods that have to move.
func (e *Mover) launch(ctx context.Context, moves []move) error {
	moves = lo.Filter(moves, func(m move, _ int) bool { return !m.source.planned() && !isReleased(m.pod) })
	if len(moves) == 0 || e.Clock.Since(e.lastSimulation.simulated) < simulateInterval {
		return nil
	}
	// A node may be empty until its pods arrive, and core does not remove a node that is nominated.
	defer func() {
		for id := range e.lastSimulation.destinations {
			e.Cluster.NominateNodeForPod(ctx, id)
		}
	}()
	budgets, err := pdb.NewLimits(ctx, e.Kube)
	if err != nil {
		return fmt.Errorf("reading PodDisruptionBudgets: %w", err)
	}
	// A protected pod may stay for days, so it gets room only if its node's end has been announced.
	moves = lo.Filter(moves, func(m move, _ int) bool {
		return m.source.announced() || budgets.IsCurrentlyReschedulable(m.pod, e.Clock, nil)
	})
	now := e.situation(len(moves))
	if !e.lastSimulation.repeated.due(e.Clock.Now(), now) {
		return nil
	}
	// While a claim is unlaunched, core's state lacks its node, and the simulation would ask for that node again.
	synced := e.Cluster.Synced(ctx)
	e.noteLateNodes(ctx, moves)
	view, err := e.simulate(ctx, lo.Map(moves, keptOffLateNodes))
	e.lastSimulation.simulated, e.lastSimulation.waiting = e.Clock.Now(), sets.New[workload]()
	e.lastSimulation.destinations = sets.New[string]()
	if err != nil {
		return err
	}
	roomless := e.lastSimulation.roomless
	e.lastSimulation.roomless = map[types.UID]time.Time{}
	for _, m := range moves {
		if synced && view.isRoomless(m.pod) {
			e.lastSimulation.roomless[m.pod.UID] = cmp.Or(roomless[m.pod.UID], e.Clock.Now())
		}
		if view.waits(m.pod) {
			e.lastSimulation.waiting.Insert(m.workload)
		}
		if node := view.nodes[m.pod.UID]; node != nil {
			e.lastSimulation.destinations.Insert(node.ProviderID())
		}
	}
	if synced && len(view.claimsFor(podsOf(moves))) == 0 {
		e.lastSimulation.repeated.ran(e.Clock.Now(), now)
	} else {
		e.lastSimulation.repeated = repetition{}
	}
	if !synced || e.Clock.Since(e.lastSimulation.created) < createInterval {
		return nil
	}
	return e.askForNodes(ctx, moves, view, budgets)
}

// askForNodes has core's provisioner launch for the pods that it knows of. It overlooks pods under do-not-disrupt or under
// a PodDisruptionBudget that allows no eviction, and counts on a booting node however late. So such pods get their claims here.
// That happens only once core has nothing left to launch, or both would launch for the same pods.
func (e *Mover) askForNodes(ctx context.Context, moves []move, view simulation, budgets pdb.Limits) error {
	needed := view.claimsFor(podsOf(moves))
	if len(needed) == 0 {
		return nil
	}
	if enough, err := e.underWayWithRoom(ctx, moves); enough || err != nil {
		return err
	}
	known := lo.Filter(podsOf(moves), func(pod *corev1.Pod, _ int) bool { return budgets.IsCurrentlyReschedulable(pod, e.Clock, nil) })
	coreView := view
	if len(known) < len(moves) || lo.SomeBy(moves, func(m move) bool { return len(m.lateNodes) > 0 }) {
		var err error
		if coreView, err = e.simulate(ctx, known); err != nil {
			return err
		}
	}
	if len(coreView.claimsFor(known)) == 0 {
		return e.create(ctx, needed)
	}
	// Core drops a trigger while its state is not synced, so this is repeated until it has worked. But each trigger
	// also keeps core's batch open, so repeating it sooner would only delay the launch.
	if e.Clock.Since(e.lastSimulation.triggered) > options.FromContext(ctx).BatchIdleDuration+simulateInterval {
		e.lastSimulation.triggered = e.Clock.Now()
		e.Provisioner.TriggerReconcile()
	}
	return nil
}

// underWayWithRoom reports whether every workload has begun to move, and all of its pods have room. kube-scheduler
// places pods otherwise than the simulation did, and that is no reason to buy a node that would come too late.
func (e *Mover) underWayWithRoom(ctx context.Context, moves []move) (bool, error) {
	if !lo.EveryBy(moves, e.underWay) {
		return false, nil
	}
	room, err := e.withRoom(ctx, podsOf(moves))
	return room.HasAll(lo.Map(podsOf(moves), uidOf)...), err
}

func (e *Mover) create(ctx context.Context, claims []*scheduling.NodeClaim) error {
	e.lastSimulation.created = e.Clock.Now()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := e.Provisioner.CreateNodeClaims(ctx, claims, provisioning.WithReason(coremetrics.ProvisionedReason)); err != nil {
		return fmt.Errorf("launching nodes for pods that have to move: %w", err)
	}
	return nil
}

// refillStatic has core replace the marked nodes of any of these NodePools that is static. Left alone, core looks at a
// static NodePool when one of its claims is deleted, and otherwise once a minute.
func (e *Mover) refillStatic(ctx context.Context, nodePools []string) error {
	if e.StaticNodePools == nil {
		return nil
	}
	return errors.Join(loop.InParallel(ctx, callTimeout, nodePools, func(ctx context.Context, name string) error {
		nodePool := &karpv1.NodePool{}
		err := e.Kube.Get(ctx, client.ObjectKey{Name: name}, nodePool)
		if err == nil {
			_, err = e.StaticNodePools.Reconcile(ctx, nodePool)
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("refilling NodePool %s: %w", name, err)
		}
		return nil
	})...)
}
