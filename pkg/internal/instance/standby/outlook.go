package standby

import (
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

const (
	// timeToMove is how long before the end of a preempted node its replacement must be ready: the default grace period of
	// 30 s, and 15 s in which a pod's successor is placed and starts.
	timeToMove = 45 * time.Second
	// samples is how many of the latest nodes a measured time is the median of.
	samples = 5
	// longestBoot leaves out a claim that was initialized again after a reboot.
	longestBoot = time.Hour
)

// Measure returns how many seconds the latest of the claims took to become working nodes after a launch, and after a
// start. A time is 0 if no claim shows it.
func Measure(claims []*karpv1.NodeClaim) (boot, start int32) {
	type sample struct {
		at   time.Time
		took time.Duration
	}
	byStarted := map[bool][]sample{}
	for _, claim := range claims {
		record, recorded := placement.RecordOf(claim)
		initialized := claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeInitialized)
		if !recorded || !initialized.IsTrue() || claim.Annotations[v1alpha1.AnnotationAdoptedAt] != "" {
			continue
		}
		// A condition's time is in whole seconds.
		if took := initialized.LastTransitionTime.Sub(record.Time.Truncate(time.Second)); took < longestBoot {
			byStarted[record.Started] = append(byStarted[record.Started], sample{record.Time, max(took, time.Second)})
		}
	}
	median := func(all []sample) int32 {
		slices.SortFunc(all, func(a, b sample) int { return b.at.Compare(a.at) })
		latest := lo.Map(lo.Slice(all, 0, samples), func(s sample, _ int) int32 { return int32(s.took / time.Second) })
		slices.Sort(latest)
		return lo.NthOrEmpty(latest, len(latest)/2)
	}
	return median(byStarted[false]), median(byStarted[true])
}

// Situation is what decides whether a NodeClass's pods would outlast a storm.
type Situation struct {
	// Notice is how long a preemption is announced ahead. It is 0 without a stream.
	Notice                    time.Duration
	BootSeconds, StartSeconds int32
	SpotPercent               int32
	// SpotPods is how many pods run on spot, or will return to it. SpotOnly of them cannot run on-demand, and Covered have room
	// on stopped standby nodes.
	SpotPods, SpotOnly, Covered int
	// SpotOnlyNodePool names a NodePool that has such pods and does not allow on-demand, if there is one.
	SpotOnlyNodePool string
	// Obstacle says why there cannot be enough standby nodes, if that is known.
	Obstacle string
}

// Outlook judges the situation. The message has no count of pods, so that the status does not change with each one.
func (s Situation) Outlook() v1alpha1.StormOutlook {
	survivable, message := s.judge()
	if s.Obstacle != "" {
		message += " " + s.Obstacle
	}
	return v1alpha1.StormOutlook{Survivable: survivable, Message: message, BootSeconds: s.BootSeconds, StartSeconds: s.StartSeconds}
}

func (s Situation) judge() (bool, string) {
	allowed := int32(max(s.Notice-timeToMove, 0) / time.Second)
	boots := fmt.Sprintf("Nodes boot in %ds, and the notice allows %ds.", s.BootSeconds, allowed)
	if s.BootSeconds == 0 {
		boots = "No boot has been measured yet."
	}
	switch {
	case s.SpotPods == 0:
		return true, "No pod runs on spot."
	case s.Notice == 0:
		return false, "Without a stream there is no preemption notice, so pods stop before other nodes are ready: set settings.streamID."
	case s.SpotOnly > 0:
		return false, "Some pods can run only on spot: allow on-demand in a NodePool, and in their node selectors."
	case s.BootSeconds > 0 && s.BootSeconds <= allowed:
		return true, boots
	case s.SpotOnlyNodePool != "":
		return false, fmt.Sprintf("%s NodePool %s launches spot while there is any, and starts no standby node: allow on-demand in it.", boots, s.SpotOnlyNodePool)
	case s.StartSeconds > allowed:
		return false, fmt.Sprintf("%s Even standby nodes take %ds: keep running headroom, as examples/warm-headroom.yaml does.", boots, s.StartSeconds)
	case s.Covered >= s.SpotPods && s.StartSeconds == 0:
		return true, boots + " Standby nodes have room for all spot pods. None has been started yet, so how long that takes is not known."
	case s.Covered >= s.SpotPods:
		return true, fmt.Sprintf("%s Standby nodes have room for all spot pods, and start in %ds.", boots, s.StartSeconds)
	case s.SpotPercent < 100:
		return false, boots + " Set standby.spotPercent: 100."
	default:
		return false, boots + " The standby nodes do not have room for all spot pods" + lo.Ternary(s.Obstacle == "", " yet.", ".")
	}
}
