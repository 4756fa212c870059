package maintenance

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/notice"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// fixture is one node in the compartment "nodes", and the cloud as the controller sees it.
type fixture struct {
	*Controller
	t         *testing.T
	clock     *clocktesting.FakeClock
	start     time.Time
	events    []oci.MaintenanceEvent
	failing   string
	refuse    error
	polls     int
	requested []time.Time
}

func (f *fixture) MaintenanceEvents(_ context.Context, compartment string) ([]oci.MaintenanceEvent, error) {
	f.polls++
	if compartment == f.failing {
		return nil, errors.New("outage")
	}
	return lo.Ternary(compartment == "nodes", f.events, nil), nil
}

func (f *fixture) RescheduleMaintenance(_ context.Context, _ string, start time.Time) error {
	f.requested = append(f.requested, start)
	return f.refuse
}

func newFixture(t *testing.T, policy v1alpha1.Disruption) *fixture {
	f := &fixture{t: t, start: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	f.clock = clocktesting.NewFakeClock(f.start)
	f.Controller = &Controller{
		Kube: fake.NewClientBuilder().WithObjects(
			&v1alpha1.OCINodeClass{ObjectMeta: metav1.ObjectMeta{Name: "class"}, Spec: v1alpha1.OCINodeClassSpec{Disruption: policy}},
			&karpv1.NodeClaim{
				ObjectMeta: metav1.ObjectMeta{Name: "claim", Finalizers: []string{karpv1.TerminationFinalizer}},
				Spec:       karpv1.NodeClaimSpec{NodeClassRef: &karpv1.NodeClassReference{Group: v1alpha1.Group, Name: "class"}},
				Status:     karpv1.NodeClaimStatus{ProviderID: "instance"},
			},
		).Build(),
		Cloud: f, Clock: f.clock, Recorder: events.NewRecorder(&record.FakeRecorder{}), Timing: settings.Defaults().Timing,
		Compartments: func(context.Context) ([]string, error) { return []string{"other", "nodes"}, nil },
	}
	return f
}

// drain deletes the claim, as core does.
func (f *fixture) drain() {
	lo.Must0(f.Kube.Delete(f.t.Context(), &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "claim"}}))
}

func (f *fixture) schedule(window time.Duration) {
	f.events = []oci.MaintenanceEvent{{
		ID: "event", InstanceID: "instance", Pending: true, Disruptive: true, CanReschedule: true,
		WindowStart: f.start.Add(window), HardDue: f.start.Add(100 * time.Hour),
	}}
}

// expect runs a round at the given time, checks the claim, and returns the pause that follows. Times are from the
// start, and a window of 0 is no event.
func (f *fixture) expect(at, window time.Duration, bounded bool) time.Duration {
	f.t.Helper()
	f.clock.SetTime(f.start.Add(at))
	pause := lo.Must(f.round(log.IntoContext(f.t.Context(), logr.Discard())))
	claim := &karpv1.NodeClaim{}
	lo.Must0(f.Kube.Get(f.t.Context(), client.ObjectKey{Name: "claim"}, claim))
	want := lo.Ternary(window == 0, notice.Maintenance{}, notice.Maintenance{EventID: "event", Window: f.start.Add(window)})
	if got := notice.MaintenanceOf(claim); !got.Equal(want) {
		f.t.Fatalf("at %s: got %v, want %v", at, got, want)
	}
	if got := claim.Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey]; got != lo.Ternary(bounded, want.Window.Format(time.RFC3339), "") {
		f.t.Fatalf("at %s: the termination time is %q", at, got)
	}
	return pause
}

func TestClaimFollowsReschedulesAndCancellations(t *testing.T) {
	f := newFixture(t, v1alpha1.Disruption{})
	f.schedule(time.Hour)
	f.expect(0, time.Hour, false)
	f.schedule(2 * time.Hour)
	f.expect(45*time.Minute, 2*time.Hour, false)
	f.events[0].Pending = false
	f.expect(3*time.Hour, 0, false)
}

func TestDrainIsBoundedByTheWindowFromDrainBeforeOn(t *testing.T) {
	for _, policy := range []v1alpha1.Policy{v1alpha1.PolicyReplace, v1alpha1.PolicyCordon} {
		f := newFixture(t, v1alpha1.Disruption{Maintenance: policy})
		f.drain()
		f.schedule(time.Hour)
		if pause := f.expect(30*time.Minute-time.Second, time.Hour, false); pause != time.Second {
			t.Errorf("the next round is in %s, which misses the deadline", pause)
		}
		f.expect(30*time.Minute, time.Hour, true)
		// A window that moves closer also cuts short the drain under way.
		f.schedule(40 * time.Minute)
		f.expect(31*time.Minute, 40*time.Minute, true)
	}
}

func TestIgnoreNeitherPollsNorBoundsADrain(t *testing.T) {
	f := newFixture(t, v1alpha1.Disruption{Maintenance: v1alpha1.PolicyIgnore})
	f.drain()
	f.schedule(time.Minute)
	f.expect(0, 0, false)
	if f.polls != 0 {
		t.Errorf("OCI was polled %d times", f.polls)
	}
}

func TestFailedPollKeepsTheEventAndItsDeadline(t *testing.T) {
	f := newFixture(t, v1alpha1.Disruption{})
	f.schedule(time.Hour)
	f.drain()
	f.failing = "other"
	f.expect(0, time.Hour, false)
	f.failing = "nodes"
	f.expect(time.Minute, time.Hour, false)
	f.Compartments = func(context.Context) ([]string, error) { return nil, errors.New("unknown") }
	f.expect(2*time.Minute, time.Hour, false)
	f.expect(30*time.Minute, time.Hour, true)
}

func TestPostponementOutlastsAStaleList(t *testing.T) {
	const postponed = 24*time.Hour + 30*time.Minute
	f := newFixture(t, v1alpha1.Disruption{PostponeMaintenance: true})
	f.schedule(30 * time.Minute)
	f.expect(0, postponed, false)
	f.expect(f.Timing.ListLag/2, postponed, false)
	f.schedule(postponed)
	f.expect(time.Hour, postponed, false)
	if len(f.requested) != 1 || f.requested[0].Sub(f.start) != postponed {
		t.Errorf("asked OCI for %v", f.requested)
	}
}

func TestWindowStandsIfThePostponementDoesNotTake(t *testing.T) {
	t.Run("refused", func(t *testing.T) {
		f := newFixture(t, v1alpha1.Disruption{PostponeMaintenance: true})
		f.refuse = errors.New("refused")
		f.schedule(32 * time.Minute)
		f.expect(0, 32*time.Minute, false)
		f.expect(2*time.Minute, 32*time.Minute, false)
	})
	t.Run("accepted and never applied", func(t *testing.T) {
		f := newFixture(t, v1alpha1.Disruption{PostponeMaintenance: true})
		f.schedule(30 * time.Minute)
		f.expect(0, 24*time.Hour+30*time.Minute, false)
		f.expect(f.Timing.ListLag, 30*time.Minute, false)
	})
}
