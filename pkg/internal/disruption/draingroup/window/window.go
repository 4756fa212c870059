// Package window says whether a time is inside one of a DrainGroup's recurring windows.
package window

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	// The controller's image has no time zone files.
	_ "time/tzdata"

	"github.com/robfig/cron/v3"
	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

var parser = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

// Set is a group's windows. An empty Set is always open.
type Set []window

type window struct {
	starts cron.Schedule
	length time.Duration
}

// Parse fails if any of the windows is invalid, with a message that names the field and the fix.
func Parse(specs []v1alpha1.DrainWindow) (Set, error) {
	var set Set
	for i, spec := range specs {
		w, err := parse(spec)
		if err != nil {
			return nil, fmt.Errorf("windows[%d].%w", i, err)
		}
		set = append(set, w)
	}
	return set, nil
}

func parse(spec v1alpha1.DrainWindow) (window, error) {
	if spec.Duration.Duration <= 0 {
		return window{}, errors.New("duration is not above zero: give a length such as 6h")
	}
	name := strings.TrimSpace(spec.TimeZone)
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return window{}, fmt.Errorf("timeZone %q is unknown: give a name from the IANA database, in its own letter case, such as Europe/Berlin or UTC", name)
	}
	const example = `give five cron fields, such as "0 22 * * 1-5" for 22:00 from Monday to Friday`
	text := strings.ToLower(strings.TrimSpace(spec.Schedule))
	if strings.Contains(text, "tz=") {
		return window{}, fmt.Errorf("schedule %q names a time zone: give that in timeZone", spec.Schedule)
	}
	parsed, err := parser.Parse(text)
	if err != nil {
		return window{}, fmt.Errorf("schedule %q is invalid (%w): %s", spec.Schedule, err, example)
	}
	starts, fixed := parsed.(*cron.SpecSchedule)
	if !fixed {
		return window{}, fmt.Errorf("schedule %q names no time of day: %s", spec.Schedule, example)
	}
	starts.Location = zone
	// The search covers five years, so from any date it finds 29 February.
	if starts.Next(time.Unix(0, 0)).IsZero() {
		return window{}, fmt.Errorf("schedule %q names a date that never comes: %s", spec.Schedule, example)
	}
	return window{starts: starts, length: spec.Duration.Duration}, nil
}

// Open reports whether a window has begun and not yet ended.
func (s Set) Open(now time.Time) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(w window) bool {
		start := w.starts.Next(now.Add(-w.length))
		return !start.IsZero() && !start.After(now)
	})
}

// Next returns when the next window begins.
func (s Set) Next(now time.Time) time.Time {
	return lo.Earliest(lo.Map(s, func(w window, _ int) time.Time { return w.starts.Next(now) })...)
}
