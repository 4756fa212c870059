package operator

import (
	"cmp"
	"context"
	"slices"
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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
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
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// loopClock jumps over the sleep between choosing a consolidation and starting it.
type loopClock struct {
	*clocktesting.FakeClock
	duringSleep func()
}

func (c *loopClock) After(d time.Duration) <-chan time.Time {
	if c.duringSleep != nil {
		c.duringSleep()
	}
	c.Step(d)
	return time.After(0)
}

// loopProvider sells a small and a large type, unless it is given a real provider. The disruption loop needs nothing else of a cloud.
type loopProvider struct {
	cloudprovider.CloudProvider
	spot bool
	// largePrice is the large type's on-demand price. The small one costs 1.
	largePrice float64
	typesErr   error
}

func (p *loopProvider) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	if p.CloudProvider != nil {
		return p.CloudProvider.GetInstanceTypes(ctx, pool)
	}
	if p.typesErr != nil {
		return nil, p.typesErr
	}
	one := func(key string, values ...string) *scheduling.Requirement {
		return scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, values...)
	}
	offering := func(capacityType string, price float64, available bool) *cloudprovider.Offering {
		return &cloudprovider.Offering{Price: price, Available: available,
			Requirements: scheduling.NewRequirements(one(karpv1.CapacityTypeLabelKey, capacityType), one(corev1.LabelTopologyZone, "z"))}
	}
	return lo.MapToSlice(map[string]float64{"small": 1, "large": cmp.Or(p.largePrice, 1.5)}, func(name string, price float64) *cloudprovider.InstanceType {
		return &cloudprovider.InstanceType{
			Name: name, Capacity: loopCapacity(name), Overhead: &cloudprovider.InstanceTypeOverhead{},
			Requirements: scheduling.NewRequirements(one(corev1.LabelInstanceTypeStable, name), one(corev1.LabelTopologyZone, "z"),
				one(v1alpha1.LabelSpreadGroup, spread.Groups...), one(v1alpha1.LabelInstanceShape, "shape"), one(v1alpha1.LabelInstanceCPU, loopCPUs(name)),
				one(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand)),
			Offerings: cloudprovider.Offerings{offering(karpv1.CapacityTypeOnDemand, price, true), offering(karpv1.CapacityTypeSpot, price*0.6, p.spot)},
		}
	}), nil
}

func (*loopProvider) GetSupportedNodeClasses() []status.Object {
	return []status.Object{&v1alpha1.OCINodeClass{}}
}

func (*loopProvider) RepairPolicies() []cloudprovider.RepairPolicy {
	return []cloudprovider.RepairPolicy{{ConditionType: corev1.NodeReady, ConditionStatus: corev1.ConditionFalse, Action: cloudprovider.ReplaceNode}}
}

func loopCPUs(instanceType string) string { return lo.Ternary(instanceType == "large", "8", "1") }

func loopCapacity(instanceType string) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:  resource.MustParse(loopCPUs(instanceType)),
		corev1.ResourcePods: resource.MustParse("10"),
	}
}

// disruptionLoop is core's real disruption loop, queue, scheduler and cluster state, with the swap made, on an API in memory.
type disruptionLoop struct {
	t        *testing.T
	ctx      context.Context
	kube     client.Client
	clock    *loopClock
	provider *loopProvider
	deps     disruptionDeps
	// core is the list before the swap, and all the list after it.
	core, all []controller.Controller
	groupsErr error
}

func newLoop(t *testing.T) *disruptionLoop {
	t.Helper()
	l := &disruptionLoop{t: t, provider: &loopProvider{}, clock: &loopClock{FakeClock: clocktesting.NewFakeClock(time.Now().Truncate(time.Second))}}
	l.ctx = options.ToContext(log.IntoContext(t.Context(), logr.Discard()), &options.Options{
		CPURequests: 1000, IgnoreDRARequests: true, MinValuesPolicy: options.MinValuesPolicyStrict,
		FeatureGates: options.FeatureGates{NodeRepair: true, StaticCapacity: true, NodeOverlay: true, PodDeletionCostManagement: true},
	})
	l.kube = fake.NewClientBuilder().
		WithStatusSubresource(&karpv1.NodeClaim{}, &v1alpha1.DrainGroup{}).
		WithIndex(&corev1.Pod{}, "spec.nodeName", func(o client.Object) []string { return []string{o.(*corev1.Pod).Spec.NodeName} }).
		WithInterceptorFuncs(interceptor.Funcs{List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if _, ok := list.(*v1alpha1.DrainGroupList); ok && l.groupsErr != nil {
				return l.groupsErr
			}
			return c.List(ctx, list, opts...)
		}}).Build()
	// The manager is never started, so it dials nothing.
	m := lo.Must(manager.New(&rest.Config{Host: "127.0.0.1:1"}, manager.Options{
		Metrics:   metricsserver.Options{BindAddress: "0"},
		NewClient: func(*rest.Config, client.Options) (client.Client, error) { return l.kube, nil },
	}))
	op := &coreoperator.Operator{Manager: m, Clock: l.clock, EventRecorder: events.NewRecorder(&record.FakeRecorder{})}
	cluster := state.NewCluster(l.clock, l.kube, l.provider, state.WithRepairPolicyMatcher(lo.Must(health.NewRepairPolicyMatcher(l.ctx, l.provider))))
	l.deps = disruptionDeps{Operator: op, Provider: l.provider, Cluster: cluster, Timing: settings.Defaults().Timing}
	// Core registers metrics each time that it builds its controllers.
	defer func(registry crmetrics.RegistererGatherer) { crmetrics.Registry = registry }(crmetrics.Registry)
	crmetrics.Registry = prometheus.NewRegistry()
	l.core = corecontrollers.NewControllers(l.ctx, m, l.clock, l.kube, op.EventRecorder, l.provider, l.provider, cluster, nodeoverlay.NewInstanceTypeStore(), prediction.NewStore())
	l.all = lo.Must(withDisruption(l.ctx, l.deps, l.core))
	return l
}

func (l *disruptionLoop) create(objects ...client.Object) {
	for _, object := range objects {
		object.SetUID(types.UID(object.GetName()))
		lo.Must0(l.kube.Create(l.ctx, object))
	}
}

// group makes the group "tier".
func (l *disruptionLoop) group(limit int32, groupBy ...v1alpha1.LabelKey) {
	l.create(&v1alpha1.DrainGroup{ObjectMeta: metav1.ObjectMeta{Name: "tier"}, Spec: v1alpha1.DrainGroupSpec{
		NodeSelector: v1alpha1.NodeSelector{MatchLabels: map[string]v1alpha1.LabelValue{"tier": "true"}}, MaxConcurrent: &limit, GroupBy: groupBy,
	}})
}

func (l *disruptionLoop) policy(policy v1alpha1.Disruption) {
	l.create(&v1alpha1.OCINodeClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: v1alpha1.OCINodeClassSpec{Disruption: policy}})
}

// loopNode describes a node of the group "tier", in a NodePool of its own, with one pod that needs that NodePool.
type loopNode struct {
	name, instanceType, drifted string
	// nodePool names another node, to share its NodePool.
	nodePool                    string
	labels, annotations         map[string]string
	empty, consolidatable       bool
	notReady, static, protected bool
	grace                       *metav1.Duration
	editPool                    func(*karpv1.NodePool)
	editPod                     func(*corev1.Pod)
}

func (l *disruptionLoop) add(nodes ...loopNode) {
	for _, n := range nodes {
		classRef := &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: "OCINodeClass", Name: "default"}
		if n.nodePool == "" {
			l.addPool(n, classRef)
		}
		instanceType := cmp.Or(n.instanceType, "small")
		labels := lo.Assign(map[string]string{
			"tier": "true", karpv1.NodePoolLabelKey: cmp.Or(n.nodePool, n.name), corev1.LabelHostname: n.name,
			corev1.LabelInstanceTypeStable: instanceType, corev1.LabelTopologyZone: "z", karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeOnDemand,
			v1alpha1.LabelSpreadGroup: "a", v1alpha1.LabelInstanceShape: "shape", v1alpha1.LabelInstanceCPU: loopCPUs(instanceType),
			karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true",
		}, n.labels)
		claim := &karpv1.NodeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: n.name, Labels: labels, Annotations: n.annotations, Finalizers: []string{karpv1.TerminationFinalizer}},
			Spec:       karpv1.NodeClaimSpec{NodeClassRef: classRef, TerminationGracePeriod: n.grace},
			Status:     karpv1.NodeClaimStatus{ProviderID: n.name, NodeName: n.name},
		}
		// Nodes drift in the order in which they are added.
		l.clock.Step(time.Second)
		if n.drifted != "" {
			claim.StatusConditions(status.WithClock(l.clock)).SetTrueWithReason(karpv1.ConditionTypeDrifted, n.drifted, "")
		}
		if n.consolidatable {
			claim.StatusConditions().SetTrue(karpv1.ConditionTypeConsolidatable)
		}
		l.create(claim, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: n.name, Labels: labels},
			Spec:       corev1.NodeSpec{ProviderID: n.name},
			Status:     corev1.NodeStatus{Capacity: loopCapacity(instanceType), Allocatable: loopCapacity(instanceType)},
		})
		if !n.empty {
			l.addPod(n)
		}
		l.deps.Cluster.UpdateNodeClaim(claim)
		l.setReady(n.name, !n.notReady)
	}
}

func (l *disruptionLoop) addPool(n loopNode, classRef *karpv1.NodeClassReference) {
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: n.name}}
	pool.Spec.Template.Spec.NodeClassRef = classRef
	pool.Spec.Disruption = karpv1.Disruption{
		ConsolidateAfter: karpv1.MustParseNillableDuration("0s"), ConsolidationPolicy: karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized,
		Budgets: []karpv1.Budget{{Nodes: "100%"}},
	}
	pool.StatusConditions().SetTrue(status.ConditionReady)
	if n.static {
		pool.Spec.Replicas = new(int64(1))
	}
	if n.editPool != nil {
		n.editPool(pool)
	}
	l.create(pool)
}

func (l *disruptionLoop) addPod(n loopNode) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: n.name, Namespace: "default"},
		Spec: corev1.PodSpec{NodeName: n.name, NodeSelector: map[string]string{karpv1.NodePoolLabelKey: cmp.Or(n.nodePool, n.name)}, Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}},
		}}},
	}
	if n.protected {
		pod.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
	}
	if n.editPod != nil {
		n.editPod(pod)
	}
	l.create(pod)
}

func (l *disruptionLoop) setReady(name string, ready bool) {
	node := &corev1.Node{}
	lo.Must0(l.kube.Get(l.ctx, client.ObjectKey{Name: name}, node))
	node.Status.Conditions = []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: lo.Ternary(ready, corev1.ConditionTrue, corev1.ConditionFalse), LastTransitionTime: metav1.NewTime(l.clock.Now()),
	}}
	lo.Must0(l.kube.Status().Update(l.ctx, node))
	lo.Must0(l.deps.Cluster.UpdateNode(l.ctx, node))
}

func findController[T controller.Controller](all []controller.Controller) T {
	return lo.Must(coreadapter.Find[T](all))
}

// commands returns the commands under way, by node.
func (l *disruptionLoop) commands() map[string]*disruption.Command {
	return findController[*disruption.Queue](l.all).ProviderIDToCommand
}

// going returns the nodes that have a command, or are being evacuated.
func (l *disruptionLoop) going() []string {
	going := sets.KeySet(l.commands())
	for n := range l.deps.Cluster.Nodes() {
		if _, evacuating := drain.Of(n.NodeClaim); evacuating {
			going.Insert(n.ProviderID())
		}
	}
	return sets.List(going)
}

// run runs the loop until it has nothing to start, and returns the nodes that are going.
func (l *disruptionLoop) run() []string {
	l.t.Helper()
	for before := -1; before != len(l.going()); {
		before = len(l.going())
		l.clock.Step(time.Second)
		if _, err := findController[*disruption.Controller](l.all).Reconcile(l.ctx); err != nil {
			l.t.Fatal(err)
		}
		// The loop waits for every claim to launch.
		for _, claim := range l.replacements() {
			claim.Status.ProviderID = claim.Name
			claim.Status.Allocatable = loopCapacity("small")
			l.deps.Cluster.UpdateNodeClaim(&claim)
		}
	}
	return l.going()
}

func (l *disruptionLoop) expectGoing(want ...string) {
	l.t.Helper()
	if got := l.run(); !slices.Equal(got, want) {
		l.t.Fatalf("nodes going: %v, want %v", got, want)
	}
}

func (l *disruptionLoop) replacements() []karpv1.NodeClaim {
	var claims karpv1.NodeClaimList
	lo.Must0(l.kube.List(l.ctx, &claims))
	return lo.Filter(claims.Items, func(claim karpv1.NodeClaim, _ int) bool { return claim.GenerateName != "" })
}

// fail ends a node's command as core does when the replacement never comes up.
func (l *disruptionLoop) fail(name string) {
	command := l.commands()[name]
	for _, replacement := range command.Replacements {
		lo.Must0(l.kube.Delete(l.ctx, &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: replacement.Name}}))
		l.deps.Cluster.DeleteNodeClaim(replacement.Name)
	}
	findController[*disruption.Queue](l.all).CompleteCommand(command)
}

// finish ends a node's command and removes the node.
func (l *disruptionLoop) finish(name string) {
	l.fail(name)
	lo.Must0(l.kube.Delete(l.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	l.deps.Cluster.DeleteNodeClaim(name)
	l.deps.Cluster.DeleteNode(name)
}

func (l *disruptionLoop) maintenanceIn(d time.Duration) map[string]string {
	return map[string]string{
		v1alpha1.AnnotationMaintenanceEvent: "event", v1alpha1.AnnotationMaintenanceWindow: l.clock.Now().Add(d).Format(time.RFC3339),
	}
}
