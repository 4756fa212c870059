package ocisim

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

const eventPrefix = "com.oraclecloud.computeapi."

// DefaultNotice is the time that OCI gives between a preemption event and the termination.
const DefaultNotice = 2 * time.Minute

// Preemption selects live spot instances to reclaim. A filter that is left out matches everything.
type Preemption struct {
	InstanceID string `json:"instanceID,omitempty"`
	Shape      string `json:"shape,omitempty"`
	AD         int    `json:"ad,omitempty"`
	// Notice is the time from the event to the termination. Zero terminates at once.
	Notice time.Duration `json:"notice"`
	// LoseEvent publishes no event.
	LoseEvent bool `json:"loseEvent,omitempty"`
}

// Preempt announces the end of the matching spot instances, terminates them after the notice, and returns their OCIDs.
func (s *Sim) Preempt(p Preemption) ([]string, error) {
	defer s.lock()()
	pool := Pool{Shape: p.Shape, AD: p.AD, CapacityType: Spot}
	if err := s.checkPool(pool); err != nil {
		return nil, err
	}
	switch named := s.byID[p.InstanceID]; {
	case p.Notice < 0:
		return nil, errors.New("the notice cannot be negative")
	case p.InstanceID != "" && (named == nil || !named.Alive()):
		return nil, fmt.Errorf("%w: %q", ErrNoInstance, p.InstanceID)
	case named != nil && named.CapacityType != Spot:
		return nil, fmt.Errorf("instance %s is %s: only spot instances are preempted", named.ID, named.CapacityType)
	}
	var ids []string
	for _, in := range s.instances {
		if !in.Alive() || !admits(p.InstanceID, in.ID) || !pool.covers(in.pool()) {
			continue
		}
		ids = append(ids, in.ID)
		if at := time.Now().Add(p.Notice); in.PreemptAt.IsZero() || at.Before(in.PreemptAt) {
			in.PreemptAt = at
		}
		if !p.LoseEvent {
			s.emit(PreemptionEvent(in.Instance, time.Now()))
		}
		s.after(p.Notice, func() { s.terminate(in, ByPreemption) })
	}
	return ids, nil
}

// PreemptionEvent returns the message that announces an instance's preemption, for use with [Sim.Publish].
func PreemptionEvent(in Instance, at time.Time) []byte {
	return event("instancepreemptionaction", in, in.ID, at, object{"preemptionAction": "TERMINATE"})
}

func event(kind string, in Instance, resourceID string, at time.Time, details object) []byte {
	data, _ := json.Marshal(object{ // The values are strings, numbers and booleans.
		"eventType": eventPrefix + kind, "cloudEventsVersion": "0.1", "eventTypeVersion": "2.0", "source": "ComputeApi",
		"eventTime": stamp(at), "contentType": "application/json", "eventID": rand.Text(), "extensions": object{"compartmentId": in.CompartmentID},
		"data": object{
			"compartmentId": in.CompartmentID, "compartmentName": "lab", "resourceName": in.Name, "resourceId": resourceID,
			"availabilityDomain": ADName(in.AD), "additionalDetails": details,
		},
	})
	return data
}

// emit delivers an event as an Events rule would.
func (s *Sim) emit(value []byte) {
	duplicate := s.behaviours.DuplicateEvents
	deliver := func() {
		s.stream.messages = append(s.stream.messages, message{value, time.Now()})
		if duplicate {
			s.stream.messages = append(s.stream.messages, message{value, time.Now()})
		}
	}
	if delay := s.behaviours.EventDelay; delay > 0 {
		s.after(delay, deliver)
		return
	}
	deliver()
}
