// Package backoff gives the pause after a number of failures, for callers that keep that number themselves.
package backoff

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// After returns first for the first failure, and twice as much for each further one, up to longest.
func After(failures int, first, longest time.Duration) time.Duration {
	pauses := wait.Backoff{Duration: min(first, longest), Factor: 2, Cap: longest, Steps: math.MaxInt}
	for ; failures > 1 && pauses.Duration < longest; failures-- {
		pauses.Step()
	}
	return pauses.Duration
}
