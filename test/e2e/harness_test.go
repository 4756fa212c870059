package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// patience bounds every wait. It is there to end a broken test, and measures nothing.
const patience = 3 * time.Minute

const (
	e4 = "VM.Standard.E4.Flex"
	e5 = "VM.Standard.E5.Flex"
	e6 = "VM.Standard.E6.Flex"
)

// quick shortens the intervals that would only make tests wait. A test changes others through Config.Env, which
// saves a run of Helm.
var quick = []string{
	"settings.batchIdleDuration=500ms",
	"settings.timing.busyPollInterval=1s",
	"settings.timing.pollInterval=2s",
	"settings.timing.listLag=4s",
	"settings.timing.recheckInterval=4s",
}

// scenario is one test's lab.
type scenario struct {
	*lab.Lab
	t   testing.TB
	ctx context.Context
}

// start makes the test parallel and gives it a clean lab with a running controller.
func start(t *testing.T, config lab.Config) *scenario {
	t.Helper()
	t.Parallel()
	return acquire(t, config)
}

func acquire(t testing.TB, config lab.Config) *scenario {
	t.Helper()
	config.Set = slices.Concat(quick, config.Set)
	if config.Boot == 0 {
		config.Boot = time.Second
	}
	return &scenario{Lab: labs.Acquire(t, config), t: t, ctx: t.Context()}
}

func (s *scenario) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// check fails the test, and lets it go on, unless ok.
func (s *scenario) check(ok bool, format string, args ...any) {
	s.t.Helper()
	if !ok {
		s.t.Errorf(format, args...)
	}
}

// expect is an error unless ok, for use in eventually and consistently.
func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func (s *scenario) eventually(holds func() error) {
	s.t.Helper()
	deadline := time.Now().Add(patience)
	for err := holds(); err != nil; err = holds() {
		if time.Now().After(deadline) {
			s.t.Fatalf("never held: %v", err)
		}
		time.Sleep(300 * time.Millisecond)
	}
}

func (s *scenario) consistently(d time.Duration, holds func() error) {
	s.t.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(500 * time.Millisecond) {
		if err := holds(); err != nil {
			s.t.Fatalf("stopped holding: %v", err)
		}
	}
}

func (s *scenario) restart() {
	s.t.Helper()
	_, err := s.RestartController(s.ctx)
	s.must(err)
}

// exhaust leaves the matching pools no capacity, and replenish gives it back.
func (s *scenario) exhaust(p ocisim.Pool) { s.t.Helper(); s.must(s.Sim.SetCapacity(p, 0)) }
func (s *scenario) replenish(p ocisim.Pool) {
	s.t.Helper()
	s.must(s.Sim.SetCapacity(p, ocisim.Unlimited))
}

func (s *scenario) fault(f ocisim.Fault) {
	s.t.Helper()
	s.must(s.Sim.AddFault(f))
}

func (s *scenario) metrics() lab.Metrics {
	s.t.Helper()
	scrape, err := s.Controller().Metrics(s.ctx)
	s.must(err)
	return scrape
}

// events returns the events with a reason.
func (s *scenario) events(reason string) []corev1.Event {
	s.t.Helper()
	var list corev1.EventList
	s.must(s.Client.List(s.ctx, &list, client.MatchingFields{"reason": reason}))
	return list.Items
}

// awaitEvent waits for an event with a reason whose message has each of the words.
func (s *scenario) awaitEvent(reason string, words ...string) {
	s.t.Helper()
	s.eventually(func() error {
		var seen []string
		for _, event := range s.events(reason) {
			if containsAll(event.Message, words...) {
				return nil
			}
			seen = append(seen, event.Message)
		}
		return fmt.Errorf("no %s event says %q among %q", reason, words, seen)
	})
}

func containsAll(text string, words ...string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
