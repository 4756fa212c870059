// Package disruptiontest runs core's real disruption loop, with the provider's wrappers, on an API in memory.
package disruptiontest

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/controller"
	"github.com/awslabs/operatorpkg/status"
	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	corecontrollers "sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/node/health"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	coreoperator "sigs.k8s.io/karpenter/pkg/operator"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/state/prediction"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/wiring"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Clock jumps over the sleep between choosing a consolidation and starting it.
type Clock struct {
	*clocktesting.FakeClock
	DuringSleep func()
}

// After calls DuringSleep, and then moves the clock on without waiting.
func (c *Clock) After(d time.Duration) <-chan time.Time {
	if c.DuringSleep != nil {
		c.DuringSleep()
	}
	c.Step(d)
	return time.After(0)
}

// Provider sells a small and a large type, unless it is given a real provider. The disruption loop needs nothing else of a cloud.
type Provider struct {
	cloudprovider.CloudProvider
	Spot bool
	// LargePrice is the large type's on-demand price. The small one costs 1.
	LargePrice float64
	TypesErr   error
}

// GetInstanceTypes implements cloudprovider.CloudProvider.
func (p *Provider) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	if p.CloudProvider != nil {
		return p.CloudProvider.GetInstanceTypes(ctx, pool)
	}
	if p.TypesErr != nil {
		return nil, p.TypesErr
	}
	one := func(key string, values ...string) *scheduling.Requirement {
		return scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, values...)
	}
	offering := func(capacityType string, price float64, available bool) *cloudprovider.Offering {
		return &cloudprovider.Offering{Price: price, Available: available,
			Requirements: scheduling.NewRequirements(one(karpv1.CapacityTypeLabelKey, capacityType), one(corev1.LabelTopologyZone, "z"))}
	}
	return lo.MapToSlice(map[string]float64{"small": 1, "large": cmp.Or(p.LargePrice, 1.5)}, func(name string, price float64) *cloudprovider.InstanceType {
		return &cloudprovider.InstanceType{
			Name: name, Capacity: Capacity(name), Overhead: &cloudprovider.InstanceTypeOverhead{},
			Requirements: scheduling.NewRequirements(one(corev1.LabelInstanceTypeStable, name), one(corev1.LabelTopologyZone, "z"),
				one(v1alpha1.LabelSpreadGroup, spread.Groups...), one(v1alpha1.LabelInstanceShape, "shape"), one(v1alpha1.LabelInstanceCPU, loopCPUs(name)),
				one(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand)),
			Offerings: cloudprovider.Offerings{offering(karpv1.CapacityTypeOnDemand, price, true), offering(karpv1.CapacityTypeSpot, price*0.6, p.Spot)},
		}
	}), nil
}

// GetSupportedNodeClasses implements cloudprovider.CloudProvider.
func (*Provider) GetSupportedNodeClasses() []status.Object {
	return []status.Object{&v1alpha1.OCINodeClass{}}
}

// RepairPolicies has core replace a node that is not Ready.
func (*Provider) RepairPolicies() []cloudprovider.RepairPolicy {
	return []cloudprovider.RepairPolicy{{ConditionType: corev1.NodeReady, ConditionStatus: corev1.ConditionFalse, Action: cloudprovider.ReplaceNode}}
}

func loopCPUs(instanceType string) string { return lo.Ternary(instanceType == "large", "8", "1") }

// Capacity returns the resources of one of the Provider's types.
func Capacity(instanceType string) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:  resource.MustParse(loopCPUs(instanceType)),
		corev1.ResourcePods: resource.MustParse("10"),
	}
}

// Loop is core's real disruption loop, queue, scheduler and cluster state, with the swap made, on an API in memory.
type Loop struct {
	T        *testing.T
	Ctx      context.Context
	Kube     client.Client
	Clock    *Clock
	Provider *Provider
	Deps     wiring.Disruption
	// Core is the list before the swap, and all the list after it.
	Core, All              []controller.Controller
	GroupsErr, EvictionErr error
	// Events has the reason and the message of each event.
	Events []string
	mu     sync.Mutex
}

// Publish implements events.Recorder.
func (l *Loop) Publish(published ...events.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, event := range published {
		l.Events = append(l.Events, event.Reason+": "+event.Message)
	}
}

// New returns a Loop with no nodes.
func New(t *testing.T) *Loop {
	t.Helper()
	l := &Loop{T: t, Provider: &Provider{}, Clock: &Clock{FakeClock: clocktesting.NewFakeClock(time.Now().Truncate(time.Second))}}
	l.Ctx = options.ToContext(log.IntoContext(t.Context(), logr.Discard()), &options.Options{
		CPURequests: 1000, IgnoreDRARequests: true, MinValuesPolicy: options.MinValuesPolicyStrict,
		FeatureGates: options.FeatureGates{NodeRepair: true, StaticCapacity: true, NodeOverlay: true, PodDeletionCostManagement: true},
	})
	tracker := clienttesting.NewObjectTracker(scheme.Scheme, serializer.NewCodecFactory(scheme.Scheme).UniversalDecoder())
	l.Kube = fake.NewClientBuilder().WithObjectTracker(tracker).
		WithStatusSubresource(&karpv1.NodeClaim{}, &v1alpha1.DrainGroup{}).
		WithInterceptorFuncs(interceptor.Funcs{List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if _, ok := list.(*v1alpha1.DrainGroupList); ok && l.GroupsErr != nil {
				return l.GroupsErr
			}
			if pods, ok := list.(*corev1.PodList); ok {
				return listPods(tracker, pods, new(client.ListOptions).ApplyOptions(opts))
			}
			return c.List(ctx, list, opts...)
		}, SubResourceCreate: func(ctx context.Context, c client.Client, name string, pod, eviction client.Object, opts ...client.SubResourceCreateOption) error {
			if l.EvictionErr != nil {
				return l.EvictionErr
			}
			return c.SubResource(name).Create(ctx, pod, eviction, opts...)
		}}).Build()
	// The manager is never started, so it dials nothing.
	m := lo.Must(manager.New(&rest.Config{Host: "127.0.0.1:1"}, manager.Options{
		Metrics:   metricsserver.Options{BindAddress: "0"},
		NewClient: func(*rest.Config, client.Options) (client.Client, error) { return l.Kube, nil },
	}))
	op := &coreoperator.Operator{Manager: m, Clock: l.Clock, EventRecorder: l}
	cluster := state.NewCluster(l.Clock, l.Kube, l.Provider, state.WithRepairPolicyMatcher(lo.Must(health.NewRepairPolicyMatcher(l.Ctx, l.Provider))))
	l.Deps = wiring.Disruption{Operator: op, Provider: l.Provider, Cluster: cluster, Timing: settings.Defaults().Timing, Unavailable: unavailable.NewCache(l.Clock, settings.Defaults().Timing)}
	// Core registers metrics each time that it builds its controllers.
	defer func(registry crmetrics.RegistererGatherer) { crmetrics.Registry = registry }(crmetrics.Registry)
	crmetrics.Registry = prometheus.NewRegistry()
	l.Core = corecontrollers.NewControllers(l.Ctx, m, l.Clock, wiring.SchedulingClient(l.Kube, l.Provider, cluster), op.EventRecorder, l.Provider, l.Provider, cluster, nodeoverlay.NewInstanceTypeStore(), prediction.NewStore())
	l.All = lo.Must(l.Deps.Controllers(l.Ctx, l.Core))
	return l
}

// Create stores objects, each with its name as its UID.
func (l *Loop) Create(objects ...client.Object) {
	for _, object := range objects {
		object.SetUID(types.UID(object.GetName()))
		lo.Must0(l.Kube.Create(l.Ctx, object))
	}
}

// Group makes the group "tier".
func (l *Loop) Group(limit int32, groupBy ...v1alpha1.LabelKey) {
	l.Create(&v1alpha1.DrainGroup{ObjectMeta: metav1.ObjectMeta{Name: "tier"}, Spec: v1alpha1.DrainGroupSpec{
		NodeSelector: v1alpha1.NodeSelector{MatchLabels: map[string]v1alpha1.LabelValue{"tier": "true"}}, MaxConcurrent: &limit, GroupBy: groupBy,
	}})
}

// Policy makes the NodeClass "default" with a disruption policy.
func (l *Loop) Policy(policy v1alpha1.Disruption) {
	l.Create(&v1alpha1.OCINodeClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: v1alpha1.OCINodeClassSpec{Disruption: policy}})
}

// Node describes a node of the group "tier", in a NodePool of its own, with one pod that needs that NodePool.
type Node struct {
	Name, InstanceType, Drifted string
	// NodePool names another node, to share its NodePool.
	NodePool                    string
	Labels, Annotations         map[string]string
	Empty, Consolidatable       bool
	NotReady, Static, Protected bool
	Grace                       *metav1.Duration
	EditPool                    func(*karpv1.NodePool)
	EditPod                     func(*corev1.Pod)
}

// Add makes each node, with its claim, its pod and, unless it names one, its NodePool.
func (l *Loop) Add(nodes ...Node) {
	for _, n := range nodes {
		classRef := &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: "OCINodeClass", Name: "default"}
		if n.NodePool == "" {
			l.AddPool(n, classRef)
		}
		instanceType := cmp.Or(n.InstanceType, "small")
		labels := lo.Assign(map[string]string{
			"tier": "true", karpv1.NodePoolLabelKey: cmp.Or(n.NodePool, n.Name), corev1.LabelHostname: n.Name,
			corev1.LabelInstanceTypeStable: instanceType, corev1.LabelTopologyZone: "z", karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeOnDemand,
			v1alpha1.LabelSpreadGroup: "a", v1alpha1.LabelInstanceShape: "shape", v1alpha1.LabelInstanceCPU: loopCPUs(instanceType),
			karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true",
		}, n.Labels)
		claim := &karpv1.NodeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labels, Annotations: n.Annotations, Finalizers: []string{karpv1.TerminationFinalizer}},
			Spec:       karpv1.NodeClaimSpec{NodeClassRef: classRef, TerminationGracePeriod: n.Grace},
			Status:     karpv1.NodeClaimStatus{ProviderID: n.Name, NodeName: n.Name},
		}
		// Nodes drift in the order in which they are added.
		l.Clock.Step(time.Second)
		if n.Drifted != "" {
			claim.StatusConditions(status.WithClock(l.Clock)).SetTrueWithReason(karpv1.ConditionTypeDrifted, n.Drifted, "")
		}
		if n.Consolidatable {
			claim.StatusConditions().SetTrue(karpv1.ConditionTypeConsolidatable)
		}
		l.Create(claim, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labels},
			Spec:       corev1.NodeSpec{ProviderID: n.Name},
			Status:     corev1.NodeStatus{Capacity: Capacity(instanceType), Allocatable: Capacity(instanceType)},
		})
		if !n.Empty {
			l.AddPod(n)
		}
		l.Deps.Cluster.UpdateNodeClaim(claim)
		l.SetReady(n.Name, !n.NotReady)
	}
}

// AddPool makes a node's own NodePool.
func (l *Loop) AddPool(n Node, classRef *karpv1.NodeClassReference) {
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}
	pool.Spec.Template.Spec.NodeClassRef = classRef
	pool.Spec.Disruption = karpv1.Disruption{
		ConsolidateAfter: karpv1.MustParseNillableDuration("0s"), ConsolidationPolicy: karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized,
		Budgets: []karpv1.Budget{{Nodes: "100%"}},
	}
	pool.StatusConditions().SetTrue(status.ConditionReady)
	if n.Static {
		pool.Spec.Replicas = new(int64(1))
	}
	if n.EditPool != nil {
		n.EditPool(pool)
	}
	l.Create(pool)
}

// AddPod makes a node's pod.
func (l *Loop) AddPod(n Node) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Namespace: "default"},
		Spec: corev1.PodSpec{NodeName: n.Name, NodeSelector: map[string]string{karpv1.NodePoolLabelKey: cmp.Or(n.NodePool, n.Name)}, Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}},
		}}},
	}
	if n.Protected {
		pod.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
	}
	if n.EditPod != nil {
		n.EditPod(pod)
	}
	l.Create(pod)
}

// SetReady sets a node's Ready condition.
func (l *Loop) SetReady(name string, ready bool) {
	node := &corev1.Node{}
	lo.Must0(l.Kube.Get(l.Ctx, client.ObjectKey{Name: name}, node))
	node.Status.Conditions = []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: lo.Ternary(ready, corev1.ConditionTrue, corev1.ConditionFalse), LastTransitionTime: metav1.NewTime(l.Clock.Now()),
	}}
	lo.Must0(l.Kube.Status().Update(l.Ctx, node))
	lo.Must0(l.Deps.Cluster.UpdateNode(l.Ctx, node))
}

// Find returns the controller of a type, which must exist.
func Find[T controller.Controller](all []controller.Controller) T {
	return lo.Must(coreadapter.Find[T](all))
}

// Commands returns the commands under way, by node.
func (l *Loop) Commands() map[string]*disruption.Command {
	return Find[*disruption.Queue](l.All).ProviderIDToCommand
}

// Going returns the nodes that have a command, or are being evacuated.
func (l *Loop) Going() []string {
	going := sets.KeySet(l.Commands())
	for n := range l.Deps.Cluster.Nodes() {
		if _, evacuating := drain.Of(n.NodeClaim); evacuating {
			going.Insert(n.ProviderID())
		}
	}
	return sets.List(going)
}

// Run runs the loop until it has nothing to start, and returns the nodes that are going.
func (l *Loop) Run() []string {
	l.T.Helper()
	for before := -1; before != len(l.Going()); {
		before = len(l.Going())
		l.Clock.Step(time.Second)
		if _, err := Find[*disruption.Controller](l.All).Reconcile(l.Ctx); err != nil {
			l.T.Fatal(err)
		}
		// The loop waits for every claim to launch.
		for _, claim := range l.Replacements() {
			claim.Status.ProviderID = claim.Name
			claim.Status.Allocatable = Capacity("small")
			l.Deps.Cluster.UpdateNodeClaim(&claim)
		}
	}
	return l.Going()
}

// ExpectGoing runs the loop, and ends the test unless exactly these nodes are going.
func (l *Loop) ExpectGoing(want ...string) {
	l.T.Helper()
	if got := l.Run(); !slices.Equal(got, want) {
		l.T.Fatalf("nodes going: %v, want %v", got, want)
	}
}

// Replacements returns the claims that were made to replace nodes.
func (l *Loop) Replacements() []karpv1.NodeClaim {
	var claims karpv1.NodeClaimList
	lo.Must0(l.Kube.List(l.Ctx, &claims))
	return lo.Filter(claims.Items, func(claim karpv1.NodeClaim, _ int) bool { return claim.GenerateName != "" })
}

// Fail ends a node's command as core does when the replacement never comes up.
func (l *Loop) Fail(name string) {
	command := l.Commands()[name]
	for _, replacement := range command.Replacements {
		lo.Must0(l.Kube.Delete(l.Ctx, &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: replacement.Name}}))
		l.Deps.Cluster.DeleteNodeClaim(replacement.Name)
	}
	Find[*disruption.Queue](l.All).CompleteCommand(command)
}

// Finish ends a node's command or evacuation, and removes the node.
func (l *Loop) Finish(name string) {
	if l.Commands()[name] != nil {
		l.Fail(name)
	}
	lo.Must0(l.Kube.Delete(l.Ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	l.Drop(name)
}

// MaintenanceIn returns the annotations of a claim whose maintenance window opens after d.
func (l *Loop) MaintenanceIn(d time.Duration) map[string]string {
	return map[string]string{
		v1alpha1.AnnotationMaintenanceEvent: "event", v1alpha1.AnnotationMaintenanceWindow: l.Clock.Now().Add(d).Format(time.RFC3339),
	}
}
