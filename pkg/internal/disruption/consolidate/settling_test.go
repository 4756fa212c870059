package consolidate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/disruptiontest"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

var fits = []string{"flex: {fit: Exact}", "flex: {fit: Grid}"}

// tenApps are those of an ordinary cluster.
func tenApps() []*app {
	return []*app{
		{name: "api", replicas: 3, cpu: "500m", memory: "1Gi"}, {name: "web", replicas: 3, cpu: "1", memory: "2Gi"}, {name: "worker", replicas: 3, cpu: "750m", memory: "1536Mi"},
		{name: "cache", replicas: 2, cpu: "250m", memory: "3Gi"}, {name: "auth", replicas: 2, cpu: "250m", memory: "512Mi"}, {name: "search", replicas: 2, cpu: "500m", memory: "2Gi"},
		{name: "cron", replicas: 1, cpu: "100m", memory: "128Mi"}, {name: "admin", replicas: 1, cpu: "100m", memory: "256Mi"},
		{name: "mail", replicas: 1, cpu: "200m", memory: "256Mi"}, {name: "docs", replicas: 1, cpu: "250m", memory: "512Mi"},
	}
}

// staysIdle checks that nothing happens, also once the pods that have moved may move again.
func (w *world) staysIdle() {
	w.T.Helper()
	moves, launches := w.moves(), w.launches
	w.skip(time.Hour)
	w.settle()
	w.check(w.moves() == moves && w.launches == launches, "an idle cluster moved %d pods and bought %d nodes", w.moves()-moves, w.launches-launches)
}

func TestTheBillReturnsAfterRolloutsAndABurst(t *testing.T) {
	for _, fit := range fits {
		w, apps := newWorld(t, 3, fit), tenApps()
		w.deploy(apps...)
		w.provision()
		first := w.bill()
		w.rollOut(apps[0])
		w.rollOut(apps[1])
		w.scale(apps[2], 9)
		w.provision()
		w.scale(apps[2], 3)
		w.settle()
		untouched := lo.SumBy(apps[3:], func(a *app) int { return a.moves })
		w.check(w.bill() <= 1.15*first && untouched <= 5 && w.repeated() == 0, "%s: from %.4f, with %d moves of untouched pods", fit, first, untouched)
	}
}

// onOnDemand has the apps launched while all spot is in the cooldown of a storm, with room for more than they now need.
func onOnDemand(t *testing.T, fit string) *world {
	w, apps := newWorld(t, 3, fit), tenApps()
	w.stormStrikes()
	apps[2].replicas = 12
	w.deploy(apps...)
	w.provision()
	w.scale(apps[2], 3)
	return w
}

// stormStrikes puts all spot in a cooldown.
func (w *world) stormStrikes() {
	for i := range 6 {
		w.cloud.Unavailable.Preempted(unavailable.NewKey(e4, ocisim.Zone(1+i%2), spot), fmt.Sprint(i))
	}
}

func TestPodsWaitOutACooldownAndThenMoveToSpotOnce(t *testing.T) {
	for _, fit := range fits {
		fresh := newWorld(t, 3, fit)
		fresh.deploy(tenApps()...)
		fresh.provision()

		w := onOnDemand(t, fit)
		w.settle()
		w.check(w.moves() == 0 && w.launches == 0, "on-demand nodes were consolidated shortly before spot was due back")
		w.skip(w.cloud.Timing.StormHold)
		w.settle()
		onSpot := lo.EveryBy(w.claims(), func(c *karpv1.NodeClaim) bool { return c.Labels[karpv1.CapacityTypeLabelKey] == spot })
		w.check(onSpot && w.repeated() == 0 && w.bill() <= 1.15*fresh.bill() && len(w.skewed()) == 0, "%s: a fresh fleet costs %.4f", fit, fresh.bill())
	}
}

func TestAReturnToSpotIsNotSplitOverTheTinySizesThatAShortageLeavesUntried(t *testing.T) {
	for refused, returns := range map[unavailable.Size]bool{{OCPUs: 1, MemoryGB: 5}: false, {OCPUs: 4, MemoryGB: 16}: true} {
		// With a floor, the planner has core prefer spot of any size to a larger on-demand node.
		w, web := newWorld(t, 3, exactFit, quarterOnDemand), &app{name: "web", replicas: 40, cpu: "500m", memory: "1Gi"}
		w.stormStrikes()
		w.deploy(web)
		w.provision()
		w.scale(web, 24)
		w.skip(w.cloud.Timing.StormHold)
		for _, shape := range []string{e4, e5, e6} {
			for ad := 1; ad <= 3; ad++ {
				w.cloud.Unavailable.Mark(unavailable.Scope{Key: unavailable.NewKey(shape, ocisim.Zone(ad), spot), Size: refused}, unavailable.Reason{Cause: unavailable.OutOfCapacity})
			}
		}
		w.pass()
		onSpot := w.claimsBy(karpv1.CapacityTypeLabelKey)["[spot]"]
		w.check((onSpot > 0) == returns, "after a refusal of %+v, %d spot nodes were launched", refused, onSpot)
	}
}

// Pods that went to that node would rest there, and keep it on-demand.
func TestAReturnToSpotWaitsForANodeThatCoreStillHoldsForAPod(t *testing.T) {
	w := onOnDemand(t, exactFit)
	w.skip(w.cloud.Timing.StormHold + time.Minute)
	w.tendClaims()
	w.Deps.Cluster.NominateNodeForPod(w.Ctx, w.claims()[0].Status.ProviderID)
	lo.Must(disruptiontest.Find[*disruption.Controller](w.All).Reconcile(w.Ctx))
	w.check(w.launchClaims() == 0 && !slices.ContainsFunc(w.claims(), drain.IsLeaving), "the other nodes went ahead without it")
}

func TestAnOnDemandNodeThatAJobHoldsBackFromSpotGetsNoFurtherPods(t *testing.T) {
	w := onOnDemand(t, exactFit)
	held := w.claims()[0].Name
	job := &app{name: "job", replicas: 1, cpu: "10m", memory: "1Mi", edit: func(pod *corev1.Pod) {
		pod.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: held}
		pod.OwnerReferences[0].APIVersion, pod.OwnerReferences[0].Kind = "batch/v1", "Job"
	}}
	w.deploy(job)
	w.provision()
	w.skip(w.cloud.Timing.StormHold)
	w.settle()
	w.scale(job, 0)
	w.settle()
	w.check(w.claimsBy(karpv1.CapacityTypeLabelKey)["[on-demand]"] == 0 && w.repeated() == 0, "want every pod on spot, after one move")
}

func TestAReturnToSpotWaitsForTheCheapestShapeIfThatIsDueBack(t *testing.T) {
	w := newWorld(t, 1, exactFit)
	w.cloud.Unavailable.Preempted(unavailable.NewKey(e4, ocisim.Zone(1), spot), "instance")
	w.exhaust(spot, e5, e6)
	smallNodes(w, 1)
	w.replenish(spot, e5, e6)
	w.settle()
	w.check(w.moves() == 0, "the pod went to a dearer shape")
	w.skip(w.cloud.Timing.SpotHold)
	w.settle()
	w.check(w.moves() == 1 && w.claims()[0].Labels[v1alpha1.LabelInstanceShape] == e4, "want the pod on E4")
}

// smallNodes gives each of the single replicas a node of its own, which it fills by little more than half.
func smallNodes(w *world, count int) {
	for i := range count {
		w.deploy(&app{name: fmt.Sprint("small", i), replicas: 1, cpu: "1", memory: "256Mi"})
		w.provision()
	}
}

func TestUnderABudgetOfOneTheLargerNodeComesFirstAndTheOthersGoInTurn(t *testing.T) {
	w := newWorld(t, 3, exactFit)
	smallNodes(w, 6)
	for range 15 {
		w.pass()
		w.check(lo.CountBy(w.claims(), drain.IsLeaving) <= 1, "several nodes are going at once")
	}
	w.check(w.launches == 1 && len(w.claims()) <= 2 && w.repeated() == 0, "want the nodes merged into one that is launched once")
	w.expectEvent("Evacuating", "to save $0.0")
}

func TestAClosedBudgetStopsAMoveBetweenTwoNodes(t *testing.T) {
	w := newWorld(t, 3, exactFit)
	smallNodes(w, 6)
	for w.moves() == 0 {
		w.pass()
	}
	w.setBudget("0")
	moves := w.moves()
	w.settle()
	w.check(w.moves() == moves, "more pods were moved")
}

func TestARestartInTheMiddleOfAMoveLeavesNoTaintAndBuysNothingMore(t *testing.T) {
	w := newWorld(t, 3, exactFit)
	smallNodes(w, 6)
	for w.moves() == 0 {
		w.pass()
	}
	tainted := func() bool {
		return slices.ContainsFunc(w.nodes(), func(n *corev1.Node) bool { return slices.Contains(n.Spec.Taints, drain.AvoidTaint) })
	}
	w.check(tainted(), "new pods would land on the nodes that wait their turn")
	w.restart()
	w.settle()
	w.check(!tainted() && w.launches == 1 && len(w.claims()) <= 2, "want the move finished")
}

func TestAPodThatHasJustMovedIsLeftAloneForAWhile(t *testing.T) {
	w := newWorld(t, 3, exactFit)
	w.setBudget("100%")
	smallNodes(w, 6)
	w.settle()
	for _, a := range w.apps[2:] {
		w.scale(a, 0)
	}
	w.settle()
	before := w.bill()
	w.check(w.repeated() == 0, "a pod was moved again at once")
	w.skip(w.Deps.Timing.RestAfterMove)
	w.settle()
	w.check(w.bill() < before, "the node was not shrunk once its pods had rested")
}

func TestNodesThatCanEachSaveMuchGoInOnePlan(t *testing.T) {
	w := newWorld(t, 3, exactFit)
	w.setBudget("100%")
	// Beside these full nodes, what the two others waste is within the margin.
	w.deploy(&app{name: "full", replicas: 12, cpu: "15", memory: "1Gi"})
	w.provision()
	for _, zone := range []int{1, 2} {
		inZone := func(pod *corev1.Pod) {
			pod.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: ocisim.Zone(zone)}
		}
		peak := &app{name: fmt.Sprint("peak", zone), replicas: 1, cpu: "4", memory: "1Mi", edit: inZone}
		w.deploy(peak, &app{name: fmt.Sprint("rest", zone), replicas: 1, cpu: "1500m", memory: "1Mi", edit: inZone})
		w.provision()
	}
	w.scale(w.apps[1], 0)
	w.scale(w.apps[3], 0)
	for i := 0; i < 10 && w.launches == 0; i++ {
		w.pass()
	}
	w.check(w.launches == 2, "want both smaller nodes launched together, so that neither waits for the other's boot")
}

func TestPodsRestEvenIfTheirPlanWasGivenUpWhileTheyMoved(t *testing.T) {
	w := newWorld(t, 3, exactFit)
	w.setBudget("100%")
	smallNodes(w, 6)
	for w.launches == 0 {
		w.pass()
	}
	cancelled, _ := lo.Find(w.claims(), drain.IsLeaving)
	w.EditClaim(cancelled.Name, func(claim *karpv1.NodeClaim) { delete(claim.Annotations, v1alpha1.AnnotationEvacuation) })
	lo.Must(disruptiontest.Find[*disruption.Controller](w.All).Reconcile(w.Ctx))
	w.settle()
	moved, _ := lo.Find(w.apps, func(a *app) bool { return a.moves > 0 })
	for _, a := range lo.Without(w.apps, moved) {
		w.scale(a, 0)
	}
	w.settle()
	w.check(moved.moves == 1, "a pod was moved again at once")
}

func TestABusyNodePoolIsPlannedOnlyAfterAWaitAndNotOntoANodeThatIsAboutToGo(t *testing.T) {
	w := newWorld(t, 3, exactFit)
	stable, burst := &app{name: "stable", replicas: 1, cpu: "1500m", memory: "256Mi"}, &app{name: "burst", replicas: 1, cpu: "6", memory: "256Mi"}
	w.editNodePool(func(pool *karpv1.NodePool) {
		pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration("1h")
	})
	smallNodes(w, 1)
	w.scale(w.apps[0], 0)
	w.deploy(stable)
	w.provision()
	w.skip(time.Hour)
	w.deploy(burst, &app{name: "straggler", replicas: 1, cpu: "1", memory: "256Mi"})
	w.provision()
	w.scale(burst, 0)
	w.settle()
	w.skip(w.Deps.Timing.RestAfterMove)
	w.settle()
	w.check(stable.moves == 0, "the full node was emptied onto the one that has just lost most of its pods")

	oversized := newWorld(t, 3, exactFit)
	oversized.editNodePool(func(pool *karpv1.NodePool) {
		pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration("1h")
	})
	oversized.deploy(burst, stable)
	oversized.provision()
	oversized.scale(burst, 0)
	oversized.skip(time.Hour)
	oversized.deploy(&app{name: "late", replicas: 1, cpu: "12", memory: "256Mi"})
	oversized.provision()
	oversized.settle()
	oversized.check(stable.moves == 0, "a pod was moved while another node was still changing")
	oversized.skip(w.Deps.Timing.RestAfterMove / 3)
	oversized.settle()
	oversized.check(stable.moves == 1, "a NodePool that is always busy would never be consolidated")
}

func TestNodesOfAnEarlierReleaseStayUntilSomethingHappens(t *testing.T) {
	for name, happen := range map[string]func(*world){
		"a pod comes": func(w *world) {
			w.deploy(&app{name: "new", replicas: 1, cpu: "100m", memory: "1Mi"})
			w.provision()
		},
		"the NodePool is edited": func(w *world) { w.setBudget("50%") },
	} {
		w := newWorld(t, 3, exactFit)
		smallNodes(w, 4)
		for _, claim := range w.claims() {
			w.EditClaim(claim.Name, func(claim *karpv1.NodeClaim) {
				record, _ := placement.RecordOf(claim)
				record.ClusterUID = ""
				claim.Annotations[v1alpha1.AnnotationLaunch] = record.Annotation()
			})
		}
		w.restart()
		w.staysIdle()
		happen(w)
		w.settle()
		w.check(w.moves() > 0, "nothing was consolidated after %s", name)
	}
}

// Each plan is carried out before the next change, so the bill before and after it can be compared.
func TestPlanningEndsAndRaisesTheBillOnlyToRepair(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			pick := func(values ...string) string { return values[random.IntN(len(values))] }
			w := newWorld(t, 1+2*random.IntN(2), pick(fits...), pick("", "", "spot: {maxPercent: 70}"))
			w.setBudget(pick("10%", "100%"))
			for i := range 3 + random.IntN(3) {
				w.deploy(&app{name: fmt.Sprint("app", i), replicas: 1 + random.IntN(5), cpu: pick("100m", "500m", "1", "2"), memory: pick("128Mi", "1Gi", "4Gi")})
				if random.IntN(2) == 0 {
					w.provision()
				}
			}
			for range 2 {
				w.provision()
				w.rollOut(w.apps[random.IntN(len(w.apps))])
				w.scale(w.apps[random.IntN(len(w.apps))], random.IntN(8))
				w.provision()
				// A plan that follows a repair, or waited for pods to rest, may leave more to do.
				for rounds, moves := 0, -1; moves != w.moves(); rounds++ {
					moves = w.moves()
					w.skip(time.Hour)
					w.settleCheckingEachMove()
					w.check(rounds < 4, "planning does not end")
					if t.Failed() {
						return
					}
				}
			}
		})
	}
}

// settleCheckingEachMove compares the bill from one moment at which no node is going, empty or booting to the next.
func (w *world) settleCheckingEachMove() {
	before, repeated, told := w.bill(), w.repeated(), len(w.Events)
	successors := lo.SumBy(w.apps, func(a *app) int { return lo.Count(lo.Values(a.pods), true) })
	w.afterPass = func() {
		on := lo.CountValuesBy(w.pods(), func(pod *corev1.Pod) string { return pod.Spec.NodeName })
		if slices.ContainsFunc(w.claims(), func(c *karpv1.NodeClaim) bool { return drain.IsLeaving(c) || on[c.Name] == 0 }) ||
			slices.ContainsFunc(w.nodes(), func(n *corev1.Node) bool { return len(n.Spec.Taints) > 0 }) {
			return
		}
		repaired := slices.ContainsFunc(w.Events[told:], func(e string) bool { return strings.Contains(e, "to spread") || strings.Contains(e, "shares of spot") })
		w.check(w.bill() <= before+1e-9 || repaired, "the bill rose from %.4f: %q", before, w.Events[told:])
		before, told = w.bill(), len(w.Events)
	}
	w.settle()
	w.check(w.repeated()-repeated <= successors, "a pod was moved twice in a row")
}

func TestAPlanNeitherPaysNorLaunchesForOtherPods(t *testing.T) {
	w := newWorld(t, 3, exactFit)
	w.setBudget("100%")
	w.deploy(&app{name: "held", replicas: 1, cpu: "15", memory: "1Mi", edit: func(pod *corev1.Pod) {
		pod.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
	}})
	w.provision()
	w.EditClaim(w.claims()[0].Name, func(claim *karpv1.NodeClaim) {
		claim.Annotations[v1alpha1.AnnotationEvacuation] = `{"reason": "Expired", "deadline": "2999-01-01T00:00:00Z", "forceFrom": "2999-01-02T00:00:00Z"}`
	})
	w.deploy(&app{name: "gone", replicas: 1, cpu: "15", memory: "1Mi"})
	w.provision()
	w.scale(w.apps[1], 0)
	w.deploy(&app{name: "small", replicas: 1, cpu: "1", memory: "1Mi"})
	w.provision()
	w.deploy(&app{name: "unlaunched", replicas: 1, cpu: "15", memory: "1Mi"})
	before := len(w.claims())
	for range 2 {
		w.skip(time.Hour)
		w.tendClaims()
		lo.Must(disruptiontest.Find[*disruption.Controller](w.All).Reconcile(w.Ctx))
	}
	w.check(len(w.claims()) == before+1, "want a smaller node for the one pod, and none for the protected or the pending one")
}

func TestPodsStillRestAfterARestart(t *testing.T) {
	w := newWorld(t, 3, exactFit)
	w.setBudget("100%")
	smallNodes(w, 6)
	w.settle()
	w.restart()
	for _, a := range w.apps[2:] {
		w.scale(a, 0)
	}
	w.settle()
	w.check(w.moves() > 0 && w.repeated() == 0, "a pod was moved again at once")
}

// The pods that a notice moved there may return to spot at once, and one that consolidation moved would keep the node for them.
func TestAStandbyNodeThatStandsInForSpotGetsNoPodsByChoice(t *testing.T) {
	for _, started := range []bool{false, true} {
		w := newWorld(t, 1, exactFit)
		w.exhaust(spot, e4, e5, e6)
		smallNodes(w, 1)
		first := w.claims()[0].Name
		held := &app{name: "held", replicas: 2, cpu: "4", memory: "1Mi", edit: func(pod *corev1.Pod) {
			pod.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
			pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{}}
		}}
		w.deploy(held)
		w.provision()
		w.scale(held, 1)
		roomy, _ := lo.Find(w.claims(), func(c *karpv1.NodeClaim) bool { return c.Name != first })
		w.EditClaim(roomy.Name, func(claim *karpv1.NodeClaim) {
			record, _ := placement.RecordOf(claim)
			record.Started = started
			claim.Annotations[v1alpha1.AnnotationLaunch] = record.Annotation()
		})
		w.skip(time.Minute)
		w.settle()
		w.check((w.moves() == 0) == started, "it was a standby node: %t", started)
	}
}

func TestTheDearestNodeIsEmptiedFirst(t *testing.T) {
	w := newWorld(t, 1, exactFit)
	w.exhaust(spot, e4, e5, e6)
	w.deploy(&app{name: "gone", replicas: 1, cpu: "7", memory: "1Mi"}, &app{name: "least", replicas: 1, cpu: "800m", memory: "1Mi"})
	w.provision()
	dearest := w.claims()[0].Name
	smallNodes(w, 3)
	w.scale(w.apps[0], 0)
	w.replenish(spot, e4, e5, e6)
	w.skip(2 * time.Hour)
	for range 5 {
		if !slices.ContainsFunc(w.claims(), drain.IsLeaving) && w.moves() == 0 {
			w.pass()
		}
	}
	first, _ := lo.Find(w.claims(), drain.IsLeaving)
	w.check(first != nil && first.Name == dearest, "want %s to go first", dearest)
}

// Emptying one node is enough for the margin. Its pod then rests on the other, which could shrink afterwards.
func TestAFleetWithinTheMarginStaysWhenItsPodsHaveRested(t *testing.T) {
	w := newWorld(t, 3, exactFit)
	w.setBudget("100%")
	peaks := []*app{{name: "peak", replicas: 1, cpu: "5", memory: "1Mi"}, {name: "other-peak", replicas: 1, cpu: "6", memory: "1Mi"}}
	w.deploy(append(lo.Times(10, func(i int) *app { return &app{name: fmt.Sprint("many", i), replicas: 1, cpu: "200m", memory: "1Mi"} }), peaks[0])...)
	w.provision()
	w.deploy(&app{name: "one", replicas: 1, cpu: "1", memory: "1Mi"}, peaks[1])
	w.provision()
	w.deploy(&app{name: "full", replicas: 2, cpu: "15500m", memory: "1Mi"})
	w.provision()
	for _, peak := range peaks {
		w.scale(peak, 0)
	}
	w.settle()
	w.check(w.moves() > 0, "nothing was moved, so this shows nothing")
	w.staysIdle()
}
