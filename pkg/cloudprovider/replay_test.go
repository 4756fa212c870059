package cloudprovider_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// crash launches for a claim, and restarts the provider before core has stored the result.
func crash(t *testing.T, f *testbed.Fixture, claim *karpv1.NodeClaim) ocisim.Instance {
	t.Helper()
	created, err := f.Provider.Create(t.Context(), claim)
	f.Must(err)
	f.Restart()
	return lo.Must(f.Sim.Instance(created.Status.ProviderID))
}

func TestReplayFindsTheFirstInstance(t *testing.T) {
	t.Run("by its token while the list lags", func(t *testing.T) {
		f := testbed.Parallel(t, ocisim.Options{Behaviours: ocisim.Behaviours{ListLag: time.Hour}})
		f.Must(f.Sim.SetCapacity(allSpot, 0))
		claim := f.Claim("1")
		first := crash(t, f, claim)
		// The new process knows of no shortage, and would choose spot.
		f.Must(f.Sim.SetCapacity(allSpot, ocisim.Unlimited))
		f.Must(f.Create(t.Context(), claim))
		expect.Equal(t, "instance", claim.Status.ProviderID, first.ID)
		expect.Equal(t, "label", claim.Labels[karpv1.CapacityTypeLabelKey], "on-demand")
		expect.Equal(t, "instances", len(f.Sim.State().Instances), 1)
	})
	t.Run("in the list when the NodeClass has changed", func(t *testing.T) {
		f := testbed.Parallel(t, ocisim.Options{Behaviours: ocisim.Behaviours{ListLag: ocisim.None}})
		claim := f.Claim("1")
		first := crash(t, f, claim)
		f.Ready("freeformTags: {team: web}")
		f.Must(f.Create(t.Context(), claim))
		expect.Equal(t, "instance", claim.Status.ProviderID, first.ID)
		expect.Equal(t, "drift", lo.Must(f.Provider.IsDrifted(t.Context(), claim)), "NodeClassDrifted")
	})
}

func TestReplayNeverAdoptsADeadInstanceOrItsClone(t *testing.T) {
	for _, replay := range []ocisim.TokenReplay{ocisim.TokenInvalidated, ocisim.TokenReturnsDeadInstance, ocisim.TokenLaunchesAgain} {
		t.Run(fmt.Sprint(replay), func(t *testing.T) {
			f := testbed.Parallel(t, ocisim.Options{Behaviours: ocisim.Behaviours{TokenAfterTermination: replay, TerminateDelay: ocisim.None, TokenReplaysError: true, ListLag: ocisim.None}})
			claim := f.Claim("1")
			first := crash(t, f, claim)
			clone := f.Sim.Inject(ocisim.Instance{Name: first.Name, Shape: first.Shape, AD: first.AD, CapacityType: first.CapacityType, FreeformTags: first.FreeformTags, Created: first.Created.Add(time.Millisecond)})
			f.Must(f.Sim.Kill(first.ID))
			f.Eventually("the end of the first", func() bool { return lo.Must(f.Sim.Instance(first.ID)).State == ocisim.Terminated })
			f.Must(f.Create(t.Context(), claim))
			live := lo.Reject(f.Sim.State().Live(), func(i ocisim.Instance, _ int) bool { return i.ID == clone })
			if len(live) != 1 || live[0].ID != claim.Status.ProviderID {
				t.Errorf("the claim has %s, and the live instances are %v", claim.Status.ProviderID, live)
			}
		})
	}
}

func TestAnUncertainLaunchIsRepeatedAndNotReplaced(t *testing.T) {
	for _, kind := range []ocisim.FaultKind{ocisim.LostReply, ocisim.ErrorAfterLaunch, ocisim.Outage, ocisim.Hang} {
		t.Run(string(kind), func(t *testing.T) {
			f := testbed.Parallel(t, ocisim.Options{}, func(s *settings.Settings) { s.Timing.RequestTimeout = 2 * time.Second })
			f.Must(f.Sim.AddFault(ocisim.Fault{Kind: kind, Operation: ocisim.LaunchInstance, Count: 2, Replays: true}))
			f.Launch("1")
			state := f.Sim.State()
			expect.Equal(t, "instances", len(state.Instances), 1)
			expect.Equal(t, "tokens", len(lo.UniqBy(state.Launches, func(l ocisim.Launch) string { return l.Request.RetryToken })), 1)
			expect.Equal(t, "unavailable", len(f.Refresh().Status.UnavailableOfferings), 0)
		})
	}
}

func TestALastingSilenceGivesUpTheClaimAndCollectsItsInstance(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Behaviours: ocisim.Behaviours{ListLag: time.Hour}}, func(s *settings.Settings) { s.Timing.LaunchTimeout = 3 * time.Second })
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.LostReply, Replays: true}))
	claim := f.Claim("1")
	if err := f.Create(t.Context(), claim); err == nil || core.IsInsufficientCapacityError(err) {
		t.Fatalf("the first round should keep the claim, got %v", err)
	}
	expect.NoCapacity(t, f.Create(t.Context(), claim))
	expect.Equal(t, "instances", len(f.Sim.State().Instances), 1)
	expect.Equal(t, "cause", f.Refresh().Status.UnavailableOfferings[0].Cause, "NoAnswer")

	f.Sim.SetBehaviours(ocisim.Behaviours{ListLag: ocisim.None})
	// One poll finds the orphan, and a later one ends it.
	for _, live := range []int{1, 0} {
		f.Time.Skip(2 * time.Minute)
		f.Must(f.Liveness.Poll(t.Context()))
		expect.Equal(t, "live instances", len(f.Sim.State().Live()), live)
	}
}

func TestAfterASilenceTheNextClaimAvoidsItsZoneAndShape(t *testing.T) {
	for name, fault := range map[string]ocisim.Fault{"zone": {Kind: ocisim.Outage, AD: 1}, "shape": {Kind: ocisim.Outage, Shape: e4}} {
		t.Run(name, func(t *testing.T) {
			f := testbed.Parallel(t, ocisim.Options{}, func(s *settings.Settings) { s.Timing.LaunchTimeout = time.Second })
			// The first zone and E4 are now the emptiest, as those that cannot launch will always be.
			f.Launch("1", testbed.Shape(e5), in(corev1.LabelTopologyZone, "PHX-AD-2"))
			f.Launch("1", testbed.Shape(e5), in(corev1.LabelTopologyZone, "PHX-AD-3"))
			if fault.Shape != "" {
				f.Launch("1", testbed.Shape(e5), zone1)
			}
			f.Must(f.Sim.AddFault(fault))
			claim := f.Claim("1")
			f.Eventually("the claim given up", func() bool { return core.IsInsufficientCapacityError(f.Create(t.Context(), claim)) })
			f.Launch("1")
		})
	}
}

func TestOneHangingCallBlocksNothingElse(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{}, func(s *settings.Settings) { s.Timing.RequestTimeout = time.Hour })
	other, _ := f.Launch("1", testbed.Shape(e6))
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Hang, Shape: e4}))
	ctx, cancel := context.WithCancel(t.Context())
	stuck, hung := f.Claim("1", testbed.Shape(e4)), make(chan error)
	go func() { hung <- f.Create(ctx, stuck) }()
	f.Eventually("the call", func() bool { return f.Sim.State().Calls[ocisim.LaunchInstance] == 2 })

	f.Launch("1", testbed.Shape(e5))
	_, err := f.Provider.List(t.Context())
	f.Must(errors.Join(err, f.Provider.Delete(t.Context(), other), f.Watchdog.Check(nil)))
	expect.Equal(t, "types", len(f.Types()) > 0, true)

	// A launch that outlives its own time limit by this much can only be a deadlock.
	f.Time.Skip(3 * time.Hour)
	expect.Says(t, fmt.Sprint(f.Watchdog.Check(nil)), stuck.Name, "stalled")
	cancel()
	expect.Equal(t, "the cancelled launch failed", <-hung != nil, true)
	f.Must(f.Watchdog.Check(nil))
}

func TestNothingIsLaunchedForAClaimThatIsGoing(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	claim := f.Claim("1")
	claim.Finalizers = []string{karpv1.TerminationFinalizer}
	f.Must(errors.Join(f.Kube.Update(t.Context(), claim), f.Kube.Delete(t.Context(), claim.DeepCopy(), &client.DeleteOptions{})))
	if _, err := f.Provider.Create(t.Context(), claim); err == nil || len(f.Sim.State().Launches) > 0 {
		t.Errorf("got %v after %d launches", err, len(f.Sim.State().Launches))
	}
}
