package placement

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/podrules"
)

// hardware orders the kinds of machine from the plainest. The two special kinds come in large, dear sizes only.
type hardware int

const (
	ordinary hardware = iota
	bareMetal
	// gpu takes in bare metal hosts that have GPUs.
	gpu
)

func hardwareOf(e *instancetype.Entry) hardware {
	switch shape := e.Machine.Shape; {
	case shape.GPUs > 0:
		return gpu
	case shape.BareMetal:
		return bareMetal
	default:
		return ordinary
	}
}

// hardwareIn is hardwareOf for the requirements of an instance type, or those made from a node's labels.
func hardwareIn(machine scheduling.Requirements) hardware {
	switch {
	case labelIn(machine, v1alpha1.LabelInstanceGPUCount) != "":
		return gpu
	case labelIn(machine, v1alpha1.LabelInstanceBareMetal) == "true":
		return bareMetal
	default:
		return ordinary
	}
}

// need is the plainest hardware that some pods could run on if nothing were in short supply.
type need struct {
	hardware hardware
	// price is that of the cheapest such machine, on demand.
	price float64
}

// needOf looks at the types that meet the requirements and for which fits is true, whether or not they are available.
// It reports false if there is none.
func needOf(snapshot *instancetype.Snapshot, requirements scheduling.Requirements, fits func(index int) bool) (need, bool) {
	n, found := need{hardware: gpu, price: math.Inf(1)}, false
	for i, e := range snapshot.Entries {
		if hardwareOf(e) > n.hardware || e.Image == nil && snapshot.Class.UnreadableImageFor(e.Machine) == nil {
			continue
		}
		price := snapshot.Prices.Billed(e.Machine, karpv1.CapacityTypeOnDemand)
		if hardwareOf(e) == n.hardware && price >= n.price {
			continue
		}
		inZone := func(location *instancetype.Location) bool {
			return location.Requirements.Intersects(requirements) == nil
		}
		if fits(i) && snapshot.Types[i].Requirements.Intersects(requirements) == nil && slices.ContainsFunc(e.Locations, inZone) {
			n, found = need{hardwareOf(e), price}, true
		}
	}
	return n, found
}

// covers reports whether launching the type is no step up. One that is the cheapest for the pods is never a fallback.
func (n need) covers(snapshot *instancetype.Snapshot, e *instancetype.Entry) bool {
	return hardwareOf(e) <= n.hardware || snapshot.Prices.Billed(e.Machine, karpv1.CapacityTypeOnDemand) < n.price
}

// asksFor reports whether requirements name a type, its shape or its kind of hardware. Merely allowing it is not enough.
func asksFor(requirements scheduling.Requirements, e *instancetype.Entry) bool {
	return asksForLabels(requirements, hardwareOf(e), func(key string) string { return e.Labels[key] })
}

// asksForMachine is asksFor for the requirements of an instance type, or those made from a node's labels.
func asksForMachine(requirements, machine scheduling.Requirements) bool {
	return asksForLabels(requirements, hardwareIn(machine), func(key string) string { return labelIn(machine, key) })
}

func asksForLabels(requirements scheduling.Requirements, kind hardware, label func(key string) string) bool {
	keys := []string{corev1.LabelInstanceTypeStable, v1alpha1.LabelInstanceShape}
	switch kind {
	case gpu:
		keys = append(keys, v1alpha1.LabelInstanceGPUManufacturer, v1alpha1.LabelInstanceGPUCount)
	case bareMetal:
		keys = append(keys, v1alpha1.LabelInstanceBareMetal)
	}
	return slices.ContainsFunc(keys, func(key string) bool {
		r, ok := requirements[key]
		return ok && r.Operator() == corev1.NodeSelectorOpIn && r.Has(label(key))
	})
}

// podAsksFor is asksFor for a pod's node selector and each term of its node affinity, required or preferred.
func podAsksFor(pod *corev1.Pod, e *instancetype.Entry) bool {
	if len(pod.Spec.NodeSelector) > 0 && asksFor(scheduling.NewLabelRequirements(pod.Spec.NodeSelector), e) {
		return true
	}
	terms := slices.Concat(podrules.RequiredTerms(pod.Spec.Affinity), podrules.PreferredTerms(pod.Spec.Affinity))
	return slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool {
		return asksFor(scheduling.NewNodeSelectorRequirements(term.MatchExpressions...), e)
	})
}
