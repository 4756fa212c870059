package unavailable

import (
	"math/rand/v2"
	"time"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// lifetime gives how long a first failure lasts, and the most that repeats can double that to. Without the doubling,
// the first of a long list of dead offerings would be back before the last had been tried.
type lifetime func(settings.Timing) (first, longest time.Duration)

func shortage(t settings.Timing) (first, longest time.Duration) {
	return t.UnavailableTTL, t.UnavailableMaxTTL
}

func limit(t settings.Timing) (first, longest time.Duration) {
	return t.LimitTTL, max(t.LimitTTL, t.UnavailableMaxTTL)
}

func refusal(t settings.Timing) (first, longest time.Duration) { return t.RefusedTTL, t.RefusedTTL }

// brief is for trouble that is cheap to meet again. It only has to outlast the Create that met it.
func brief(t settings.Timing) (first, longest time.Duration) {
	return t.LaunchTimeout, max(t.LaunchTimeout, t.UnavailableTTL)
}

// mistake and recheck are for trouble that a person fixes, who should not then wait half an hour.
func mistake(t settings.Timing) (first, longest time.Duration) {
	return t.RecheckInterval, max(t.RecheckInterval, t.LimitTTL)
}

func recheck(t settings.Timing) (first, longest time.Duration) {
	return t.RecheckInterval, t.RecheckInterval
}

// after is how long the nth failure in a row lasts, with up to a tenth added at random.
func (l lifetime) after(t settings.Timing, strikes int) time.Duration {
	first, longest := l(t)
	d := doubled(first, longest, strikes)
	return d + rand.N(d/10+1)
}

func doubled(first, longest time.Duration, strikes int) time.Duration {
	for ; strikes > 1 && first < longest; strikes-- {
		first *= 2
	}
	return min(first, longest)
}
