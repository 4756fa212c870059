package unavailable

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/backoff"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// lifetime gives how long the entry of a first failure lasts, and the limit to which repeats can double that. A NodePool
// may have many exhausted offerings. Without the doubling, the first entry would expire before the last offering had
// been tried.
type lifetime func(settings.Timing) (first, longest time.Duration)

func shortage(t settings.Timing) (first, longest time.Duration) {
	return t.UnavailableTTL, t.UnavailableMaxTTL
}

// briefShortage is for sizes that have not been tried themselves. It does not double, so they get their turn while the
// entries of the sizes that were refused last longer.
func briefShortage(t settings.Timing) (first, longest time.Duration) {
	return t.UnavailableTTL, t.UnavailableTTL
}

func limit(t settings.Timing) (first, longest time.Duration) {
	return t.LimitTTL, max(t.LimitTTL, t.UnavailableMaxTTL)
}

func refusal(t settings.Timing) (first, longest time.Duration) { return t.RefusedTTL, t.RefusedTTL }

// brief is for failures that are cheap to run into again. The entry only has to outlast the Create call that made it.
func brief(t settings.Timing) (first, longest time.Duration) {
	return t.LaunchTimeout, max(t.LaunchTimeout, t.UnavailableTTL)
}

// mistake and recheck are for failures that a person has to fix, such as a missing policy. They are short, so that
// launches resume soon after the fix.
func mistake(t settings.Timing) (first, longest time.Duration) {
	return t.RecheckInterval, max(t.RecheckInterval, t.LimitTTL)
}

func recheck(t settings.Timing) (first, longest time.Duration) {
	return t.RecheckInterval, t.RecheckInterval
}

// after is how long the nth failure in a row lasts, with up to a tenth added at random.
func (l lifetime) after(t settings.Timing, strikes int) time.Duration {
	first, longest := l(t)
	return wait.Jitter(backoff.After(strikes, first, longest), 0.1)
}
