package replay

import (
	"math"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestTheFloorsPriceFollowsShortagesThatOverlap(t *testing.T) {
	const e4, e5 = "VM.Standard.E4.Flex", "VM.Standard.E5.Flex"
	c := &cloud{sim: ocisim.Start(t, ocisim.Options{}), speed: 10}
	expect := func(what string, want float64) {
		t.Helper()
		got := c.sim.CheapestHourlyCost(2, 10, func(shape ocisim.Shape) bool { return shape.Name == e4 || shape.Name == e5 })
		if math.Abs(got-want) > 1e-9 {
			t.Errorf("one OCPU and 10 GB cost %v, want the price of %s, %v", got, what, want)
		}
	}
	expect("E4 spot", 0.02)
	lo.Must(c.perform(Step{Do: Shortage, For: time.Hour, Pool: ocisim.Pool{Shape: e4, CapacityType: ocisim.Spot}}))
	lo.Must(c.perform(Step{Do: Storm, For: time.Minute, Pool: ocisim.Pool{CapacityType: ocisim.Spot}}))
	expect("E4 on-demand", 0.04)
	lo.Must0(c.endShortages(time.Minute))
	expect("E5 spot", 0.025)
	lo.Must0(c.endShortages(time.Hour))
	expect("E4 spot again", 0.02)
}
