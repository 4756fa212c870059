package methods_test

import (
	"errors"
	"testing"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/disruptiontest"
)

func TestEveryMethodOfTheRealLoopKeepsToTheGroup(t *testing.T) {
	for name, node := range disruptiontest.NodeForEachMethod {
		t.Run(name, func(t *testing.T) {
			l := disruptiontest.New(t)
			l.Group(2)
			l.AddLike(node, "a", "b", "c", "d")
			l.Finish(l.ExpectCount(2)[0])
			l.ExpectCount(2)
		})
		t.Run(name+" without a group", func(t *testing.T) {
			l := disruptiontest.New(t)
			l.AddLike(node, "a", "b", "c", "d")
			l.ExpectGoing("a", "b", "c", "d")
		})
	}
}

func TestNothingIsDisruptedWhileGroupsCannotBeRead(t *testing.T) {
	for name, node := range disruptiontest.NodeForEachMethod {
		t.Run(name, func(t *testing.T) {
			l := disruptiontest.New(t)
			l.AddLike(node, "a")
			l.GroupsErr = errors.New("unreadable")
			if _, err := disruptiontest.Find[*disruption.Controller](l.All).Reconcile(l.Ctx); !errors.Is(err, l.GroupsErr) && name != "consolidation" || len(l.Going()) > 0 {
				t.Fatalf("got error %v and %d commands", err, len(l.Commands()))
			}
			l.GroupsErr = nil
			l.ExpectGoing("a")
		})
	}
}

func TestBucketsAndOutsidersDoNotWaitForEachOther(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(1, "shard")
	l.AddLike(disruptiontest.Node{Drifted: "Drifted", Labels: map[string]string{"shard": "x"}}, "x1", "x2")
	l.AddLike(disruptiontest.Node{Drifted: "Drifted", Labels: map[string]string{"shard": "y"}}, "y1", "y2")
	l.AddLike(disruptiontest.Node{Drifted: "Drifted", Labels: map[string]string{"tier": "false"}}, "z1", "z2")
	l.ExpectGoing("x1", "y1", "z1", "z2")
}

func TestMemberThatFailsDuringTheSleepStopsTheCommand(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(1)
	l.AddLike(disruptiontest.NodeForEachMethod["emptiness"], "a")
	// This one is protected, so that repair leaves it.
	l.Add(disruptiontest.Node{Name: "b", Protected: true})
	l.Clock.DuringSleep = func() { l.SetReady("b", false) }
	l.ExpectGoing()

	l.Clock.DuringSleep = nil
	l.SetReady("b", true)
	l.ExpectGoing("a")
}

func TestConsolidationLooksAgainWhenAMemberRecovers(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(1)
	l.Add(
		disruptiontest.Node{Name: "large", InstanceType: "large", Consolidatable: true},
		disruptiontest.Node{Name: "sick", NotReady: true, Protected: true},
		// Finding nothing to do with this one puts core to rest.
		disruptiontest.Node{Name: "outsider", Consolidatable: true, Labels: map[string]string{"tier": "false"}},
	)
	l.ExpectGoing()
	l.SetReady("sick", true)
	l.ExpectGoing("large")
}

func TestMultiNodeConsolidationTakesNoMoreThanTheFreeSlots(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(2)
	l.Add(disruptiontest.Node{Name: "spare", InstanceType: "large", Labels: map[string]string{"tier": "false"}})
	l.AddLike(disruptiontest.Node{Consolidatable: true, EditPod: disruptiontest.AnyPool}, "a", "b", "c", "d")
	if going := l.ExpectCount(2); l.EvacuationOf(going[0]).ID != l.EvacuationOf(going[1]).ID {
		t.Error("the two did not go in one move")
	}
}

func TestClosedBudgetDoesNotUseUpTheSlot(t *testing.T) {
	for name, node := range disruptiontest.NodeForEachMethod {
		t.Run(name, func(t *testing.T) {
			l := disruptiontest.New(t)
			l.Group(1)
			frozen := node
			frozen.EditPool = func(pool *karpv1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = "0" }
			l.AddLike(frozen, "a", "b", "d")
			l.AddLike(node, "c")
			l.ExpectGoing("c")
		})
	}
}

func TestMemberWhoseReplacementFailedGoesToTheBack(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(1)
	l.AddLike(disruptiontest.Node{Drifted: "Drifted"}, "a", "b")
	l.ExpectGoing("a")
	l.Fail("a")
	l.ExpectGoing("b")
	l.Fail("b")
	l.ExpectGoing("a")
}

func TestEarliestDeadlineGoesFirst(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(1)
	l.Add(
		disruptiontest.Node{Name: "drifted", Drifted: "Drifted", Empty: true},
		disruptiontest.Node{Name: "late", Drifted: "MaintenanceDue", Annotations: l.MaintenanceIn(72 * time.Hour)},
		disruptiontest.Node{Name: "expiring", Drifted: "ExpiryDue", Annotations: map[string]string{v1alpha1.AnnotationExpiresAt: l.Clock.Now().Add(5 * time.Hour).Format(time.RFC3339)}},
		disruptiontest.Node{Name: "soon", Drifted: "Drifted", Annotations: l.MaintenanceIn(2 * time.Hour)},
	)
	for _, name := range []string{"soon", "expiring", "late", "drifted"} {
		l.ExpectGoing(name)
		l.Finish(name)
	}
}

func TestGracePeriodForcesNoPodOffForDistantMaintenance(t *testing.T) {
	l := disruptiontest.New(t)
	grace := &metav1.Duration{Duration: time.Minute}
	l.Add(
		disruptiontest.Node{Name: "protected", Drifted: "MaintenanceDue", Annotations: l.MaintenanceIn(72 * time.Hour), Grace: grace, Protected: true},
		disruptiontest.Node{Name: "movable", Drifted: "MaintenanceDue", Annotations: l.MaintenanceIn(72 * time.Hour), Grace: grace, Empty: true},
		disruptiontest.Node{Name: "cancelled", Drifted: "MaintenanceDue"},
		disruptiontest.Node{Name: "really-drifted", Drifted: "Drifted", Grace: grace, Protected: true},
	)
	l.ExpectGoing("movable", "really-drifted")

	claim := l.Commands()["movable"].Candidates[0].NodeClaim
	lo.Must(disruptiontest.Find[*disruption.Queue](l.All).Reconcile(l.Ctx, claim))
	lo.Must0(l.Kube.Get(l.Ctx, client.ObjectKeyFromObject(claim), claim))
	bound := claim.Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey]
	if left := lo.Must(time.Parse(time.RFC3339, bound)).Sub(l.Clock.Now()); left < 71*time.Hour || left > 72*time.Hour {
		t.Errorf("the drain is bounded at %s from now, want the window", left)
	}
}

func TestCordonedNodeIsHiddenFromDriftAndConsolidation(t *testing.T) {
	for name, node := range lo.OmitByKeys(disruptiontest.NodeForEachMethod, []string{"repair"}) {
		t.Run(name, func(t *testing.T) {
			l := disruptiontest.New(t)
			l.Policy(v1alpha1.Disruption{Maintenance: v1alpha1.PolicyCordon})
			l.AddLike(node, "ordinary")
			node.Annotations = l.MaintenanceIn(72 * time.Hour)
			l.AddLike(node, "cordoned")
			l.ExpectGoing("ordinary")
		})
	}
}

func TestCordonedNodesGoOnceEmptyAndWithinTheGroup(t *testing.T) {
	l := disruptiontest.New(t)
	l.Policy(v1alpha1.Disruption{Drift: v1alpha1.PolicyCordon})
	l.Group(1)
	since := map[string]string{v1alpha1.AnnotationEmptySince: l.Clock.Now().Format(time.RFC3339)}
	l.AddLike(disruptiontest.Node{Drifted: "Drifted", Empty: true, Annotations: since}, "a", "b")
	l.Add(disruptiontest.Node{Name: "busy-again", Drifted: "Drifted", Annotations: since}, disruptiontest.Node{Name: "released", Empty: true, Annotations: since})
	l.ExpectGoing()

	l.Clock.Step(l.Deps.Timing.EmptyFor)
	l.Finish(l.ExpectCount(1)[0])
	l.Finish(l.ExpectCount(1)[0])
	l.ExpectGoing()
	for _, name := range []string{"busy-again", "released"} {
		if !l.Deps.Cluster.NodeClaimExists(name) {
			t.Errorf("%s was removed", name)
		}
	}
}

func TestExpiryOfAFormerMemberReplacesNothing(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(1)
	l.Add(disruptiontest.Node{Name: "a", Drifted: "ExpiryDue"})
	lo.Must0(l.Kube.Delete(l.Ctx, &v1alpha1.DrainGroup{ObjectMeta: metav1.ObjectMeta{Name: "tier"}}))
	l.ExpectGoing()
}

// Spot saves 40%, which is below the bar for disrupting a whole NodePool. Core needs the totals to see that.
func TestBalancedPolicyStillRejectsSmallSavings(t *testing.T) {
	l := disruptiontest.New(t)
	l.Provider.Spot = true
	l.Add(disruptiontest.Node{Name: "eager", Consolidatable: true}, disruptiontest.Node{Name: "balanced", Consolidatable: true, EditPool: func(pool *karpv1.NodePool) {
		pool.Spec.Disruption.ConsolidationPolicy = karpv1.ConsolidationPolicyBalanced
	}})
	l.ExpectGoing("eager")
}

func TestNodeWhosePodsCouldNotMoveIsLeftAloneForAWhile(t *testing.T) {
	for _, method := range []string{"drift", "consolidation"} {
		l := disruptiontest.New(t)
		node := disruptiontest.NodeForEachMethod[method]
		node.Annotations = map[string]string{v1alpha1.AnnotationRetryAfter: l.Clock.Now().Add(time.Hour).Format(time.RFC3339)}
		l.AddLike(node, "a")
		l.ExpectGoing()
		l.Clock.Step(time.Hour)
		l.ExpectGoing("a")
	}
}
