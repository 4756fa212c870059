package placement

import (
	"maps"
	"strconv"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
)

// member is one node or launch of a fleet.
type member struct {
	key               unavailable.Key
	zone, faultDomain string
	vcpus             int
}

// Fleet is how a NodePool's vCPUs are spread.
type Fleet struct {
	byPool        map[unavailable.Key]int
	byZone        map[string]int
	byFaultDomain map[string]int
}

// fleetSize is a Fleet's vCPUs: in all, on spot, and in its largest spot pool.
type fleetSize struct{ total, spot, largestSpotPool int }

func newFleet() Fleet {
	return Fleet{byPool: map[unavailable.Key]int{}, byZone: map[string]int{}, byFaultDomain: map[string]int{}}
}

func (f Fleet) clone() Fleet {
	return Fleet{byPool: maps.Clone(f.byPool), byZone: maps.Clone(f.byZone), byFaultDomain: maps.Clone(f.byFaultDomain)}
}

// FleetOf adds up those of the claims that are launched in the NodePool and are not on their way out.
func FleetOf(nodePool string, claims []*karpv1.NodeClaim) Fleet {
	f := newFleet()
	for _, claim := range claims {
		if m, placed := memberOf(claim); placed && staysIn(nodePool, claim) {
			f.add(m)
		}
	}
	return f
}

// With returns the fleet with more vCPUs in a pool, or with fewer if the number is negative. It is for questions of
// shares, which do not depend on zones.
func (f Fleet) With(pool unavailable.Key, vcpus int) Fleet {
	f.byPool = maps.Clone(f.byPool)
	f.byPool[pool] += vcpus
	return f
}

// Without returns the fleet without one of its claims.
func (f Fleet) Without(claim *karpv1.NodeClaim) Fleet {
	m, _ := memberOf(claim)
	return f.With(m.key, -m.vcpus)
}

// VCPUsIn returns the fleet's vCPUs in a capacity pool.
func (f Fleet) VCPUsIn(pool unavailable.Key) int { return f.byPool[pool] }

// Empty reports whether the fleet has no node.
func (f Fleet) Empty() bool { return f.size().total == 0 }

func (f Fleet) add(m member) {
	f.byPool[m.key] += m.vcpus
	f.byZone[m.zone] += m.vcpus
	if m.faultDomain != "" {
		f.byFaultDomain[m.faultDomain] += m.vcpus
	}
}

func (f Fleet) size() fleetSize {
	var size fleetSize
	for pool, vcpus := range f.byPool {
		size.total += vcpus
		if pool.IsSpot() {
			size.spot += vcpus
			size.largestSpotPool = max(size.largestSpotPool, vcpus)
		}
	}
	return size
}

// staysIn leaves out a node that is being replaced. If it counted, its replacement would avoid the pool that it is
// about to leave empty, and could be refused the share of spot that it is about to give back.
func staysIn(nodePool string, claim *karpv1.NodeClaim) bool {
	disrupted := claim.StatusConditions(status.WithObservedOnly()).IsTrue(karpv1.ConditionTypeDisruptionReason)
	return claim.Labels[karpv1.NodePoolLabelKey] == nodePool &&
		claim.DeletionTimestamp.IsZero() && claim.Annotations[v1alpha1.AnnotationEvacuation] == "" && !disrupted
}

func memberOf(claim *karpv1.NodeClaim) (member, bool) {
	if claim.Status.ProviderID == "" {
		return member{}, false
	}
	labels := claim.Labels
	vcpus, err := strconv.Atoi(labels[v1alpha1.LabelInstanceCPU])
	return member{
		key:  unavailable.PoolOf(claim),
		zone: labels[corev1.LabelTopologyZone], faultDomain: labels[v1alpha1.LabelFaultDomain], vcpus: vcpus,
	}, err == nil
}
