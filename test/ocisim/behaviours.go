package ocisim

import (
	"cmp"
	"time"
)

// None switches off a delay in [Behaviours] whose zero value means the default.
const None time.Duration = -1

// Behaviours chooses what the simulator does where OCI's real behaviour is not established.
// The zero value is the likeliest or the least forgiving choice.
type Behaviours struct {
	// PageSize is the most items in one page, whatever limit is asked for. The default is 20.
	PageSize int
	// MaxLimit is the largest limit that a list accepts. The default is 1000, which only ListInstances is known to
	// accept, so that call always does.
	MaxLimit int
	// ListLag is how long a new instance is missing from lists. The default is 500 ms.
	ListLag time.Duration
	// GetLag is how long GetInstance answers 404 for a new instance.
	GetLag time.Duration
	// TerminateDelay is how long an instance stays TERMINATING or STOPPING. The default is 200 ms.
	TerminateDelay time.Duration
	// TerminateAgainStatus answers Terminate on a terminated instance: 204 (the default), 404 or 409.
	TerminateAgainStatus int
	// EndingDeletesVolumes has a preemption or a failed launch delete the volumes that were made with the instance.
	EndingDeletesVolumes bool

	// ConsoleCapacityWording says "Out of capacity for shape ..." instead of "Out of host capacity.".
	ConsoleCapacityWording bool
	// LateCapacityErrors accepts a launch into an empty pool and fails its work request. It accepts a start there too,
	// and the instance then goes back to STOPPED.
	LateCapacityErrors bool
	// SharedCapacity draws spot and on-demand from both pools, so that a shortage of one is a shortage of both.
	SharedCapacity bool
	// FirstFaultDomain puts launches that name no fault domain into the first with room, instead of taking turns.
	FirstFaultDomain bool
	// ReservationFullStatus answers a launch into a full reservation: 400 (the default), 409, or 500 for out of host capacity.
	ReservationFullStatus int

	// TokenReplaysError repeats a refusal for the same retry token, even when the cause has gone.
	TokenReplaysError bool
	// TokenAfterTermination is what a retry token does once its instance has failed or been terminated.
	TokenAfterTermination TokenReplay
	// TokenMismatchStatus answers a retry token that comes with another body: 400 (the default) or 409.
	TokenMismatchStatus int

	// CursorLifetime is how long a stream cursor lasts. The default is 5 min.
	CursorLifetime time.Duration
	// ExpiredCursorStatus answers an expired cursor: 400 (the default), 404 or 409.
	ExpiredCursorStatus int
	// EventDelay is the time from an event until it can be read from the stream.
	EventDelay time.Duration
	// DuplicateEvents delivers every event twice.
	DuplicateEvents bool
	// NewestConsumerWins hands the stream to a consumer as it joins. By default the
	// previous one keeps it until it has been silent for its timeout.
	NewestConsumerWins bool

	// BareMetalDelay is how much longer than a VM a bare metal instance stays PROVISIONING.
	BareMetalDelay time.Duration
	// OracleLinux9CannotJoin admits only the releases of Oracle Linux that are documented for self-managed nodes.
	OracleLinux9CannotJoin bool
	// UbuntuNeedsFiles makes `oke bootstrap` fail without the two files that Oracle's instructions write before it.
	UbuntuNeedsFiles bool
	// FirstJoinFails makes OKE's installer fail once, as it may while a new instance has no identity yet.
	FirstJoinFails bool

	// CCMKeepsInstanceType leaves the instance-type labels that a kubelet registered with.
	CCMKeepsInstanceType bool
	// CCMDeletesNodes removes the Node of a terminated instance.
	CCMDeletesNodes bool
	// TaintEveryPreemptible taints preemptible nodes even without the metadata key oke-is-preemptible.
	TaintEveryPreemptible bool
	// GuestMemoryLoss is a further share of memory, from 0 to 1, that guests never see.
	GuestMemoryLoss float64
	// NotReadyAfter is the time from an instance's death until its Node is NotReady. The default is 2 s.
	NotReadyAfter time.Duration
}

// TokenReplay is the answer to a retry token whose instance is gone.
type TokenReplay int

// The candidates for [Behaviours.TokenAfterTermination].
const (
	// TokenInvalidated answers 409 InvalidatedRetryToken.
	TokenInvalidated TokenReplay = iota
	// TokenReturnsDeadInstance answers 200 with the terminated instance.
	TokenReturnsDeadInstance
	// TokenLaunchesAgain treats the token as new.
	TokenLaunchesAgain
)

// Behaviours returns the present choices, with defaults filled in.
func (s *Sim) Behaviours() Behaviours {
	defer s.lock()()
	return s.behave()
}

// SetBehaviours replaces all choices.
func (s *Sim) SetBehaviours(b Behaviours) {
	defer s.lock()()
	s.behaviours = b
}

func (s *Sim) behave() Behaviours {
	b := s.behaviours
	b.PageSize = cmp.Or(b.PageSize, 20)
	b.MaxLimit = cmp.Or(b.MaxLimit, 1000)
	b.ListLag = cmp.Or(b.ListLag, 500*time.Millisecond)
	b.TerminateDelay = cmp.Or(b.TerminateDelay, 200*time.Millisecond)
	b.TerminateAgainStatus = cmp.Or(b.TerminateAgainStatus, 204)
	b.ReservationFullStatus = cmp.Or(b.ReservationFullStatus, 400)
	b.TokenMismatchStatus = cmp.Or(b.TokenMismatchStatus, 400)
	b.CursorLifetime = cmp.Or(b.CursorLifetime, 5*time.Minute)
	b.ExpiredCursorStatus = cmp.Or(b.ExpiredCursorStatus, 400)
	b.NotReadyAfter = cmp.Or(b.NotReadyAfter, 2*time.Second)
	return b
}
