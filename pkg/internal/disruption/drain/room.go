package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
)

// simulation is where core's scheduler would put the pods that have to move, given time to launch nodes for them.
type simulation struct {
	// nodes has the node of each pod that fits on one which is ready or booting.
	nodes map[types.UID]*scheduling.ExistingNode
	// claims has the NodeClaim of each pod that needs a new node.
	claims map[types.UID]*scheduling.NodeClaim
	// cutShort says that there was no time to try every pod.
	cutShort bool
}

// waits reports whether the pod is meant for a node that is not ready yet.
func (o simulation) waits(pod *corev1.Pod) bool {
	node, placed := o.nodes[pod.UID]
	return placed && !node.Initialized() || o.claims[pod.UID] != nil
}

// isRoomless reports whether the pod fits on no node, and none can be launched for it.
func (o simulation) isRoomless(pod *corev1.Pod) bool {
	return o.nodes[pod.UID] == nil && o.claims[pod.UID] == nil && !o.cutShort
}

// claimsFor returns the new nodes that the pods need.
func (o simulation) claimsFor(pods []*corev1.Pod) []*scheduling.NodeClaim {
	return lo.Uniq(lo.Compact(lo.Map(pods, func(pod *corev1.Pod, _ int) *scheduling.NodeClaim { return o.claims[pod.UID] })))
}

// simulate runs the simulation that core's provisioner would, with the given pods beside those that it knows of.
// It leaves out a CapacityBuffer's imaginary pods, since their room is there to be used.
func (e *Mover) simulate(ctx context.Context, moving []*corev1.Pod) (simulation, error) {
	nodes := e.Cluster.DeepCopyNodes()
	displaced, err := nodes.Deleting().CurrentlyReschedulablePods(ctx, e.Kube, e.Clock, nil)
	if err != nil {
		return simulation{}, fmt.Errorf("listing the pods of nodes that are going: %w", err)
	}
	moving = slices.Concat(moving, displaced)
	pods, err := e.withPending(ctx, moving)
	if err != nil {
		return simulation{}, err
	}
	results, err := e.Plan(ctx, pods, staying(nodes))
	if errors.Is(err, provisioning.ErrNodePoolsNotFound) {
		// All NodePools are static or not ready, so only the nodes that are there or booting count.
		return e.fit(ctx, moving, staying(nodes))
	}
	return simulationOf(results), err
}

// withRoom returns those of the pods that could be scheduled right now, all together. It disregards preferences, as
// kube-scheduler does when it must.
func (e *Mover) withRoom(ctx context.Context, moving []*corev1.Pod) (sets.Set[types.UID], error) {
	ready := lo.Filter(staying(e.Cluster.DeepCopyNodes()), func(n *state.StateNode, _ int) bool { return n.Initialized() })
	placed, err := e.fit(ctx, moving, ready)
	return sets.KeySet(placed.nodes), err
}

// fit schedules the pods on the given nodes alone.
func (e *Mover) fit(ctx context.Context, moving []*corev1.Pod, nodes []*state.StateNode) (simulation, error) {
	if len(nodes) == 0 {
		return simulation{}, nil
	}
	pods, err := e.withPending(ctx, moving)
	if err != nil {
		return simulation{}, err
	}
	results, err := e.Fit(ctx, pods, nodes)
	return simulationOf(results), err
}

// withPending returns copies of the pods, which core's scheduler changes, and the pending pods that compete for room.
func (e *Mover) withPending(ctx context.Context, moving []*corev1.Pod) ([]*corev1.Pod, error) {
	pending, err := nodeutils.GetProvisionablePods(ctx, e.Kube)
	if err != nil {
		return nil, fmt.Errorf("listing pending pods: %w", err)
	}
	pods := lo.Filter(pending, func(pod *corev1.Pod, _ int) bool { return e.Provisioner.Validate(ctx, pod) == nil })
	for _, pod := range lo.UniqBy(moving, func(pod *corev1.Pod) types.UID { return pod.UID }) {
		pods = append(pods, pod.DeepCopy())
	}
	return pods, nil
}

// isStaying is also false for a node that is being evacuated and that core has not been told of yet.
func isStaying(n *state.StateNode) bool {
	_, evacuating := Of(n.NodeClaim)
	return !evacuating && !n.MarkedForDeletion()
}

func staying(nodes state.StateNodes) []*state.StateNode {
	return lo.Filter(nodes, func(n *state.StateNode, _ int) bool { return isStaying(n) })
}

func simulationOf(results scheduling.Results) simulation {
	o := simulation{nodes: map[types.UID]*scheduling.ExistingNode{}, claims: map[types.UID]*scheduling.NodeClaim{}}
	o.cutShort = lo.SomeBy(lo.Values(results.PodErrors), func(err error) bool { return errors.Is(err, context.DeadlineExceeded) })
	for _, node := range results.ExistingNodes {
		for _, pod := range node.Pods {
			o.nodes[pod.UID] = node
		}
	}
	for _, claim := range results.NewNodeClaims {
		for _, pod := range claim.Pods {
			o.claims[pod.UID] = claim
		}
	}
	return o
}

func uidOf(pod *corev1.Pod, _ int) types.UID { return pod.UID }
