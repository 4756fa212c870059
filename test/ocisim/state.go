package ocisim

import (
	"maps"
	"slices"
	"time"
)

// Outcome is how a launch call ended: one of the constants, or the [FaultKind] that struck it.
// A failure after acceptance replaces Accepted when it happens.
type Outcome string

// The outcomes that need no injected fault. A real limit gives "limit" and a really full subnet "subnet-full".
const (
	Accepted        Outcome = "accepted"
	OutOfCapacity   Outcome = "out-of-capacity"
	Invalid         Outcome = "invalid"
	BadToken        Outcome = "bad-token"
	ReservationFull Outcome = "reservation-full"
	VNICError       Outcome = "vnic-error"
)

// Launch is one LaunchInstance call.
type Launch struct {
	Time         time.Time    `json:"time"`
	Shape        string       `json:"shape"`
	OCPUs        float64      `json:"ocpus"`
	MemoryGB     float64      `json:"memoryGB"`
	AD           int          `json:"ad"`
	CapacityType CapacityType `json:"capacityType"`
	Outcome      Outcome      `json:"outcome"`
	// FaultDomain is the one that the call named, or 0.
	FaultDomain int    `json:"faultDomain,omitempty"`
	Name        string `json:"name,omitempty"`
	Message     string `json:"message,omitempty"`
	InstanceID  string `json:"instanceID,omitempty"`
	// Replayed marks the repeat of a retry token, which creates nothing.
	Replayed bool           `json:"replayed,omitempty"`
	Request  *LaunchRequest `json:"-"`
}

func (l *Launch) pool() Pool { return Pool{l.Shape, l.AD, l.CapacityType, l.FaultDomain} }

// State is a snapshot of the cloud.
type State struct {
	// Instances and Launches are in order of arrival. Terminated instances stay.
	Instances []Instance `json:"instances"`
	Launches  []Launch   `json:"launches"`
	// Calls counts authenticated calls, and Throttled those that were answered with 429.
	Calls       map[Operation]int `json:"calls"`
	Throttled   int               `json:"throttled"`
	Faults      []Fault           `json:"faults"`
	Maintenance []Maintenance     `json:"maintenance"`
	Volumes     []Volume          `json:"volumes,omitempty"`
}

// State returns a snapshot of the cloud.
func (s *Sim) State() State {
	defer s.lock()()
	instances := make([]Instance, len(s.instances))
	for i, in := range s.instances {
		instances[i] = in.Instance
		instances[i].HourlyCost = s.hourlyCost(in)
	}
	return State{
		Instances: instances, Launches: values(s.launches), Calls: maps.Clone(s.calls), Throttled: s.throttled,
		Faults: values(s.faults), Maintenance: values(s.maintenance), Volumes: values(s.volumes),
	}
}

// ResetCounts forgets the launch history and the call counts.
func (s *Sim) ResetCounts() {
	defer s.lock()()
	s.launches, s.calls, s.throttled = nil, map[Operation]int{}, 0
}

func values[T any](pointers []*T) []T {
	items := make([]T, len(pointers))
	for i, p := range pointers {
		items[i] = *p
	}
	return items
}

// Live returns the instances that were launched through the API and are not terminating or terminated.
func (st State) Live() []Instance {
	return slices.DeleteFunc(slices.Clone(st.Instances), func(in Instance) bool { return in.Foreign || !in.Alive() })
}

// Failed returns the launch calls whose outcome is not Accepted.
func (st State) Failed() []Launch {
	return slices.DeleteFunc(slices.Clone(st.Launches), func(l Launch) bool { return l.Outcome == Accepted })
}

// TotalCalls returns the number of calls of all operations.
func (st State) TotalCalls() (total int) {
	for _, n := range st.Calls {
		total += n
	}
	return total
}
