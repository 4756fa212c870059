package ocisim

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
)

// CapacityType is how an instance is bought, in Karpenter's words.
type CapacityType string

// The capacity types.
const (
	Spot     CapacityType = "spot"
	OnDemand CapacityType = "on-demand"
	Reserved CapacityType = "reserved"
)

// Unlimited is the free capacity of a pool that never runs out, which every pool is at the start.
const Unlimited = math.MaxFloat64

// Pool selects capacity pools. A field that is left out matches everything.
type Pool struct {
	Shape        string       `json:"shape,omitempty"`
	AD           int          `json:"ad,omitempty"`
	CapacityType CapacityType `json:"capacityType,omitempty"`
	// FaultDomain gives one fault domain capacity of its own. Left out, the three share a pool.
	FaultDomain int `json:"faultDomain,omitempty"`
}

func (p Pool) covers(q Pool) bool {
	return (p.Shape == "" || strings.EqualFold(p.Shape, q.Shape)) && admits(p.AD, q.AD) &&
		admits(p.CapacityType, q.CapacityType) && admits(p.FaultDomain, q.FaultDomain)
}

func (s *Sim) checkPool(p Pool) error {
	switch {
	case p.Shape != "" && !slices.ContainsFunc(s.shapes, func(sh Shape) bool { return strings.EqualFold(sh.Name, p.Shape) }):
		return fmt.Errorf("unknown shape %q: name one without its size, such as %s", p.Shape, s.exampleShape())
	case p.AD < 0 || p.AD > s.ads:
		return fmt.Errorf("there is no availability domain %d: the region has %d", p.AD, s.ads)
	case p.FaultDomain < 0 || p.FaultDomain > faultDomains:
		return fmt.Errorf("there is no fault domain %d: use 1, 2 or 3", p.FaultDomain)
	case !slices.Contains([]CapacityType{"", Spot, OnDemand, Reserved}, p.CapacityType):
		return fmt.Errorf("unknown capacity type %q: use spot or on-demand", p.CapacityType)
	}
	return nil
}

func (s *Sim) exampleShape() string {
	if len(s.shapes) == 0 {
		return "VM.Standard.E5.Flex"
	}
	return s.shapes[0].Name
}

// capacityRule is one SetCapacity call. The newest rule that covers a pool decides.
type capacityRule struct {
	pools Pool
	free  float64
	drawn map[Pool]float64
}

// draw is capacity that an instance holds.
type draw struct {
	rule *capacityRule
	pool Pool
}

// SetCapacity gives each matching pool that many free OCPUs. Later launches use them up and give them
// back when they are terminated; instances that already run, and preempted ones, give nothing back.
func (s *Sim) SetCapacity(p Pool, freeOCPUs float64) error {
	defer s.lock()()
	if err := s.checkPool(p); err != nil {
		return err
	}
	if p.CapacityType == Reserved {
		return fmt.Errorf("%s capacity comes from reservations: use spot or on-demand", Reserved)
	}
	if freeOCPUs < 0 || math.IsNaN(freeOCPUs) {
		return fmt.Errorf("free OCPUs cannot be %v: give 0 or more", freeOCPUs)
	}
	s.capacity = slices.DeleteFunc(s.capacity, func(r *capacityRule) bool { return p.covers(r.pools) })
	s.capacity = append(s.capacity, &capacityRule{pools: p, free: freeOCPUs, drawn: map[Pool]float64{}})
	return nil
}

// findRoom picks a fault domain with room for the instance. It returns 0 if there is none.
func (s *Sim) findRoom(in *instance) (int, []draw) {
	types := []CapacityType{in.CapacityType}
	if s.behaviours.SharedCapacity {
		types = []CapacityType{Spot, OnDemand}
	}
	first := len(s.instances)
	if s.behaviours.FirstFaultDomain {
		first = 0
	}
	for i := range faultDomains {
		fd := (first+i)%faultDomains + 1
		if !admits(in.FaultDomain, fd) {
			continue
		}
		var draws []draw
		for _, t := range types {
			draws = append(draws, s.drawFrom(Pool{in.Shape, in.AD, t, fd})...)
		}
		if !slices.ContainsFunc(draws, func(d draw) bool { return d.rule.drawn[d.pool]+in.OCPUs > d.rule.free }) {
			return fd, draws
		}
	}
	return 0, nil
}

func (s *Sim) drawFrom(p Pool) []draw {
	for _, r := range slices.Backward(s.capacity) {
		if r.pools.covers(p) {
			p.FaultDomain = r.pools.FaultDomain
			return []draw{{r, p}}
		}
	}
	return nil
}

func (s *Sim) outOfCapacity(in *instance) reply {
	if s.behaviours.ConsoleCapacityWording {
		return refuse(http.StatusInternalServerError, "InternalError",
			"Out of capacity for shape %s in availability domain AD-%d. Create the instance in a different availability domain or try again later.", in.Shape, in.AD)
	}
	return refuse(http.StatusInternalServerError, "InternalError", "Out of host capacity.")
}
