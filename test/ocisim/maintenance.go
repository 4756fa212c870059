package ocisim

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/samber/lo"
)

// MaintenanceState is the state of a maintenance event.
type MaintenanceState string

// The states that simulated maintenance passes through.
const (
	MaintenanceScheduled MaintenanceState = "SCHEDULED"
	MaintenanceStarted   MaintenanceState = "STARTED"
	MaintenanceSucceeded MaintenanceState = "SUCCEEDED"
	MaintenanceCanceled  MaintenanceState = "CANCELED"
)

// MaintenanceAction is what OCI does to the instance when the window starts.
type MaintenanceAction string

// The maintenance actions.
const (
	RebootMigration MaintenanceAction = "REBOOT_MIGRATION"
	TerminateAction MaintenanceAction = "TERMINATE"
	StopAction      MaintenanceAction = "STOP"
	NoAction        MaintenanceAction = "NONE"
)

// Maintenance is one maintenance event.
type Maintenance struct {
	InstanceID string    `json:"instanceID"`
	Start      time.Time `json:"start"`
	// HardDue is the latest start that a reschedule may ask for. Zero means none.
	HardDue       time.Time `json:"hardDue,omitzero"`
	CanReschedule bool      `json:"canReschedule"`
	// Action defaults to RebootMigration, and to TerminateAction for a spot instance.
	Action MaintenanceAction `json:"action,omitempty"`

	// The simulator sets the rest. Postponed counts the reschedules that came through the API.
	ID        string           `json:"id,omitempty"`
	State     MaintenanceState `json:"state,omitempty"`
	Created   time.Time        `json:"created,omitzero"`
	Postponed int              `json:"postponed,omitempty"`
	version   int
}

// ScheduleMaintenance announces maintenance, carries it out at its start, and returns the event's OCID.
// For an instance that already has a scheduled event, it changes that event.
func (s *Sim) ScheduleMaintenance(spec Maintenance) (id string, err error) {
	if !slices.Contains([]MaintenanceAction{"", RebootMigration, TerminateAction, StopAction, NoAction}, spec.Action) {
		return "", fmt.Errorf("unknown maintenance action %q: use REBOOT_MIGRATION, TERMINATE, STOP or NONE", spec.Action)
	}
	if spec.Start.IsZero() || !spec.HardDue.IsZero() && spec.HardDue.Before(spec.Start) {
		return "", errors.New("maintenance needs a start, no later than its hard due date")
	}
	err = s.withLive(spec.InstanceID, func(in *instance) {
		m := s.scheduled(in.ID)
		if m == nil {
			m = &Maintenance{ID: s.newID("instancemaintenanceevent"), InstanceID: in.ID, State: MaintenanceScheduled, Created: time.Now()}
			s.maintenance = append(s.maintenance, m)
		}
		m.HardDue, m.CanReschedule, m.Action = spec.HardDue, spec.CanReschedule, cmp.Or(spec.Action, RebootMigration)
		if spec.Action == "" && in.CapacityType == Spot {
			m.Action = TerminateAction
		}
		s.moveMaintenance(m, spec.Start)
		id = m.ID
	})
	return id, err
}

// RescheduleMaintenance moves an instance's scheduled event as OCI itself might, past its hard due date too.
func (s *Sim) RescheduleMaintenance(instanceID string, start time.Time) error {
	return s.withScheduled(instanceID, func(m *Maintenance) {
		if !m.HardDue.IsZero() && start.After(m.HardDue) {
			m.HardDue = start
		}
		s.moveMaintenance(m, start)
	})
}

// CancelMaintenance cancels an instance's scheduled event.
func (s *Sim) CancelMaintenance(instanceID string) error {
	return s.withScheduled(instanceID, func(m *Maintenance) { s.setMaintenance(m, MaintenanceCanceled, "") })
}

func (s *Sim) withScheduled(instanceID string, f func(*Maintenance)) error {
	defer s.lock()()
	m := s.scheduled(instanceID)
	if m == nil {
		return fmt.Errorf("instance %q has no scheduled maintenance", instanceID)
	}
	f(m)
	return nil
}

func (s *Sim) scheduled(instanceID string) *Maintenance {
	m, _ := lo.Find(s.maintenance, func(m *Maintenance) bool { return m.InstanceID == instanceID && m.State == MaintenanceScheduled })
	return m
}

func (s *Sim) dropMaintenance(in *instance) {
	if m := s.scheduled(in.ID); m != nil {
		s.setMaintenance(m, MaintenanceCanceled, "")
	}
}

func (s *Sim) moveMaintenance(m *Maintenance, start time.Time) {
	m.Start = start
	s.setMaintenance(m, MaintenanceScheduled, "")
	version, in := m.version, s.byID[m.InstanceID]
	s.after(time.Until(start), func() {
		if m.version != version {
			return
		}
		s.setMaintenance(m, MaintenanceStarted, ".begin")
		switch m.Action {
		case TerminateAction:
			s.terminate(in, ByMaintenance)
		case StopAction:
			s.stop(in)
		case RebootMigration:
			s.restart(in, Stopping)
		}
		s.after(s.boot, func() { s.setMaintenance(m, MaintenanceSucceeded, ".end") })
	})
}

// eventActions are the spellings of the event, which differ from the API's.
var eventActions = map[MaintenanceAction]string{RebootMigration: "REBOOT_MIGRATE", TerminateAction: "TERMINATE", StopAction: "STOP", NoAction: "None"}

func (s *Sim) setMaintenance(m *Maintenance, state MaintenanceState, eventSuffix string) {
	in := s.byID[m.InstanceID]
	m.State, in.rebootDue = state, time.Time{}
	m.version++
	if state == MaintenanceScheduled && m.Action == RebootMigration {
		in.rebootDue = m.Start
	}
	s.emit(event("instancemaintenance"+eventSuffix, in.Instance, m.ID, time.Now(), object{
		"instanceId": in.ID, "lifecycleState": state, "maintenanceCategory": m.category(), "maintenanceReason": "HARDWARE_REPLACEMENT",
		"canReschedule": m.CanReschedule, "description": "The host needs maintenance.", "instanceAction": eventActions[m.Action],
		"alternativeResolutionActions": []string{"REBOOT_MIGRATE", "TERMINATE"}, "timeWindowStart": stamp(m.Start),
		"startWindowDuration": "P1D", "estimatedDuration": "PT1H", "correlationToken": m.ID, "schemaVersion": 1,
	}))
}

func (m *Maintenance) category() string {
	if m.CanReschedule {
		return "FLEXIBLE"
	}
	return "MANDATORY"
}

func (s *Sim) wireMaintenance(m *Maintenance) object {
	return object{
		"id": m.ID, "instanceId": m.InstanceID, "compartmentId": s.byID[m.InstanceID].CompartmentID, "lifecycleState": m.State,
		"maintenanceCategory": m.category(), "maintenanceReason": "HARDWARE_REPLACEMENT", "instanceAction": m.Action,
		"alternativeResolutionActions": []string{"REBOOT_MIGRATION", "TERMINATE"}, "canReschedule": m.CanReschedule, "createdBy": "SYSTEM",
		"timeWindowStart": stamp(m.Start), "timeHardDueDate": stamp(m.HardDue), "timeCreated": stamp(m.Created),
		"startWindowDuration": "P1D", "estimatedDuration": "PT1H", "description": "The host needs maintenance.", "correlationToken": m.ID,
	}
}

func (s *Sim) listInstanceMaintenanceEvents(c *call) reply {
	// A bound that is left out parses as the zero time.
	from, _ := time.Parse(time.RFC3339, c.query.Get("timeWindowStartGreaterThanOrEqualTo"))
	to, _ := time.Parse(time.RFC3339, c.query.Get("timeWindowStartLessThanOrEqualTo"))
	var items []object
	for _, m := range s.maintenance {
		if c.wants("compartmentId", s.byID[m.InstanceID].CompartmentID) && c.wants("instanceId", m.InstanceID) && c.wants("lifecycleState", string(m.State)) &&
			c.wants("instanceAction", string(m.Action)) && c.wants("correlationToken", m.ID) && !m.Start.Before(from) && (to.IsZero() || !m.Start.After(to)) {
			items = append(items, s.wireMaintenance(m))
		}
	}
	return list(s, c, items)
}

func (s *Sim) updateInstanceMaintenanceEvent(c *call) reply {
	m, found := lo.Find(s.maintenance, func(m *Maintenance) bool { return m.ID == c.id })
	if !found {
		return notFound()
	}
	var update struct{ TimeWindowStart time.Time }
	for _, r := range []reply{c.decode(&update), checkETag(c, m.version)} {
		if r.refused() {
			return r
		}
	}
	switch start := update.TimeWindowStart; {
	case m.State != MaintenanceScheduled:
		return refuse(http.StatusConflict, "Conflict", "The maintenance event is %s", m.State)
	case !m.CanReschedule:
		return invalid("The maintenance event cannot be rescheduled")
	case start.Before(time.Now()) || !m.HardDue.IsZero() && start.After(m.HardDue):
		return invalid("timeWindowStart must be in the future and no later than timeHardDueDate")
	}
	m.Postponed++
	s.moveMaintenance(m, update.TimeWindowStart)
	work := s.newWorkRequest("UpdateInstanceMaintenanceEvent", s.byID[m.InstanceID])
	work.finish("SUCCEEDED")
	return reply{status: http.StatusAccepted}.with("opc-work-request-id", work.id)
}
