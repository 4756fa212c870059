package catalog

import (
	"fmt"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

const (
	// sizesPerGiB is how many flex sizes the instance types may be built for with each GiB of the controller's memory.
	// A size becomes a type of each flexible shape, some 70 KiB in all, so these take about a third of the memory.
	sizesPerGiB = 4800
	// DefaultMemoryMiB is the chart's memory limit for the controller.
	DefaultMemoryMiB = 1024
)

// SizeBudget limits the flex sizes of all NodeClasses together to what fits in the controller's memory. A NodeClass may
// already have nodes of its sizes, so it keeps those it was given even if the total is over the limit, and only growth
// is refused. It is not safe for concurrent use.
type SizeBudget struct {
	limit int
	given map[string]int
}

// NewSizeBudget returns the budget of a controller with the given memory limit.
func NewSizeBudget(memoryMiB int64) *SizeBudget {
	return &SizeBudget{limit: int(sizesPerGiB * memoryMiB / 1024), given: map[string]int{}}
}

// Observe takes all of the cluster's NodeClasses. It frees the sizes of those that are gone, and counts those whose
// status shows that they were accepted before, as by the controller before its restart.
func (b *SizeBudget) Observe(stored []v1alpha1.OCINodeClass) {
	given := map[string]int{}
	for i := range stored {
		class := &stored[i]
		sizes, known := b.given[class.Name]
		if !known && wasAccepted(class) {
			sizes = countSizes(class)
		}
		if sizes > 0 {
			given[class.Name] = sizes
		}
	}
	b.given = given
}

// wasAccepted also holds if SpecValid is Unknown, which it is while the cluster cannot be read.
func wasAccepted(class *v1alpha1.OCINodeClass) bool {
	valid := class.StatusConditions(status.WithObservedOnly()).Get(v1alpha1.ConditionSpecValid)
	return valid != nil && valid.ObservedGeneration == class.Generation && !valid.IsFalse()
}

// Admit gives a NodeClass its flex sizes, or says why there is no room for them.
func (b *SizeBudget) Admit(class *v1alpha1.OCINodeClass) error {
	sizes, own := countSizes(class), b.given[class.Name]
	if others := lo.Sum(lo.Values(b.given)) - own; sizes > own && others+sizes > b.limit {
		return fmt.Errorf("flex makes %d sizes, other OCINodeClasses have %d, and the controller's memory has room for %d in all: list fewer sizes, ocpus, memoryPerVCPU or baselines here or in the others, or raise the chart's resources.limits.memory",
			sizes, others, b.limit)
	}
	b.given[class.Name] = sizes
	return nil
}

func countSizes(class *v1alpha1.OCINodeClass) int {
	if listed := class.Spec.Flex.Sizes; len(listed) > 0 {
		return len(lo.Uniq(listed))
	}
	grid := (&v1alpha1.OCINodeClassSpec{Flex: class.Spec.Flex}).WithDefaults().Flex
	return len(lo.Uniq(grid.OCPUs)) * len(lo.Uniq(grid.MemoryPerVCPU)) * (1 + len(lo.Uniq(grid.Baselines)))
}
