package standbynodes_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/standby"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

func TestOnDemandClaimThatFitsStartsAStandbyNode(t *testing.T) {
	f := newFixture(t, keepOne)
	stopped := f.instance(f.awaitStandby(1)[0])
	otherZone := testbed.In(corev1.LabelTopologyZone, ocisim.Zone(stopped.AD%3+1))
	otherFaultDomain := testbed.In(v1alpha1.LabelFaultDomain, ocisim.FaultDomainName(stopped.FaultDomain%3+1))
	otherPool, cheaper := f.Claim("1", testbed.OnDemand), f.Claim("1", testbed.OnDemand)
	f.Edit(otherPool, func() { otherPool.Labels[karpv1.NodePoolLabelKey] = "other" })
	f.Edit(cheaper, func() { cheaper.Annotations = map[string]string{v1alpha1.AnnotationReplacementFor: "a move"} })
	for why, claim := range map[string]*karpv1.NodeClaim{
		"can have spot": f.Claim("1"), "is too large": f.Claim("8", testbed.OnDemand), "is of another NodePool": otherPool,
		"needs another zone": f.Claim("1", testbed.OnDemand, otherZone), "needs another fault domain": f.Claim("1", testbed.OnDemand, otherFaultDomain),
		"lists only smaller types": f.Claim("1", testbed.OnDemand, testbed.In(corev1.LabelInstanceTypeStable, e4+"-1-4")), "is to save money": cheaper,
	} {
		f.Must(f.Create(t.Context(), claim))
		expect.Equal(t, "a claim that "+why+" got it", claim.Status.ProviderID == stopped.ID, false)
	}

	f.Must(f.Sim.SetCapacity(ocisim.Pool{CapacityType: ocisim.Spot}, 0))
	claim, started := f.Launch("1")
	expect.Equal(t, "the instance of a claim that fell back", started.ID, stopped.ID)
	expect.Equal(t, "fault domain", claim.Labels[v1alpha1.LabelFaultDomain], ocisim.FaultDomainName(stopped.FaultDomain))
	expect.JoinsAsPredicted(t, f.Fixture, claim, started)
	for _, taint := range lo.Must(nodes.Boot(f.Sim, started.ID)).Spec.Taints {
		expect.Equal(t, "the kubelet registers with the standby taint", taint.Key == v1alpha1.TaintStandby, false)
	}
	f.join(claim)
	f.awaitStandby(1, stopped.ID)
	expect.Equal(t, "state", f.instance(stopped.ID).State, ocisim.Running)
}

func TestAClaimLeavesTheStandbyNodeOfAZoneThatAnotherIsTiedTo(t *testing.T) {
	for name, needed := range map[string]int{"the first": 0, "the second": 1} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "standby: {minNodes: 2}")
			stopped := lo.Map(f.awaitStandby(2), func(id string, _ int) ocisim.Instance { return f.instance(id) })
			expect.Equal(t, "both are in one zone", stopped[0].AD == stopped[1].AD, false)
			tied := f.Claim("1", testbed.OnDemand, testbed.In(corev1.LabelTopologyZone, ocisim.Zone(stopped[needed].AD)))
			_, free := f.Launch("1", testbed.OnDemand)
			f.Must(f.Create(t.Context(), tied))
			expect.Equal(t, "the instance of the claim that can go anywhere", free.ID, stopped[1-needed].ID)
			expect.Equal(t, "the instance of the tied claim", tied.Status.ProviderID, stopped[needed].ID)
		})
	}
}

func TestAfterANoticeAStandbyNodeIsPreferredToSpotOnlyIfALaunchIsTooLate(t *testing.T) {
	f := newFixture(t, keepOne)
	stopped := f.awaitStandby(1)[0]
	f.Must(f.Reclaimer.HandleLosses(t.Context(), []instance.Loss{{
		Claim: f.addSpotNode(), Deadline: f.Time.Now().Add(2 * time.Minute), Announced: true, Reason: instance.ReasonPreempted,
	}})[0])
	f.setBoot(30 * time.Second)
	_, launched := f.Launch("1")
	expect.Equal(t, "with a quick boot", launched.CapacityType, ocisim.Spot)

	f.setBoot(165 * time.Second)
	_, launched = f.Launch("1", testbed.Spot)
	expect.Equal(t, "for pods that need spot", launched.CapacityType, ocisim.Spot)
	claim, started := f.Launch("1")
	expect.Equal(t, "with a slow boot", started.ID, stopped)
	expect.Equal(t, "counts as a fallback", claim.Annotations[v1alpha1.AnnotationFallbackFrom] != "", true)
}

func TestAStandbyNodeOvertakesOnlyABootThatEndsTooLate(t *testing.T) {
	f := newFixture(t, "standby: {minNodes: 2}")
	f.awaitStandby(2)
	preempted := f.addSpotNode()
	started, _ := f.Launch("1", testbed.OnDemand)
	delayed := f.Claim("1", testbed.Spot)
	// Kubernetes stamps whole seconds, which cannot tell this launch from the notice that follows it.
	f.Time.Skip(time.Second - time.Duration(f.Time.Now().Nanosecond()))
	booting, _ := f.Launch("1")
	overtaken := func() bool {
		f.Must(f.Kube.Get(t.Context(), client.ObjectKeyFromObject(preempted), preempted))
		return standby.Overtakes(t.Context(), f.Kube, f.Time.Now(), booting, preempted)
	}
	f.setBoot(165 * time.Second)
	expect.Equal(t, "without a notice", overtaken(), false)

	f.Must(f.Reclaimer.HandleLosses(t.Context(), []instance.Loss{{
		Claim: preempted, Deadline: f.Time.Now().Add(2 * time.Minute), Announced: true, Reason: instance.ReasonPreempted,
	}})[0])
	expect.Equal(t, "a slow boot", overtaken(), true)
	f.setBoot(60 * time.Second)
	expect.Equal(t, "one that ends in time", overtaken(), false)

	f.setBoot(165 * time.Second)
	setStart := func(seconds int32) {
		f.Must(f.Standby.Update(t.Context(), "default", func(class *v1alpha1.OCINodeClass) { class.Status.Storm.StartSeconds = seconds }))
	}
	setStart(170)
	expect.Equal(t, "one that ends before a start would", overtaken(), false)
	setStart(45)
	f.Edit(f.pool, func() { f.pool.Spec.Replicas = new(int64(1)) })
	expect.Equal(t, "in a static NodePool", overtaken(), false)
	f.Edit(f.pool, func() { f.pool.Spec.Replicas = nil })
	expect.Equal(t, "one that ends after a start would", overtaken(), true)
	launched := booting
	booting = started
	expect.Equal(t, "one that is itself a start", overtaken(), false)
	booting = delayed
	f.Must(f.Create(t.Context(), delayed))
	expect.Equal(t, "one that was asked for before the notice, and launched after it", overtaken(), true)
	booting, _ = f.Launch("1", testbed.Spot)
	expect.Equal(t, "one that was asked for after the notice", overtaken(), false)
	booting = launched
	f.Launch("1")
	expect.Equal(t, "once the standby nodes are taken", overtaken(), false)
}

func TestAClaimThatFitsNoStandbyNodeTakesOneForSomeOfItsPodsOnlyIfALaunchIsTooLate(t *testing.T) {
	f := newFixture(t, keepOne, "flex: {fit: Exact}")
	stopped := f.awaitStandby(1)[0]
	getsIt := func(name string, pods int, cpu string) bool {
		claim := f.Provision(f.pool, lo.Times(pods, func(i int) *corev1.Pod { return testbed.Pod(fmt.Sprint(name, i), cpu, "100Mi") })...)
		return claim.Status.ProviderID == stopped
	}
	f.setBoot(165 * time.Second)
	preempted := f.addSpotNode()
	f.Must(f.Sim.SetCapacity(ocisim.Pool{CapacityType: ocisim.Spot}, 0))
	expect.Equal(t, "without a notice", getsIt("calm", 8, "1"), false)

	f.Must(f.Reclaimer.HandleLosses(t.Context(), []instance.Loss{{
		Claim: preempted, Deadline: f.Time.Now().Add(2 * time.Minute), Announced: true, Reason: instance.ReasonPreempted,
	}})[0])
	expect.Equal(t, "for one pod, which it cannot hold", getsIt("large", 1, "8"), false)
	expect.Equal(t, "for far more than it holds", getsIt("many", 20, "1"), false)
	expect.Equal(t, "for twice what it holds", getsIt("some", 8, "1"), true)
}

func TestStartThatDoesNotWorkFallsBackInTheSameCallAndLeaksNothing(t *testing.T) {
	for name, c := range map[string]struct {
		fault         ocisim.FaultKind
		used, remains bool
	}{
		"out of capacity": {remains: true},
		"throttled":       {fault: ocisim.Throttle, remains: true},
		"denied":          {fault: ocisim.Denied},
		"outage":          {fault: ocisim.Outage},
		"hangs":           {fault: ocisim.Hang},
		"lost reply":      {fault: ocisim.LostReply, used: true, remains: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, keepOne, "blockVolumes: [{size: 50Gi}]")
			stopped := f.instance(f.awaitStandby(1)[0])
			if c.fault == "" {
				f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: stopped.Shape, AD: stopped.AD}, 0))
			} else {
				f.Must(f.Sim.AddFault(ocisim.Fault{Kind: c.fault, Operation: ocisim.InstanceAction}))
			}
			claim, got := f.Launch("1", testbed.OnDemand)
			expect.Equal(t, "the claim has the standby node", got.ID == stopped.ID, c.used)
			if c.fault == "" {
				expect.Equal(t, "cause", f.Refresh().Status.UnavailableOfferings[0].Cause, "OutOfCapacity")
				calls := f.Sim.State().Calls[ocisim.InstanceAction]
				f.Launch("1", testbed.OnDemand)
				expect.Equal(t, "starts while the offering is unavailable", f.Sim.State().Calls[ocisim.InstanceAction], calls)
			}
			f.Sim.ClearFaults()
			f.join(claim)
			f.awaitNoLeak()
			expect.Equal(t, "alive", f.instance(stopped.ID).Alive(), c.remains)
		})
	}
}

func TestClaimIsGivenUpIfItsStartIsAcceptedAndThenFailsOrSticks(t *testing.T) {
	for cause, state := range map[string]ocisim.LifecycleState{"OutOfCapacity": ocisim.Stopped, "NoAnswer": ocisim.Starting} {
		t.Run(cause, func(t *testing.T) {
			f := newFixtureWith(t, ocisim.Options{Behaviours: ocisim.Behaviours{LateCapacityErrors: true}}, hooks.Hooks{}, keepOne)
			stopped := f.instance(f.awaitStandby(1)[0])
			if state == ocisim.Stopped {
				f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: stopped.Shape, AD: stopped.AD}, 0))
			} else {
				f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.StuckStart}))
			}
			claim, got := f.Launch("1", testbed.OnDemand)
			expect.Equal(t, "instance", got.ID, stopped.ID)
			f.Eventually("the start to end", func() bool { return f.instance(stopped.ID).State == state })
			f.steps(lo.Ternary(state == ocisim.Stopped, 1, 2))
			expect.Equal(t, "the claim is kept", lo.ContainsBy(f.StoredClaims(), func(c *karpv1.NodeClaim) bool { return c.UID == claim.UID }), false)
			expect.Equal(t, "cause", f.Refresh().Status.UnavailableOfferings[0].Cause, cause)
			f.until("the end of the instance", func() bool { return !f.instance(stopped.ID).Alive() })
		})
	}
}

func TestConcurrentClaimsOfTwoProcessesGetAnInstanceEach(t *testing.T) {
	f := newFixture(t, "standby: {minNodes: 3}")
	stopped := f.awaitStandby(3)
	former := f.Provider
	f.restart()
	ids := make(chan string)
	for i := range 8 {
		claim, provider := f.Claim("1", testbed.OnDemand), lo.Ternary(i%2 == 0, former, f.Provider)
		go func() {
			created, err := provider.Create(t.Context(), claim)
			if err != nil {
				t.Error(err)
			}
			ids <- lo.FromPtr(created).Status.ProviderID
		}()
	}
	got := lo.Times(8, func(int) string { return <-ids })
	expect.Equal(t, "distinct instances", len(lo.Uniq(got)), 8)
	expect.Equal(t, "all standby nodes are used", lo.Every(got, stopped), true)
}

// dying fails every read once its process has been killed. Each write of the status begins with one.
type dying struct {
	client.Reader
	process context.Context
}

func (d dying) Get(ctx context.Context, key client.ObjectKey, object client.Object, opts ...client.GetOption) error {
	if err := d.process.Err(); err != nil {
		return err
	}
	return d.Reader.Get(ctx, key, object, opts...)
}

func TestClaimKeepsItsStandbyNodeWhereverTheControllerIsKilled(t *testing.T) {
	for moment, fault := range map[string]*ocisim.Fault{
		"before the start":          {Kind: ocisim.Hang, Operation: ocisim.InstanceAction},
		"before its answer":         {Kind: ocisim.Slow, Operation: ocisim.InstanceAction, Delay: time.Hour},
		"before core stored the ID": nil,
	} {
		t.Run(moment, func(t *testing.T) {
			f := newFixture(t, keepOne)
			stopped, claim := f.awaitStandby(1)[0], f.Claim("1", testbed.OnDemand)
			ctx, kill := context.WithCancel(t.Context())
			defer kill()
			f.Standby.Live = dying{f.Live, ctx}
			calls, done := f.Sim.State().Calls[ocisim.InstanceAction], make(chan struct{})
			if fault != nil {
				f.Must(f.Sim.AddFault(*fault))
			}
			go func() {
				defer close(done)
				_, _ = f.Provider.Create(ctx, claim.DeepCopy())
			}()
			if fault != nil {
				f.Eventually("the start", func() bool { return f.Sim.State().Calls[ocisim.InstanceAction] > calls })
				kill()
			}
			<-done
			f.Sim.ClearFaults()
			f.restart()

			_, other := f.Launch("1", testbed.OnDemand)
			expect.Equal(t, "another claim got it", other.ID == stopped, false)
			f.Must(f.Create(t.Context(), claim))
			expect.Equal(t, "instance", claim.Status.ProviderID, stopped)
			expect.Equal(t, "starts", lo.Count(f.instance(stopped).Actions, "START"), 1)
		})
	}
}

func TestStandbyNodeOfAClaimThatWentIsTerminated(t *testing.T) {
	f := newFixture(t, keepOne)
	stopped, claim := f.awaitStandby(1)[0], f.Claim("1", testbed.OnDemand)
	lo.Must(f.Provider.Create(t.Context(), claim))
	f.steps(2)
	expect.Equal(t, "alive while the claim may yet hear of it", f.instance(stopped).Alive(), true)
	f.Remove(claim)
	f.awaitStandby(1, stopped)
	expect.Equal(t, "alive", f.instance(stopped).Alive(), false)
}

func TestClaimForWhichAHookEditsTheLaunchOtherwiseGetsNoStandbyNode(t *testing.T) {
	tag := "first"
	f := newFixtureWith(t, ocisim.Options{}, hooks.Hooks{EditLaunch: func(_ context.Context, _ *karpv1.NodeClaim, _ hooks.Offering, l *hooks.Launch) error {
		l.FreeformTags["owner"] = tag
		return nil
	}}, keepOne)
	stopped := f.awaitStandby(1)[0]
	for _, tag = range []string{"second", "first"} {
		_, got := f.Launch("1", testbed.OnDemand)
		expect.Equal(t, "started for the tag "+tag, got.ID == stopped, tag == "first")
	}
}
