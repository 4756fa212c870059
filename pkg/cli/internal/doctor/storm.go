package doctor

import (
	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// checkStorm repeats the controller's verdict, since only the controller sees how long nodes take to boot. A NodeClass
// that it has not judged yet gets no finding.
func (d *doctor) checkStorm(class *v1alpha1.OCINodeClass) {
	if storm := class.Status.Storm; storm != nil {
		d.on("storm", "OCINodeClass "+class.Name).say(lo.Ternary(storm.Survivable, OK, Warning), "its pods would %s the preemption of all spot. %s",
			lo.Ternary(storm.Survivable, "keep serving through", "go down with"), storm.Message)
	}
}
