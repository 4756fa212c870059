package operator

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/controller"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/state/cost"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/static"
)

// loopMethods has a node that each of core's methods would take. Multi-node consolidation has a test of its own.
var loopMethods = map[string]loopNode{
	"drift":         {drifted: "NodePoolDrifted"},
	"static drift":  {drifted: "NodePoolDrifted", static: true},
	"emptiness":     {empty: true, consolidatable: true},
	"consolidation": {instanceType: "large", consolidatable: true},
	"repair":        {notReady: true},
}

func (l *disruptionLoop) addLike(node loopNode, names ...string) {
	for _, node.name = range names {
		l.add(node)
	}
}

// expectCount is for methods whose choice among equal nodes is arbitrary.
func (l *disruptionLoop) expectCount(want int) []string {
	l.t.Helper()
	going := l.run()
	if len(going) != want {
		l.t.Fatalf("nodes going: %v, want %d", going, want)
	}
	return going
}

func TestEveryMethodOfTheRealLoopKeepsToTheGroup(t *testing.T) {
	for name, node := range loopMethods {
		t.Run(name, func(t *testing.T) {
			l := newLoop(t)
			l.group(2)
			l.addLike(node, "a", "b", "c", "d")
			l.finish(l.expectCount(2)[0])
			l.expectCount(2)
		})
		t.Run(name+" without a group", func(t *testing.T) {
			l := newLoop(t)
			l.addLike(node, "a", "b", "c", "d")
			l.expectGoing("a", "b", "c", "d")
		})
	}
}

func TestSwapLeavesOneCostTrackerAndEveryOtherController(t *testing.T) {
	l := newLoop(t)
	trackers := sets.New[uintptr]()
	for i, before := range l.core {
		if wrapper, ok := l.all[i].(*static.Controller); ok && any(wrapper.Core) == any(before) {
			continue
		}
		after, holds := reflect.ValueOf(l.all[i]).Elem(), false
		for _, field := range after.Fields() {
			if field.Type() == reflect.TypeFor[*cost.ClusterCost]() {
				trackers.Insert(field.Pointer())
				holds = true
			}
		}
		if reflect.TypeOf(before) != reflect.TypeOf(l.all[i]) || !holds && before != l.all[i] {
			t.Errorf("%T was replaced by %T", before, l.all[i])
		}
	}
	if len(trackers) != 1 {
		t.Errorf("the controllers use %d cost trackers: swap every one that holds it", len(trackers))
	}
}

func TestStartFailsIfTheSwapDoesNotFit(t *testing.T) {
	l := newLoop(t)
	original := findController[*disruption.Controller](l.core)
	for _, core := range [][]controller.Controller{lo.Without(l.core, controller.Controller(original)), append(slices.Clone(l.core), original)} {
		if _, err := withDisruption(l.ctx, l.deps, core); err == nil || !strings.Contains(err.Error(), "*disruption.Controller") {
			t.Errorf("got %v, want an error that names the controller", err)
		}
	}
}

func TestNothingIsDisruptedWhileGroupsCannotBeRead(t *testing.T) {
	for name, node := range loopMethods {
		t.Run(name, func(t *testing.T) {
			l := newLoop(t)
			l.addLike(node, "a")
			l.groupsErr = errors.New("unreadable")
			if _, err := findController[*disruption.Controller](l.all).Reconcile(l.ctx); !errors.Is(err, l.groupsErr) || len(l.commands()) > 0 {
				t.Fatalf("got error %v and %d commands", err, len(l.commands()))
			}
			l.groupsErr = nil
			l.expectGoing("a")
		})
	}
}

func TestBucketsAndOutsidersDoNotWaitForEachOther(t *testing.T) {
	l := newLoop(t)
	l.group(1, "shard")
	l.addLike(loopNode{drifted: "Drifted", labels: map[string]string{"shard": "x"}}, "x1", "x2")
	l.addLike(loopNode{drifted: "Drifted", labels: map[string]string{"shard": "y"}}, "y1", "y2")
	l.addLike(loopNode{drifted: "Drifted", labels: map[string]string{"tier": "false"}}, "z1", "z2")
	l.expectGoing("x1", "y1", "z1", "z2")
}

func TestMemberThatFailsDuringTheSleepStopsTheCommand(t *testing.T) {
	for _, name := range []string{"emptiness", "consolidation"} {
		t.Run(name, func(t *testing.T) {
			l := newLoop(t)
			l.group(1)
			l.addLike(loopMethods[name], "a")
			// This one is protected, so that repair leaves it.
			l.add(loopNode{name: "b", protected: true})
			l.clock.duringSleep = func() { l.setReady("b", false) }
			l.expectGoing()

			l.clock.duringSleep = nil
			l.setReady("b", true)
			l.expectGoing("a")
		})
	}
}

func TestConsolidationLooksAgainWhenAMemberRecovers(t *testing.T) {
	l := newLoop(t)
	l.group(1)
	l.add(
		loopNode{name: "large", instanceType: "large", consolidatable: true},
		loopNode{name: "sick", notReady: true, protected: true},
		// Finding nothing to do with this one puts core to rest.
		loopNode{name: "outsider", consolidatable: true, labels: map[string]string{"tier": "false"}},
	)
	l.expectGoing()
	l.setReady("sick", true)
	l.expectGoing("large")
}

func TestMultiNodeConsolidationTakesNoMoreThanTheFreeSlots(t *testing.T) {
	l := newLoop(t)
	l.group(2)
	l.add(loopNode{name: "spare", instanceType: "large", labels: map[string]string{"tier": "false"}})
	l.addLike(loopNode{consolidatable: true, editPod: anyPool}, "a", "b", "c", "d")
	if going := l.expectCount(2); len(l.commands()[going[0]].Candidates) != 2 {
		t.Error("the two did not go in one command")
	}
}

func TestClosedBudgetDoesNotUseUpTheSlot(t *testing.T) {
	for name, node := range loopMethods {
		t.Run(name, func(t *testing.T) {
			l := newLoop(t)
			l.group(1)
			frozen := node
			frozen.editPool = func(pool *karpv1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = "0" }
			l.addLike(frozen, "a", "b", "d")
			l.addLike(node, "c")
			l.expectGoing("c")
		})
	}
}

func TestMemberWhoseReplacementFailedGoesToTheBack(t *testing.T) {
	l := newLoop(t)
	l.group(1)
	l.addLike(loopNode{drifted: "Drifted"}, "a", "b")
	l.expectGoing("a")
	l.fail("a")
	l.expectGoing("b")
	l.fail("b")
	l.expectGoing("a")
}

func TestEarliestDeadlineGoesFirst(t *testing.T) {
	l := newLoop(t)
	l.group(1)
	l.add(
		loopNode{name: "drifted", drifted: "Drifted", empty: true},
		loopNode{name: "late", drifted: "MaintenanceDue", annotations: l.maintenanceIn(72 * time.Hour)},
		loopNode{name: "expiring", drifted: "ExpiryDue", annotations: map[string]string{v1alpha1.AnnotationExpiresAt: l.clock.Now().Add(5 * time.Hour).Format(time.RFC3339)}},
		loopNode{name: "soon", drifted: "Drifted", annotations: l.maintenanceIn(2 * time.Hour)},
	)
	for _, name := range []string{"soon", "expiring", "late", "drifted"} {
		l.expectGoing(name)
		l.finish(name)
	}
}

func TestGracePeriodForcesNoPodOffForDistantMaintenance(t *testing.T) {
	l := newLoop(t)
	grace := &metav1.Duration{Duration: time.Minute}
	l.add(
		loopNode{name: "protected", drifted: "MaintenanceDue", annotations: l.maintenanceIn(72 * time.Hour), grace: grace, protected: true},
		loopNode{name: "movable", drifted: "MaintenanceDue", annotations: l.maintenanceIn(72 * time.Hour), grace: grace, empty: true},
		loopNode{name: "cancelled", drifted: "MaintenanceDue"},
		loopNode{name: "really-drifted", drifted: "Drifted", grace: grace, protected: true},
	)
	l.expectGoing("movable", "really-drifted")

	claim := l.commands()["movable"].Candidates[0].NodeClaim
	lo.Must(findController[*disruption.Queue](l.all).Reconcile(l.ctx, claim))
	lo.Must0(l.kube.Get(l.ctx, client.ObjectKeyFromObject(claim), claim))
	bound := claim.Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey]
	if left := lo.Must(time.Parse(time.RFC3339, bound)).Sub(l.clock.Now()); left < 71*time.Hour || left > 72*time.Hour {
		t.Errorf("the drain is bounded at %s from now, want the window", left)
	}
}

func TestCordonedNodeIsHiddenFromDriftAndConsolidation(t *testing.T) {
	for name, node := range lo.OmitByKeys(loopMethods, []string{"repair"}) {
		t.Run(name, func(t *testing.T) {
			l := newLoop(t)
			l.policy(v1alpha1.Disruption{Maintenance: v1alpha1.PolicyCordon})
			l.addLike(node, "ordinary")
			node.annotations = l.maintenanceIn(72 * time.Hour)
			l.addLike(node, "cordoned")
			l.expectGoing("ordinary")
		})
	}
}

func TestCordonedNodesGoOnceEmptyAndWithinTheGroup(t *testing.T) {
	l := newLoop(t)
	l.policy(v1alpha1.Disruption{Drift: v1alpha1.PolicyCordon})
	l.group(1)
	since := map[string]string{v1alpha1.AnnotationEmptySince: l.clock.Now().Format(time.RFC3339)}
	l.addLike(loopNode{drifted: "Drifted", empty: true, annotations: since}, "a", "b")
	l.add(loopNode{name: "busy-again", drifted: "Drifted", annotations: since}, loopNode{name: "released", empty: true, annotations: since})
	l.expectGoing()

	l.clock.Step(l.deps.Timing.EmptyFor)
	l.finish(l.expectCount(1)[0])
	l.finish(l.expectCount(1)[0])
	l.expectGoing()
	for _, name := range []string{"busy-again", "released"} {
		if !l.deps.Cluster.NodeClaimExists(name) {
			t.Errorf("%s was removed", name)
		}
	}
}

func TestExpiryOfAFormerMemberReplacesNothing(t *testing.T) {
	l := newLoop(t)
	l.group(1)
	l.add(loopNode{name: "a", drifted: "ExpiryDue"})
	lo.Must0(l.kube.Delete(l.ctx, &v1alpha1.DrainGroup{ObjectMeta: metav1.ObjectMeta{Name: "tier"}}))
	l.expectGoing()
}

// Spot saves 40%, which is below the bar for disrupting a whole NodePool. Core needs the totals to see that.
func TestBalancedPolicyStillRejectsSmallSavings(t *testing.T) {
	l := newLoop(t)
	l.provider.spot = true
	l.add(loopNode{name: "eager", consolidatable: true}, loopNode{name: "balanced", consolidatable: true, editPool: func(pool *karpv1.NodePool) {
		pool.Spec.Disruption.ConsolidationPolicy = karpv1.ConsolidationPolicyBalanced
	}})
	l.expectGoing("eager")
}
