package coreadapter

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	corescheduling "sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// Packing is a simulation in which the caller chooses the nodes of some pods, and core checks that they fit.
type Packing struct {
	kube      client.Client
	scheduler *scheduling.Scheduler
	nodes     map[*state.StateNode]*scheduling.ExistingNode
}

// Pack begins a Packing of the pods on the nodes.
func (s Simulator) Pack(ctx context.Context, pods []*corev1.Pod, nodes []*state.StateNode) (*Packing, error) {
	scheduler, err := s.newScheduler(quiet(ctx), pods, nodes)
	if err != nil {
		return nil, err
	}
	// The scheduler hands out its nodes only with its results.
	results, err := scheduler.Solve(quiet(ctx), nil)
	p := &Packing{kube: s.Kube, scheduler: scheduler, nodes: map[*state.StateNode]*scheduling.ExistingNode{}}
	for _, n := range results.ExistingNodes {
		p.nodes[n.StateNode] = n
	}
	return p, err
}

// Place puts the pod on the first of the nodes that meets all of its preferences, and returns that node's index or -1.
func (p *Packing) Place(ctx context.Context, pod *corev1.Pod, nodes []*state.StateNode) int {
	zones, zonesErr := scheduling.NewVolumeTopology(p.kube).GetRequirements(ctx, pod)
	volumes, err := corescheduling.GetVolumes(ctx, p.kube, pod)
	// Only the scheduler itself can allocate devices.
	if err != nil || zonesErr != nil || podutils.HasDRARequirements(pod) {
		return -1
	}
	data := &scheduling.PodData{
		Requests: resources.RequestsForPods(pod), VolumeRequirements: zones,
		Requirements: corescheduling.NewPodRequirements(pod), StrictRequirements: corescheduling.NewStrictPodRequirements(pod),
	}
	for i, n := range nodes {
		if requirements, _, err := p.nodes[n].CanAdd(ctx, pod, data, volumes, nil); err == nil {
			p.nodes[n].Add(ctx, pod, data, requirements, volumes, nil)
			return i
		}
	}
	return -1
}

// Finish has core place the remaining pods, on the nodes and on new ones. The results have the placed pods too.
func (p *Packing) Finish(ctx context.Context, remaining []*corev1.Pod) (scheduling.Results, error) {
	return solve(quiet(ctx), p.scheduler, remaining)
}
