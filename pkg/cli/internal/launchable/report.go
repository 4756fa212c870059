package launchable

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

// Report describes one NodePool. Its JSON form is the CLI's output, and so a promise.
type Report struct {
	NodePool  string `json:"nodePool"`
	NodeClass string `json:"nodeClass"`
	// Error says why the offerings could not be worked out.
	Error string `json:"error,omitempty"`
	// Offerings are cheapest first, and SpotPools largest first.
	Offerings []Offering `json:"offerings"`
	SpotPools []SpotPool `json:"spotPools"`
}

// Offering is an Option with its price and state.
type Offering struct {
	InstanceType string `json:"instanceType"`
	Shape        string `json:"shape"`
	Zone         string `json:"zone"`
	CapacityType string `json:"capacityType"`
	VCPUs        int    `json:"vcpus"`
	MemoryGB     int    `json:"memoryGB"`
	// HourlyPrice is the list price in USD, or nil if that is not known.
	HourlyPrice *float64 `json:"hourlyPrice"`
	Blocked     *Block   `json:"blocked,omitempty"`
}

// SpotPool is the part of a NodePool's spot fleet that is in one shape and zone.
type SpotPool struct {
	Shape string `json:"shape"`
	Zone  string `json:"zone"`
	Nodes int    `json:"nodes"`
	VCPUs int    `json:"vcpus"`
	// Share is of the NodePool's spot vCPUs, from 0 to 1.
	Share float64 `json:"share"`
}

// Offerings lists what the NodePool allows.
func Offerings(snapshot *instancetype.Snapshot, pool *karpv1.NodePool, class *v1alpha1.OCINodeClass, now time.Time) []Offering {
	obstacles := NewObstacles(snapshot, pool, class, now)
	all := lo.Map(Options(snapshot, pool), func(o Option, _ int) Offering {
		m := o.Machine
		out := Offering{
			InstanceType: o.Name, Shape: m.Shape.Name, Zone: o.Zone, CapacityType: o.CapacityType,
			VCPUs: m.VCPUs(), MemoryGB: m.MemoryGB, Blocked: obstacles.Blocked(o),
		}
		if m.Shape.Priced() {
			out.HourlyPrice = new(math.Round(snapshot.Prices.Billed(m, o.CapacityType)*1e6) / 1e6)
		}
		return out
	})
	slices.SortStableFunc(all, func(a, b Offering) int {
		return cmp.Compare(lo.FromPtrOr(a.HourlyPrice, math.Inf(1)), lo.FromPtrOr(b.HourlyPrice, math.Inf(1)))
	})
	return all
}

// Spread counts a NodePool's spot nodes by shape and zone.
func Spread(nodePool string, claims []karpv1.NodeClaim) []SpotPool {
	byPlace, total := map[[2]string]SpotPool{}, 0
	for i := range claims {
		labels := claims[i].Labels
		if labels[karpv1.NodePoolLabelKey] != nodePool || labels[karpv1.CapacityTypeLabelKey] != karpv1.CapacityTypeSpot ||
			claims[i].Status.ProviderID == "" || !claims[i].DeletionTimestamp.IsZero() {
			continue
		}
		vcpus, _ := strconv.Atoi(labels[v1alpha1.LabelInstanceCPU])
		place := [2]string{labels[v1alpha1.LabelInstanceShape], labels[corev1.LabelTopologyZone]}
		byPlace[place] = SpotPool{Shape: place[0], Zone: place[1], Nodes: byPlace[place].Nodes + 1, VCPUs: byPlace[place].VCPUs + vcpus}
		total += vcpus
	}
	pools := lo.MapToSlice(byPlace, func(_ [2]string, p SpotPool) SpotPool {
		p.Share = float64(p.VCPUs) / float64(max(total, 1))
		return p
	})
	slices.SortFunc(pools, func(a, b SpotPool) int {
		return cmp.Or(cmp.Compare(b.VCPUs, a.VCPUs), cmp.Compare(a.Shape, b.Shape), cmp.Compare(a.Zone, b.Zone))
	})
	return pools
}
