package ocisim

import (
	"cmp"
	"crypto/sha256"
	"net/http"
	"slices"
	"time"
)

const maxRetryToken = 64

// tokenUse is what a retry token stands for: an instance or a refusal.
type tokenUse struct {
	body     [sha256.Size]byte
	instance *instance
	refusal  verdict
}

// verdict is a failure and its name in the launch history. The zero value is none.
type verdict struct {
	outcome Outcome
	reply   reply
}

// recordLaunch enters the call into the history before any fault can strike it.
func (s *Sim) recordLaunch(c *call) reply {
	c.request = &LaunchRequest{Raw: c.body, RetryToken: c.header.Get("opc-retry-token")}
	r := c.decode(c.request)
	c.launch = s.describeLaunch(c.request)
	c.launch.Message = r.message()
	s.launches = append(s.launches, c.launch)
	return r
}

func (s *Sim) describeLaunch(request *LaunchRequest) *Launch {
	shape, _ := s.shape(request.Shape)
	launch := &Launch{
		Time: time.Now(), Shape: request.Shape, AD: s.adNumber(request.AvailabilityDomain),
		FaultDomain: faultDomainNumber(request.FaultDomain), CapacityType: request.capacityType(),
		Name: request.DisplayName, Outcome: Invalid, Request: request,
	}
	launch.OCPUs, launch.MemoryGB = request.size(shape)
	return launch
}

func (s *Sim) launchInstance(c *call) reply {
	in, v := s.replay(c)
	if in == nil && v.outcome == "" {
		in, v = s.launch(c)
		if token := c.request.RetryToken; token != "" && (in != nil || s.behaviours.TokenReplaysError) {
			s.tokens[token] = tokenUse{sha256.Sum256(c.body), in, v}
		}
	}
	if in == nil {
		c.launch.Outcome, c.launch.Message = v.outcome, v.reply.message()
		return v.reply
	}
	c.launch.Outcome, c.launch.InstanceID = Accepted, in.ID
	return in.reply().with("opc-work-request-id", in.WorkRequestID)
}

// replay answers a retry token that was seen before. Both results are zero for a new launch.
func (s *Sim) replay(c *call) (*instance, verdict) {
	if len(c.request.RetryToken) > maxRetryToken {
		return nil, verdict{Invalid, invalid("opc-retry-token size must be between 1 and %d", maxRetryToken)}
	}
	use, seen := s.tokens[c.request.RetryToken]
	b := s.behave()
	gone := use.instance != nil && !use.instance.Alive()
	if !seen || gone && b.TokenAfterTermination == TokenLaunchesAgain {
		return nil, verdict{}
	}
	c.launch.Replayed = true
	switch {
	case use.body != sha256.Sum256(c.body):
		return nil, verdict{BadToken, refuse(b.TokenMismatchStatus, codeFor(b.TokenMismatchStatus), "The retry token was used with a different request.")}
	case gone && b.TokenAfterTermination == TokenInvalidated:
		return nil, verdict{BadToken, refuse(http.StatusConflict, "InvalidatedRetryToken",
			"The provided retry token was used in an earlier request that resulted in a system update, but a subsequent operation invalidated the token.")}
	}
	return use.instance, use.refusal
}

// codeFor gives the usual error code of a status that Behaviours chose.
func codeFor(status int) string {
	return cmp.Or(map[int]string{http.StatusNotFound: "NotAuthorizedOrNotFound", http.StatusConflict: "Conflict"}[status], "InvalidParameter")
}

func (s *Sim) launch(c *call) (*instance, verdict) {
	req := c.request
	in := &instance{Instance: Instance{
		Name: req.DisplayName, CompartmentID: req.CompartmentID, Shape: req.Shape, OCPUs: c.launch.OCPUs, MemoryGB: c.launch.MemoryGB,
		AD: c.launch.AD, FaultDomain: c.launch.FaultDomain, CapacityType: c.launch.CapacityType, State: Provisioning,
		ImageID: req.SourceDetails.ImageID, SubnetID: req.CreateVnicDetails.SubnetID,
		FreeformTags: req.FreeformTags, DefinedTags: req.DefinedTags, Metadata: req.Metadata, Request: req,
	}}
	in.shape, _ = s.shape(in.Shape)
	in.image, _ = s.image(in.ImageID)
	if r := s.validate(in); r.refused() {
		return nil, verdict{Invalid, r}
	}
	if v := s.refusalByFault(c, in); v.outcome != "" {
		return nil, v
	}
	if r := s.checkLimits(in); r.refused() {
		return nil, verdict{Outcome(Limit), r}
	}
	late := s.place(in)
	if late.outcome == OutOfCapacity && s.behaviours.LateCapacityErrors {
		late.outcome = Outcome(LateCapacity)
	} else if late.outcome != "" {
		return nil, late
	}
	if late.outcome == "" {
		late = s.lateFault(c, in)
	}
	if late.outcome == "" {
		late = s.attachVNIC(in)
	}
	s.accept(c, in, late)
	return in, verdict{}
}

func (s *Sim) refusalByFault(c *call, in *instance) verdict {
	kinds := []FaultKind{Limit, ZeroLimit, DailyLimit, Quota, ShapeNotFound}
	if in.CapacityType == Spot {
		kinds = append(kinds, NotPreemptible)
	}
	return s.faultVerdict(s.takeFault(c, kinds...), in)
}

func (s *Sim) lateFault(c *call, in *instance) verdict {
	return s.faultVerdict(s.takeFault(c, LateCapacity, LateLimit, LateQuota, SubnetFull), in)
}

func (s *Sim) faultVerdict(f *Fault, in *instance) verdict {
	if f == nil {
		return verdict{}
	}
	var r reply
	switch f.Kind {
	case Limit, LateLimit:
		r = limitExceeded(f.limitName(in.shape))
	case Quota, LateQuota:
		r = quotaExceeded(f.limitName(in.shape), in.OCPUs)
	case ZeroLimit:
		r = badRatio(in, 0, 0)
	case DailyLimit:
		r = refuse(http.StatusBadRequest, "LimitExceeded", "You have reached your daily resource creation limit")
	case ShapeNotFound:
		r = shapeNotFound(in.Shape)
	case NotPreemptible:
		r = notPreemptible(in.Shape)
	case SubnetFull:
		r = s.subnet(in.SubnetID).full()
	default:
		r = s.outOfCapacity(in)
	}
	return verdict{Outcome(f.Kind), r}
}

// place finds the instance a host, in a reservation or in its pool.
func (s *Sim) place(in *instance) verdict {
	if v := s.reserve(in); v.outcome != "" || in.ReservationID != "" {
		return v
	}
	return s.takeHost(in)
}

// takeHost draws the instance's capacity from its pool.
func (s *Sim) takeHost(in *instance) verdict {
	fd, draws := s.findRoom(in)
	if group, _ := s.group(in.Request.groupID()); fd == 0 || group.Full {
		return verdict{OutOfCapacity, s.outOfCapacity(in)}
	}
	in.FaultDomain, in.draws = fd, draws
	for _, d := range draws {
		d.rule.drawn[d.pool] += in.OCPUs
	}
	return verdict{}
}

// leaveHost gives the instance's capacity back.
func (in *instance) leaveHost() {
	for _, d := range in.draws {
		d.rule.drawn[d.pool] -= in.OCPUs
	}
	in.draws = nil
}

func vnicError(format string, args ...any) reply {
	return refuse(http.StatusBadRequest, "vcn-error", "A problem occurred while preparing the instance's VNIC.\n("+format+")", args...)
}

func (s *Sim) attachVNIC(in *instance) verdict {
	subnet, vnic := s.subnet(in.SubnetID), in.Request.CreateVnicDetails
	if !admits(subnet.AD, in.AD) {
		return verdict{VNICError, vnicError("Subnet %s is in availability domain %s, not %s", subnet.ID, ADName(subnet.AD), ADName(in.AD))}
	}
	if name := vnic.HostnameLabel; name != "" && slices.ContainsFunc(s.instances, func(o *instance) bool {
		return o.Alive() && o.SubnetID == in.SubnetID && o.Request.CreateVnicDetails.HostnameLabel == name
	}) {
		return verdict{VNICError, vnicError("Hostname %s is already used in subnet %s", name, subnet.ID)}
	}
	if subnet.free() < 1 {
		return verdict{Outcome(SubnetFull), subnet.full()}
	}
	in.PrivateIP = s.takeAddress(subnet, in)
	in.subnets = append(in.subnets, subnet)
	in.PublicIP = subnet.Public && (vnic.AssignPublicIP == nil || *vnic.AssignPublicIP)
	return verdict{}
}

// accept creates the instance and its work request, which ends with the late failure if there is one.
func (s *Sim) accept(c *call, in *instance, late verdict) {
	in.FaultDomain = cmp.Or(in.FaultDomain, 1)
	s.register(in)
	s.makeVolumes(in)
	work := s.newWorkRequest("LaunchInstance", in)
	in.WorkRequestID = work.id
	in.noJoin = late.outcome == "" && (s.takeFault(c, NoJoin) != nil || s.subnet(in.SubnetID).IPv6Only != HasIPv4 || !s.mayJoin(in) || !s.reachesAPIServer(in))
	in.stuckPods = late.outcome == "" && s.takeFault(c, StuckPods) != nil
	in.noPodAddresses = late.outcome == "" && s.takeFault(c, PodSubnetFull) != nil
	in.podNetworkDenied = late.outcome == "" && s.takeFault(c, PodNetworkDenied) != nil
	boot := s.boot + s.bootStep*time.Duration(len(s.instances)%3)
	provisioning := boot / 2
	if in.bareMetal() {
		provisioning += s.behaviours.BareMetalDelay
	}
	s.after(provisioning, func() {
		switch {
		case in.State != Provisioning:
			work.finish("CANCELED")
		case late.outcome != "":
			work.fail(late.reply)
			c.launch.Outcome, c.launch.Message = late.outcome, late.reply.message()
			s.terminate(in, ByLaunchFailure)
		default:
			work.finish("SUCCEEDED")
			s.powerOn(in, boot/2)
		}
	})
}
