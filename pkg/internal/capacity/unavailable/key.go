// Package unavailable remembers what cannot be launched at present: offerings that failed, resources that are
// unusable, and spot pools that are being reclaimed. It does no I/O.
package unavailable

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// Key is one pool of capacity: a shape in an availability domain, as one capacity type. Its fields are hidden so
// that writers and readers can get one only from NewKey, and so cannot disagree on spelling.
type Key struct{ shape, zone, capacityType string }

var sizeSuffix = regexp.MustCompile(`(\.flex)-\d+-\d+(-1_\d)?$`)

// NewKey accepts a shape or the name of any of its sizes, an availability domain with or without the tenancy's
// prefix, and OCI's or Karpenter's word for the capacity type, each in any letter case.
func NewKey(shape, zone, capacityType string) Key {
	capacityType = fold(capacityType)
	switch capacityType {
	case "preemptible":
		capacityType = karpv1.CapacityTypeSpot
	case "ondemand", "on_demand":
		capacityType = karpv1.CapacityTypeOnDemand
	}
	zone = fold(zone)
	return Key{
		shape:        sizeSuffix.ReplaceAllString(fold(shape), "$1"),
		zone:         strings.TrimSpace(zone[strings.LastIndex(zone, ":")+1:]),
		capacityType: capacityType,
	}
}

func fold(s string) string { return strings.ToLower(strings.TrimSpace(s)) }

// Complete reports whether the key has a shape, a zone and a capacity type that exists.
func (k Key) Complete() bool {
	return k.shape != "" && k.zone != "" && slices.Contains([]string{karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeReserved}, k.capacityType)
}

// IsSpot reports whether the pool is preemptible.
func (k Key) IsSpot() bool { return k.capacityType == karpv1.CapacityTypeSpot }

func (k Key) String() string { return k.shape + " " + k.zone + " " + k.capacityType }

// Size is the size of an instance.
type Size struct{ OCPUs, MemoryGB int }

// within reports whether s is no larger than other in either dimension.
func (s Size) within(other Size) bool { return s.OCPUs <= other.OCPUs && s.MemoryGB <= other.MemoryGB }

// Request describes a launch, as far as it decides whether the launch can succeed.
type Request struct {
	Key  Key
	Size Size
	// FaultDomain is empty when the choice is left to OCI.
	FaultDomain   string
	CompartmentID string
	ImageID       string
	Burstable     bool
	NodeClass     Resource
	// GroupID is the cluster placement group or compute cluster, if there is one.
	GroupID string
}

// Scope is the set of launches that a failure applies to: those with its Key that are at least as large, and that match
// each other field that is set.
type Scope Request

// Covers reports whether the scope includes a launch.
func (s Scope) Covers(r Request) bool {
	return s.Key == r.Key && s.Size.within(r.Size) &&
		(s.FaultDomain == "" || s.FaultDomain == r.FaultDomain) &&
		(s.CompartmentID == "" || s.CompartmentID == r.CompartmentID) &&
		(s.GroupID == "" || s.GroupID == r.GroupID) &&
		(s.ImageID == "" || s.ImageID == r.ImageID) &&
		(s.NodeClass == Resource{} || s.NodeClass == r.NodeClass) &&
		(!s.Burstable || r.Burstable)
}

// PoolOf returns the capacity pool that a launched claim is in.
func PoolOf(claim *karpv1.NodeClaim) Key {
	return NewKey(claim.Labels[v1alpha1.LabelInstanceShape], claim.Labels[corev1.LabelTopologyZone], claim.Labels[karpv1.CapacityTypeLabelKey])
}
