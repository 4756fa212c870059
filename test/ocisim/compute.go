package ocisim

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/samber/lo"
)

func (in *instance) reply() reply { return ok(in.wire()).with("etag", strconv.Itoa(in.version)) }

func (in *instance) wire() object {
	req := in.Request
	source := req.SourceDetails
	source.SourceType, source.ImageID = "image", in.ImageID
	o := object{
		"id": in.ID, "displayName": in.Name, "compartmentId": in.CompartmentID, "region": regionKey,
		"availabilityDomain": ADName(in.AD), "faultDomain": FaultDomainName(in.FaultDomain),
		"lifecycleState": in.State, "timeCreated": stamp(in.Created), "timeMaintenanceRebootDue": stamp(in.rebootDue),
		"shape": in.Shape, "imageId": in.ImageID, "sourceDetails": source, "capacityReservationId": orNull(in.ReservationID),
		"freeformTags": orEmpty(in.FreeformTags), "definedTags": orEmpty(in.DefinedTags), "metadata": orEmpty(in.Metadata),
		"extendedMetadata": orEmpty(req.ExtendedMetadata), "instanceOptions": req.InstanceOptions, "agentConfig": req.AgentConfig,
		"availabilityConfig": req.AvailabilityConfig, "launchOptions": req.LaunchOptions, "isCrossNumaNode": in.extended(),
		"shapeConfig": in.wireShapeConfig(),
	}
	if in.CapacityType == Spot {
		o["preemptibleInstanceConfig"] = object{"preemptionAction": object{"type": "TERMINATE", "preserveBootVolume": false}}
	}
	return o
}

func (in *instance) vcpus() int {
	return int(in.OCPUs) * lo.Ternary(in.Request.smtOff(), 1, in.shape.VCPUsPerOCPU())
}

// hardware is the shape with the local disks of the instance's size.
func (in *instance) hardware() Shape {
	sh := in.shape
	if size, dense := lo.Find(denseSizes[sh.Name], func(d ShapeConfig) bool { return d.OCPUs == in.OCPUs }); dense {
		sh.LocalDisks, sh.LocalDisksGB = size.NVMes, float64(size.NVMes)*6800
	}
	return sh
}

func (in *instance) wireShapeConfig() object {
	sh := in.hardware()
	o := object{
		"ocpus": in.OCPUs, "memoryInGBs": in.MemoryGB, "vcpus": in.vcpus(),
		"processorDescription": sh.Processor, "maxVnicAttachments": sh.vnics(in.OCPUs),
		"gpus": sh.GPUs, "gpuDescription": orNull(sh.GPUDescription),
		"localDisks": sh.LocalDisks, "localDisksTotalSizeInGBs": orNull(sh.LocalDisksGB),
	}
	if c := in.Request.ShapeConfig; c != nil {
		o["baselineOcpuUtilization"] = orNull(c.Baseline)
	}
	return o
}

func orEmpty[M ~map[string]V, V any](m M) M {
	if m == nil {
		return M{}
	}
	return m
}

func (s *Sim) getInstance(c *call) reply {
	in := s.byID[c.id]
	if in == nil || time.Since(in.Created) < s.behaviours.GetLag {
		return notFound()
	}
	return in.reply()
}

// listInstances lists the newest first. Its page token is a position from the oldest, which launches do not shift.
func (s *Sim) listInstances(c *call) reply {
	start, size, r := s.window(c)
	if !r.refused() {
		r = checkCompartment(c.query.Get("compartmentId"))
	}
	if r.refused() {
		return r
	}
	position, step := cmp.Or(min(start, len(s.instances)), len(s.instances)), -1
	if c.query.Get("sortOrder") == "ASC" {
		position, step = max(start, 1), 1
	}
	visible := time.Now().Add(-s.behave().ListLag)
	items := []object{}
	for ; position >= 1 && position <= len(s.instances); position += step {
		in := s.instances[position-1]
		if in.Created.After(visible) || !c.wants("compartmentId", in.CompartmentID) || !c.wants("displayName", in.Name) ||
			!c.wants("lifecycleState", string(in.State)) || !c.wants("availabilityDomain", ADName(in.AD)) ||
			!c.wants("capacityReservationId", in.ReservationID) {
			continue
		}
		if len(items) == size {
			return ok(items).with("opc-next-page", fmt.Sprintf(pageToken, position))
		}
		items = append(items, in.wire())
	}
	return ok(items)
}

func (s *Sim) terminateInstance(c *call) reply {
	in := s.byID[c.id]
	if in == nil {
		return notFound()
	}
	in.TerminateCalls++
	if r := checkETag(c, in.version); r.refused() {
		return r
	}
	if status := s.behave().TerminateAgainStatus; !in.Alive() {
		switch {
		case status == http.StatusConflict:
			return busy(in)
		case status == http.StatusNotFound && in.State == Terminated:
			return notFound()
		}
	}
	if r := in.decideOnVolumes(c); r.refused() {
		return r
	}
	s.terminate(in, ByAPI)
	return reply{status: http.StatusNoContent}
}

func checkETag(c *call, version int) reply {
	if !admits(c.header.Get("if-match"), strconv.Itoa(version)) {
		return refuse(http.StatusPreconditionFailed, "NoEtagMatch", "The resource has changed since the etag was read.")
	}
	return pass
}

func busy(in *instance) reply {
	return refuse(http.StatusConflict, "Conflict", "instance %s is currently being modified, try again later", in.ID)
}

func (s *Sim) listAvailabilityDomains(c *call) reply {
	var items []object
	for ad := 1; ad <= s.ads; ad++ {
		items = append(items, object{"name": ADName(ad), "id": "ocid1.availabilitydomain.oc1..aaaaaaaasim" + strconv.Itoa(ad), "compartmentId": c.query.Get("compartmentId")})
	}
	if r := checkCompartment(c.query.Get("compartmentId")); r.refused() {
		return r
	}
	return ok(items)
}
