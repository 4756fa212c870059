package testbed

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// Spot and OnDemand require a capacity type.
var (
	Spot     = In(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot)
	OnDemand = In(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand)
)

// Shape requires one of the shapes.
func Shape(names ...string) Requirement {
	return In(v1alpha1.LabelInstanceShape, names...)
}

// Parallel gives a parallel test a ready NodeClass in a cloud that has E4, E5 and E6 unless told otherwise.
func Parallel(t interface {
	T
	Parallel()
}, cloud ocisim.Options, edits ...func(*settings.Settings)) *Fixture {
	t.Helper()
	t.Parallel()
	cloud.Shapes = lo.CoalesceSliceOrEmpty(cloud.Shapes, ocisim.DefaultShapes("VM.Standard.E4.Flex", "VM.Standard.E5.Flex", "VM.Standard.E6.Flex"))
	f := New(t, cloud, edits...)
	f.Ready()
	return f
}

// UnavailableIn lists the zones and capacity types in which a type is unavailable, as in "PHX-AD-1 spot".
func UnavailableIn(t *core.InstanceType) string {
	places := lo.FilterMap(t.Offerings, func(o *core.Offering, _ int) (string, bool) {
		return fmt.Sprint(o.Zone(), " ", o.CapacityType()), !o.Available
	})
	slices.Sort(places)
	return strings.Join(slices.Compact(places), ", ")
}

// CreateAll calls Create for all claims at once, and returns each one's error.
func (f *Fixture) CreateAll(claims []*karpv1.NodeClaim) []error {
	errs := make([]error, len(claims))
	var wg sync.WaitGroup
	for i, claim := range claims {
		wg.Go(func() { errs[i] = f.Create(f.t.Context(), claim) })
	}
	wg.Wait()
	return errs
}
