package plan

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
)

func onShape(shape string, more ...string) pool {
	return pool{name: "web", requirements: append([]string{onDemand, in(v1alpha1.LabelInstanceShape, shape)}, more...)}
}

func withPool(t *testing.T, p pool) *fixture {
	f := newFixture(t)
	f.applyClass(workers, smallGrid)
	f.apply(p)
	return f
}

func priceOf(claim *karpv1.NodeClaim) float64 {
	return lo.Must(strconv.ParseFloat(claim.Annotations[v1alpha1.AnnotationHourlyPrice], 64))
}

func (f *fixture) wantBill(r Report, before, after float64) {
	f.t.Helper()
	if b := r.HourlyBill; math.Abs(b.Before-before)+math.Abs(b.After-after)+math.Abs(b.Change-(after-before)) > 1e-5 {
		f.t.Errorf("want a bill from %v to %v, got %+v in %+v", before, after, b, r)
	}
}

func (f *fixture) wantNodes(r Report, want string) {
	f.t.Helper()
	got := lo.Map(r.Nodes, func(n Node, _ int) string {
		return fmt.Sprint(n.Action, lo.Map(n.Causes, func(c Cause, _ int) string { return c.Field }))
	})
	if strings.Join(got, " ") != want {
		f.t.Errorf("want %s, got %s in %+v", want, got, r)
	}
}

func TestBillIsThatOfTheNodeWhichIsThenLaunched(t *testing.T) {
	for name, flex := range map[string]string{"grid": smallGrid, "exact fit": "flex: {fit: Exact}"} {
		t.Run(name, func(t *testing.T) {
			f := withPool(t, onShape(e4))
			old := f.addNode("web", "5", nil)
			report := f.plan(classManifest(workers, flex), onShape(e5).manifest())

			f.applyClass(workers, flex)
			f.apply(onShape(e5))
			launched := f.addNode("web", "5", nil)
			f.wantBill(report, priceOf(old), priceOf(launched))
			if want := launched.Labels[corev1.LabelInstanceTypeStable]; len(report.NewNodes) != 1 || report.NewNodes[0].InstanceType != want {
				t.Errorf("want one %s, got %+v", want, report.NewNodes)
			}
		})
	}
}

func TestTighterPackingIsNotCountedAsAnEffectOfTheEdit(t *testing.T) {
	f := withPool(t, onShape(e4))
	stays := f.addNode("web", "5", map[string]string{corev1.LabelTopologyZone: "PHX-AD-1"})
	f.apply(pool{name: "old", requirements: []string{onDemand}})
	goes := f.addNode("old", "100m", nil)
	report := f.plan(pool{name: "old", labels: "a: b", requirements: []string{onDemand}, spec: []string{"weight: 5"}}.manifest())
	f.wantNodes(report, "Replace[spec.template.metadata.labels.a]")
	f.wantBill(report, priceOf(stays)+priceOf(goes), priceOf(stays)+priceOf(goes))
	if len(report.NewNodes) > 0 || !strings.Contains(fmt.Sprint(report.Notes), fmt.Sprintf("by -%.4f even without the edit", priceOf(goes))) {
		t.Errorf("got %+v", report)
	}
}

func TestNodeIsBlockedAndStillBilledIfItsPodHasNowhereToGo(t *testing.T) {
	inZones := func(zones ...string) pool { return onShape(e4, in(corev1.LabelTopologyZone, zones...)) }
	f := withPool(t, inZones("PHX-AD-1"))
	bill := priceOf(f.addNode("web", "1", map[string]string{corev1.LabelTopologyZone: "PHX-AD-1"})) + priceOf(f.addNode("web", "5", nil))
	report := f.plan(inZones("PHX-AD-2").manifest())
	const field = "[spec.template.spec.requirements[topology.kubernetes.io/zone]]"
	f.wantNodes(report, "Blocked"+field+" Replace"+field)
	f.wantBill(report, bill, bill)
	if pods := report.StrandedPods; len(pods) != 1 || pods[0].Name != "pod-1" || !strings.Contains(pods[0].Reason, "PHX-AD-1") {
		t.Errorf("got %+v", pods)
	}
}

func TestEachWayToLeaveAPodWithoutANodeIsFound(t *testing.T) {
	f := withPool(t, onShape(e4))
	f.addNode("web", "5", nil)
	tainted, limited := onShape(e4), onShape(e5)
	tainted.node, limited.spec = []string{"taints: [{key: dedicated, effect: NoSchedule}]"}, []string{"limits: {cpu: 4}"}
	for reason, manifest := range map[string]string{
		"the taint dedicated": tainted.manifest(), "cpu limit of 4, of which 0": limited.manifest(), "requests 5 of cpu": classManifest(workers, "flex: {ocpus: [1]}"),
	} {
		if report := f.plan(manifest); len(report.StrandedPods) != 1 || !strings.Contains(report.StrandedPods[0].Reason, reason) || len(report.NewNodes) > 0 {
			t.Errorf("%s: got %+v", reason, report)
		}
	}
}

func TestRulesBetweenPodsCanLeaveOneWithoutANode(t *testing.T) {
	f := withPool(t, onShape(e4))
	for _, zone := range []string{"PHX-AD-1", "PHX-AD-2"} {
		pod := testbed.Pod("db-"+strings.ToLower(zone), "100m", "100Mi")
		pod.Labels, pod.Spec.NodeName = map[string]string{"app": "db"}, f.addNode("web", "1", map[string]string{corev1.LabelTopologyZone: zone}).Status.NodeName
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelTopologyZone, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels}},
		}}}
		f.Store(pod)
	}
	pods := f.plan(onShape(e4, in(corev1.LabelTopologyZone, "PHX-AD-1")).manifest()).StrandedPods
	if len(pods) == 0 || pods[0].Name != "db-phx-ad-2" || !strings.Contains(pods[0].Reason, "anti-affinity") {
		t.Errorf("got %+v", pods)
	}
}

func TestCordonedNodeKeepsItsPodsAndItsBill(t *testing.T) {
	f := withPool(t, onShape(e4))
	bill := priceOf(f.addNode("web", "1", nil))
	report := f.plan(classManifest(workers, smallGrid, "metadata: {token: SECRET}", "kubelet: {maxPods: 20}", "disruption: {drift: Cordon}"))
	f.wantNodes(report, "Cordon[spec.kubelet.maxPods spec.metadata.token]")
	f.wantBill(report, bill, bill)
	if text := fmt.Sprintf("%+v", report); strings.Contains(text, "SECRET") || len(report.NewNodes) > 0 {
		t.Errorf("got %s", text)
	}
}

func TestDriftFromAnEarlierEditIsNotBlamedOnThisOne(t *testing.T) {
	f := withPool(t, onShape(e4))
	f.addNode("web", "1", nil)
	f.applyClass(workers, smallGrid, "kubelet: {maxPods: 20}")
	f.wantNodes(f.plan(onShape(e5).manifest()), "Replace[]")
	f.wantNodes(f.plan(classManifest(workers, smallGrid)), "Keep[]")
}

func TestEmptyMappingDriftsNodesAsItDoesInCore(t *testing.T) {
	f := withPool(t, onShape(e4))
	f.addNode("web", "1", nil)
	report := f.plan(strings.Replace(onShape(e4).manifest(), "{labels:", "{annotations: {}, labels:", 1))
	f.wantNodes(report, "Replace[spec.template.metadata.annotations]")
}

func TestFieldsThatDriftANodeOnlyTogetherAreAllNamed(t *testing.T) {
	f := newFixture(t)
	f.Sim.AddTagNamespace("Finance", "Pool")
	f.applyClass(workers, smallGrid)
	f.apply(onShape(e4))
	f.addNode("web", "1", nil)
	report := f.plan(classManifest(workers, smallGrid, "nodePoolTag: {namespace: Finance, key: Pool}"))
	f.wantNodes(report, "Replace[spec.nodePoolTag.key spec.nodePoolTag.namespace]")
}

func TestPendingPodCountsOnlyIfTheEditGetsItANode(t *testing.T) {
	f := withPool(t, onShape(e4))
	waiting := testbed.Pod("waiting", "1", "1Gi")
	waiting.Spec.NodeSelector = map[string]string{"team": "ml"}
	f.Store(waiting, testbed.Pod("about-to-get-one", "7", "1Gi"))
	report := f.plan(pool{name: "ml", labels: "team: ml", requirements: []string{onDemand}}.manifest())
	if len(report.NewNodes) != 1 || report.NewNodes[0].NodePool != "ml" || !report.Changes[0].New || !strings.Contains(fmt.Sprint(report.Notes), "get a node: 1") {
		t.Fatalf("got %+v", report)
	}
	f.wantBill(report, 0, *report.NewNodes[0].HourlyPrice)
}

func TestNodeOverlaysApplyToTheNewNodes(t *testing.T) {
	f := withPool(t, onShape(e4))
	dongle := corev1.ResourceList{"example.com/dongle": resource.MustParse("1")}
	pod := testbed.Pod("needs-a-dongle", "1", "1Gi")
	pod.Spec.NodeName, pod.Spec.Containers[0].Resources.Requests = f.addNode("web", "1", nil).Status.NodeName, dongle
	f.Store(pod, &karpv1alpha1.NodeOverlay{ObjectMeta: metav1.ObjectMeta{Name: "dongles"}, Spec: karpv1alpha1.NodeOverlaySpec{Capacity: dongle}})
	for gates, stranded := range map[string]int{"NodeOverlay=true": 0, "NodeOverlay=false": 1} {
		f.env = map[string]string{"FEATURE_GATES": gates}
		if report := f.plan(onShape(e5).manifest()); len(report.StrandedPods) != stranded {
			t.Errorf("%s: got %+v", gates, report)
		}
	}
}

func TestStaticNodePoolIsBilledByItsReplicas(t *testing.T) {
	static := func(replicas int, labels string) pool {
		p := onShape(e4)
		p.labels, p.spec = labels, []string{fmt.Sprint("replicas: ", replicas)}
		return p
	}
	f := withPool(t, onShape(e4))
	f.env = map[string]string{"FEATURE_GATES": "StaticCapacity=true"}
	each := priceOf(f.addNode("web", "1", nil))
	f.addNode("web", "1", nil)
	f.apply(static(2, ""))
	f.wantBill(f.plan(static(5, "").manifest()), 2*each, 5*each)
	f.wantBill(f.plan(static(1, "").manifest()), 2*each, each)
	report := f.plan(static(2, "a: b").manifest())
	if f.wantBill(report, 2*each, 2*each); len(report.NewNodes) != 2 || len(report.StrandedPods) > 0 {
		t.Errorf("got %+v", report)
	}
}

func TestEditThatCouldNotWorkIsAnError(t *testing.T) {
	f := withPool(t, onShape(e4))
	static := onShape(e4)
	static.spec = []string{"replicas: 1"}
	for manifest, want := range map[string]string{
		classManifest("subnetSelectorTerms: [{name: nowhere}]"):                        "OCINodeClass default would not be ready",
		strings.Replace(onShape(e4).manifest(), "name: default", "name: other", 1):     "neither the cluster nor the files have OCINodeClass other",
		strings.Replace(pool{name: "new"}.manifest(), "karpenter.k8s.oci", "a.com", 1): "karpenter-oci convert",
		static.manifest(): "Cannot transition",
	} {
		if _, err := f.tryPlan(manifest); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestLastManifestOfAnObjectCountsAndAnUnchangedOneIsNoChange(t *testing.T) {
	f := withPool(t, onShape(e4))
	if report := f.plan(onShape(e5).manifest(), classManifest(workers, smallGrid), onShape(e4).manifest()); len(report.Changes) > 0 {
		t.Errorf("got %+v", report)
	}
}
