package wiring_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/go-logr/logr"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/wiring"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// provisioner is core's, with the client and the default spread that it has in the controller. The test plays the
// kubelets, kube-scheduler and core's informers.
type provisioner struct {
	*testbed.Fixture
	coreadapter.Simulator
	t    *testing.T
	ctx  context.Context
	pool *karpv1.NodePool
	pods int
}

// withEachFit runs a test with exact fit and on the grid.
func withEachFit(t *testing.T, test func(t *testing.T, fit string)) {
	t.Helper()
	for _, fit := range []string{"Exact", "Grid"} {
		t.Run(fit, func(t *testing.T) { test(t, "flex: {fit: "+fit+"}") })
	}
}

// newProvisioner has one NodePool, of nodes with up to 8 OCPUs.
func newProvisioner(t *testing.T, classFields ...string) *provisioner {
	t.Helper()
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes("VM.Standard.E4.Flex", "VM.Standard.E5.Flex")})
	f.Ready(classFields...)
	ctx := options.ToContext(log.IntoContext(t.Context(), logr.Discard()), &options.Options{IgnoreDRARequests: true})
	pool := testbed.NodePool(testbed.In(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand),
		testbed.Requirement{Key: v1alpha1.LabelInstanceOCPUs, Operator: corev1.NodeSelectorOpLt, Values: []string{"9"}})
	pool.StatusConditions().SetTrue(status.ConditionReady)
	f.Store(pool)

	cluster := state.NewCluster(f.Time, f.Kube, f.Provider)
	f.Chooser.UseUsage(cluster)
	provider := spread.WithinLimits{CloudProvider: f.Provider, Kube: f.Kube, Cluster: cluster}
	kube := wiring.SchedulingClient(&stampingClient{Client: f.Kube, clock: f.Time}, provider, cluster)
	core := provisioning.NewProvisioner(kube, f, provider, cluster, f.Time, nil, nil)
	return &provisioner{
		Fixture: f, t: t, ctx: injection.WithControllerName(spread.ByDefault(ctx), core.Name()), pool: pool,
		Simulator: coreadapter.Simulator{Kube: f.Kube, Cluster: cluster, Provisioner: core, Recorder: f, Clock: f.Time},
	}
}

// stampingClient gives a new object what the API server would.
type stampingClient struct {
	client.Client
	clock *testbed.Clock
}

func (c *stampingClient) Create(ctx context.Context, object client.Object, opts ...client.CreateOption) error {
	object.SetUID(uuid.NewUUID())
	object.SetCreationTimestamp(metav1.NewTime(c.clock.Now()))
	return c.Client.Create(ctx, object, opts...)
}

// deploy adds pending pods to a ReplicaSet, which it makes if need be.
func (p *provisioner) deploy(name string, replicas int, cpu, memory string, edits ...func(*corev1.Pod)) []*corev1.Pod {
	labels := map[string]string{"app": name}
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault, UID: types.UID(name)},
		Spec:       appsv1.ReplicaSetSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}},
	}
	p.Must(client.IgnoreAlreadyExists(p.Fixture.Kube.Create(p.ctx, set)))
	return lo.Times(replicas, func(int) *corev1.Pod {
		p.pods++
		pod := testbed.Pod(fmt.Sprintf("%s-%03d", name, p.pods), cpu, memory)
		pod.Labels, pod.OwnerReferences = labels, []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
		for _, edit := range edits {
			edit(pod)
		}
		p.Store(pod)
		return pod
	})
}

// oneOnANode gives a pod an anti-affinity to the others of its ReplicaSet.
func oneOnANode(pod *corev1.Pod) {
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
		TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
	}}}}
}

// round runs one round of provisioning, and returns the claims that it launched.
func (p *provisioner) round() []*karpv1.NodeClaim {
	p.t.Helper()
	p.Time.Skip(10 * time.Second)
	results, err := p.Provisioner.Schedule(p.ctx)
	p.Must(err)
	names, err := p.Provisioner.CreateNodeClaims(p.ctx, results.NewNodeClaims)
	p.Must(err)
	return lo.Map(names, func(name string, _ int) *karpv1.NodeClaim {
		claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}
		p.Must(p.Create(p.ctx, claim))
		p.Cluster.UpdateNodeClaim(claim)
		return claim
	})
}

// wantRound ends the test unless a round launches so many nodes.
func (p *provisioner) wantRound(want int, when string) []*karpv1.NodeClaim {
	p.t.Helper()
	launched := p.round()
	if len(launched) != want {
		p.t.Fatalf("%d nodes were launched %s, want %d", len(launched), when, want)
	}
	return launched
}

// plannedFor returns those of the pods that core last planned for a claim.
func (p *provisioner) plannedFor(claim *karpv1.NodeClaim, pods []*corev1.Pod) []*corev1.Pod {
	return lo.Filter(pods, func(pod *corev1.Pod, _ int) bool {
		return p.Cluster.PodNodeClaimMapping(client.ObjectKeyFromObject(pod)) == claim.Name
	})
}

// join brings up a claim's node, and binds pods to it.
func (p *provisioner) join(claim *karpv1.NodeClaim, pods ...*corev1.Pod) *corev1.Node {
	node := p.Join(claim)
	node.Labels[karpv1.NodeInitializedLabelKey], node.Labels[corev1.LabelHostname] = "true", node.Name
	p.Must(p.Fixture.Kube.Update(p.ctx, node))
	node.Status = corev1.NodeStatus{Capacity: claim.Status.Capacity, Allocatable: claim.Status.Allocatable}
	p.Must(p.Fixture.Kube.Status().Update(p.ctx, node))
	p.Cluster.UpdateNodeClaim(claim)
	p.Must(p.Cluster.UpdateNode(p.ctx, node.DeepCopy()))
	for _, pod := range pods {
		p.Edit(pod, func() { pod.Spec.NodeName = node.Name })
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(p.Time.Now())}}
		p.Must(p.Fixture.Kube.Status().Update(p.ctx, pod))
		p.Must(p.Cluster.UpdatePod(p.ctx, pod.DeepCopy()))
	}
	return node
}

// run launches nodes for the pods, and binds each pod to the one that it was planned for.
func (p *provisioner) run(pods []*corev1.Pod) []*karpv1.NodeClaim {
	claims := p.round()
	for _, claim := range claims {
		p.join(claim, p.plannedFor(claim, pods)...)
	}
	return claims
}

// preempt marks nodes as an evacuation does.
func (p *provisioner) preempt(claims ...*karpv1.NodeClaim) {
	for _, claim := range claims {
		p.Edit(claim, func() { metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.AnnotationEvacuation, "{}") })
		p.Cluster.MarkForDeletion(claim.Status.ProviderID)
	}
}
