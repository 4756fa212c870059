package resolve

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// ShapeOrder returns the order in which the class prefers shapes. It is empty if only their prices count.
func (c *Class) ShapeOrder() catalog.ShapeOrder { return c.Spec.ShapePreference.Order }

// checkPreference returns a warning for each part of shapePreference that has no effect. These are not errors, because
// the rest of the order still works, and OCI can stop listing a shape at any time.
func checkPreference(c *Class) []string {
	if c.Spec.ShapePreference.MoveBack && len(c.ShapeOrder()) == 0 {
		return []string{"shapePreference.moveBack has no effect without shapePreference.order: list the shapes, best first"}
	}
	return lo.FilterMap(lo.Uniq(c.ShapeOrder()), func(written string, _ int) (string, bool) {
		why := whyNotLaunchable(c, written)
		return fmt.Sprintf("shapePreference.order has %q, which is passed over because %s", written, why), why != ""
	})
}

// whyNotLaunchable returns the cause and the fix, or "" if the name is that of a shape which the class offers.
func whyNotLaunchable(c *Class, written string) string {
	for _, shape := range c.Shapes {
		switch named := catalog.NamesShape(written, shape.Name); {
		case named && len(shape.Machines) == 0:
			return "flex makes no size of it: add one to flex.sizes, flex.ocpus or flex.memoryPerVCPU"
		case named:
			return ""
		case strings.HasPrefix(strings.ToLower(strings.TrimSpace(written)), strings.ToLower(shape.Name)+"-"):
			return "it names a size and not a shape: write " + shape.Name
		}
	}
	if skipped, found := lo.Find(c.Skipped, func(s Skipped) bool { return catalog.NamesShape(written, s.Shape) }); found {
		return fmt.Sprintf("it is not offered (%v): remove it", skipped.Why)
	}
	return "OCI lists no such shape for this compartment and these zones: correct or remove it (`karpenter-oci offerings` shows the shapes)"
}
