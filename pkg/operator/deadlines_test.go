package operator

import (
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/deadlines"
)

// The fixture's nodes show no boot, so 37.5 s is allowed for a replacement. Their pods must have moved 33 s before the window.
func (l *disruptionLoop) dueIn(d time.Duration) loopNode {
	return loopNode{drifted: "MaintenanceDue", annotations: l.maintenanceIn(d)}
}

func closedBudget(pool *karpv1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = "0" }

func TestMembersPastDrainBeforeStillGoOneAtATime(t *testing.T) {
	l := newLoop(t)
	l.group(1)
	l.steer("spec: {paused: true}")
	l.add(loopNode{name: "undated", drifted: "Drifted"})
	l.addLike(l.dueIn(29*time.Minute), "a", "b", "c")
	l.expectCondition(v1alpha1.ConditionDeadlinePressure, "")
	for _, name := range []string{"a", "b", "c"} {
		l.enforce(0)
		l.steer("spec: {paused: false}")
		l.expectGoing(name)
		if l.evacuationOf(name).Deadline.IsZero() {
			t.Errorf("%s is not evacuated", name)
		}
		l.drop(name)
		// The free slot is not for core's loop to take while a member with a deadline needs it.
		l.expectCount(lo.Ternary(name == "c", 1, 0))
	}
}

func TestGroupThatIsShortOfTimeWarnsAndThenExceedsItsLimit(t *testing.T) {
	l := newLoop(t)
	l.group(1)
	l.addLike(l.dueIn(3*time.Minute), "a", "b", "c", "d", "e", "f")
	l.expectCondition(v1alpha1.ConditionDeadlinePressure, "2 members will be down at once, where maxConcurrent is 1")
	l.enforce(0)
	l.expectGoing("a")
	l.enforce(20 * time.Second)
	l.expectGoing("a", "b")
}

func TestPausedQueueStartsBeforeDrainBeforeIfItIsLong(t *testing.T) {
	l := newLoop(t)
	l.policy(v1alpha1.Disruption{DrainBefore: &metav1.Duration{Duration: time.Minute}})
	l.group(1)
	l.steer("spec: {paused: true}")
	l.addLike(l.dueIn(time.Hour), "a", "b", "c", "d")
	startBy := l.report(0).WaitingNodes[0].StartBy.Time
	l.enforce(startBy.Sub(l.clock.Now()) - 10*time.Second)
	l.expectGoing()
	l.enforce(10 * time.Second)
	l.expectGoing("a")
	if record := l.evacuationOf("a"); record.Deadline.Sub(record.Since) < 3*time.Minute {
		t.Errorf("four nodes cannot go one at a time from %s", record.Since)
	}
}

func TestNodeInNoGroupIsEvacuatedAtDrainBeforeWhateverItsBudget(t *testing.T) {
	for _, policy := range []v1alpha1.Policy{v1alpha1.PolicyReplace, v1alpha1.PolicyCordon, v1alpha1.PolicyIgnore} {
		l := newLoop(t)
		l.policy(v1alpha1.Disruption{Maintenance: policy})
		node := l.dueIn(time.Hour)
		node.editPool = closedBudget
		l.addLike(node, "a", "b")
		l.enforce(29 * time.Minute)
		l.expectGoing()
		l.enforce(time.Minute)
		l.expectCount(lo.Ternary(policy == v1alpha1.PolicyIgnore, 0, 2))
	}
}

func TestNoDeadlineIsActedOnBeforeOCIHasBeenAsked(t *testing.T) {
	l := newLoop(t)
	l.addLike(l.dueIn(time.Minute), "a")
	l.deps.Cluster.SetSynced(true)
	for range 2 {
		lo.Must0(findController[*deadlines.Controller](l.all).Round(l.ctx))
		l.clock.Step(10 * time.Second)
	}
	if going := l.going(); len(going) > 0 {
		t.Errorf("%v may be going for maintenance that was cancelled", going)
	}
}

func TestEvacuationFollowsItsMaintenance(t *testing.T) {
	l := newLoop(t)
	l.addLike(l.dueIn(20*time.Minute), "cancelled", "later", "sooner")
	l.enforce(0)
	l.editClaim("cancelled", func(c *karpv1.NodeClaim) { delete(c.Annotations, v1alpha1.AnnotationMaintenanceEvent) })
	l.editClaim("later", func(c *karpv1.NodeClaim) { c.Annotations = lo.Assign(c.Annotations, l.maintenanceIn(time.Hour)) })
	l.editClaim("sooner", func(c *karpv1.NodeClaim) { c.Annotations = lo.Assign(c.Annotations, l.maintenanceIn(10*time.Minute)) })
	l.enforce(0)
	deadlines := lo.Map([]string{"cancelled", "later", "sooner"}, func(name string, _ int) time.Duration {
		return max(0, l.evacuationOf(name).Deadline.Sub(l.clock.Now()).Round(time.Minute))
	})
	if !slices.Equal(deadlines, []time.Duration{0, 0, 10 * time.Minute}) {
		t.Errorf("the evacuations have %v left", deadlines)
	}
}

func TestExpiringMemberIsEvacuatedInTimeAndNoPodIsForced(t *testing.T) {
	l := newLoop(t)
	l.group(1)
	expiry := l.clock.Now().Add(time.Hour)
	l.add(loopNode{name: "a", drifted: "ExpiryDue", editPool: closedBudget, annotations: map[string]string{v1alpha1.AnnotationExpiresAt: expiry.Format(time.RFC3339)}})
	l.enforce(58 * time.Minute)
	l.expectGoing()
	l.enforce(45 * time.Second)
	l.expectGoing("a")
	if record := l.evacuationOf("a"); !record.ForceFrom.After(expiry) {
		t.Errorf("protected pods are forced off from %s, which expiry never did", record.ForceFrom)
	}
}

func TestMaintenanceThatIsPutOffIsNoFailedReplacement(t *testing.T) {
	l := newLoop(t)
	l.group(1)
	l.steer("spec: {haltAfterFailures: 1}")
	l.addLike(l.dueIn(20*time.Minute), "a")
	l.report(0)
	l.enforce(0)
	l.editClaim("a", func(c *karpv1.NodeClaim) { c.Annotations = lo.Assign(c.Annotations, l.maintenanceIn(time.Hour)) })
	l.enforce(0)
	// No informer tells the cluster state that the evacuation was called off.
	l.editClaim("a", func(*karpv1.NodeClaim) {})
	if status := l.report(time.Minute); status.Down != 0 || status.Failures != 0 {
		t.Errorf("got %+v", status)
	}
}

func TestNodeThatWaitedForAJobIsNotTimed(t *testing.T) {
	l := newLoop(t)
	l.group(2)
	replica := l.dueIn(29 * time.Minute)
	replica.editPod = readyReplica
	l.addLike(replica, "replica")
	l.addLike(l.dueIn(29*time.Minute), "job")
	l.report(0)
	l.enforce(0)
	for _, name := range []string{"replica", "job"} {
		l.report(0)
		l.drop(name)
	}
	if status := l.report(time.Minute); status.Replaced != 2 || len(status.ReplacementTimes) != 1 {
		t.Errorf("%d were replaced, with the times %v", status.Replaced, status.ReplacementTimes)
	}
}

func TestMemberThatExpiresBeforeItsWindowIsPlannedForItsExpiry(t *testing.T) {
	l := newLoop(t)
	l.group(1)
	node, expiry := l.dueIn(time.Hour), l.clock.Now().Add(35*time.Minute)
	node.annotations[v1alpha1.AnnotationExpiresAt] = expiry.Format(time.RFC3339)
	l.addLike(node, "a")
	if startBy := l.report(0).WaitingNodes[0].StartBy; !startBy.Time.Before(expiry) {
		t.Errorf("it is to start by %s, and expires at %s", startBy, expiry)
	}
}

func TestAnnotationWithAnAbsurdTimeKeepsNoOtherNodeFromItsDeadline(t *testing.T) {
	l := newLoop(t)
	absurd := l.dueIn(time.Minute)
	absurd.annotations[v1alpha1.AnnotationExpiresAt] = "0000-01-01T00:00:00+01:00"
	l.addLike(absurd, "absurd")
	l.addLike(l.dueIn(time.Minute), "a")
	c := findController[*deadlines.Controller](l.all)
	c.HasPolled = func() bool { return true }
	l.deps.Cluster.SetSynced(true)
	lo.Must0(c.Round(l.ctx))
	l.clock.Step(3 * time.Second)
	if err := c.Round(l.ctx); err == nil || !slices.Equal(l.going(), []string{"a"}) {
		t.Errorf("%v are going, and the round returned %v", l.going(), err)
	}
}
