package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/go-logr/logr"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
)

// nodeSize has room for twenty of the fixture's pods.
var nodeSize = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("20"), corev1.ResourcePods: resource.MustParse("100")}

var classRef = &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: "OCINodeClass", Name: "default"}

// oneType sells one instance type. Core's scheduler needs nothing else of a cloud.
type oneType struct {
	cloudprovider.CloudProvider
	// asked is called at the start of each simulation that may plan new nodes.
	asked *func(context.Context)
}

func (oneType) GetSupportedNodeClasses() []status.Object {
	return []status.Object{&v1alpha1.OCINodeClass{}}
}

func (p oneType) GetInstanceTypes(ctx context.Context, _ *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	if *p.asked != nil {
		(*p.asked)(ctx)
	}
	where := scheduling.NewLabelRequirements(map[string]string{karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeSpot, corev1.LabelTopologyZone: "z"})
	return []*cloudprovider.InstanceType{{
		Name: "only", Capacity: nodeSize, Overhead: &cloudprovider.InstanceTypeOverhead{},
		Requirements: scheduling.NewRequirements(scheduling.NewRequirement(v1alpha1.LabelSpreadGroup, corev1.NodeSelectorOpIn, spread.Groups...)),
		Offerings:    cloudprovider.Offerings{{Requirements: where, Price: 1, Available: true}},
	}}, nil
}

// fixture is a Mover with core's real scheduler and cluster state, on an API in memory. Nothing replaces a pod
// that is evicted unless the test does.
type fixture struct {
	*Mover
	enforcer *Enforcer
	releases *Releases
	events   eventLog
	t        *testing.T
	ctx      context.Context
	clock    *clocktesting.FakeClock
	made     int
	// onSimulation is called at the start of each simulation that may plan new nodes.
	onSimulation func(context.Context)
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, clock: clocktesting.NewFakeClock(time.Now().Truncate(time.Second))}
	f.ctx = spread.ByDefault(options.ToContext(log.IntoContext(t.Context(), logr.Discard()), &options.Options{
		IgnoreDRARequests: true, MinValuesPolicy: options.MinValuesPolicyStrict, PreferencePolicy: options.PreferencePolicyRespect,
	}))
	kube := fake.NewClientBuilder().
		WithObjectTracker(clienttesting.NewObjectTracker(scheme.Scheme, serializer.NewCodecFactory(scheme.Scheme).UniversalDecoder())).
		WithIndex(&corev1.Pod{}, "spec.nodeName", func(o client.Object) []string { return []string{o.(*corev1.Pod).Spec.NodeName} }).
		WithIndex(&corev1.Pod{}, ReleasedIndex, IndexReleased).
		WithIndex(&karpv1.NodeClaim{}, "status.providerID", func(o client.Object) []string { return []string{o.(*karpv1.NodeClaim).Status.ProviderID} }).Build()
	cluster, recorder := state.NewCluster(f.clock, kube, oneType{}), &f.events
	f.Mover = New(Core{
		Simulator: coreadapter.Simulator{
			Kube: kube, Cluster: cluster, Recorder: recorder, Clock: f.clock,
			Provisioner: provisioning.NewProvisioner(kube, recorder, oneType{asked: &f.onSimulation}, cluster, f.clock, nil, nil),
		},
		StandbyOvertakes: func(_ context.Context, booting, _ *karpv1.NodeClaim) bool {
			return strings.HasSuffix(booting.Name, "-late")
		},
		Live: kube, Surge: true, PodReadyTimeout: 10 * time.Minute, EvictionMargin: 3 * time.Second,
	})
	f.enforcer, f.releases = NewEnforcer(f.Core), NewReleases(f.Core)
	nodePool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	nodePool.Spec.Template.Spec.NodeClassRef = classRef
	nodePool.StatusConditions().SetTrue(status.ConditionReady)
	f.create(nodePool)
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) create(object client.Object) {
	f.t.Helper()
	object.SetUID(types.UID(object.GetName()))
	f.must(f.Kube.Create(f.ctx, object))
}

// booting adds a launched claim that has no node yet. Its name starts with its spread group.
func (f *fixture) booting(name string, annotations map[string]string) {
	claim := &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations, Finalizers: []string{karpv1.TerminationFinalizer}, Labels: map[string]string{
			karpv1.NodePoolLabelKey: "default", v1alpha1.LabelSpreadGroup: name[:1], corev1.LabelInstanceTypeStable: "only", karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeSpot,
		}},
		Spec:   karpv1.NodeClaimSpec{NodeClassRef: classRef},
		Status: karpv1.NodeClaimStatus{ProviderID: name, Capacity: nodeSize, Allocatable: nodeSize},
	}
	f.create(claim)
	f.Cluster.UpdateNodeClaim(claim)
}

// join gives a booting claim its node.
func (f *fixture) join(name string) {
	claim := f.claim(name)
	claim.Status.NodeName = name
	claim.Status.Conditions = []status.Condition{{Type: karpv1.ConditionTypeInitialized, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(f.clock.Now())}}
	f.must(f.Kube.Update(f.ctx, claim))
	f.Cluster.UpdateNodeClaim(claim)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: lo.Assign(claim.Labels, map[string]string{karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true"})},
		Spec:       corev1.NodeSpec{ProviderID: name},
		Status:     corev1.NodeStatus{Capacity: nodeSize, Allocatable: nodeSize, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	f.create(node)
	f.must(f.Cluster.UpdateNode(f.ctx, node))
}

func (f *fixture) nodes(names ...string) {
	for _, name := range names {
		f.booting(name, nil)
		f.join(name)
	}
}

func (f *fixture) claim(name string) *karpv1.NodeClaim {
	claim := &karpv1.NodeClaim{}
	f.must(f.Kube.Get(f.ctx, client.ObjectKey{Name: name}, claim))
	return claim
}

func (f *fixture) node(name string) *corev1.Node {
	node := &corev1.Node{}
	f.must(f.Kube.Get(f.ctx, client.ObjectKey{Name: name}, node))
	return node
}

// deploy adds the ReplicaSet "app" with all of its pods on one node.
func (f *fixture) deploy(replicas int, node string, edits ...func(*corev1.Pod)) {
	f.create(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: "app", Namespace: "default"},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(replicas)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "app"}}},
	})
	f.serve(replicas, node, edits...)
}

// serve adds pods of "app" that are Ready.
func (f *fixture) serve(pods int, node string, edits ...func(*corev1.Pod)) {
	for range pods {
		f.made++
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("app-", f.made), Namespace: "default", Labels: map[string]string{"app": "app", hashLabel: "hash"}, OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "app", UID: "app", Controller: new(true)},
			}},
			Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}},
			}}},
			Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		}
		for _, edit := range edits {
			edit(pod)
		}
		f.create(pod)
		f.must(f.Cluster.UpdatePod(f.ctx, pod))
	}
}

func (f *fixture) begin(node string, r Record) {
	claim := f.claim(node)
	r.Since = f.clock.Now()
	f.must(Begin(f.ctx, f.Kube, claim, r))
	f.Cluster.UpdateNodeClaim(claim)
}

// notice gives the node two minutes, which puts the eviction deadline of the fixture's pods 87 seconds away.
func (f *fixture) notice(node string) {
	f.begin(node, Record{Reason: "Preempted", Deadline: f.clock.Now().Add(2 * time.Minute)})
}

// after runs a round that many seconds later, and checks how many pods are then left on "a-old".
func (f *fixture) after(seconds time.Duration, want int) {
	const node = "a-old"
	f.t.Helper()
	f.clock.Step(seconds * time.Second)
	f.must(errors.Join(f.releases.Round(f.ctx), f.Round(f.ctx), f.enforcer.Round(f.ctx)))
	var pods corev1.PodList
	f.must(f.Kube.List(f.ctx, &pods, client.MatchingFields{"spec.nodeName": node}))
	if len(pods.Items) != want {
		f.t.Fatalf("%d pods are left on %s, want %d", len(pods.Items), node, want)
	}
}

func (f *fixture) check(ok bool, problem string) {
	f.t.Helper()
	if !ok {
		f.t.Error(problem)
	}
}

// launched counts the claims that the Mover has made.
func (f *fixture) launched() int {
	var claims karpv1.NodeClaimList
	f.must(f.Kube.List(f.ctx, &claims))
	return lo.CountBy(claims.Items, func(claim karpv1.NodeClaim) bool { return claim.GenerateName != "" })
}

func (f *fixture) marked(node string) bool {
	return slices.ContainsFunc(f.Cluster.DeepCopyNodes().Deleting(), func(n *state.StateNode) bool { return n.Name() == node })
}

func protected(pod *corev1.Pod) {
	pod.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
}

// eventLog keeps each event as its reason and message.
type eventLog struct {
	mu    sync.Mutex
	lines []string
}

func (l *eventLog) Publish(published ...events.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, event := range published {
		l.lines = append(l.lines, event.Reason+": "+event.Message)
	}
}

func (f *fixture) expectEvent(reason, words string) {
	f.t.Helper()
	if !slices.ContainsFunc(f.events.lines, func(line string) bool { return strings.HasPrefix(line, reason+":") && strings.Contains(line, words) }) {
		f.t.Errorf("no %s event says %q among %q", reason, words, f.events.lines)
	}
}
