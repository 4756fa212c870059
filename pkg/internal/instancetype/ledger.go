package instancetype

import (
	"slices"
	"time"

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

func (l *ledger) free(class *resolve.Class, r *resolve.Reservation) int {
	if r == nil {
		return 0
	}
	free := r.Reserved - r.Used
	for _, launch := range l.launches {
		if launch.slot == r.Slot && !launch.at.Before(class.Read) {
			free--
		}
	}
	return max(free, 0)
}

// Free is how many more instances a reservation of the snapshot's class has room for.
func (s *Snapshot) Free(r *resolve.Reservation) int { return s.taken.free(s.Class, r) }
