package why

import (
	"strings"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/launchable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	e4  = "VM.Standard.E4.Flex"
	a10 = "VM.GPU.A10.1"
)

// want checks the cause, and that the answer's text has the words.
func want(t *testing.T, a Answer, cause Cause, words ...string) {
	t.Helper()
	text := strings.Join(lo.FlatMap(append(a.Also, a.Reason), func(r Reason, _ int) []string { return append([]string{r.Message, r.Fix}, a.Details...) }), "\n")
	if a.Cause != cause || !lo.EveryBy(words, func(word string) bool { return strings.Contains(text, word) }) {
		t.Errorf("want %s and %q, got %+v", cause, words, a)
	}
}

func TestAPendingPodGetsTheCauseOfTheNodePoolThatItIsMeantFor(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, a10)})
	class := f.Ready("flex: {ocpus: [1, 2], memoryPerVCPU: [4]}")
	poolOf := func(name string, requirements ...testbed.Requirement) nodePool {
		p := nodePool{NodePool: testbed.NodePool(requirements...), class: class.DeepCopy()}
		p.Name, p.Status.Conditions = name, []status.Condition{{Type: status.ConditionReady, Status: metav1.ConditionTrue}}
		for _, condition := range []string{karpv1.ConditionTypeValidationSucceeded, karpv1.ConditionTypeNodeClassReady} {
			p.StatusConditions().SetTrue(condition)
		}
		p.snapshot = launchable.Snapshot(f.Offerings, f.Classes.Get(class.Name), p.NodePool)
		return p
	}
	request := func(p *pendingPod, name corev1.ResourceName) {
		p.Spec.Containers[0].Resources.Requests[name] = resource.MustParse("1")
	}
	short := func(p *pendingPod, o v1alpha1.UnavailableOffering) {
		o.Until = metav1.NewTime(p.now.Add(time.Minute))
		p.pools[0].class.Status.UnavailableOfferings = append(p.pools[0].class.Status.UnavailableOfferings, o)
	}
	volumeIn := func(p *pendingPod, zones ...string) {
		p.volumes = volumes{names: []string{"data"}, alternatives: []scheduling.Requirements{
			scheduling.NewRequirements(scheduling.NewRequirement(corev1.LabelTopologyZone, corev1.NodeSelectorOpIn, zones...)),
		}}
	}
	for name, c := range map[string]struct {
		edit  func(*pendingPod)
		cause Cause
		words []string
	}{
		"nothing is wrong":           {func(*pendingPod) {}, NotKnown, []string{"NodePool default can launch", "doctor"}},
		"a GPU without a toleration": {func(p *pendingPod) { request(p, "nvidia.com/gpu") }, Taint, []string{"NodePool gpu"}},
		"an unknown resource":        {func(p *pendingPod) { p.pools = p.pools[:1]; request(p, "example.com/dongle") }, Requests, []string{"NodeOverlay"}},
		"a resource that an overlay adds": {func(p *pendingPod) {
			request(p, "example.com/dongle")
			p.overlaid = []corev1.ResourceName{"example.com/dongle"}
		}, NotKnown, nil},
		"a shortage in the volume's zone": {func(p *pendingPod) {
			volumeIn(p, "PHX-AD-2")
			short(p, v1alpha1.UnavailableOffering{Zone: "PHX-AD-2", Cause: "OutOfCapacity"})
		}, "OutOfCapacity", []string{"in PHX-AD-2, where its volume data is", "tries again at"}},
		"a shortage in another zone": {func(p *pendingPod) {
			volumeIn(p, "PHX-AD-1")
			short(p, v1alpha1.UnavailableOffering{Zone: "PHX-AD-2", Cause: "OutOfCapacity"})
		}, NotKnown, nil},
		"a shortage of spot and a quota": {func(p *pendingPod) {
			short(p, v1alpha1.UnavailableOffering{CapacityType: "spot", Cause: "OutOfCapacity"})
			short(p, v1alpha1.UnavailableOffering{CapacityType: "on-demand", Cause: "Quota", Message: "e4-quota"})
		}, "OutOfCapacity", []string{"Also, a compartment quota", "e4-quota"}},
		"a shortage that leaves only GPUs": {func(p *pendingPod) {
			p.pools = []nodePool{poolOf("open")}
			short(p, v1alpha1.UnavailableOffering{Shape: e4, Cause: "OutOfCapacity"})
		}, "OutOfCapacity", nil},
		"a second NodePool that is too small": {func(p *pendingPod) {
			p.pools[1] = poolOf("tiny", testbed.Shape(e4), testbed.Requirement{Key: v1alpha1.LabelInstanceOCPUs, Operator: corev1.NodeSelectorOpIn, Values: []string{"1"}})
			p.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("3")
			short(p, v1alpha1.UnavailableOffering{Cause: "OutOfCapacity"})
		}, "OutOfCapacity", []string{"NodePool tiny cannot take it either: it requests 3 of cpu"}},
		"a selector against the volume": {func(p *pendingPod) {
			volumeIn(p, "PHX-AD-1")
			p.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "PHX-AD-2"}
		}, VolumeZone, []string{"is in PHX-AD-1, and the pod selects"}},
		"volumes in two zones": {func(p *pendingPod) { volumeIn(p) }, VolumeZone, []string{"different zones"}},
		"one of two affinity terms can be met": {func(p *pendingPod) {
			term := func(zone string) corev1.NodeSelectorTerm {
				return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}}}
			}
			p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{term("nowhere"), term("PHX-AD-1")},
			}}}
		}, NotKnown, nil},
		"an affinity for a node's name": {func(p *pendingPod) {
			p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{"gone"}}}}},
			}}}
		}, NotForKarpenter, []string{"matchFields"}},
		"a resource claim": {func(p *pendingPod) { p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} }, NotForKarpenter, []string{"resourceClaims"}},
		"another provider's label": {func(p *pendingPod) {
			p.Spec.NodeSelector = map[string]string{"oci.oraclecloud.com/instance-shape": e4}
		}, NodeSelector, []string{"use " + v1alpha1.LabelInstanceShape}},
		"a limit of nodes": {func(p *pendingPod) {
			p.pools[0].Spec.Limits, p.pools[0].Status.Resources = karpv1.Limits{"nodes": resource.MustParse("2")}, corev1.ResourceList{"nodes": resource.MustParse("2")}
		}, NodePoolLimit, []string{"nodes limit of 2"}},
		"spot only, over the share": {func(p *pendingPod) {
			p.Spec.NodeSelector = map[string]string{karpv1.CapacityTypeLabelKey: "spot"}
			p.pools[0].class.Spec.Spot.MaxPercent = new(int32(0))
		}, "OverShare", []string{"spot.maxPercent"}},
		"a static NodePool": {func(p *pendingPod) { p.pools = p.pools[:1]; p.pools[0].Spec.Replicas = new(int64(2)) }, NoNodePool, []string{"static"}},
		"no NodePool":       {func(p *pendingPod) { p.pools = nil }, NoNodePool, nil},
		"a scheduling gate": {func(p *pendingPod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "kueue"}} }, NotForKarpenter, []string{"kueue"}},
	} {
		t.Run(name, func(t *testing.T) {
			gpu := poolOf("gpu", testbed.Shape(a10))
			gpu.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "nvidia.com/gpu", Effect: corev1.TaintEffectNoSchedule}}
			p := pendingPod{Pod: testbed.Pod("web", "1", "1Gi"), now: time.Now(), pools: []nodePool{poolOf("default", testbed.Shape(e4)), gpu}}
			c.edit(&p)
			want(t, p.whyPending(), c.cause, c.words...)
		})
	}
}

func TestCoresEventIsQuotedWithoutItsTaints(t *testing.T) {
	event := corev1.Event{Reason: "FailedScheduling", Source: corev1.EventSource{Component: "karpenter"}, Message: "did not tolerate taint (taint=a); no room; did not tolerate taint (taint=b)"}
	scheduler := corev1.Event{Reason: "FailedScheduling", Message: "0/3 nodes are available"}
	if got := lastSaid([]corev1.Event{event, scheduler}, "FailedScheduling", ""); got != "no room" {
		t.Errorf("got %q", got)
	}
}
