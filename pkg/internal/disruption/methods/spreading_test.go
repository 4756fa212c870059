package methods_test

import (
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/disruptiontest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/wiring"
)

func TestSpreadingIsVoluntaryDisruption(t *testing.T) {
	for name, c := range map[string]struct {
		group, budget string
		spreads       bool
	}{
		"nothing in the way": {"{}", "1", true},
		"a paused group":     {"spec: {paused: true}", "1", false},
		"a closed window":    {`spec: {windows: [{schedule: "0 0 29 2 *", duration: 1s}]}`, "1", false},
		"a budget of 0":      {"{}", "0", false},
	} {
		t.Run(name, func(t *testing.T) {
			l := disruptiontest.NewSpreading(t)
			l.Group(1)
			l.Steer(c.group)
			l.AddSkewed(disruptiontest.Node{Name: "a", EditPool: func(pool *karpv1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = c.budget }})
			claim := l.EditClaim("a", func(*karpv1.NodeClaim) {})
			claim.StatusConditions(status.WithClock(l.Clock)).SetTrue(karpv1.ConditionTypeInitialized)
			lo.Must0(l.Kube.Status().Update(l.Ctx, claim))

			l.Clock.Step(5 * time.Second)
			lo.Must0(disruptiontest.Find[wiring.MoverLoops](l.All).Round(l.Ctx))
			if spreads := len(l.Replacements()) > 0; spreads != c.spreads {
				t.Errorf("nodes were launched to move pods onto: %t, want %t", spreads, c.spreads)
			}
		})
	}
}
