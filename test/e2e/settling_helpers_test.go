package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

// inEachSetUp runs a test on the README's example, with exact fit and on the grid, under the default budget and with 100%.
func inEachSetUp(t *testing.T, env []string, test func(*scenario)) {
	onlyAtFullSize(t)
	t.Parallel()
	for _, fit := range []string{"Exact", "Grid"} {
		for _, budget := range []string{"10%", "100%"} {
			t.Run(fit+"-"+strings.TrimSuffix(budget, "%"), func(t *testing.T) {
				s := start(t, lab.Config{Boot: 20 * time.Second, Env: slices.Concat(readmeInstall, env, []string{"BATCH_IDLE_DURATION=1s"})})
				s.Sim.StaggerBoots(2 * time.Second)
				for _, daemonSet := range nodes.DaemonSets(ocisim.Flannel) {
					s.must(s.Client.Create(s.ctx, daemonSet))
				}
				s.example("spot-with-fallback.yaml")
				s.nodeClass("default", "flex: {fit: "+fit+"}")
				pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
				s.patch(pool, fmt.Sprintf(`{"spec": {"disruption": {"budgets": [{"nodes": %q}]}}}`, budget))
				s.awaitNodePool(pool)
				test(s)
			})
		}
	}
}

// small is a Deployment whose pods take 8 s to start.
func small(name string, replicas int32, cpu, memory string) workload {
	return workload{name: name, replicas: replicas, cpu: cpu, memory: memory, packed: true, edit: func(pod *corev1.PodTemplateSpec) {
		pod.Annotations = map[string]string{lab.StartAfter: "8s"}
	}}
}

// awaitRolledOut waits until every Deployment has all of its pods, up to date and Ready.
func (s *scenario) awaitRolledOut() {
	s.t.Helper()
	s.eventually(func() error {
		var list appsv1.DeploymentList
		s.must(s.Client.List(s.ctx, &list))
		late := lo.FilterMap(list.Items, func(d appsv1.Deployment, _ int) (string, bool) {
			counts := []int32{d.Status.Replicas, d.Status.UpdatedReplicas, d.Status.ReadyReplicas}
			return d.Name, d.Namespace == metav1.NamespaceDefault && (d.Status.ObservedGeneration < d.Generation || lo.Count(counts, *d.Spec.Replicas) < len(counts))
		})
		return expect(len(late) == 0, "%v have not rolled out", late)
	})
}

// moves is what has happened to the pods of Deployments that nobody has edited.
type moves struct {
	// pods counts those that have gone, and again those of them that had themselves taken another's place.
	pods, again int
	last        time.Time
}

// watchMoves counts from now on. A Deployment's first pods, as many as it has replicas, are not successors.
func (s *scenario) watchMoves(untouched ...workload) func() moves {
	s.t.Helper()
	recorded := recordAll[*corev1.Pod](s, &corev1.PodList{}, "app")
	return func() moves {
		var m moves
		originals := lo.SliceToMap(untouched, func(w workload) (string, int32) { return w.name, w.replicas })
		isSuccessor := map[types.UID]bool{}
		for _, c := range recorded.changes() {
			app := c.object.Labels["app"]
			if !lo.HasKey(originals, app) {
				continue
			}
			if !lo.HasKey(isSuccessor, c.object.UID) {
				isSuccessor[c.object.UID] = originals[app] <= 0
				originals[app]--
			}
			if c.gone {
				m.pods, m.again, m.last = m.pods+1, m.again+lo.Ternary(isSuccessor[c.object.UID], 1, 0), c.seen
			}
		}
		return m
	}
}

// skewed names the workloads of which one capacity pool has more than half, rounded up.
func (s *scenario) skewed(workloads ...workload) []string {
	nodes := lo.KeyBy(s.nodes(), func(n corev1.Node) string { return n.Name })
	return lo.FilterMap(workloads, func(w workload, _ int) (string, bool) {
		on := lo.Map(s.pods(w.name), func(pod corev1.Pod, _ int) corev1.Node { return nodes[pod.Spec.NodeName] })
		return w.name, lo.Max(lo.Values(byPool(on))) > (len(on)+1)/2
	})
}

// logNodes shows each node with its pods, and the moves that have been announced.
func (s *scenario) logNodes(moment string) {
	s.t.Helper()
	var pods corev1.PodList
	s.must(s.Client.List(s.ctx, &pods))
	lines := lo.Map(s.claims(), func(c karpv1.NodeClaim, _ int) string {
		apps := lo.FilterMap(pods.Items, func(pod corev1.Pod, _ int) (string, bool) {
			return pod.Labels["app"], pod.Spec.NodeName == c.Status.NodeName && pod.Namespace == metav1.NamespaceDefault
		})
		return fmt.Sprintf("%s %s %s %s %s %v", c.Name, c.Labels[karpv1.CapacityTypeLabelKey], c.Labels[corev1.LabelInstanceTypeStable], c.Labels[corev1.LabelTopologyZone], c.Labels[v1alpha1.LabelSpreadGroup], apps)
	})
	s.t.Logf("%s, at %.4f USD an hour after %d launches:\n%s", moment, s.hourlyCost(), len(s.Sim.State().Launches), strings.Join(lines, "\n"))
}

// logMoves shows what the controller has said about its moves.
func (s *scenario) logMoves() {
	s.t.Helper()
	events := slices.Concat(s.events("Evacuating"), s.events("Spreading"), s.events("RoomForDaemonSet"), s.events("EvacuationCalledOff"), s.events("DisruptionTerminating"))
	events = lo.Filter(events, func(e corev1.Event, _ int) bool { return e.InvolvedObject.Kind == "NodeClaim" })
	slices.SortFunc(events, func(a, b corev1.Event) int { return a.FirstTimestamp.Compare(b.FirstTimestamp.Time) })
	s.t.Log(strings.Join(lo.Map(events, func(e corev1.Event, _ int) string {
		return fmt.Sprintf("\n%s %s: %s", e.FirstTimestamp.Format(time.TimeOnly), e.InvolvedObject.Name, e.Message)
	}), ""))
}
