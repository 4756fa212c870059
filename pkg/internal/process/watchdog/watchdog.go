// Package watchdog fails the liveness probe when work that has a time limit runs far past it. That can only be a
// deadlock, which a restart fixes and which would otherwise stop provisioning behind a green probe.
package watchdog

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// Watchdog is safe for concurrent use.
type Watchdog struct {
	clock clock.PassiveClock
	slack time.Duration

	mu      sync.Mutex
	running map[*work]bool
}

type work struct {
	name string
	due  time.Time
}

// New returns a Watchdog that allows slack beyond each time limit.
func New(clk clock.PassiveClock, slack time.Duration) *Watchdog {
	return &Watchdog{clock: clk, slack: slack, running: map[*work]bool{}}
}

// Watch notes the start of work that should end within limit. Call the result when it does.
func (w *Watchdog) Watch(name string, limit time.Duration) (done func()) {
	started := &work{name: name, due: w.clock.Now().Add(limit)}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running[started] = true
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.running, started)
	}
}

// Check is a controller-runtime health check.
func (w *Watchdog) Check(*http.Request) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for running := range w.running {
		if over := w.clock.Since(running.due); over > w.slack {
			return fmt.Errorf("%s has stalled: it is %s past its time limit", running.name, over.Round(time.Second))
		}
	}
	return nil
}
