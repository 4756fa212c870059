package operator

import (
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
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
			l := newSpreadLoop(t)
			l.group(1)
			l.steer(c.group)
			l.addCrowded(loopNode{name: "a", editPool: func(pool *karpv1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = c.budget }})
			claim := l.editClaim("a", func(*karpv1.NodeClaim) {})
			claim.StatusConditions(status.WithClock(l.clock)).SetTrue(karpv1.ConditionTypeInitialized)
			lo.Must0(l.kube.Status().Update(l.ctx, claim))

			l.clock.Step(5 * time.Second)
			lo.Must0(findController[evacuationController](l.all).Round(l.ctx))
			if spreads := len(l.replacements()) > 0; spreads != c.spreads {
				t.Errorf("nodes were launched to move pods onto: %t, want %t", spreads, c.spreads)
			}
		})
	}
}
