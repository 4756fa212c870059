package ocisim

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// instanceAction changes an instance's power. Unlike a launch it has no work request, so only the state tells how it went.
func (s *Sim) instanceAction(c *call) reply {
	in, action := s.byID[c.id], strings.ToUpper(c.query.Get("action"))
	switch {
	case in == nil:
		return notFound()
	case in.CapacityType == Spot:
		return invalid("Action %s is not supported for preemptible instances", action)
	}
	token := "action/" + c.header.Get("opc-retry-token")
	if s.tokens[token].instance == in {
		return in.reply()
	}
	if r := checkETag(c, in.version); r.refused() {
		return r
	}
	if in.State != Running && in.State != Stopped {
		return busy(in)
	}
	if r := s.act(c, in, action); r.refused() {
		return r
	}
	if c.header.Get("opc-retry-token") != "" {
		s.tokens[token] = tokenUse{instance: in}
	}
	in.Actions = append(slices.Clip(in.Actions), action)
	return in.reply()
}

func (s *Sim) act(c *call, in *instance, action string) reply {
	switch action {
	case "START":
		if in.State == Stopped {
			return s.startStopped(c, in)
		}
	case "STOP", "SOFTSTOP":
		if in.State == Running {
			s.stop(in)
		}
	case "REBOOTMIGRATE":
		s.dropMaintenance(in)
		s.restart(in, Stopping)
	case "RESET", "SOFTRESET", "DIAGNOSTICREBOOT", "SENDDIAGNOSTICINTERRUPT":
		s.restart(in, Stopping)
	default:
		return invalid("Invalid action: %q", action)
	}
	return pass
}

// stop frees the instance's host. It keeps its addresses, its volumes and its share of the service limits.
func (s *Sim) stop(in *instance) {
	// cloud-init runs user data once, so a first boot that is cut short never joins.
	in.noJoin = in.noJoin || in.Boots == 0
	in.rebootDue = time.Time{}
	s.powerOff(in, Stopping)
	s.whilePowerHolds(in, s.behave().TerminateDelay, func() {
		in.leaveHost()
		s.powerOff(in, Stopped)
	})
}

// startStopped needs a host in the instance's own fault domain, unless a reservation has kept one.
func (s *Sim) startStopped(c *call, in *instance) reply {
	var shortage verdict
	if in.ReservationID == "" {
		shortage = s.takeHost(in)
	}
	if shortage.outcome != "" && !s.behaviours.LateCapacityErrors {
		return shortage.reply
	}
	s.powerOff(in, Starting)
	if s.takeFault(c, StuckStart) != nil {
		return pass
	}
	half := cmp.Or(s.start, s.boot/3) / 2
	s.whilePowerHolds(in, half, func() {
		if shortage.outcome != "" {
			s.powerOff(in, Stopped)
		} else {
			s.powerOn(in, half)
		}
	})
	return pass
}

// Stop stops a running instance, as someone at the console might.
func (s *Sim) Stop(id string) error { return s.withLive(id, s.stop) }
