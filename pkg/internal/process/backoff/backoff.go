// Package backoff gives the pause after a number of failures, for callers that keep that number themselves.
package backoff

import "time"

// After returns first for the first failure, and twice as much for each further one, up to longest.
func After(failures int, first, longest time.Duration) time.Duration {
	pause := first
	for ; failures > 1 && pause < longest; failures-- {
		pause *= 2
	}
	return min(pause, longest)
}
