package launch

import (
	"errors"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// Outcome is how a launch ended.
type Outcome string

const (
	// Launched means that OCI accepted a launch. The instance may yet fail to boot.
	Launched Outcome = "Launched"
	// NoCapacity means that the claim must be given up. All that was tried for it is now unavailable.
	NoCapacity Outcome = "NoCapacity"
	// ClassRejected means that no launch of the NodeClass can work until someone fixes it.
	ClassRejected Outcome = "ClassRejected"
	// Waiting means that OCI has not yet said yes or no. The claim should be kept and launched again.
	Waiting Outcome = "Waiting"
	// Interrupted means that Kubernetes could not be read or written, or that a hook failed.
	Interrupted Outcome = "Interrupted"

	// tryNext ends the try of one placement, when another may work. Launch never returns it.
	tryNext Outcome = "TryNext"
)

// ReasonWaiting is the reason in a claim's Launched condition while its outcome is Waiting.
const ReasonWaiting = "WaitingForOCI"

var errNoOffering = errors.New("no offering could be launched")

// Result is what came of a launch.
type Result struct {
	Outcome Outcome
	// Instance, Placement and Record are set if the outcome is Launched, and Err if it is not.
	Instance  oci.Launched
	Placement placement.Placement
	Record    placement.Record
	Err       error
	// InPlaceOfSpot says that a standby node was started because a spot launch would have come too late.
	InPlaceOfSpot bool
	// Failures are the launches that OCI turned down on the way.
	Failures []Failure
}

// Failure is one launch that OCI turned down.
type Failure struct {
	Record placement.Record
	unavailable.Reason
}

// Refusals returns OCI's last refusal in each capacity pool.
func (r Result) Refusals() map[unavailable.Key]unavailable.Reason {
	return lo.SliceToMap(r.Failures, func(f Failure) (unavailable.Key, unavailable.Reason) { return f.Record.Request().Key, f.Reason })
}

func ended(outcome Outcome, err error) Result { return Result{Outcome: outcome, Err: err} }
