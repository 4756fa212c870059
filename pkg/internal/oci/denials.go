package oci

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
)

// denialLasts is how long a refusal is reported if the call is not made again, as when a compartment is no longer polled.
const denialLasts = 15 * time.Minute

// Denials remembers which background calls OCI is refusing as it does for a missing permission. Launches go on without
// those calls, so otherwise only the log would show that notices or maintenance events are being missed.
type Denials struct {
	changed chan struct{}
	mu      sync.Mutex
	latest  map[activity]denial
}

// activity is something that the controller keeps doing, in words for the user, and where.
type activity struct{ doing, compartmentID string }

type denial struct {
	err error
	at  time.Time
}

func newDenials() *Denials {
	return &Denials{changed: make(chan struct{}, 1), latest: map[activity]denial{}}
}

// observe records the outcome of an activity, and returns the error as it is. An outage says nothing about permissions.
func (d *Denials) observe(a activity, err error) error {
	if err != nil && !Is(err, NotFound) {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	_, wasDenied := d.latest[a]
	if delete(d.latest, a); err != nil {
		d.latest[a] = denial{err, time.Now()}
	}
	if wasDenied != (err != nil) {
		select {
		case d.changed <- struct{}{}:
		default:
		}
	}
	return err
}

// Changed receives when an activity begins or ceases to be refused. It is for one receiver.
func (d *Denials) Changed() <-chan struct{} { return d.changed }

// Explain returns a message, with the fix, for each activity that is being refused.
func (d *Denials) Explain() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	messages := lo.FilterMapToSlice(d.latest, func(a activity, last denial) (string, bool) {
		what := strings.Join(lo.Compact([]string{a.doing, a.compartmentID}), " in ")
		return fmt.Sprintf("%s fails: %s", what, Explain(last.err)), time.Since(last.at) < denialLasts
	})
	slices.Sort(messages)
	return messages
}
