package ocisim

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// FaultKind is a way in which the cloud misbehaves.
type FaultKind string

// These faults strike every operation, unless a filter narrows them.
const (
	Throttle FaultKind = "throttle" // 429
	Outage   FaultKind = "outage"   // 503
	Hang     FaultKind = "hang"     // no effect and no answer, until the client gives up or the fault is cleared
	Denied   FaultKind = "denied"   // 404, as for a missing policy
	Slow     FaultKind = "slow"     // takes effect at once, and answers after Delay
)

// These faults strike calls that have succeeded: new launches, or the operation that the fault names.
const (
	LostReply        FaultKind = "lost-reply"         // the connection closes
	ErrorAfterLaunch FaultKind = "error-after-launch" // 500
)

// These faults strike launches only.
const (
	Limit            FaultKind = "limit"              // 400 LimitExceeded
	ZeroLimit        FaultKind = "zero-limit"         // 400 "Valid ratio range: 0 - 0"
	DailyLimit       FaultKind = "daily-limit"        // 400 LimitExceeded, naming no limit
	Quota            FaultKind = "quota"              // 400 QuotaExceeded
	NotPreemptible   FaultKind = "not-preemptible"    // 400 for a preemptible launch
	ShapeNotFound    FaultKind = "shape-not-found"    // 404 for a shape that is listed
	LateCapacity     FaultKind = "late-capacity"      // accepted, then the work request fails
	LateLimit        FaultKind = "late-limit"         // likewise
	LateQuota        FaultKind = "late-quota"         // likewise
	SubnetFull       FaultKind = "subnet-full"        // likewise
	NoJoin           FaultKind = "no-join"            // the instance runs, and no node appears
	PodSubnetFull    FaultKind = "pod-subnet-full"    // the node appears, and gets no pod addresses
	PodNetworkDenied FaultKind = "pod-network-denied" // likewise, because the cluster lacks a policy
	StuckPods        FaultKind = "stuck-pods"         // the node becomes Ready, and no pod on it starts or stops
)

// StuckStart strikes the start of a stopped instance, which is accepted and stays STARTING.
const StuckStart FaultKind = "stuck-start"

var anyOperationKinds = []FaultKind{Throttle, Outage, Hang, Denied, Slow, LostReply, ErrorAfterLaunch}

// FaultKinds lists every kind of fault.
func FaultKinds() []FaultKind {
	return append([]FaultKind{
		Limit, ZeroLimit, DailyLimit, Quota, NotPreemptible, ShapeNotFound,
		LateCapacity, LateLimit, LateQuota, SubnetFull, NoJoin, PodSubnetFull, PodNetworkDenied, StuckPods, StuckStart,
	}, anyOperationKinds...)
}

// Fault is one injected misbehaviour. A filter that is left out matches everything.
// A filter on shape, availability domain or capacity type confines it to launches.
type Fault struct {
	Kind         FaultKind    `json:"kind"`
	Shape        string       `json:"shape,omitempty"`
	AD           int          `json:"ad,omitempty"`
	CapacityType CapacityType `json:"capacityType,omitempty"`
	Operation    Operation    `json:"operation,omitempty"`
	// ID confines the fault to calls about the one resource with this OCID, such as an image.
	ID string `json:"id,omitempty"`
	// Count is how many calls the fault strikes. Zero means until it is cleared.
	Count int `json:"count,omitempty"`
	// Delay is how long a Slow answer takes.
	Delay time.Duration `json:"delay,omitempty"`
	// Regional makes a limit or quota name a regional limit instead of one per availability domain.
	Regional bool `json:"regional,omitempty"`
	// LimitName is the limit that a refusal names, in place of one of the shape's.
	LimitName string `json:"limitName,omitempty"`
	// Replays makes LostReply and ErrorAfterLaunch strike the repeats of a retry token too.
	Replays bool `json:"replays,omitempty"`
}

func (f Fault) pool() Pool { return Pool{Shape: f.Shape, AD: f.AD, CapacityType: f.CapacityType} }

func (f Fault) filtersLaunches() bool { return f.pool() != Pool{} }

func (f Fault) matches(c *call) bool {
	if !admits(f.Operation, c.op) || !admits(f.ID, c.id) {
		return false
	}
	spoils := f.Kind == LostReply || f.Kind == ErrorAfterLaunch
	if c.launch == nil {
		// The price list is another service, with faults of its own.
		return !f.filtersLaunches() && (f.Operation != "" || !spoils && c.op != GetPriceList)
	}
	if spoils && c.launch.Replayed && !f.Replays {
		return false
	}
	return f.pool().covers(c.launch.pool())
}

// AddFault injects a fault. It fails for one that could never strike.
func (s *Sim) AddFault(f Fault) error {
	defer s.lock()()
	if err := s.checkFault(f); err != nil {
		return err
	}
	if f.Kind == Slow && f.Delay <= 0 {
		return errors.New("a slow fault needs a delay above zero, such as 2s")
	}
	s.faults = append(s.faults, &f)
	return nil
}

func (s *Sim) checkFault(f Fault) error {
	elsewhere := f.Operation != "" && f.Operation != LaunchInstance
	switch {
	case !slices.Contains(FaultKinds(), f.Kind):
		return fmt.Errorf("unknown fault %q: use one of %v", f.Kind, FaultKinds())
	case f.Operation != "" && !slices.Contains(Operations(), f.Operation):
		return fmt.Errorf("unknown operation %q: use one of %v", f.Operation, Operations())
	case f.Kind == StuckStart && (f.Operation != "" || f.filtersLaunches()):
		return fmt.Errorf("the fault %s strikes every start: leave the operation and the filters out", f.Kind)
	case elsewhere && !slices.Contains(anyOperationKinds, f.Kind):
		return fmt.Errorf("the fault %s strikes launches only: leave the operation out", f.Kind)
	case elsewhere && f.filtersLaunches():
		return fmt.Errorf("%s has no shape, availability domain or capacity type: leave those filters out", f.Operation)
	case f.ID != "" && (f.filtersLaunches() || !slices.Contains(anyOperationKinds, f.Kind)):
		return errors.New("a launch is about no existing resource: leave the ID out")
	case f.Count < 0:
		return fmt.Errorf("the count is %d: it must be above zero, or left out", f.Count)
	case f.Regional && f.AD != 0:
		return errors.New("a regional limit binds every availability domain: leave one of the two out")
	}
	return s.checkPool(f.pool())
}

// ClearFaults removes the faults of the given kinds, or all, and ends the calls that they hold.
func (s *Sim) ClearFaults(kinds ...FaultKind) {
	defer s.lock()()
	s.faults = slices.DeleteFunc(s.faults, func(f *Fault) bool { return len(kinds) == 0 || slices.Contains(kinds, f.Kind) })
	if len(kinds) == 0 || slices.Contains(kinds, Hang) {
		s.endHangs()
	}
}

// RemoveFaults removes the faults that have each value which the filter sets, and counts them.
func (s *Sim) RemoveFaults(filter Fault) (int, error) {
	defer s.lock()()
	checked := filter
	checked.Kind = cmp.Or(filter.Kind, Hang) // Any kind that takes every filter will do.
	if err := s.checkFault(checked); err != nil {
		return 0, err
	}
	before := len(s.faults)
	s.faults = slices.DeleteFunc(s.faults, func(f *Fault) bool {
		return admits(filter.Kind, f.Kind) && filter.pool().covers(f.pool()) &&
			admits(filter.Operation, f.Operation) && admits(filter.ID, f.ID)
	})
	if admits(filter.Kind, Hang) {
		s.endHangs()
	}
	return before - len(s.faults), nil
}

func (s *Sim) endHangs() {
	close(s.unhang)
	s.unhang = make(chan struct{})
}

// SetThrottle allows burst calls at once and perSecond after that, over all operations, and answers
// the rest with 429. A burst of zero lifts it.
func (s *Sim) SetThrottle(burst int, perSecond float64) {
	defer s.lock()()
	s.bucket = nil
	if burst > 0 {
		s.bucket = rate.NewLimiter(rate.Limit(perSecond), burst)
	}
}

// takeFault returns the oldest fault of the kinds that strikes the call, and counts the strike.
func (s *Sim) takeFault(c *call, kinds ...FaultKind) *Fault {
	for i, f := range s.faults {
		if !slices.Contains(kinds, f.Kind) || !f.matches(c) {
			continue
		}
		if f.Count == 1 {
			s.faults = slices.Delete(s.faults, i, i+1)
		}
		f.Count = max(f.Count-1, 0)
		return f
	}
	return nil
}

// intercept answers a call before it takes effect. The outcome is empty if the call goes through.
func (s *Sim) intercept(c *call) (reply, Outcome) {
	if s.bucket != nil && c.op != GetPriceList && !s.bucket.Allow() {
		return tooManyRequests(), Outcome(Throttle)
	}
	if !s.authorized(c) {
		return notFound(), Outcome(Denied)
	}
	f := s.takeFault(c, Throttle, Outage, Hang, Denied)
	if f == nil {
		return pass, ""
	}
	r := notFound()
	switch f.Kind {
	case Throttle:
		r = tooManyRequests()
	case Outage:
		r = refuse(http.StatusServiceUnavailable, "ServiceUnavailable", "The service is currently unavailable.")
	case Hang:
		r = reply{hang: s.unhang, drop: true}
	}
	return r, Outcome(f.Kind)
}

// spoil loses or replaces the answer of a call that has taken effect.
func (s *Sim) spoil(c *call, r reply) (reply, Outcome) {
	if r.refused() {
		return r, ""
	}
	f := s.takeFault(c, LostReply, ErrorAfterLaunch)
	switch {
	case f == nil:
		return r, ""
	case f.Kind == LostReply:
		return reply{drop: true}, Outcome(f.Kind)
	}
	return refuse(http.StatusInternalServerError, "InternalError", "Internal error occurred"), Outcome(f.Kind)
}

// limitName picks the limit that a fault blames.
func (f Fault) limitName(shape Shape) string {
	if f.LimitName != "" {
		return f.LimitName
	}
	name := "default-shape"
	for _, n := range slices.Backward(shape.QuotaNames) {
		if !strings.Contains(n, "-memory-") && !regional(n) {
			name = n
		}
	}
	if f.Regional {
		return strings.TrimSuffix(strings.TrimSuffix(name, "-count"), "-ad") + "-regional-count"
	}
	return name
}

func admits[T comparable](filter, value T) bool {
	var zero T
	return filter == zero || filter == value
}
