package deadlines_test

import (
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/deadlines"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/disruptiontest"
)

func TestNoDeadlineIsActedOnBeforeOCIHasBeenAsked(t *testing.T) {
	l := disruptiontest.New(t)
	l.AddLike(l.DueIn(time.Minute), "a")
	l.Deps.Cluster.SetSynced(true)
	for range 2 {
		lo.Must0(disruptiontest.Find[*deadlines.Controller](l.All).Round(l.Ctx))
		l.Clock.Step(10 * time.Second)
	}
	if going := l.Going(); len(going) > 0 {
		t.Errorf("%v may be going for maintenance that was cancelled", going)
	}
}

func TestEvacuationFollowsItsMaintenance(t *testing.T) {
	l := disruptiontest.New(t)
	l.AddLike(l.DueIn(20*time.Minute), "cancelled", "later", "sooner")
	l.Enforce(0)
	l.EditClaim("cancelled", func(c *karpv1.NodeClaim) { delete(c.Annotations, v1alpha1.AnnotationMaintenanceEvent) })
	l.EditClaim("later", func(c *karpv1.NodeClaim) { c.Annotations = lo.Assign(c.Annotations, l.MaintenanceIn(time.Hour)) })
	l.EditClaim("sooner", func(c *karpv1.NodeClaim) { c.Annotations = lo.Assign(c.Annotations, l.MaintenanceIn(10*time.Minute)) })
	l.Enforce(0)
	deadlines := lo.Map([]string{"cancelled", "later", "sooner"}, func(name string, _ int) time.Duration {
		return max(0, l.EvacuationOf(name).Deadline.Sub(l.Clock.Now()).Round(time.Minute))
	})
	if !slices.Equal(deadlines, []time.Duration{0, 0, 10 * time.Minute}) {
		t.Errorf("the evacuations have %v left", deadlines)
	}
}

func TestAnnotationWithAnAbsurdTimeKeepsNoOtherNodeFromItsDeadline(t *testing.T) {
	l := disruptiontest.New(t)
	absurd := l.DueIn(time.Minute)
	absurd.Annotations[v1alpha1.AnnotationExpiresAt] = "0000-01-01T00:00:00+01:00"
	l.AddLike(absurd, "absurd")
	l.AddLike(l.DueIn(time.Minute), "a")
	c := disruptiontest.Find[*deadlines.Controller](l.All)
	c.HasPolled = func() bool { return true }
	l.Deps.Cluster.SetSynced(true)
	lo.Must0(c.Round(l.Ctx))
	l.Clock.Step(3 * time.Second)
	if err := c.Round(l.Ctx); err == nil || !slices.Equal(l.Going(), []string{"a"}) {
		t.Errorf("%v are going, and the round returned %v", l.Going(), err)
	}
}
