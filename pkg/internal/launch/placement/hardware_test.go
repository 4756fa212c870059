package placement_test

import (
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	e4    = "VM.Standard.E4.Flex"
	metal = "BM.Standard.E4.128"
	a10   = "VM.GPU.A10.1"
)

type requirements = []testbed.Requirement

var in = testbed.In

// shortage gives a NodePool in a cloud whose only ordinary shape is exhausted.
func shortage(t *testing.T, ofPool ...testbed.Requirement) *testbed.Fixture {
	t.Helper()
	t.Parallel()
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, metal, a10)})
	f.Ready()
	f.Must(f.Kube.Create(t.Context(), testbed.NodePool(ofPool...)))
	f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: e4}, 0))
	return f
}

func pendingPod(name string, selector map[string]string, requests corev1.ResourceList) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "default"},
		Spec:       corev1.PodSpec{NodeSelector: selector, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}},
		Status: corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
		}},
	}
}

var oneGPU = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1")}

func TestSpecialHardwareIsLaunchedOnlyWhenNeededOrAskedFor(t *testing.T) {
	// Once the ordinary shapes are marked, these are the only types that core lists in a claim.
	narrowed := in(corev1.LabelInstanceTypeStable, metal, a10)
	for name, c := range map[string]struct {
		pool, claim requirements
		requests    corev1.ResourceList
		podSelects  string
		want        string
	}{
		"a small pod":                      {},
		"a small pod in core's next round": {claim: requirements{narrowed}},
		"a NodePool that only rules out":   {pool: requirements{{Key: v1alpha1.LabelInstanceShape, Operator: corev1.NodeSelectorOpNotIn, Values: []string{"other"}}}},
		"a pod that needs a GPU":           {requests: oneGPU, want: a10},
		"a pod too large for any VM":       {requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("200")}, want: metal},
		"a pod that selects GPU nodes":     {claim: requirements{{Key: v1alpha1.LabelInstanceGPUCount, Operator: corev1.NodeSelectorOpExists}}, want: a10},
		"a pod that selects bare metal":    {claim: requirements{in(v1alpha1.LabelInstanceBareMetal, "true")}, want: metal},
		"a pod that names the type":        {claim: requirements{in(corev1.LabelInstanceTypeStable, a10)}, podSelects: a10, want: a10},
		"another pod that names the type":  {claim: requirements{narrowed}, podSelects: a10},
		"a NodePool that names the shape":  {pool: requirements{in(v1alpha1.LabelInstanceShape, e4, a10)}, want: a10},
		"a NodePool that names the type":   {pool: requirements{in(corev1.LabelInstanceTypeStable, e4+"-1-4", metal)}, want: metal},
		"a NodePool that lists bare metal": {pool: requirements{in(v1alpha1.LabelInstanceBareMetal, "true", "false")}, want: metal},
	} {
		t.Run(name, func(t *testing.T) {
			f := shortage(t, c.pool...)
			if c.podSelects != "" {
				f.Must(f.Kube.Create(t.Context(), pendingPod("picky", map[string]string{corev1.LabelInstanceTypeStable: c.podSelects}, nil)))
			}
			claim := f.Claim("100m", append(c.pool, c.claim...)...)
			claim.Spec.Resources.Requests = lo.Assign(claim.Spec.Resources.Requests, corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")}, c.requests)
			f.Must(f.Kube.Update(t.Context(), claim))
			err := f.Create(t.Context(), claim)
			if got := claim.Labels[v1alpha1.LabelInstanceShape]; got != c.want {
				t.Fatalf("launched %q, want %q: %v", got, c.want, err)
			}
			if c.want == "" && (!core.IsInsufficientCapacityError(err) || !strings.Contains(err.Error(), "name them in the NodePool")) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAReservedGPUIsUsedByAnyPod(t *testing.T) {
	f := shortage(t)
	f.Sim.AddReservation(ocisim.Reservation{Name: "paid", AD: 1, Configs: []ocisim.ReservationConfig{{Shape: a10, Count: 1}}})
	f.Ready("capacityReservationSelectorTerms: [{name: paid}]")
	if claim, _ := f.Launch("100m"); claim.Labels[karpv1.CapacityTypeLabelKey] != karpv1.CapacityTypeReserved {
		t.Errorf("got %v", claim.Labels)
	}
}

func TestCoreIsNotOfferedWhatCreateHasWithheldUnlessAPodNeedsIt(t *testing.T) {
	f := shortage(t)
	offered := func(when string, want bool) {
		t.Helper()
		if got := len(f.Types()[a10].Offerings.Available()) > 0; got != want {
			t.Errorf("%s: the GPU is available: %t", when, got)
		}
	}
	offered("at first", true)
	f.Must(f.Kube.Create(t.Context(), pendingPod("small", nil, nil)))
	f.Must(f.Kube.Create(t.Context(), pendingPod("elsewhere", map[string]string{karpv1.NodePoolLabelKey: "other"}, oneGPU)))
	if err := f.Create(t.Context(), f.Claim("100m")); err == nil {
		t.Fatal("the claim was launched")
	}
	offered("after the refusal", false)

	host := f.Claim("1")
	running := pendingPod("inference", nil, oneGPU)
	running.Spec.NodeName, running.Status = f.Join(host).Name, corev1.PodStatus{Phase: corev1.PodRunning}
	f.Must(f.Kube.Create(t.Context(), running))
	offered("with a GPU pod that has a node", false)
	host.Annotations = map[string]string{v1alpha1.AnnotationEvacuation: "{}"}
	f.Must(f.Kube.Update(t.Context(), host))
	offered("while that node is evacuated", true)
	f.Must(f.Kube.Delete(t.Context(), running))

	f.Must(f.Kube.Create(t.Context(), pendingPod("training", nil, oneGPU)))
	offered("with a pod that needs it", true)
}

func TestAStaticNodePoolIsOfferedOnlyTheSpecialHardwareThatItAsksFor(t *testing.T) {
	f := shortage(t)
	for want, pool := range map[bool]*karpv1.NodePool{false: testbed.NodePool(), true: testbed.NodePool(in(v1alpha1.LabelInstanceGPUManufacturer, "nvidia"))} {
		pool.Spec.Replicas = new(int64(1))
		types := lo.Must(f.Provider.GetInstanceTypes(t.Context(), pool))
		if got := lo.SomeBy(types, func(it *core.InstanceType) bool { return it.Name == a10 && len(it.Offerings.Available()) > 0 }); got != want {
			t.Errorf("with %v, the GPU is available: %t", pool.Spec.Template.Spec.Requirements, got)
		}
	}
}
