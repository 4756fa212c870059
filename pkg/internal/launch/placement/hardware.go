package placement

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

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

// needOf looks at the NodePool's types that meet the requirements and hold the requests, whether or not they are available.
// It reports false if there is none.
func (c *Chooser) needOf(snapshot *instancetype.Snapshot, nodePool string, pool instancetype.Constraints, requirements scheduling.Requirements, requests corev1.ResourceList) (need, bool) {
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
		fits := pool.Admits(e) && resources.Fits(requests, c.overlay(nodePool, snapshot.Types[i]).Allocatable())
		if fits && e.Requirements.Intersects(requirements) == nil && slices.ContainsFunc(e.Locations, inZone) {
			n, found = need{hardwareOf(e), price}, true
		}
	}
	return n, found
}

// covers reports whether launching the type is no step up. One that is the cheapest for the pods is never a fallback.
func (n need) covers(snapshot *instancetype.Snapshot, e *instancetype.Entry) bool {
	return hardwareOf(e) <= n.hardware || snapshot.Prices.Billed(e.Machine, karpv1.CapacityTypeOnDemand) < n.price
}

// AsksFor reports whether requirements name a machine's type, its shape or its kind of hardware. Merely allowing it is not
// enough. The machine is given as for hardwareIn.
func AsksFor(requirements, machine scheduling.Requirements) bool {
	keys := []string{corev1.LabelInstanceTypeStable, v1alpha1.LabelInstanceShape}
	switch hardwareIn(machine) {
	case gpu:
		keys = append(keys, v1alpha1.LabelInstanceGPUManufacturer, v1alpha1.LabelInstanceGPUCount)
	case bareMetal:
		keys = append(keys, v1alpha1.LabelInstanceBareMetal)
	}
	return slices.ContainsFunc(keys, func(key string) bool {
		r, ok := requirements[key]
		return ok && r.Operator() == corev1.NodeSelectorOpIn && r.Has(labelIn(machine, key))
	})
}

// podAsksFor is AsksFor for a pod's node selector and each term of its node affinity, required or preferred.
func podAsksFor(pod *corev1.Pod, e *instancetype.Entry) bool {
	terms := slices.Concat(podrules.RequiredTerms(pod.Spec.Affinity), podrules.PreferredTerms(pod.Spec.Affinity))
	each := append(podrules.Alternatives(nil, terms), scheduling.NewLabelRequirements(pod.Spec.NodeSelector))
	return slices.ContainsFunc(each, func(requirements scheduling.Requirements) bool { return AsksFor(requirements, e.Requirements) })
}
