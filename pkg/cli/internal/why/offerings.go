package why

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

const (
	widen       = "allow more shapes, zones or capacity types in NodePool {pool}"
	seeOCIError = "Correct what OCI's message names. `karpenter-oci doctor` checks permissions and the NodeClass."
)

// offeringCauses has the words for each cause of an offering that was not launched.
var offeringCauses = map[unavailable.Cause]struct{ text, fix string }{
	unavailable.OutOfCapacity:      {"OCI had no capacity for {offering}", "Wait for capacity, or " + widen + "."},
	unavailable.LowCapacity:        {"OCI had capacity only for sizes smaller than {offering}", "Wait for capacity, or " + widen + "."},
	unavailable.ServiceLimit:       {"a service limit had no room for {offering}", "Ask Oracle to raise the limit (Console: Limits, Quotas and Usage), or " + widen + "."},
	unavailable.Quota:              {"a compartment quota had no room for {offering}", "Have the quota raised, or " + widen + "."},
	unavailable.ShapeRefused:       {"OCI refused the shape of {offering}", "Check the tenancy's limits for that shape, or " + widen + "."},
	unavailable.PreemptibleRefused: {"OCI does not sell {offering}", "Use on-demand for that shape, or " + widen + "."},
	unavailable.ImageRefused:       {"OCI refused the image on {offering}", "Select an image for that shape in OCINodeClass {class}."},
	instancetype.NoImage:           {"no image of OCINodeClass {class} could run on {offering}", "Select an image for that shape's architecture or GPUs."},
	instancetype.OverMaxPrice:      {"the maxHourlyPrice of OCINodeClass {class} ruled out {offering}", "Raise maxHourlyPrice, or lower the pods' requests."},
	unavailable.SubnetFull:         {"the subnet had no address left for {offering}", "Enlarge the subnet, or add one to subnetSelectorTerms in OCINodeClass {class}."},
	unavailable.PodSubnetFull:      {"the pod subnet had no addresses left for {offering}", "Enlarge it, or add one to podNetwork in OCINodeClass {class}."},
	unavailable.ReservationFailed:  {"OCI refused {offering}", seeOCIError},
	placement.ReservationFull:      {"the reservation of {offering} was full", "Enlarge the reservation, or " + widen + "."},
	unavailable.Throttled:          {"OCI throttled the launches of {offering}", ""},
	unavailable.NoAnswer:           {"OCI did not answer the launch of {offering}", ""},
	unavailable.LaunchRejected:     {"OCI rejected the launch of {offering}", seeOCIError},
	unavailable.LaunchFailed:       {"an accepted launch of {offering} had failed", seeOCIError},
	unavailable.NotJoining:         {"an instance of {offering} had failed to join the cluster", "Run `karpenter-oci doctor`, which checks the way to the API server."},
	unavailable.HardwareNotNeeded:  {"the pods did not need GPUs or bare metal, as in {offering}", "To allow that shape, name it in NodePool {pool}."},
	unavailable.External:           {"your distribution had made {offering} unavailable", ""},
	unavailable.Preempted:          {"{offering} was in a cooldown after a preemption", "Wait for the cooldown to end, or " + widen + "."},
	unavailable.PreemptionStorm:    {"{offering} was in a cooldown after repeated preemptions", "Wait for the cooldown to end, or " + widen + "."},
	placement.OverShare:            {"{offering} would have put NodePool {pool} over its share of spot", "Raise spot.maxPercent or spot.maxPoolPercent in OCINodeClass {class}, or let the pods use on-demand."},
	placement.Spreading:            {"spot is spread over capacity pools, and NodePool {pool} had more nodes where {offering} was", "To pay less at a higher risk, lower spot.priceTolerancePercent in OCINodeClass {class}."},
	placement.ShapePreference:      {"OCINodeClass {class} prefers its shape to the cheaper {offering}", "To launch by price alone, remove shapePreference.order."},
	placement.Distribution:         {"your distribution ranked {offering} lower, or hid it", ""},
	placement.OutOfTime:            {"the launch ran out of time before it had tried {offering}", ""},
	placement.StandbyStarted:       {"a standby node could start sooner than {offering} would have booted", ""},
	placement.NotKnown:             {"the launch passed over {offering}, for a reason that was not kept", ""},
}

// offering is an instance type as one capacity type, in some zones.
type offering struct {
	capacityType, instanceType string
	zones                      []string
}

func (o offering) String() string {
	return fmt.Sprintf("%s %s in %s", o.capacityType, o.instanceType, some(o.zones))
}

// notLaunched puts the cause into words. The message is OCI's or the controller's own, and may be empty.
func (o offering) notLaunched(cause unavailable.Cause, message, nodePool, nodeClass string) clause {
	words, known := offeringCauses[cause]
	if !known {
		words.text = "{offering} was unavailable (" + string(cause) + ")"
	}
	fill := strings.NewReplacer("{offering}", o.String(), "{pool}", nodePool, "{class}", nodeClass)
	// These messages say no more than the text does.
	plain := message == "" || cause.IsCooldown() || lo.Contains([]unavailable.Cause{unavailable.OutOfCapacity, unavailable.LowCapacity, instancetype.OverMaxPrice, instancetype.NoImage}, cause)
	return clause{Cause(cause), fill.Replace(words.text) + lo.Ternary(plain, "", " ("+strings.TrimRight(message, ". ")+")"), fill.Replace(words.fix)}
}
