package unavailable

import (
	"fmt"
	"strings"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

var (
	poolA      = NewKey("VM.Standard.E4.Flex", "PHX-AD-1", "spot")
	poolB      = NewKey("VM.Standard.E5.Flex", "PHX-AD-1", "spot")
	noCapacity = Reason{Cause: OutOfCapacity}
)

func newTestCache() (*Cache, *clocktesting.FakeClock) {
	clk := clocktesting.NewFakeClock(time.Now())
	return NewCache(clk, settings.Defaults().Timing), clk
}

// lasts checks a time that may have up to a tenth of jitter added.
func lasts(t *testing.T, clk *clocktesting.FakeClock, o Obstacle, want time.Duration) {
	t.Helper()
	if got := o.Until.Sub(clk.Now()); got < want || got > want+want/10 {
		t.Errorf("it lasts %v, want %v", got, want)
	}
}

func TestUnavailabilityDoublesUntilASuccess(t *testing.T) {
	c, clk := newTestCache()
	r := Request{Key: poolA, Size: Size{2, 8}}
	fail := func(want time.Duration) {
		t.Helper()
		// Concurrent launches fail together, and count as one failure.
		for range 8 {
			c.Mark(Scope(r), noCapacity)
		}
		o, _ := c.View().OfferingObstacle(r)
		lasts(t, clk, o, want)
		clk.SetTime(o.Until)
		if _, marked := c.View().OfferingObstacle(r); marked {
			t.Error("the mark outlived its time")
		}
	}
	for _, minutes := range []time.Duration{3, 6, 12, 24, 30, 30} {
		fail(minutes * time.Minute)
	}
	c.Succeeded(Request{Key: poolA, Size: Size{1, 4}}, clk.Now())
	fail(30 * time.Minute)
	c.Succeeded(r, clk.Now())
	fail(3 * time.Minute)
	clk.Step(2 * time.Hour)
	fail(3 * time.Minute)
}

func TestASuccessLeavesAFailureThatCameAfterItsLaunch(t *testing.T) {
	c, clk := newTestCache()
	r, subnet, launched := Request{Key: poolA}, OCID("subnet"), clk.Now()
	clk.Step(time.Second)
	c.Mark(Scope(r), noCapacity)
	c.Block(subnet, Reason{Cause: SubnetFull})
	c.Succeeded(r, launched)
	c.Unblock(subnet, launched)
	_, marked := c.View().OfferingObstacle(r)
	_, blocked := c.View().ResourceObstacle(subnet)
	if !marked || !blocked {
		t.Errorf("marked is %v and blocked is %v", marked, blocked)
	}
}

func TestBlocksDoubleButARejectionDoesNot(t *testing.T) {
	for cause, want := range map[Cause][]time.Duration{SubnetFull: {3, 6, 12}, LaunchRejected: {1, 1, 1}} {
		c, clk := newTestCache()
		for _, minutes := range want {
			c.Block(Tenancy, Reason{Cause: cause})
			o, _ := c.View().ResourceObstacle(Tenancy)
			lasts(t, clk, o, minutes*time.Minute)
			clk.SetTime(o.Until)
		}
	}
}

func TestEachStormHasALongerCooldown(t *testing.T) {
	c, clk := newTestCache()
	n := 0
	preempt := func(want time.Duration) Obstacle {
		t.Helper()
		n++
		cooldown, _ := c.Preempted(poolA, fmt.Sprint(n))
		if again, news := c.Preempted(poolA, fmt.Sprint(n)); news || again != cooldown {
			t.Error("a repeated notice was counted")
		}
		lasts(t, clk, cooldown, want)
		return cooldown
	}
	preempt(3 * time.Minute)
	clk.Step(11 * time.Minute)
	preempt(3 * time.Minute)
	preempt(3 * time.Minute)
	preempt(15 * time.Minute)
	cooldown := preempt(15 * time.Minute)
	for _, minutes := range []time.Duration{30, 60, 120, 120} {
		clk.SetTime(cooldown.Until.Add(time.Minute))
		cooldown = preempt(minutes * time.Minute)
	}
	clk.SetTime(cooldown.Until.Add(3 * time.Hour))
	preempt(3 * time.Minute)
}

func TestTwoStormsPutAllSpotInACooldownWhileBothLast(t *testing.T) {
	c, clk := newTestCache()
	storm := func(key Key) (cooldown Obstacle) {
		for i := range 3 {
			if _, cooling := c.View().AllSpotCooldown(); cooling {
				t.Fatal("all spot is in a cooldown too early")
			}
			cooldown, _ = c.Preempted(key, fmt.Sprint(key, i))
		}
		return cooldown
	}
	first := storm(poolA)
	clk.Step(5 * time.Minute)
	second := storm(poolB)

	restarted := NewCache(clk, c.timing)
	restarted.RestoreCooldown(poolA, first)
	restarted.RestoreCooldown(poolB, second)
	for _, cache := range []*Cache{c, restarted} {
		if all, cooling := cache.View().AllSpotCooldown(); !cooling || !all.Until.Equal(first.Until) {
			t.Errorf("all spot is in a cooldown until %v, want %v", all.Until, first.Until)
		}
	}
	clk.SetTime(first.Until)
	if _, cooling := c.View().AllSpotCooldown(); cooling {
		t.Error("one storm puts all spot in a cooldown")
	}
}

func FuzzTypeNames(f *testing.F) {
	f.Add("Standard.E5", uint16(4), uint16(32), "Uocm:PHX-AD-1")
	f.Add("A100-v2-3", uint16(1), uint16(1), " eu-amsterdam-1-AD-1")
	f.Fuzz(func(t *testing.T, series string, ocpus, memory uint16, zone string) {
		shape := "VM." + series + ".Flex"
		want := NewKey(shape, zone, "spot")
		for _, name := range []string{fmt.Sprintf("%s-%d-%d", shape, ocpus, memory), fmt.Sprintf("%s-%d-%d-1_8", shape, ocpus, memory), strings.ToLower(shape)} {
			if got := NewKey(name, "tenancy:"+zone, "PREEMPTIBLE"); got != want {
				t.Errorf("%q gives %q, and its shape gives %q", name, got, want)
			}
		}
		if again := NewKey(want.shape, want.zone, want.capacityType); again != want {
			t.Errorf("normalising %q again gives %q", want, again)
		}
	})
}
