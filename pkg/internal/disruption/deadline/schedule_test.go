package deadline_test

import (
	"testing"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/disruptiontest"
)

func TestMembersPastDrainBeforeStillGoOneAtATime(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(1)
	l.Steer("spec: {paused: true}")
	l.Add(disruptiontest.Node{Name: "undated", Drifted: "Drifted"})
	l.AddLike(l.DueIn(29*time.Minute), "a", "b", "c")
	l.ExpectCondition(v1alpha1.ConditionDeadlinePressure, "")
	for _, name := range []string{"a", "b", "c"} {
		l.Enforce(0)
		l.Steer("spec: {paused: false}")
		l.ExpectGoing(name)
		if l.EvacuationOf(name).Deadline.IsZero() {
			t.Errorf("%s is not evacuated", name)
		}
		l.Drop(name)
		// The free slot is not for core's loop to take while a member with a deadline needs it.
		l.ExpectCount(lo.Ternary(name == "c", 1, 0))
	}
}

func TestGroupThatIsShortOfTimeWarnsAndThenExceedsItsLimit(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(1)
	l.AddLike(l.DueIn(3*time.Minute), "a", "b", "c", "d", "e", "f")
	l.ExpectCondition(v1alpha1.ConditionDeadlinePressure, "2 members will be down at once, where maxConcurrent is 1")
	l.Enforce(0)
	l.ExpectGoing("a")
	l.Enforce(20 * time.Second)
	l.ExpectGoing("a", "b")
}

func TestPausedQueueStartsBeforeDrainBeforeIfItIsLong(t *testing.T) {
	l := disruptiontest.New(t)
	l.Policy(v1alpha1.Disruption{DrainBefore: &metav1.Duration{Duration: time.Minute}})
	l.Group(1)
	l.Steer("spec: {paused: true}")
	l.AddLike(l.DueIn(time.Hour), "a", "b", "c", "d")
	startBy := l.Report(0).WaitingNodes[0].StartBy.Time
	l.Enforce(startBy.Sub(l.Clock.Now()) - 10*time.Second)
	l.ExpectGoing()
	l.Enforce(10 * time.Second)
	l.ExpectGoing("a")
	if record := l.EvacuationOf("a"); record.Deadline.Sub(record.Since) < 3*time.Minute {
		t.Errorf("four nodes cannot go one at a time from %s", record.Since)
	}
}

func TestNodeInNoGroupIsEvacuatedAtDrainBeforeWhateverItsBudget(t *testing.T) {
	for _, policy := range []v1alpha1.Policy{v1alpha1.PolicyReplace, v1alpha1.PolicyCordon, v1alpha1.PolicyIgnore} {
		l := disruptiontest.New(t)
		l.Policy(v1alpha1.Disruption{Maintenance: policy})
		node := l.DueIn(time.Hour)
		node.EditPool = disruptiontest.ClosedBudget
		l.AddLike(node, "a", "b")
		l.Enforce(29 * time.Minute)
		l.ExpectGoing()
		l.Enforce(time.Minute)
		l.ExpectCount(lo.Ternary(policy == v1alpha1.PolicyIgnore, 0, 2))
	}
}

func TestExpiringMemberIsEvacuatedInTimeAndNoPodIsForced(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(1)
	expiry := l.Clock.Now().Add(time.Hour)
	l.Add(disruptiontest.Node{Name: "a", Drifted: "ExpiryDue", EditPool: disruptiontest.ClosedBudget, Annotations: map[string]string{v1alpha1.AnnotationExpiresAt: expiry.Format(time.RFC3339)}})
	l.Enforce(58 * time.Minute)
	l.ExpectGoing()
	l.Enforce(45 * time.Second)
	l.ExpectGoing("a")
	if record := l.EvacuationOf("a"); !record.ForceFrom.After(expiry) {
		t.Errorf("protected pods are forced off from %s, which expiry never did", record.ForceFrom)
	}
}

func TestMaintenanceThatIsPutOffIsNoFailedReplacement(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(1)
	l.Steer("spec: {haltAfterFailures: 1}")
	l.AddLike(l.DueIn(20*time.Minute), "a")
	l.Report(0)
	l.Enforce(0)
	l.EditClaim("a", func(c *karpv1.NodeClaim) { c.Annotations = lo.Assign(c.Annotations, l.MaintenanceIn(time.Hour)) })
	l.Enforce(0)
	// No informer tells the cluster state that the evacuation was cancelled.
	l.EditClaim("a", func(*karpv1.NodeClaim) {})
	if status := l.Report(time.Minute); status.Down != 0 || status.Failures != 0 {
		t.Errorf("got %+v", status)
	}
}

func TestNodeThatWaitedForAJobIsNotTimed(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(2)
	replica := l.DueIn(29 * time.Minute)
	replica.EditPod = disruptiontest.ReadyReplica
	l.AddLike(replica, "replica")
	l.AddLike(l.DueIn(29*time.Minute), "job")
	l.Report(0)
	l.Enforce(0)
	for _, name := range []string{"replica", "job"} {
		l.Report(0)
		l.Drop(name)
	}
	if status := l.Report(time.Minute); status.Replaced != 2 || len(status.ReplacementTimes) != 1 {
		t.Errorf("%d were replaced, with the times %v", status.Replaced, status.ReplacementTimes)
	}
}

func TestMemberThatExpiresBeforeItsWindowIsPlannedForItsExpiry(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(1)
	node, expiry := l.DueIn(time.Hour), l.Clock.Now().Add(35*time.Minute)
	node.Annotations[v1alpha1.AnnotationExpiresAt] = expiry.Format(time.RFC3339)
	l.AddLike(node, "a")
	if startBy := l.Report(0).WaitingNodes[0].StartBy; !startBy.Time.Before(expiry) {
		t.Errorf("it is to start by %s, and expires at %s", startBy, expiry)
	}
}
