// Package fleet works out what the provider's nodes cost, and how much of that their pods have asked for. It does no I/O.
package fleet

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// Node is one instance that is being paid for.
type Node struct {
	NodePool, ProviderID, InstanceType string
	Spot                               bool
	// Price is in USD an hour. It is nil if the shape's price is not known.
	Price           *float64
	Paid, Requested Resources
	shares          catalog.PriceShares
}

// Resources are amounts of what a node is billed by.
type Resources struct {
	VCPUs    float64 `json:"vcpus"`
	MemoryGB float64 `json:"memoryGB"`
	GPUs     float64 `json:"gpus"`
}

// Requests adds up what pods request, by the name of their node.
type Requests map[string]Resources

// Add counts a pod, unless it has no node or has finished.
func (r Requests) Add(pod *corev1.Pod) {
	if pod.Spec.NodeName == "" || podutils.IsTerminal(pod) {
		return
	}
	requests := resources.RequestsForPods(pod)
	gpus := lo.SumBy([]catalog.GPUVendor{catalog.NVIDIA, catalog.AMD}, func(vendor catalog.GPUVendor) float64 {
		return new(requests[corev1.ResourceName(vendor.Resource())]).AsApproximateFloat64()
	})
	r[pod.Spec.NodeName] = r[pod.Spec.NodeName].plus(Resources{
		VCPUs: requests.Cpu().AsApproximateFloat64(), MemoryGB: requests.Memory().AsApproximateFloat64() / (1 << 30), GPUs: gpus,
	})
}

func (r Resources) plus(other Resources) Resources {
	return Resources{r.VCPUs + other.VCPUs, r.MemoryGB + other.MemoryGB, r.GPUs + other.GPUs}
}

// NodesOf returns a Node for each of the provider's claims that has an instance. One that is booting or being deleted is
// billed too.
func NodesOf(claims []karpv1.NodeClaim, requests Requests) []Node {
	nodes := lo.FilterMap(lo.ToSlicePtr(claims), func(claim *karpv1.NodeClaim, _ int) (Node, bool) {
		if !instance.IsOurs(claim) || claim.Status.ProviderID == "" {
			return Node{}, false
		}
		return nodeOf(claim, requests[claim.Status.NodeName]), true
	})
	slices.SortFunc(nodes, func(a, b Node) int {
		return cmp.Or(cmp.Compare(a.NodePool, b.NodePool), cmp.Compare(a.ProviderID, b.ProviderID))
	})
	return nodes
}

func nodeOf(claim *karpv1.NodeClaim, requested Resources) Node {
	labels := claim.Labels
	number := func(key string) int {
		// A label that is absent, as that of GPUs usually is, counts as none.
		n, _ := strconv.ParseUint(labels[key], 10, 31)
		return int(n)
	}
	size := v1alpha1.FlexSize{
		OCPUs: int32(number(v1alpha1.LabelInstanceOCPUs)), MemoryGB: int32(number(v1alpha1.LabelInstanceMemory) / 1024),
		Baseline: v1alpha1.Baseline(labels[v1alpha1.LabelInstanceBaseline]),
	}
	gpus := number(v1alpha1.LabelInstanceGPUCount)
	n := Node{
		NodePool: labels[karpv1.NodePoolLabelKey], ProviderID: claim.Status.ProviderID, InstanceType: labels[corev1.LabelInstanceTypeStable],
		Spot: labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot, Requested: requested,
		Paid: Resources{VCPUs: float64(number(v1alpha1.LabelInstanceCPU)), MemoryGB: float64(size.MemoryGB), GPUs: float64(gpus)},
	}
	n.shares, _ = catalog.PriceSharesOf(labels[v1alpha1.LabelInstanceShape], size, gpus, number(v1alpha1.LabelInstanceLocalNVMe))
	if price, known := parsePrice(claim.Annotations[v1alpha1.AnnotationHourlyPrice]); known {
		n.Price = &price
	}
	return n
}

// unrequested is what is paid for and that no pod has requested. It includes what the system keeps for itself.
func (n Node) unrequested() Resources {
	return Resources{max(n.Paid.VCPUs-n.Requested.VCPUs, 0), max(n.Paid.MemoryGB-n.Requested.MemoryGB, 0), max(n.Paid.GPUs-n.Requested.GPUs, 0)}
}

// unrequestedCost is the part of the price that pays for those resources.
func (n Node) unrequestedCost() float64 {
	spare := n.unrequested()
	return lo.FromPtr(n.Price) * (n.shares.CPU*ratio(spare.VCPUs, n.Paid.VCPUs) +
		n.shares.Memory*ratio(spare.MemoryGB, n.Paid.MemoryGB) + n.shares.GPU*ratio(spare.GPUs, n.Paid.GPUs))
}

func ratio(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}
