package consolidate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/disruptiontest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
)

func (w *world) neverConsolidate() {
	w.editNodePool(func(pool *karpv1.NodePool) {
		pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration("Never")
	})
}

// oneByOne makes the app's pods as a StatefulSet does, so that they all land on the first one's node.
func (w *world) oneByOne(a *app) {
	replicas := a.replicas
	a.replicas = 1
	w.deploy(a)
	for n := range replicas {
		w.scale(a, n+1)
		w.provision()
	}
}

func tiny(replicas int) *app {
	return &app{name: "app", replicas: replicas, cpu: "100m", memory: "1Mi"}
}

func TestPodsLeaveTheFirstNodeToBeReadyForTheOnesThatWereLaunchedWithIt(t *testing.T) {
	w := newWorld(t, 3)
	w.editNodePool(func(pool *karpv1.NodePool) {
		pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration("0s")
	})
	w.deploy(tiny(12))
	w.launch()
	w.join(w.claims()[0])
	w.schedule()
	w.settle()
	w.check(len(w.skewed()) == 0 && w.moves() == 6 && w.launches == 0, "want half of the pods moved to nodes that were there")
	w.expectEvent("Spreading", "to spread ReplicaSet default/app")
}

func TestANodeIsLaunchedForAWorkloadWhosePodsWereNeverPendingTogether(t *testing.T) {
	for replicas, moves := range map[int]int{1: 0, 2: 1, 3: 1, 7: 3} {
		w := newWorld(t, 3)
		w.neverConsolidate()
		w.oneByOne(tiny(replicas))
		w.settle()
		w.check(len(w.skewed()) == 0 && w.moves() == moves && w.launches == min(moves, 1), "want %d of %d pods moved", moves, replicas)
		w.staysIdle()
	}
}

func TestPodsLeaveACapacityPoolThatHasMostOfThemOnlyIfThereIsAnother(t *testing.T) {
	w := newWorld(t, 1)
	w.neverConsolidate()
	w.exhaust(spot, e5, e6)
	w.deploy(&app{name: "app", replicas: 3, cpu: "1", memory: "1Mi"})
	w.provision()
	w.settle()
	w.check(w.moves() == 0 && w.launches == 0, "there is no other spot to go to")
	w.replenish(spot, e5)
	w.settle()
	w.check(len(w.skewed()) == 0 && w.moves() == 1, "want one pod moved to the other shape")
}

func TestSkewIsLeftAlone(t *testing.T) {
	for name, c := range map[string]struct {
		pod     func(*corev1.Pod)
		cluster func(*world)
	}{
		"protected pods": {pod: func(pod *corev1.Pod) { pod.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"} }},
		"a Job's pods":   {pod: func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "Job" }},
		"pods with their own constraint": {pod: func(pod *corev1.Pod) {
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{TopologyKey: corev1.LabelHostname, MaxSkew: 10, WhenUnsatisfiable: corev1.ScheduleAnyway}}
		}},
		"pods that want to be together": {pod: func(pod *corev1.Pod) { pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{}} }},
		"spreading turned off":          {cluster: func(w *world) { options.FromContext(w.Ctx).SchedulerConfig = nil }},
		"a budget of 0":                 {cluster: func(w *world) { w.setBudget("0") }},
		"a paused group":                {cluster: func(w *world) { w.groupAll("spec: {paused: true}") }},
		"a closed window":               {cluster: func(w *world) { w.groupAll(`spec: {windows: [{schedule: "0 0 29 2 *", duration: 1s}]}`) }},
		"a rollout": {cluster: func(w *world) {
			pod := w.pods()[0]
			pod.OwnerReferences[0].UID = "another revision"
			lo.Must0(w.Kube.Update(w.Ctx, pod))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w, a := newWorld(t, 3), tiny(4)
			a.edit = c.pod
			w.oneByOne(a)
			if c.cluster != nil {
				c.cluster(w)
			}
			w.check(len(w.skewed()) == 1, "the workload is spread already, so this shows nothing")
			w.staysIdle()
		})
	}
}

func (w *world) groupAll(overlay string) {
	w.Group(1)
	w.Steer(`spec: {nodeSelector: {matchLabels: {karpenter.sh/nodepool: default}}}`)
	group := w.Tier()
	delete(group.Spec.NodeSelector.MatchLabels, "tier")
	lo.Must0(w.Kube.Update(w.Ctx, group))
	w.Steer(overlay)
}

func TestAWorkloadWhosePodsComeBackIsGivenUp(t *testing.T) {
	w := newWorld(t, 3)
	w.oneByOne(tiny(4))
	w.ignoresTaints = true
	w.settle()
	w.check(w.moves() > 0 && len(w.skewed()) == 1, "the pods did not come back, so this shows nothing")
	w.staysIdle()
	w.expectEvent("NotSpreading", "ReplicaSet default/app")
}

func TestAWorkloadWhosePodsCannotBeEvictedIsGivenUp(t *testing.T) {
	w := newWorld(t, 3)
	w.oneByOne(tiny(2))
	w.EvictionErr = apierrors.NewTooManyRequests("denied by a webhook", 1)
	for range 6 {
		w.settle()
		w.skip(10 * time.Minute)
	}
	w.check(w.launches == 1 && len(w.claims()) == 1, "want one try, and its node removed")
	w.expectEvent("NotSpreading", "ReplicaSet default/app")
}

func TestAWorkloadThatIsSkewedAgainAfterAGoodMoveIsNotGivenUp(t *testing.T) {
	w, a := newWorld(t, 3), tiny(2)
	w.neverConsolidate()
	w.oneByOne(a)
	w.settle()
	// The pod that stayed is lost, and its successor lands beside the one that moved.
	stayed, moved := w.podsOf(a)[0], w.podsOf(a)[1]
	a.edit = func(pod *corev1.Pod) { pod.Annotations = map[string]string{"host": moved.Spec.NodeName} }
	w.remove(a, stayed)
	w.makePods()
	w.schedule()
	a.edit = nil
	w.check(len(w.skewed()) == 1, "the workload is spread already, so this shows nothing")
	w.settle()
	w.check(len(w.skewed()) == 0, "want the new pod moved")
}

// runDaemonSet gives each node that has none a pod with these requests. The DaemonSet's own template has none.
func (w *world) runDaemonSet(cpu string) {
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "agent", Namespace: "default"}}
	if w.Kube.Get(w.Ctx, client.ObjectKeyFromObject(set), set) != nil {
		w.cloud.Store(set.DeepCopy())
		w.Create(set)
		w.cloud.Chooser.UseDaemonPods(w.Deps.Cluster)
	}
	for _, node := range w.nodes() {
		pod := testbed.Pod("agent-"+node.Name, cpu, "1Mi")
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
		pod.Annotations = map[string]string{"host": node.Name}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{node.Name}}}}},
		}}}
		if w.Kube.Get(w.Ctx, client.ObjectKeyFromObject(pod), &corev1.Pod{}) != nil {
			w.Create(pod)
		}
	}
	w.schedule()
}

func TestPodsMakeRoomForADaemonSet(t *testing.T) {
	for name, c := range map[string]struct {
		cpu       string
		mostMoves int
	}{"a few pods go": {"500m", 6}, "the node is too small": {"2", 21}} {
		for _, fit := range fits {
			t.Run(fmt.Sprint(name, ", ", fit), func(t *testing.T) {
				w := newWorld(t, 3, fit)
				w.neverConsolidate()
				w.deploy(&app{name: "app", replicas: 21, cpu: "250m", memory: "1Mi"})
				w.provision()
				w.runDaemonSet(c.cpu)
				pending := func() bool {
					return slices.ContainsFunc(w.pods(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })
				}
				w.check(pending(), "the DaemonSet has room already, so this shows nothing")
				w.afterJoin = func() { w.runDaemonSet(c.cpu) }
				w.settle()
				w.check(!pending() && w.moves() <= c.mostMoves && w.repeated() == 0, "want every pod running, after at most %d moves", c.mostMoves)
				w.staysIdle()
			})
		}
	}
}

func TestANodePoolThatIsOverAShareIsBroughtBackWithinIt(t *testing.T) {
	w := newWorld(t, 3)
	w.deploy(&app{name: "app", replicas: 4, cpu: "9", memory: "1Mi"})
	w.provision()
	class := &v1alpha1.OCINodeClass{}
	lo.Must0(w.Kube.Get(w.Ctx, client.ObjectKey{Name: "default"}, class))
	class.Spec = w.cloud.Ready("spot: {maxPercent: 50}").Spec
	lo.Must0(w.Kube.Update(w.Ctx, class))
	w.skip(time.Minute)
	w.settle()
	onSpot := lo.CountBy(w.claims(), func(c *karpv1.NodeClaim) bool { return c.Labels[karpv1.CapacityTypeLabelKey] == spot })
	w.check(onSpot == 2 && w.moves() == 2, "want two of the four nodes replaced")
	w.expectEvent("Evacuating", "shares of spot")
	w.staysIdle()
}

func TestTheMembersOfAGroupAreThinnedOneAtATime(t *testing.T) {
	w := newWorld(t, 3)
	w.neverConsolidate()
	w.deploy(&app{name: "app", replicas: 21, cpu: "250m", memory: "1Mi"})
	w.provision()
	w.groupAll("{}")
	w.runDaemonSet("100m")
	w.afterJoin = func() { w.runDaemonSet("100m") }
	w.afterPass = func() {
		w.check(len(lo.Filter(w.Events, func(e string, _ int) bool { return strings.HasPrefix(e, "RoomForDaemonSet") })) <= 1, "several began together")
		w.Events = nil
	}
	w.settle()
	w.check(w.moves() == 3, "want one pod moved off each node")
}

func TestARepairWaitsWhilePendingPodsWouldTakeItsRoom(t *testing.T) {
	w := newWorld(t, 3)
	w.deploy(&app{name: "app", replicas: 7, cpu: "250m", memory: "1Mi"})
	w.provision()
	w.runDaemonSet("1300m")
	w.deploy(&app{name: "burst", replicas: 1, cpu: "12", memory: "1Mi"})
	w.launch()
	before := len(w.claims())
	lo.Must(disruptiontest.Find[*disruption.Controller](w.All).Reconcile(w.Ctx))
	w.runMover()
	w.check(len(w.claims()) == before && w.moves() == 0, "the repair began in the middle of a burst")
	w.afterJoin = func() { w.runDaemonSet("1300m") }
	w.settle()
	w.check(w.moves() > 0, "there was nothing to repair, so this shows nothing")
}

func TestARepairWhoseRoomIsTakenIsPlannedAgainAtOnce(t *testing.T) {
	w := newWorld(t, 3)
	w.neverConsolidate()
	w.oneByOne(tiny(2))
	w.pass()
	w.check(w.launches == 1 && w.moves() == 0, "no node is booting for the surplus")
	w.deploy(&app{name: "thief", replicas: 1, cpu: "1800m", memory: "1Mi"})
	w.provision()
	w.settle()
	w.check(len(w.skewed()) == 0, "the plan is still waiting for its room")
}

func TestASavingWaitsForTheRepairThatIsUnderWay(t *testing.T) {
	w := newWorld(t, 1, exactFit)
	w.setBudget("100%")
	w.deploy(&app{name: "large", replicas: 1, cpu: "1700m", memory: "1Mi"})
	w.provision()
	w.runDaemonSet("500m")
	smallNodes(w, 6)
	w.pass()
	repairing := len(w.claims())
	lo.Must(disruptiontest.Find[*disruption.Controller](w.All).Reconcile(w.Ctx))
	w.check(len(w.claims()) == repairing, "while the repair's node booted, a saving was planned for the other nodes")
	w.settle()
	w.expectEvent("RoomForDaemonSet", "agent")
	w.expectEvent("Evacuating", "to save")
}

func TestFullNodesTradePodsThroughLittleNewRoom(t *testing.T) {
	w := newWorld(t, 3, exactFit)
	w.neverConsolidate()
	for i := range 8 {
		pair := &app{name: fmt.Sprint("pair", i), replicas: 1, cpu: "800m", memory: "1Mi"}
		w.deploy(pair)
		w.provision()
		w.scale(pair, 2)
		w.schedule()
	}
	w.check(len(w.skewed()) == 8, "want each pair on a node of its own")
	before := w.bill()
	w.settle()
	// The two pods of the first turn need new room. So does a later one if all freed room is in its own capacity pool, which
	// depends on the nodes' random names. No order of eight nodes in three pools makes that more than two further pods.
	w.check(len(w.skewed()) == 0 && w.moves() == 8 && w.bill() <= 1.35*before, "want one move for each pair, and new room for at most four pods; the bill was %.4f", before)
}

func TestASavingAlsoMakesRoomForThePodsOfACrowdedCapacityPool(t *testing.T) {
	w := newWorld(t, 1, exactFit)
	w.setBudget("100%")
	w.exhaust(spot, e5, e6)
	w.deploy(&app{name: "pair", replicas: 2, cpu: "1700m", memory: "1Mi"})
	w.provision()
	w.replenish(spot, e5)
	w.exhaust(spot, e4)
	smallNodes(w, 6)
	w.check(len(w.skewed()) == 1, "the pair is spread already, so this shows nothing")
	w.settle()
	w.check(len(w.skewed()) == 0 && w.launches == 1, "want one new node, for the saving and the pair alike")
}
