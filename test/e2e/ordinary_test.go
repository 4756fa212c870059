package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

var fullSize = flag.Bool("full-size", false, "run the tests of large fleets, and those of ordinary workloads at every size and with real boot times")

// onlyAtFullSize keeps a test that needs a large fleet out of make test.
func onlyAtFullSize(t *testing.T) {
	t.Helper()
	if !*fullSize {
		t.Skip("make test-spot or make test-settling runs it")
	}
}

// readmeInstall is what the README's install sets beyond the chart's defaults.
var readmeInstall = []string{"FEATURE_GATES=SpotToSpotConsolidation=true"}

// ordinary describes a workload as most people write one: several pods to a node, and no constraint or budget.
// The zero value is the Deployment "app", with 14 replicas of 500m.
type ordinary struct {
	name     string
	kind     serving.Kind
	replicas int
	cpu      string
	// annotations and spec are entries of YAML flow mappings, without the braces, that are added to the pod's.
	annotations, spec string
	// strategy has, in the same way, the entries of a Deployment's strategy.
	strategy string
}

func (o ordinary) withDefaults() ordinary {
	o.name, o.kind, o.replicas, o.cpu = cmp.Or(o.name, "app"), cmp.Or(o.kind, serving.Deployment), cmp.Or(o.replicas, 14), cmp.Or(o.cpu, "500m")
	return o
}

func (s *scenario) deployOrdinary(workloads ...ordinary) {
	s.t.Helper()
	for _, o := range workloads {
		o = o.withDefaults()
		s.apply(fmt.Sprintf(`---
{apiVersion: apps/v1, kind: %[2]s, metadata: {name: %[1]s}, spec: {replicas: %[3]d, selector: {matchLabels: {app: %[1]s}}, %[7]s
  template: {metadata: {labels: {app: %[1]s}, annotations: {%[5]s}}, spec: {
    containers: [{name: app, image: app, resources: {requests: {cpu: %[4]s, memory: 128Mi}}}], %[6]s}}}}`,
			o.name, o.kind, o.replicas, o.cpu, o.annotations, o.spec, lo.Ternary(o.strategy == "", "", "strategy: {"+o.strategy+"},")))
	}
}

// awaitUnschedulable waits until core would take all of an app's pods in one batch.
func (s *scenario) awaitUnschedulable(app string, pods int) {
	s.t.Helper()
	s.eventually(func() error {
		n := lo.CountBy(s.pods(app), func(pod corev1.Pod) bool { return podutils.FailedToSchedule(&pod) })
		return expect(n == pods, "%d of %d pods of %s are unschedulable", n, pods, app)
	})
}

func (s *scenario) budget(app, spec string) {
	s.t.Helper()
	s.apply(fmt.Sprintf("---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: %[1]s}}, %[2]s}}", app, spec))
}

// consolidateAfter changes the NodePool "default".
func (s *scenario) consolidateAfter(value string) {
	s.t.Helper()
	s.patch(&karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, fmt.Sprintf(`{"spec": {"disruption": {"consolidateAfter": %q}}}`, value))
}

// isSpread holds when all replicas serve, and no node has more than half of them. With byPools, neither has any pool.
func (s *scenario) isSpread(o ordinary, byPools bool) func() error {
	o = o.withDefaults()
	return func() error {
		nodes, half := s.workingNodes(o.name), o.replicas/2
		onNodes, inPools := countBy(nodes, corev1.LabelHostname), byPool(nodes)
		return expect(len(nodes) == o.replicas && lo.Max(lo.Values(onNodes)) <= half && (!byPools || lo.Max(lo.Values(inPools)) <= half),
			"want %d replicas of %s with at most %d in one place, got %v in %v", o.replicas, o.name, half, onNodes, inPools)
	}
}

// awaitQuiet waits until no pod or claim has come, gone or begun to go for that long. It does not give up while they
// still change, unless they do so for far longer than any fleet here needs.
func (s *scenario) awaitQuiet(period time.Duration) {
	s.t.Helper()
	var last sets.Set[string]
	for began, changed := time.Now(), time.Now(); time.Since(changed) < period; time.Sleep(500 * time.Millisecond) {
		var pods corev1.PodList
		s.must(s.Client.List(s.ctx, &pods))
		now, busy := sets.New[string](), false
		for _, pod := range pods.Items {
			now.Insert(fmt.Sprint(pod.UID, pod.Spec.NodeName, podReady(pod)))
		}
		for _, claim := range s.claims() {
			now.Insert(claim.Name)
			busy = busy || claim.DeletionTimestamp != nil || claim.Annotations[v1alpha1.AnnotationEvacuation] != "" ||
				!claim.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized)
		}
		if busy || !now.Equal(last) {
			last, changed = now, time.Now()
		}
		if time.Since(began) > 4*patience {
			s.t.Fatal("the fleet does not settle")
		}
	}
}

// awaitSpreading waits until no pod is being moved, nor will be for being on a node with most of its app.
func (s *scenario) awaitSpreading() {
	s.t.Helper()
	s.awaitQuiet(2 * time.Second)
	var pods corev1.PodList
	s.must(s.Client.List(s.ctx, &pods))
	for _, own := range lo.GroupBy(pods.Items, func(pod corev1.Pod) string { return pod.Labels["app"] }) {
		if lo.Max(lo.Values(lo.CountValuesBy(own, func(pod corev1.Pod) string { return pod.Spec.NodeName }))) > (len(own)+1)/2 {
			// Core nominates a new node for 20 seconds, and its disruption loop passes over those.
			s.awaitQuiet(20*time.Second + loopPass)
			return
		}
	}
}

func replicasOf(workloads []ordinary) map[serving.Workload]int {
	return lo.SliceToMap(workloads, func(o ordinary) (serving.Workload, int) {
		o = o.withDefaults()
		return serving.Workload{Kind: o.kind, Namespace: metav1.NamespaceDefault, Name: o.name}, o.replicas
	})
}

// record counts the workloads' serving replicas from now on, at every change. The result gives them by name.
func (s *scenario) record(workloads ...ordinary) func() map[string]serving.Timeline {
	s.t.Helper()
	sim := s.Sim
	recorder, err := serving.Record(s.ctx, s.Kube, func() sets.Set[string] { return serving.LiveNodes(sim) }, replicasOf(workloads))
	s.must(err)
	return func() map[string]serving.Timeline {
		return lo.KeyBy(recorder.Timelines(), func(t serving.Timeline) string { return t.Workload.Name })
	}
}

// hourlyCost is the list price of the claims that have been launched.
func (s *scenario) hourlyCost() float64 {
	return lo.SumBy(s.claims(), func(claim karpv1.NodeClaim) float64 {
		if claim.Status.ProviderID == "" {
			return 0
		}
		price, err := strconv.ParseFloat(claim.Annotations[v1alpha1.AnnotationHourlyPrice], 64)
		s.must(err)
		return price
	})
}

// logFleet shows the replicas of "app" on each node.
func (s *scenario) logFleet(moment string) {
	s.t.Helper()
	on := lo.CountValuesBy(s.workingNodes("app"), func(n corev1.Node) string { return n.Name })
	s.t.Logf("%s, at %.3f USD an hour: %q", moment, s.hourlyCost(), lo.Map(s.claims(), func(c karpv1.NodeClaim, _ int) string {
		return fmt.Sprintf("%d on %s %s %s", on[c.Status.NodeName], c.Labels[karpv1.CapacityTypeLabelKey], c.Labels[corev1.LabelInstanceTypeStable], c.Labels[corev1.LabelTopologyZone])
	}))
}
