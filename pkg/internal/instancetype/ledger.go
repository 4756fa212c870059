package instancetype

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// ledgerMemory outlasts any reading of a reservation that is still in use.
const ledgerMemory = time.Hour

// ledger lists the recent launches into reservations, which a count that was read before them lacks. A value
// never changes.
type ledger struct{ launches []reservedLaunch }

type reservedLaunch struct {
	slot string
	at   time.Time
}

// Reserve notes that OCI accepted a launch into a reservation's slot.
func (b *Builder) Reserve(slot string, at time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	recent := slices.DeleteFunc(slices.Clone(b.taken.launches), func(l reservedLaunch) bool { return at.Sub(l.at) > ledgerMemory })
	b.taken = &ledger{launches: append(recent, reservedLaunch{slot, at})}
}

// Free is how many more instances a reservation of the snapshot's class has room for.
func (s *Snapshot) Free(r *resolve.Reservation) int {
	if r == nil {
		return 0
	}
	since := lo.CountBy(s.taken.launches, func(l reservedLaunch) bool { return l.slot == r.Slot && !l.at.Before(s.Class.Read) })
	return max(r.Reserved-r.Used-since, 0)
}
