// Package testbed wires the provider to the simulator, through the real SDK, and to a fake Kubernetes. It is
// for tests of what does not need core's controllers.
package testbed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/liveness"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/nodeclass"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/exactfit"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/wiring"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// ClusterUID is the UID of the Namespace kube-system.
const ClusterUID types.UID = "system"

// Requirement is a requirement of a NodePool or a NodeClaim.
type Requirement = karpv1.NodeSelectorRequirementWithMinValues

// In requires one of the values.
func In(key string, values ...string) Requirement {
	return Requirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

// Clock is the real time, plus what a test has skipped.
type Clock struct {
	clock.RealClock
	skipped atomic.Int64
}

// Now implements clock.Clock.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.skipped.Load())) }

// Since implements clock.Clock.
func (c *Clock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// Skip moves the provider's time forward.
func (c *Clock) Skip(d time.Duration) { c.skipped.Add(int64(d)) }

// Fixture is one provider with one NodeClass, "default".
type Fixture struct {
	*wiring.Parts
	Liveness *liveness.Controller
	Sim      *ocisim.Sim
	Time     *Clock

	// Decorated, if set, is what Create calls in place of Provider.
	Decorated core.CloudProvider

	t       T
	hooks   hooks.Hooks
	classes *nodeclass.Controller
	claims  atomic.Int64
	mu      sync.Mutex
	events  []events.Event
	// BeforeLaunch, if set, is called just before each launch that is new for its claim.
	BeforeLaunch func(placement.Record)
}

// New starts a simulator and a provider. Each edit may change the provider's settings.
func New(t T, cloud ocisim.Options, edits ...func(*settings.Settings)) *Fixture {
	t.Helper()
	return NewWithHooks(t, cloud, hooks.Hooks{}, edits...)
}

// NewWithHooks is New for a provider with a distribution's hooks.
func NewWithHooks(t T, cloud ocisim.Options, custom hooks.Hooks, edits ...func(*settings.Settings)) *Fixture {
	t.Helper()
	f := &Fixture{t: t, hooks: custom, Sim: ocisim.Start(t, cloud), Time: &Clock{}}
	config := settings.Defaults()
	config.Cluster = settings.Cluster{ID: ocisim.ClusterID, DNS: f.Sim.Cluster().DNS}
	config.OCI = settings.OCI{Region: ocisim.Region, Auth: "api-key", ConfigFile: f.Sim.ConfigFile, Profile: "DEFAULT", Endpoint: f.Sim.URL, QPS: 10000, Burst: 1000}
	// Nothing is shared between lookups, so that each sees the simulator as it is.
	config.Timing.RefreshInterval = 2 * time.Nanosecond
	for _, edit := range edits {
		edit(&config)
	}
	kube := fake.NewClientBuilder().
		WithObjectTracker(clienttesting.NewObjectTracker(scheme.Scheme, serializer.NewCodecFactory(scheme.Scheme).UniversalDecoder())).
		WithObjects(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, UID: ClusterUID}}).
		WithStatusSubresource(&v1alpha1.OCINodeClass{}).
		WithInterceptorFuncs(interceptor.Funcs{Patch: f.patch}).
		WithIndex(&karpv1.NodeClaim{}, "status.providerID", func(o client.Object) []string { return []string{o.(*karpv1.NodeClaim).Status.ProviderID} }).
		WithIndex(&corev1.Node{}, "spec.providerID", func(o client.Object) []string { return []string{o.(*corev1.Node).Spec.ProviderID} }).
		WithIndex(&corev1.Pod{}, "spec.nodeName", func(o client.Object) []string { return []string{o.(*corev1.Pod).Spec.NodeName} }).
		WithIndex(&corev1.Event{}, "involvedObject.name", func(o client.Object) []string { return []string{o.(*corev1.Event).InvolvedObject.Name} }).
		WithIndex(&corev1.Pod{}, exactfit.SelectsSizeIndex, exactfit.IndexSelectsSize).
		Build()
	f.wire(config, kube)
	return f
}

// patch sees each launch because the launcher records it on the claim first.
func (f *Fixture) patch(ctx context.Context, kube client.WithWatch, object client.Object, patch client.Patch, opts ...client.PatchOption) error {
	if claim, ok := object.(*karpv1.NodeClaim); ok && f.BeforeLaunch != nil && claim.UID == "" {
		record, _ := placement.RecordOf(claim)
		f.BeforeLaunch(record)
	}
	return kube.Patch(ctx, object, patch, opts...)
}

func (f *Fixture) wire(config settings.Settings, kube client.Client) {
	f.t.Helper()
	cloud, err := oci.New(config.OCI, config.Timing.RequestTimeout)
	f.Must(err)
	f.Parts = wiring.New(config, f.hooks, cloud, wiring.Kubernetes{
		Kube: kube, Live: kube, Recorder: f, Overlays: nodeoverlay.NewInstanceTypeStore(), Clock: f.Time,
		Config: &rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: f.Sim.Cluster().CA}},
	})
	f.classes, f.Liveness = f.NewNodeClassController(), f.NewLivenessController()
}

// Restart replaces the provider with one that remembers nothing.
func (f *Fixture) Restart() {
	f.t.Helper()
	f.wire(f.Settings, f.Kube)
	f.Refresh()
}

// Must ends the test on an error.
func (f *Fixture) Must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("%v", err)
	}
}

// Publish implements events.Recorder.
func (f *Fixture) Publish(published ...events.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, published...)
}

// Events returns the messages of the events with a reason.
func (f *Fixture) Events(reason string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return lo.FilterMap(f.events, func(e events.Event, _ int) (string, bool) { return e.Message, e.Reason == reason })
}

// Apply creates or replaces the NodeClass from lines of YAML, reconciles it and returns it. Its subnet is "workers"
// unless a line says otherwise.
func (f *Fixture) Apply(fields ...string) *v1alpha1.OCINodeClass {
	f.t.Helper()
	var spec v1alpha1.OCINodeClassSpec
	f.Must(yaml.UnmarshalStrict([]byte(strings.Join(fields, "\n")), &spec))
	spec.SubnetSelectorTerms = lo.CoalesceSliceOrEmpty(spec.SubnetSelectorTerms, []v1alpha1.SelectorTerm{{Name: "workers"}})
	class := &v1alpha1.OCINodeClass{ObjectMeta: metav1.ObjectMeta{Name: "default", UID: "class"}}
	if f.Kube.Get(f.t.Context(), client.ObjectKeyFromObject(class), class) != nil {
		f.Must(f.Kube.Create(f.t.Context(), class))
	}
	class.Spec = spec
	class.Generation++
	f.Must(f.Kube.Update(f.t.Context(), class))
	return f.Refresh()
}

// Ready is Apply for a NodeClass that must be ready.
func (f *Fixture) Ready(fields ...string) *v1alpha1.OCINodeClass {
	f.t.Helper()
	class := f.Apply(fields...)
	if ready := class.StatusConditions().Root(); !ready.IsTrue() {
		f.t.Fatalf("the NodeClass is not ready: %s", ready.Message)
	}
	return class
}

// Refresh reconciles the NodeClass and returns it.
func (f *Fixture) Refresh() *v1alpha1.OCINodeClass {
	f.t.Helper()
	class, key := &v1alpha1.OCINodeClass{}, client.ObjectKey{Name: "default"}
	_, err := f.classes.Reconcile(f.t.Context(), reconcile.Request{NamespacedName: key})
	f.Must(err)
	f.Must(f.Kube.Get(f.t.Context(), key, class))
	return class
}

var classRef = &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: "OCINodeClass", Name: "default"}

// NodePool returns a NodePool of the NodeClass. It is not stored.
func NodePool(requirements ...Requirement) *karpv1.NodePool {
	return &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: karpv1.NodePoolSpec{
		Template: karpv1.NodeClaimTemplate{Spec: karpv1.NodeClaimTemplateSpec{NodeClassRef: classRef, Requirements: requirements}},
	}}
}

// Types returns the instance types of a NodePool with the requirements, by name.
func (f *Fixture) Types(requirements ...Requirement) map[string]*core.InstanceType {
	f.t.Helper()
	all, err := f.Provider.GetInstanceTypes(f.t.Context(), NodePool(requirements...))
	f.Must(err)
	return lo.KeyBy(all, func(t *core.InstanceType) string { return t.Name })
}

// Claim stores a claim of the NodePool "default" that needs the given CPU and a little memory.
func (f *Fixture) Claim(cpu string, requirements ...Requirement) *karpv1.NodeClaim {
	f.t.Helper()
	name := fmt.Sprint("claim-", f.claims.Add(1))
	claim := &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID("uid-" + name), CreationTimestamp: metav1.NewTime(f.Time.Now()), Labels: map[string]string{karpv1.NodePoolLabelKey: "default"}},
		Spec: karpv1.NodeClaimSpec{
			NodeClassRef: classRef, Requirements: slices.Clone(requirements),
			Resources: karpv1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse("100Mi")}},
		},
	}
	f.Must(f.Kube.Create(f.t.Context(), claim))
	return claim
}

// Create does what core does: it calls Create with the stored claim, and stores the result, or deletes the claim
// if Create gave it up.
func (f *Fixture) Create(ctx context.Context, claim *karpv1.NodeClaim) error {
	if err := f.Kube.Get(ctx, client.ObjectKeyFromObject(claim), claim); err != nil {
		return err
	}
	created, err := cmp.Or[core.CloudProvider](f.Decorated, f.Provider).Create(ctx, claim.DeepCopy())
	if core.IsInsufficientCapacityError(err) || core.IsNodeClassNotReadyError(err) {
		lo.Must0(f.Kube.Delete(ctx, claim))
	}
	if err != nil {
		return err
	}
	stored := claim.DeepCopy()
	return f.Kube.Patch(ctx, lifecycle.PopulateNodeClaimDetails(claim, created), client.MergeFrom(stored))
}

// Launch makes a claim that must launch, and returns it with its instance.
func (f *Fixture) Launch(cpu string, requirements ...Requirement) (*karpv1.NodeClaim, ocisim.Instance) {
	f.t.Helper()
	claim := f.Claim(cpu, requirements...)
	f.Must(f.Create(f.t.Context(), claim))
	return claim, lo.Must(f.Sim.Instance(claim.Status.ProviderID))
}

// Eventually repeats a step until it reports true. Its time limit only ends a broken test.
func (f *Fixture) Eventually(what string, step func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !step(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("never saw %s", what)
		}
	}
}
