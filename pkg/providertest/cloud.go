package providertest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// Pools selects launches. A field that is left empty matches all.
type Pools struct {
	// Shape has no size, as in VM.Standard.E4.Flex.
	Shape string
	Zone  string
	// CapacityType is spot or on-demand.
	CapacityType string
}

func (e *Env) simulated(p Pools) ocisim.Pool {
	e.t.Helper()
	ad, known := lo.Find([]int{1, 2, 3}, func(ad int) bool { return strings.EqualFold(ocisim.Zone(ad), p.Zone) })
	if !known && p.Zone != "" {
		e.t.Fatalf("there is no zone %q: use PHX-AD-1, PHX-AD-2 or PHX-AD-3", p.Zone)
	}
	return ocisim.Pool{Shape: p.Shape, AD: ad, CapacityType: ocisim.CapacityType(p.CapacityType)}
}

// SetCapacity leaves each of the pools that many free OCPUs. With none, a launch is refused as out of host capacity.
func (e *Env) SetCapacity(p Pools, ocpus int) {
	e.t.Helper()
	e.bed.Must(e.bed.Sim.SetCapacity(e.simulated(p), float64(ocpus)))
}

// Fault is a way in which OCI fails a launch.
type Fault string

const (
	// ServiceLimit refuses it for a service limit.
	ServiceLimit Fault = "limit"
	// Quota refuses it for a compartment's quota.
	Quota Fault = "quota"
	// Throttled answers 429.
	Throttled Fault = "throttle"
	// Denied answers 404, as for a missing IAM policy.
	Denied Fault = "denied"
	// LostReply makes the instance, and then closes the connection.
	LostReply Fault = "lost-reply"
)

// Fail makes the next launch calls in the pools fail, that many times, or from now on if times is zero.
func (e *Env) Fail(p Pools, fault Fault, times int) {
	e.t.Helper()
	pool := e.simulated(p)
	e.bed.Must(e.bed.Sim.AddFault(ocisim.Fault{
		Kind: ocisim.FaultKind(fault), Operation: ocisim.LaunchInstance, Shape: pool.Shape, AD: pool.AD, CapacityType: pool.CapacityType, Count: times,
	}))
}

// Request is one launch call, as OCI got it.
type Request struct {
	Shape, Zone, CapacityType string
	OCPUs, MemoryGB           int
	FreeformTags              map[string]string
	DefinedTags               map[string]map[string]string
	// UserData is decoded, and includes the steps that join the node.
	UserData string
	// InstanceID is empty if the launch was refused.
	InstanceID string
}

// Requests returns every launch call so far, in order.
func (e *Env) Requests() []Request {
	return lo.Map(e.bed.Sim.State().Launches, func(l ocisim.Launch, _ int) Request {
		return Request{
			Shape: l.Shape, Zone: ocisim.Zone(l.AD), CapacityType: string(l.CapacityType), OCPUs: int(l.OCPUs), MemoryGB: int(l.MemoryGB),
			FreeformTags: l.Request.FreeformTags, DefinedTags: l.Request.DefinedTags, UserData: decode(l.Request.Metadata["user_data"]), InstanceID: l.InstanceID,
		}
	})
}

// AddTagNamespace lets launches have defined tags with these keys.
func (e *Env) AddTagNamespace(name string, keys ...string) { e.bed.Sim.AddTagNamespace(name, keys...) }

// decode undoes the provider's encoding, which compresses only user data that is large.
func decode(userData string) string {
	data := lo.Must(base64.StdEncoding.DecodeString(userData))
	if unzipped, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		data = lo.Must(io.ReadAll(unzipped))
	}
	return string(data)
}
