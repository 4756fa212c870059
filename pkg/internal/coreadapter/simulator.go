package coreadapter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/operator/logging"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	corescheduling "sigs.k8s.io/karpenter/pkg/scheduling"
)

// solveTimeout bounds a simulation. The pods that it has not placed by then are among the results' PodErrors.
const solveTimeout = 10 * time.Second

// simulatorName takes the place of a controller's name in the context of a simulation.
const simulatorName = "oci.evacuation"

// Simulator runs core's scheduler apart from its provisioner. The scheduler changes the pods and nodes that it is
// given, so they must be copies.
type Simulator struct {
	// Kube reads from the informers' cache.
	Kube        client.Client
	Cluster     *state.Cluster
	Provisioner *provisioning.Provisioner
	Recorder    events.Recorder
	Clock       clock.Clock
}

// Plan places the pods on the nodes and on new ones, as the provisioner would with [KeepingPlans].
func (s Simulator) Plan(ctx context.Context, pods []*corev1.Pod, nodes []*state.StateNode) (scheduling.Results, error) {
	ctx = quiet(ctx)
	plansFor(s.Cluster, slices.Values(nodes)).keep(pods)
	scheduler, err := s.newScheduler(ctx, pods, nodes)
	if err != nil {
		return scheduling.Results{}, err
	}
	return solve(ctx, scheduler, pods)
}

func (s Simulator) newScheduler(ctx context.Context, pods []*corev1.Pod, nodes []*state.StateNode) (*scheduling.Scheduler, error) {
	core := options.FromContext(ctx)
	opts := []scheduling.Options{scheduling.MinValuesPolicy(core.MinValuesPolicy)}
	if core.PreferencePolicy == options.PreferencePolicyIgnore {
		opts = append(opts, scheduling.IgnorePreferences)
	}
	moving := sets.New(lo.FilterMap(pods, func(pod *corev1.Pod, _ int) (types.UID, bool) { return pod.UID, pod.Spec.NodeName != "" })...)
	scheduler, err := s.Provisioner.NewScheduler(ctx, pods, nodes, moving, opts...)
	if err != nil {
		return nil, fmt.Errorf("planning where pods can go: %w", err)
	}
	return scheduler, nil
}

// Fit places the pods on the nodes alone. It disregards preferences, as kube-scheduler does when it must.
func (s Simulator) Fit(ctx context.Context, pods []*corev1.Pod, nodes []*state.StateNode) (scheduling.Results, error) {
	ctx = quiet(ctx)
	volumes, volumeTopology := map[types.UID][]corescheduling.Requirements{}, scheduling.NewVolumeTopology(s.Kube)
	pods = lo.Filter(pods, func(pod *corev1.Pod, _ int) bool {
		// Core gives way on such a taint only if one of its NodePools has one.
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectPreferNoSchedule})
		// A pod whose volumes cannot be looked up has no room that we know of, and must not hold up the others.
		var err error
		volumes[pod.UID], err = volumeTopology.GetRequirements(ctx, pod)
		return err == nil
	})
	domains := s.antiAffinityDomains(pods, nodes)
	topology, err := scheduling.NewTopology(ctx, s.Kube, s.Cluster, nodes, []*karpv1.NodePool{domains}, map[string][]*cloudprovider.InstanceType{domains.Name: nil}, pods, scheduling.IgnorePreferences)
	if err != nil {
		return scheduling.Results{}, fmt.Errorf("looking for room for pods: %w", err)
	}
	// With no NodePool, the scheduler plans no new node.
	return solve(ctx, scheduling.NewScheduler(ctx, s.Kube, nil, s.Cluster, nodes, topology, nil, nil, s.Recorder, s.Clock, volumes, nil, scheduling.IgnorePreferences), pods)
}

// antiAffinityDomains returns an imaginary NodePool that allows the nodes' values of each label over which some pod has
// an anti-affinity. Core learns those domains from NodePools only, and would otherwise find none of them free.
func (s Simulator) antiAffinityDomains(pods []*corev1.Pod, nodes []*state.StateNode) *karpv1.NodePool {
	keys := sets.New[string]()
	addKeys := func(pod *corev1.Pod, _ *corev1.Node) bool {
		for _, term := range lo.FromPtr(lo.FromPtr(pod.Spec.Affinity).PodAntiAffinity).RequiredDuringSchedulingIgnoredDuringExecution {
			keys.Insert(term.TopologyKey)
		}
		return true
	}
	s.Cluster.ForPodsWithAntiAffinity(addKeys)
	for _, pod := range pods {
		addKeys(pod, nil)
	}
	pool := &karpv1.NodePool{}
	for key := range keys.Delete(corev1.LabelHostname) {
		values := lo.Compact(lo.Uniq(lo.Map(nodes, func(n *state.StateNode, _ int) string { return n.Labels()[key] })))
		pool.Spec.Template.Spec.Requirements = append(pool.Spec.Template.Spec.Requirements,
			karpv1.NodeSelectorRequirementWithMinValues{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values})
	}
	return pool
}

// quiet keeps a simulation out of the log, and its metrics from passing for those of core's own controllers.
func quiet(ctx context.Context) context.Context {
	return injection.WithControllerName(log.IntoContext(ctx, logging.NopLogger), simulatorName)
}

func solve(ctx context.Context, scheduler *scheduling.Scheduler, pods []*corev1.Pod) (scheduling.Results, error) {
	ctx, cancel := context.WithTimeout(ctx, solveTimeout)
	defer cancel()
	results, err := scheduler.Solve(ctx, pods)
	if errors.Is(err, context.DeadlineExceeded) {
		placed := sets.New[types.UID]()
		for _, onNodePool := range results.NodePoolToPodMapping() {
			placed.Insert(lo.Map(onNodePool, func(pod *corev1.Pod, _ int) types.UID { return pod.UID })...)
		}
		for _, pod := range lo.Reject(pods, func(pod *corev1.Pod, _ int) bool { return placed.Has(pod.UID) }) {
			results.PodErrors[pod] = err
		}
	} else if err != nil {
		return scheduling.Results{}, fmt.Errorf("simulating the scheduling of pods: %w", err)
	}
	return results.TruncateInstanceTypes(ctx, scheduling.MaxInstanceTypes), nil
}
