package unavailable

import (
	"fmt"
	"slices"
	"time"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// Cause says why something is unavailable. Users see these words in events, metrics and the NodeClass's status.
type Cause string

// The causes. Each has a row in the table below.
const (
	OutOfCapacity      Cause = "OutOfCapacity"
	LowCapacity        Cause = "LowCapacity"
	ServiceLimit       Cause = "ServiceLimit"
	DailyLimit         Cause = "DailyLimit"
	Quota              Cause = "Quota"
	ShapeRefused       Cause = "ShapeRefused"
	PreemptibleRefused Cause = "PreemptibleRefused"
	ImageRefused       Cause = "ImageRefused"
	SubnetFull         Cause = "SubnetFull"
	PodSubnetFull      Cause = "PodSubnetFull"
	ReservationFailed  Cause = "ReservationFailed"
	Throttled          Cause = "Throttled"
	NoAnswer           Cause = "NoAnswer"
	TokenSpent         Cause = "TokenSpent"
	Unauthenticated    Cause = "Unauthenticated"
	LaunchRejected     Cause = "LaunchRejected"
	LaunchFailed       Cause = "LaunchFailed"
	NotJoining         Cause = "NotJoining"
	CreateFailed       Cause = "CreateFailed"
	HardwareNotNeeded  Cause = "HardwareNotNeeded"
	External           Cause = "External"
	Preempted          Cause = "Preempted"
	PreemptionStorm    Cause = "PreemptionStorm"
)

// rule describes how failures with one cause are handled.
type rule struct {
	// answers are the classes of OCI's errors that have this cause.
	answers []oci.Class
	// scope returns what the failure proves to be unusable, and no more. If it is nil, nothing is marked.
	scope func(Failure) targets
	lasts lifetime
	// classLasts is set if the fault may lie in the NodeClass. It is how long the whole NodeClass is unavailable once
	// there is evidence of that: see Cache.Widen.
	classLasts lifetime
	// message is what users are told. If it is nil, they get the failure's own words.
	message func(Failure) string
	// shownAs is set if the failure is reported to users under another cause. The entry then has the lifetime of that
	// cause.
	shownAs Cause
	// cooldown is for a spot pool that is being reclaimed. Cache.Preempted works out its scope and time.
	cooldown bool
}

// rules is the one place that says what a failure means. docs/fallback.md describes it for users.
var rules = map[Cause]rule{
	OutOfCapacity:      {answers: []oci.Class{oci.OutOfCapacity}, scope: theOffering, lasts: shortage},
	ServiceLimit:       {answers: []oci.Class{oci.ServiceLimit}, scope: allUnderTheLimit, lasts: limit},
	DailyLimit:         {answers: []oci.Class{oci.DailyLimit}, scope: theTenancy, shownAs: ServiceLimit},
	Quota:              {answers: []oci.Class{oci.Quota}, scope: allUnderTheQuota, lasts: limit},
	ShapeRefused:       {answers: []oci.Class{oci.ShapeRefused}, scope: theSizeInItsZone, lasts: refusal},
	PreemptibleRefused: {answers: []oci.Class{oci.PreemptibleRefused}, scope: theShapeAsSpot, lasts: refusal},
	ImageRefused:       {answers: []oci.Class{oci.ImageRefused}, scope: theShapeWithItsImage, lasts: refusal},
	SubnetFull:         {answers: []oci.Class{oci.SubnetFull}, scope: theSubnet, lasts: shortage},
	PodSubnetFull:      {scope: thePodSubnet, lasts: shortage, message: podSubnetAdvice},
	ReservationFailed:  {scope: theReservation, lasts: shortage},
	Throttled:          {answers: []oci.Class{oci.Throttled}, scope: thePool, lasts: brief},
	NoAnswer:           {answers: []oci.Class{oci.Uncertain}, scope: theOffering, lasts: shortage},
	TokenSpent:         {answers: []oci.Class{oci.TokenSpent}, shownAs: LaunchFailed},
	Unauthenticated:    {answers: []oci.Class{oci.Unauthenticated}, scope: theNodeClass, message: explained, shownAs: LaunchRejected},
	LaunchRejected:     {scope: theOfferingForItsClass, lasts: mistake, classLasts: recheck, message: explained},
	LaunchFailed:       {answers: []oci.Class{oci.Failed}, scope: theOfferingForItsClass, lasts: shortage},
	NotJoining:         {scope: theShapeInItsZoneForItsClass, lasts: shortage, classLasts: shortage},
	CreateFailed:       {scope: theNodePool, lasts: brief},
	HardwareNotNeeded:  {scope: theNodePoolsSpecialHardware, lasts: brief},
	// Cache.KeepToSmallest works out the scope.
	LowCapacity: {lasts: briefShortage},
	// A distribution gives the pool and the time itself, to Cache.MarkExternal.
	External:        {},
	Preempted:       {cooldown: true},
	PreemptionStorm: {cooldown: true},
}

// CauseOf returns the cause for a class of OCI's errors. One that no row lists is a rejection for an unknown reason.
func CauseOf(class oci.Class) Cause {
	for cause, r := range rules {
		if slices.Contains(r.answers, class) {
			return cause
		}
	}
	return LaunchRejected
}

// IsCooldown reports whether the cause is a cooldown of a spot pool, which binds only NodePools that can use on-demand.
func (c Cause) IsCooldown() bool { return rules[c].cooldown }

// IsLimit reports whether the cause is a service limit or a quota, which stopped instances count against too.
func (c Cause) IsLimit() bool { return c == ServiceLimit || c == Quota }

func explained(f Failure) string { return oci.Explain(f.Err) }

func podSubnetAdvice(f Failure) string {
	return fmt.Sprintf("OKE could not get addresses for the node's pods from subnet %s (%s). Enlarge it, add a pod subnet, or lower kubelet.maxPods or the VNICs' ipCount.", f.PodSubnetID, f.words())
}

// Reason is a cause and its message.
type Reason struct {
	Cause   Cause
	Message string
}

// Obstacle is the reason why something is unavailable, and the time at which that ends.
type Obstacle struct {
	Reason
	Until time.Time
}
