package plan

import (
	"context"
	"errors"
	"fmt"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/remote"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/why"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
)

// simulation is core's scheduler and the provider's choice of offerings, in a sandbox.
type simulation struct {
	sandbox
	coreadapter.Simulator
	launched []NewNode
}

// newSimulation starts from the cluster with some claims being deleted. It is put together as in package wiring.
func (p *planner) newSimulation(ctx context.Context, o objects, going map[string]bool) (*simulation, error) {
	o.claims = lo.Map(o.claims, func(claim karpv1.NodeClaim, _ int) karpv1.NodeClaim {
		claim = *claim.DeepCopy()
		claim.DeletionTimestamp = lo.Ternary(going[claim.Name], new(metav1.Now()), claim.DeletionTimestamp)
		return claim
	})
	s, now, recorder := p.newSandbox(ctx, o), clock.RealClock{}, events.NewRecorder(&record.FakeRecorder{})
	cluster := state.NewCluster(now, s.kube, s.provider)
	if err := fill(ctx, cluster, s.kube); err != nil {
		return nil, fmt.Errorf("reading the nodes and their pods: %w", err)
	}
	s.provider.chooser.UseDaemonPods(cluster)
	s.provider.chooser.UseUsage(cluster)
	if options.FromContext(ctx).FeatureGates.NodeOverlay {
		_, err := nodeoverlay.NewController(now, s.kube, s.provider, s.overlays, cluster).Reconcile(ctx, reconcile.Request{})
		if cloudprovider.IgnoreNodeClaimNotFoundError(err) != nil {
			return nil, fmt.Errorf("applying NodeOverlays: %w", err)
		}
	}
	offering := overlay.Decorate(spread.WithinLimits{CloudProvider: s.provider, Kube: s.kube, Cluster: cluster}, s.kube, s.overlays)
	yielding := spread.Yielding{Kube: s.kube, Provider: offering, Cluster: cluster, Consolidating: placement.MovesByChoice}
	coreadapter.KeepAllInstanceTypes()
	provisioner := provisioning.NewProvisioner(coreadapter.WithoutSelectors{Client: s.kube, Hides: yielding.Exempts}, recorder, offering, cluster, now, nil, nil)
	return &simulation{sandbox: s, Simulator: coreadapter.Simulator{Kube: s.kube, Cluster: cluster, Provisioner: provisioner, Recorder: recorder, Clock: now}}, nil
}

// fill does what core's informers do for its cluster state.
func fill(ctx context.Context, cluster *state.Cluster, kube *view) error {
	var nodes corev1.NodeList
	var pods corev1.PodList
	var daemonSets appsv1.DaemonSetList
	errs := []error{kube.List(ctx, &nodes), kube.List(ctx, &pods), kube.List(ctx, &daemonSets)}
	for _, claim := range lo.ToSlicePtr(kube.claims) {
		cluster.UpdateNodeClaim(claim)
	}
	for _, node := range lo.ToSlicePtr(nodes.Items) {
		errs = append(errs, cluster.UpdateNode(ctx, node))
	}
	for _, pod := range lo.ToSlicePtr(pods.Items) {
		// A pod may outlast its node.
		errs = append(errs, client.IgnoreNotFound(cluster.UpdatePod(ctx, pod)))
	}
	for _, set := range lo.ToSlicePtr(daemonSets.Items) {
		errs = append(errs, cluster.UpdateDaemonSet(ctx, set))
	}
	return lo.CoalesceOrEmpty(errs...)
}

// errNoOffering is for a claim that core plans, and for which Create would find nothing.
var errNoOffering = errors.New("the NodePool has no offering for it, or only spot beyond the OCINodeClass's shares")

// place finds room for the pods, and launches the nodes that this takes. It returns why the others have none, by their UIDs.
func (s *simulation) place(ctx context.Context, pods []*corev1.Pod) (map[types.UID]error, error) {
	if len(pods) == 0 {
		return nil, nil
	}
	copies := func() []*corev1.Pod {
		return lo.Map(pods, func(pod *corev1.Pod, _ int) *corev1.Pod { return pod.DeepCopy() })
	}
	results, err := s.Plan(ctx, copies(), s.Cluster.DeepCopyNodes().Active())
	if errors.Is(err, provisioning.ErrNodePoolsNotFound) {
		results, err = s.Fit(ctx, copies(), s.Cluster.DeepCopyNodes().Active())
	}
	if err != nil {
		return nil, err
	}
	unplaced := lo.MapKeys(results.PodErrors, func(_ error, pod *corev1.Pod) types.UID { return pod.UID })
	for _, planned := range results.NewNodeClaims {
		switch err := s.launch(ctx, &planned.NodeClaimTemplate); {
		case errors.Is(err, errNoOffering):
			for _, pod := range planned.Pods {
				unplaced[pod.UID] = err
			}
		case err != nil:
			return nil, err
		}
	}
	return unplaced, nil
}

// launch adds a node with the offering that Create would try first.
func (s *simulation) launch(ctx context.Context, template *scheduling.NodeClaimTemplate) error {
	claim, name := template.ToNodeClaim(), fmt.Sprint("planned-", len(s.launched))
	claim.Name, claim.UID = name, types.UID(name)
	choices, err := s.provider.chooser.Plan(ctx, claim, s.provider.classes[claim.Spec.NodeClassRef.Name])
	if err != nil {
		return err
	}
	chosen, found, err := choices.Next(ctx, false)
	if !found {
		return lo.CoalesceOrEmpty(err, errNoOffering)
	}
	claim.Labels = lo.Assign(claim.Labels, chosen.Labels())
	claim.Status = karpv1.NodeClaimStatus{ProviderID: name, Capacity: chosen.Type.Capacity, Allocatable: chosen.Type.Allocatable()}
	s.kube.claims = append(s.kube.claims, *claim)
	s.Cluster.UpdateNodeClaim(claim)

	machine, at := chosen.Entry.Machine, chosen.Location
	s.launched = append(s.launched, NewNode{
		NodePool: template.NodePoolName, InstanceType: chosen.Entry.Name, CapacityType: at.CapacityType, Zone: at.Zone.Name,
		HourlyPrice: lo.Ternary(machine.Shape.Priced(), new(rounded(chosen.Snapshot.Prices.Billed(machine, at.CapacityType))), nil),
	})
	return nil
}

// explainer gives the reasons of `karpenter-oci why`, for the cluster as the simulation has left it.
func (s *simulation) explainer(ctx context.Context, cloud *remote.Lookups) *why.Explainer {
	for name, pool := range s.kube.pools {
		pool.Status.Resources = s.Cluster.NodePoolResourcesFor(name)
	}
	return why.New(ctx, &remote.Installation{Kube: s.kube}, func() (*remote.Lookups, error) { return cloud, nil })
}
