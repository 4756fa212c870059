package consolidationtrigger

import (
	"testing"
	"time"

	"github.com/samber/lo"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

type triggers int

func (n *triggers) MarkUnconsolidated() time.Time {
	*n++
	return time.Time{}
}

func TestConsolidationLooksAgainOnceWhenAnOfferingComesBack(t *testing.T) {
	clk, count := clocktesting.NewFakeClock(time.Now()), new(triggers)
	c := &Controller{Clock: clk, Unavailable: unavailable.NewCache(clk, settings.Defaults().Timing), Cluster: count}
	c.Unavailable.MarkExternal(unavailable.NewKey("VM.Standard.E4.Flex", "PHX-AD-1", "spot"), "", 2*time.Minute)
	for minute, want := range []triggers{0, 0, 1, 1} {
		if lo.Must0(c.poll(t.Context())); *count != want {
			t.Errorf("minute %d: triggered %d times, want %d", minute, *count, want)
		}
		clk.Step(time.Minute)
	}
}
