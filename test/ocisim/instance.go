package ocisim

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// LifecycleState is the state of an instance.
type LifecycleState string

// The states that simulated instances pass through.
const (
	Provisioning LifecycleState = "PROVISIONING"
	Running      LifecycleState = "RUNNING"
	Starting     LifecycleState = "STARTING"
	Stopping     LifecycleState = "STOPPING"
	Stopped      LifecycleState = "STOPPED"
	Terminating  LifecycleState = "TERMINATING"
	Terminated   LifecycleState = "TERMINATED"
)

// Terminator is who or what ended an instance.
type Terminator string

// The terminators.
const (
	ByAPI           Terminator = "api"
	ByPreemption    Terminator = "preemption"
	ByMaintenance   Terminator = "maintenance"
	ByLaunchFailure Terminator = "launch-failure"
	ByKill          Terminator = "kill"
)

// Instance is a snapshot of one instance.
type Instance struct {
	ID            string            `json:"id"`
	Shape         string            `json:"shape"`
	OCPUs         float64           `json:"ocpus"`
	MemoryGB      float64           `json:"memoryGB"`
	AD            int               `json:"ad"`
	CapacityType  CapacityType      `json:"capacityType"`
	State         LifecycleState    `json:"state"`
	Name          string            `json:"name"`
	FaultDomain   int               `json:"faultDomain"`
	CompartmentID string            `json:"compartmentID"`
	SubnetID      string            `json:"subnetID,omitempty"`
	ImageID       string            `json:"imageID,omitempty"`
	ReservationID string            `json:"reservationID,omitempty"`
	WorkRequestID string            `json:"workRequestID,omitempty"`
	PrivateIP     string            `json:"privateIP,omitempty"`
	PublicIP      bool              `json:"publicIP,omitempty"`
	FreeformTags  map[string]string `json:"freeformTags,omitempty"`
	DefinedTags   DefinedTags       `json:"definedTags,omitempty"`
	Created       time.Time         `json:"created"`
	// SecondaryVNICs are those that a NativePodNetwork listed, once they are attached.
	SecondaryVNICs []SecondaryVNIC `json:"secondaryVNICs,omitempty"`
	// NodePoolID is set on an instance of a managed node pool.
	NodePoolID string `json:"nodePoolID,omitempty"`
	// Foreign marks an injected instance, which never becomes a node.
	Foreign bool `json:"foreign,omitempty"`

	TerminatedBy Terminator `json:"terminatedBy,omitempty"`
	TerminatedAt time.Time  `json:"terminatedAt,omitzero"`
	// TerminateCalls counts the TerminateInstance calls that reached the instance.
	TerminateCalls int `json:"terminateCalls,omitempty"`
	// PreemptAt is when an announced preemption ends the instance.
	PreemptAt time.Time `json:"preemptAt,omitzero"`
	// Boots counts finished boots, and Actions lists the InstanceAction calls.
	Boots   int      `json:"boots"`
	Actions []string `json:"actions,omitempty"`
	// HourlyCost is what the instance and its boot volume are billed at present, in USD. Only [Sim.State] sets it.
	HourlyCost float64 `json:"hourlyCost"`
	// Node is the name of the instance's Node, and JoinError the reason why it has none or is not Ready.
	Node      string `json:"node,omitempty"`
	JoinError string `json:"joinError,omitempty"`

	// Metadata and Request hold user data, so they stay out of JSON.
	Metadata map[string]string `json:"-"`
	Request  *LaunchRequest    `json:"-"`
}

// Alive reports whether the instance is neither terminating nor terminated.
func (in Instance) Alive() bool { return in.State != Terminating && in.State != Terminated }

func (in Instance) pool() Pool { return Pool{in.Shape, in.AD, in.CapacityType, in.FaultDomain} }

type instance struct {
	Instance
	shape     Shape
	image     Image
	draws     []draw
	subnets   []*subnet
	rebootDue time.Time
	version   int
	// power counts changes of power, so that the timers of an earlier boot do nothing.
	power            int
	booted           bool
	silent           bool
	downSince        time.Time
	noJoin           bool
	stuckPods        bool
	noPodAddresses   bool
	podNetworkDenied bool
	podAddresses     bool
	deletesVolumes   bool
	reservedSlot     int
}

func (s *Sim) register(in *instance) {
	in.ID = cmp.Or(in.ID, s.newID("instance"))
	if in.Created.IsZero() {
		in.Created = time.Now()
	}
	in.Name = cmp.Or(in.Name, "instance"+in.Created.Format("20060102150405"))
	s.instances = append(s.instances, in)
	s.byID[in.ID] = in
}

func (s *Sim) changed(in *instance) {
	in.version++
	if in.Foreign {
		return
	}
	for _, notify := range s.watchers {
		notify(in.ID)
	}
}

// powerOn makes the instance RUNNING now and finishes its boot after d.
func (s *Sim) powerOn(in *instance, d time.Duration) {
	in.State = Running
	s.changed(in)
	s.whilePowerHolds(in, d, func() {
		in.Boots++
		in.booted, in.silent = true, false
		s.changed(in)
	})
}

func (s *Sim) powerOff(in *instance, state LifecycleState) {
	if in.booted && !in.silent {
		in.downSince = time.Now()
	}
	in.power++
	in.State, in.booted = state, false
	s.changed(in)
}

func (s *Sim) whilePowerHolds(in *instance, d time.Duration, f func()) {
	power := in.power
	s.after(d, func() {
		if in.power == power {
			f()
		}
	})
}

func (s *Sim) restart(in *instance, through LifecycleState) {
	s.powerOff(in, through)
	boot := s.boot
	s.whilePowerHolds(in, boot/2, func() { s.powerOn(in, boot/2) })
}

func (s *Sim) terminate(in *instance, by Terminator) {
	if !in.Alive() {
		return
	}
	in.TerminatedBy, in.TerminatedAt = by, time.Now()
	s.powerOff(in, Terminating)
	s.dropMaintenance(in)
	s.after(s.behave().TerminateDelay, func() {
		// Preempted capacity went to someone else.
		if by != ByPreemption {
			in.leaveHost()
		}
		for _, subnet := range in.subnets {
			subnet.release(in)
		}
		in.State = Terminated
		s.endVolumes(in)
		s.changed(in)
	})
}

// Instance returns one instance.
func (s *Sim) Instance(id string) (Instance, bool) {
	defer s.lock()()
	if in := s.byID[id]; in != nil {
		return in.Instance, true
	}
	return Instance{}, false
}

// Inject adds an instance that someone else launched and returns its OCID. Fields left empty get defaults:
// a running on-demand instance of 1 OCPU, created an hour ago.
func (s *Sim) Inject(template Instance) string {
	return s.InjectMany(1, func(int) Instance { return template })[0]
}

// InjectMany is Inject for n instances. The template function must not call the simulator.
func (s *Sim) InjectMany(n int, template func(i int) Instance) []string {
	defer s.lock()()
	ids := make([]string, n)
	for i := range ids {
		in := &instance{Instance: template(i)}
		in.Foreign, in.Request = true, &LaunchRequest{}
		in.Shape, in.CompartmentID = cmp.Or(in.Shape, s.exampleShape()), cmp.Or(in.CompartmentID, CompartmentID)
		in.OCPUs, in.MemoryGB = cmp.Or(in.OCPUs, 1), cmp.Or(in.MemoryGB, 8)
		in.AD, in.FaultDomain = cmp.Or(in.AD, 1), cmp.Or(in.FaultDomain, 1)
		in.CapacityType, in.State = cmp.Or(in.CapacityType, OnDemand), cmp.Or(in.State, Running)
		in.Created = cmp.Or(in.Created, time.Now().Add(-time.Hour))
		in.shape, _ = s.shape(in.Shape)
		s.register(in)
		ids[i] = in.ID
	}
	return ids
}

// ErrNoInstance means that an OCID names no live instance.
var ErrNoInstance = errors.New("no such live instance")

func (s *Sim) withLive(id string, f func(*instance)) error {
	defer s.lock()()
	in := s.byID[id]
	if in == nil || !in.Alive() {
		return fmt.Errorf("%w: %q", ErrNoInstance, id)
	}
	f(in)
	return nil
}

// Kill terminates an instance without notice, as someone at the console might.
func (s *Sim) Kill(id string) error {
	return s.withLive(id, func(in *instance) { s.terminate(in, ByKill) })
}

// SetNodeReady silences or revives the kubelet of an instance that keeps running. A reboot revives it too.
func (s *Sim) SetNodeReady(id string, ready bool) error {
	return s.withLive(id, func(in *instance) {
		in.silent, in.downSince = !ready, time.Time{}
		s.changed(in)
	})
}
