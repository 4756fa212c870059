package exactfit_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/guard"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

const (
	e4 = "VM.Standard.E4.Flex"
	e5 = "VM.Standard.E5.Flex"
	a1 = "VM.Standard.A1.Flex"
)

const exact = "flex: {fit: Exact}"

// readyExact has only E4 unless told otherwise.
func readyExact(t *testing.T, shapes ...string) *testbed.Fixture {
	t.Helper()
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(lo.CoalesceSliceOrEmpty(shapes, []string{e4})...)})
	f.Ready(exact)
	return f
}

// fiveOCPUs is a pod that needs 5 OCPUs and 20 GB of an x86 shape. The grid's next size has 6 and 24.
func fiveOCPUs() *corev1.Pod { return testbed.Pod("app", "9", "16Gi") }

func typeOf(claim *karpv1.NodeClaim) string { return claim.Labels[corev1.LabelInstanceTypeStable] }

func requiring(pod *corev1.Pod, key string, operator corev1.NodeSelectorOperator, values ...string) *corev1.Pod {
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}},
	}}}
	return pod
}

func daemonSetOf(pod *corev1.Pod) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace},
		Spec:       appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: pod.Spec}},
	}
}

func TestExactFitLaunchesTheSmallestLegalSize(t *testing.T) {
	f, pool := readyExact(t), testbed.NodePool(testbed.OnDemand)
	for i, c := range []struct{ cpu, memory, want string }{
		{"9", "16Gi", "5-20"},
		{"100m", "100Mi", "1-2"},
		// OCI sells no less than 1 GB, and no more than 64, for each OCPU.
		{"21", "100Mi", "11-11"},
		{"100m", "130Gi", "3-143"},
	} {
		claim := f.Provision(pool, testbed.Pod(fmt.Sprint("pod-", i), c.cpu, c.memory))
		instance := lo.Must(f.Sim.Instance(claim.Status.ProviderID))
		expect.Equal(t, "the type", typeOf(claim), e4+"-"+c.want)
		expect.Equal(t, "the instance", fmt.Sprint(instance.OCPUs, "-", instance.MemoryGB), c.want)
	}
	f.Ready()
	expect.Equal(t, "the type on the grid", typeOf(f.Provision(pool, fiveOCPUs())), e4+"-6-24")
}

func TestAClaimWithoutRequestsStaysOnTheGrid(t *testing.T) {
	f := readyExact(t)
	claim := f.Claim("1", testbed.OnDemand)
	claim.Spec.Resources.Requests = nil
	f.Must(f.Kube.Update(t.Context(), claim))
	f.Must(f.Create(t.Context(), claim))
	expect.Equal(t, "the type", typeOf(claim), e4+"-1-4")
}

// Core adds to a claim's requests only the least overhead of any of its types, which here is that of Arm.
func TestAnExactSizeHoldsItsOwnDaemonSets(t *testing.T) {
	onX86 := func() *corev1.Pod {
		return requiring(testbed.Pod("x86-agent", "2", "4Gi"), corev1.LabelArchStable, corev1.NodeSelectorOpIn, "amd64")
	}
	setUp := func(t *testing.T) *testbed.Fixture {
		f := readyExact(t, e4, a1)
		f.Store(daemonSetOf(testbed.Pod("everywhere", "100m", "100Mi")))
		return f
	}
	t.Run("after a shortage of the type with the least", func(t *testing.T) {
		f := setUp(t)
		f.Store(daemonSetOf(onX86()))
		f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: a1}, 0))
		expect.Equal(t, "the type", typeOf(f.Provision(testbed.NodePool(testbed.OnDemand), testbed.Pod("app", "7", "12Gi"))), e4+"-5-21")
	})
	t.Run("after consolidation has dropped that type", func(t *testing.T) {
		f := setUp(t)
		f.Store(daemonSetOf(onX86()))
		planned := f.Schedule(testbed.NodePool(testbed.OnDemand), testbed.Pod("app", "7", "12Gi"))[0]
		planned.InstanceTypeOptions = lo.Filter(planned.InstanceTypeOptions, func(t *core.InstanceType, _ int) bool {
			return t.Requirements.Get(corev1.LabelArchStable).Has("amd64")
		})
		claim := f.StorePlanned(planned)
		f.Must(f.Create(t.Context(), claim))
		expect.Equal(t, "the type", typeOf(claim), e4+"-5-21")
	})
	t.Run("after consolidation has dropped a type that the NodePool names", func(t *testing.T) {
		f := readyExact(t, e4, e5)
		f.Store(daemonSetOf(testbed.Pod("everywhere", "100m", "100Mi")), daemonSetOf(requiring(testbed.Pod("agent", "100m", "4Gi"), v1alpha1.LabelInstanceShape, corev1.NodeSelectorOpIn, e4)))
		planned := f.Schedule(testbed.NodePool(testbed.OnDemand, testbed.In(v1alpha1.LabelInstanceOCPUs, "7")), testbed.Pod("app", "7", "12Gi"))[0]
		planned.InstanceTypeOptions = lo.Filter(planned.InstanceTypeOptions, func(t *core.InstanceType, _ int) bool {
			return t.Requirements.Get(v1alpha1.LabelInstanceShape).Has(e4)
		})
		claim := f.StorePlanned(planned)
		f.Must(f.Create(t.Context(), claim))
		expect.Equal(t, "room for the pod and the DaemonSet", claim.Status.Allocatable.Memory().Value() >= 16<<30, true)
	})
	t.Run("that core has missed because they have several terms", func(t *testing.T) {
		f, agent := readyExact(t), requiring(testbed.Pod("agent", "100m", "2Gi"), karpv1.NodePoolLabelKey, corev1.NodeSelectorOpIn, "default")
		claim := f.StorePlanned(f.Schedule(testbed.NodePool(testbed.OnDemand), fiveOCPUs())[0])
		terms := &agent.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
		*terms = append(*terms, corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "team", Operator: corev1.NodeSelectorOpExists}}})
		f.Store(daemonSetOf(agent))
		f.Must(f.Create(t.Context(), claim))
		expect.Equal(t, "room for the pod and the DaemonSet", claim.Status.Allocatable.Memory().Value() >= 18<<30, true)
	})
	t.Run("and counts them once", func(t *testing.T) {
		f := setUp(t)
		f.Store(daemonSetOf(onX86()))
		expect.Equal(t, "the type", typeOf(f.Provision(testbed.NodePool(testbed.OnDemand, testbed.Shape(e4)), testbed.Pod("app", "7", "12Gi"))), e4+"-5-21")
	})
	t.Run("that select only that size", func(t *testing.T) {
		f := setUp(t)
		f.Store(daemonSetOf(requiring(testbed.Pod("agent", "100m", "2Gi"), v1alpha1.LabelInstanceOCPUs, corev1.NodeSelectorOpIn, "5")))
		expect.Equal(t, "the type", typeOf(f.Provision(testbed.NodePool(testbed.OnDemand, testbed.Shape(e4)), fiveOCPUs())), e4+"-5-23")
	})
	t.Run("with what admission adds to their pods", func(t *testing.T) {
		f := setUp(t)
		template := onX86()
		template.Spec.Containers[0].Resources.Requests = nil
		f.Store(daemonSetOf(template))
		f.Chooser.UseDaemonPods(runningPods{"x86-agent": onX86()})
		f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: a1}, 0))
		// The claim is planned without the requests, and its smallest size has room for them.
		expect.Equal(t, "the type", typeOf(f.Provision(testbed.NodePool(testbed.OnDemand), testbed.Pod("app", "9", "16Gi"))), e4+"-6-25")
	})
}

type runningPods map[string]*corev1.Pod

func (p runningPods) GetDaemonSetPod(set *appsv1.DaemonSet) *corev1.Pod { return p[set.Name] }

func TestPodsAndNodePoolsThatNameTypesOrSizesGetThem(t *testing.T) {
	const in, notIn, above = corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpGt
	for name, c := range map[string]struct {
		key         string
		operator    corev1.NodeSelectorOperator
		value, want string
	}{
		"a type of the grid":      {corev1.LabelInstanceTypeStable, in, e4 + "-12-96", "12-96"},
		"a type off the grid":     {corev1.LabelInstanceTypeStable, in, e4 + "-7-35", "7-35"},
		"any type but the exact":  {corev1.LabelInstanceTypeStable, notIn, e4 + "-5-20", "5-21"},
		"OCPUs of the grid":       {v1alpha1.LabelInstanceOCPUs, in, "6", "6-20"},
		"OCPUs off the grid":      {v1alpha1.LabelInstanceOCPUs, in, "7", "7-20"},
		"vCPUs off the grid":      {v1alpha1.LabelInstanceCPU, in, "18", "9-20"},
		"memory off the grid":     {v1alpha1.LabelInstanceMemory, in, "35840", "5-35"},
		"more than so many vCPUs": {v1alpha1.LabelInstanceCPU, above, "12", "7-20"},
	} {
		t.Run("a pod that requires "+name, func(t *testing.T) {
			claim := readyExact(t).Provision(testbed.NodePool(testbed.OnDemand), requiring(fiveOCPUs(), c.key, c.operator, c.value))
			expect.Equal(t, "the type", typeOf(claim), e4+"-"+c.want)
		})
		t.Run("a NodePool that requires "+name, func(t *testing.T) {
			pool := testbed.NodePool(testbed.OnDemand, testbed.Requirement{Key: c.key, Operator: c.operator, Values: []string{c.value}})
			expect.Equal(t, "the type", typeOf(readyExact(t).Provision(pool, fiveOCPUs())), e4+"-"+c.want)
		})
	}
}

func TestAPodThatNamesATypeLeavesOtherClaimsExact(t *testing.T) {
	f := readyExact(t)
	f.Store(requiring(testbed.Pod("particular", "1", "1Gi"), corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpIn, e4+"-6-24"))
	expect.Equal(t, "the type", typeOf(f.Provision(testbed.NodePool(testbed.OnDemand), fiveOCPUs())), e4+"-5-20")
}

func TestAPodThatIsSpreadOverInstanceTypesGetsTheOneThatCoreChose(t *testing.T) {
	f, pod := readyExact(t), fiveOCPUs()
	pod.Labels = map[string]string{"app": "app"}
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelInstanceTypeStable, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
	}}
	// Core picks any one type at random, so all must hold the pod.
	f.Ready("flex: {fit: Exact, ocpus: [6]}")
	claim := f.Provision(testbed.NodePool(testbed.OnDemand), pod)
	if chosen := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...).Get(corev1.LabelInstanceTypeStable); !chosen.Has(typeOf(claim)) {
		t.Errorf("launched %s, and core chose %v", typeOf(claim), chosen.Values())
	}
}

func TestNoSizeBeyondTheGridCanBeNamed(t *testing.T) {
	f := readyExact(t)
	f.Ready("flex: {fit: Exact, ocpus: [2, 4]}")
	pod := requiring(testbed.Pod("app", "1", "1Gi"), corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpIn, e4+"-5-20")
	expect.Equal(t, "planned nodes", len(f.Schedule(testbed.NodePool(testbed.OnDemand), pod)), 0)
}

func TestAnExactSizeTakesAllOfTheClaimsPods(t *testing.T) {
	f := readyExact(t)
	f.Ready(exact, "kubelet: {podsPerCore: 4}")
	pods := lo.Times(35, func(i int) *corev1.Pod { return testbed.Pod(fmt.Sprint("pod-", i), "10m", "10Mi") })
	expect.Equal(t, "the type", typeOf(f.Provision(testbed.NodePool(testbed.OnDemand), pods...)), e4+"-5-5")
}

// At an eighth of an OCPU's baseline, a node takes four volumes for each OCPU.
func TestAnExactBurstableSizeTakesAsManyVolumesAsCoreAllowedFor(t *testing.T) {
	f := readyExact(t)
	f.Ready("flex: {fit: Exact, baselines: [BASELINE_1_8]}")
	planned := f.Schedule(testbed.NodePool(testbed.OnDemand), testbed.Pod("app", "100m", "3Gi"))[0]
	planned.InstanceTypeOptions = lo.Filter(planned.InstanceTypeOptions, func(t *core.InstanceType, _ int) bool {
		return lo.Values(t.VolumeAttachmentLimits)[0] >= 10
	})
	claim := f.StorePlanned(planned)
	f.Must(f.Create(t.Context(), claim))
	expect.Equal(t, "the type", typeOf(claim), e4+"-3-6-1_8")
}

func TestAReservationKeepsItsSizeAndWhatFollowsIsExact(t *testing.T) {
	f := readyExact(t)
	f.Sim.AddReservation(ocisim.Reservation{Name: "base", AD: 1, Configs: []ocisim.ReservationConfig{{Shape: e4, OCPUs: 7, MemoryGB: 50, Count: 1}}})
	f.Ready(exact, "capacityReservationSelectorTerms: [{name: base}]")
	pool := testbed.NodePool(testbed.In(karpv1.CapacityTypeLabelKey, "reserved", "on-demand"))
	for i, want := range []string{"reserved " + e4 + "-7-50", "on-demand " + e4 + "-5-20"} {
		claim := f.Provision(pool, testbed.Pod(fmt.Sprint("pod-", i), "9", "16Gi"))
		expect.Equal(t, "the node", claim.Labels[karpv1.CapacityTypeLabelKey]+" "+typeOf(claim), want)
	}
}

func TestDenseIOKeepsTheSizesThatOCISells(t *testing.T) {
	const dense = "VM.DenseIO.E4.Flex"
	expect.Equal(t, "the type", typeOf(readyExact(t, dense).Provision(testbed.NodePool(testbed.OnDemand), fiveOCPUs())), dense+"-8-128")
}

// listedFor fails unless core would find the claim's type and price it as the claim says.
func listedFor(t *testing.T, f *testbed.Fixture, claim *karpv1.NodeClaim, when string) {
	t.Helper()
	listed := f.Types()[typeOf(claim)]
	if listed == nil || !listed.Offerings.HasCompatible(scheduling.NewLabelRequirements(claim.Labels)) {
		t.Fatalf("%s, core would drift %s, which is not listed", when, typeOf(claim))
	}
	price, _ := listed.OfferingPrice(claim.Labels[corev1.LabelTopologyZone], claim.Labels[karpv1.CapacityTypeLabelKey])
	expect.Equal(t, "the price "+when, fmt.Sprintf("%.3f", price), claim.Annotations[v1alpha1.AnnotationHourlyPrice])
	expect.Equal(t, "the drift "+when, lo.Must(f.Provider.IsDrifted(t.Context(), claim)), "")
}

func TestTheSizesOfNodesStayListedThroughRestartsAndChangesOfFit(t *testing.T) {
	f, pool := readyExact(t), testbed.NodePool(testbed.OnDemand)
	sized := f.Provision(pool, fiveOCPUs())
	listedFor(t, f, sized, "after its launch")
	f.Restart()
	listedFor(t, f, sized, "after a restart")

	f.Ready()
	// This size is not on the coarse grid.
	onGrid := f.Provision(pool, testbed.Pod("other", "9", "16Gi"))
	for _, flex := range []string{"flex: {fit: Grid}", exact} {
		f.Ready(flex)
		f.Time.Skip(time.Hour)
		f.Restart()
		listedFor(t, f, sized, "with "+flex)
		listedFor(t, f, onGrid, "with "+flex)
	}

	f.Must(f.Kube.Delete(t.Context(), sized))
	f.Time.Skip(time.Hour)
	f.Refresh()
	expect.Equal(t, "the size is listed without a node", f.Types()[typeOf(sized)] != nil, false)
	f.Ready("flex: {ocpus: [1]}")
	expect.Equal(t, "a size that was removed from the grid is listed", f.Types()[typeOf(onGrid)] != nil, false)
}

func TestAnExactLaunchIsRepeatedAfterACrashAndAChangeOfFit(t *testing.T) {
	f := readyExact(t)
	claim := f.StorePlanned(f.Schedule(testbed.NodePool(testbed.OnDemand), fiveOCPUs())[0])
	// The crash loses the result, so only the record of the launch is on the claim.
	first := lo.Must(f.Provider.Create(t.Context(), claim.DeepCopy()))
	f.Ready()
	f.Restart()
	f.Must(f.Create(t.Context(), claim))
	expect.Equal(t, "the instance", claim.Status.ProviderID, first.Status.ProviderID)
	expect.Equal(t, "instances", len(f.Sim.State().Live()), 1)
	listedFor(t, f, claim, "after the repeat")
}

func TestANodeThatIsShortOfMemoryWastesOneLaunch(t *testing.T) {
	f, pool := readyExact(t), testbed.NodePool(testbed.OnDemand)
	first := f.Provision(pool, fiveOCPUs())
	node := f.Join(first)
	node.Status.Capacity, node.Status.Allocatable = first.Status.Capacity, first.Status.Allocatable.DeepCopy()
	// The user data has taken 3 GiB for huge pages.
	memory := node.Status.Allocatable.Memory()
	memory.Sub(resource.MustParse("3Gi"))
	node.Status.Allocatable[corev1.ResourceMemory] = *memory
	f.Must(f.Kube.Status().Update(t.Context(), node))
	f.ReconcileNode(node)
	expect.Equal(t, "the next type", typeOf(f.Provision(pool, testbed.Pod("again", "9", "16Gi"))), e4+"-5-24")
}

func TestANodeOfANewSizeRebuildsNoInstanceTypes(t *testing.T) {
	f := readyExact(t)
	claim := f.Provision(testbed.NodePool(testbed.OnDemand), fiveOCPUs())
	node := f.Join(claim)
	node.Status.Capacity, node.Status.Allocatable = claim.Status.Capacity, claim.Status.Allocatable
	f.Must(f.Kube.Status().Update(t.Context(), node))
	before := f.Types()[e4+"-8-64"]
	f.ReconcileNode(node)
	expect.Equal(t, "the type is the same object", f.Types()[e4+"-8-64"] == before && before != nil, true)
}

func TestAfterAnExactSizeIsRefusedCoreIsOfferedNothingThatContainsIt(t *testing.T) {
	f, pool := readyExact(t), testbed.NodePool(testbed.OnDemand)
	f.Must(f.Sim.SetCapacity(ocisim.Pool{}, 4))
	pod := fiveOCPUs()
	expect.NoCapacity(t, f.Create(t.Context(), f.StorePlanned(f.Schedule(pool, pod)[0])))
	expect.Equal(t, "refused calls", len(f.Sim.State().Failed()), 3)
	expect.Equal(t, "nodes planned afterwards", len(f.Schedule(pool, pod)), 0)
}

func TestCoreGetsTheCoarseGridOnlyWhereNoPodCouldTell(t *testing.T) {
	const fine = e4 + "-6-24"
	offers := func(ctx context.Context, f *testbed.Fixture, pool *karpv1.NodePool) bool {
		return slices.ContainsFunc(lo.Must(f.Provider.GetInstanceTypes(ctx, pool)), func(t *core.InstanceType) bool { return t.Name == fine })
	}
	f, ctx := readyExact(t), t.Context()
	limited := testbed.NodePool()
	limited.Spec.Limits = karpv1.Limits{corev1.ResourceCPU: resource.MustParse("1000")}
	expect.Equal(t, "far from a limit", offers(ctx, f, limited), false)
	limited.Status.Resources = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("988")}
	expect.Equal(t, "near a limit", offers(ctx, f, limited), true)

	static := testbed.NodePool()
	static.Spec.Replicas = new(int64(1))
	expect.Equal(t, "for a static NodePool", offers(ctx, f, static), true)

	f.Must(f.Sim.SetCapacity(ocisim.Pool{AD: 1}, 6))
	expect.NoCapacity(t, f.Create(ctx, f.Claim("13", testbed.OnDemand, testbed.In(corev1.LabelTopologyZone, ocisim.Zone(1)))))
	expect.Equal(t, "while the next coarse size is short", offers(ctx, f, testbed.NodePool()), true)
}

type withoutFirstZone struct{ core.CloudProvider }

func (d withoutFirstZone) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*core.InstanceType, error) {
	all, err := d.CloudProvider.GetInstanceTypes(ctx, pool)
	return lo.Map(all, func(t *core.InstanceType, _ int) *core.InstanceType {
		elsewhere := lo.Reject(t.Offerings, func(o *core.Offering, _ int) bool { return o.Zone() == ocisim.Zone(1) })
		return &core.InstanceType{Name: t.Name, Requirements: t.Requirements, Capacity: t.Capacity, Overhead: t.Overhead, Offerings: elsewhere}
	}), err
}

func TestAnExactSizeKeepsToWhatADecoratorOffers(t *testing.T) {
	f, pool := readyExact(t), testbed.NodePool(testbed.OnDemand)
	f.Decorated = guard.Decorate(withoutFirstZone{f.Provider}, f.Unavailable, f.Time, f.Timing)
	for i := range 3 {
		claim := f.Provision(pool, testbed.Pod(fmt.Sprint("pod-", i), "9", "16Gi"))
		expect.Equal(t, "the type", typeOf(claim), e4+"-5-20")
		expect.Equal(t, "it is in the first zone", claim.Labels[corev1.LabelTopologyZone] == ocisim.Zone(1), false)
	}
}

func TestExactFitWithListedSizesIsAMistake(t *testing.T) {
	f := readyExact(t)
	expect.Says(t, f.Apply("flex: {fit: Exact, sizes: [{ocpus: 2, memoryGB: 8}]}").StatusConditions().Root().Message, "flex.sizes", "remove one of the two")
}

func TestAnExactSizeHasRoomForItsHugePagesAndLearnsAShortfall(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4), Behaviours: ocisim.Behaviours{GuestMemoryLoss: 0.1}})
	f.Ready(exact, "hugepages: {2Mi: 512, 1Gi: 4}")
	pool := testbed.NodePool(testbed.OnDemand)
	launch := func(name string) *corev1.Node {
		pod := testbed.Pod(name, "9", "12Gi")
		pod.Spec.Containers[0].Resources.Requests["hugepages-1Gi"] = resource.MustParse("4Gi")
		claim := f.Provision(pool, pod)
		node := f.Join(claim)
		node.Status = lo.Must(nodes.Boot(f.Sim, claim.Status.ProviderID)).Status
		f.Must(f.Kube.Status().Update(t.Context(), node))
		f.ReconcileNode(node)
		return node
	}
	first, second := launch("first"), launch("second")
	expect.Equal(t, "the first size", first.Labels[corev1.LabelInstanceTypeStable], e4+"-5-22")
	expect.Equal(t, "the first node holds the pod", first.Status.Allocatable.Memory().Value() >= 12<<30, false)
	expect.Equal(t, "the second node holds the pod", second.Status.Allocatable.Memory().Value() >= 12<<30, true)
	expect.Equal(t, "the pages", fmt.Sprint(second.Status.Allocatable.Name("hugepages-2Mi", ""), second.Status.Allocatable.Name("hugepages-1Gi", "")), "1Gi 4Gi")
}
