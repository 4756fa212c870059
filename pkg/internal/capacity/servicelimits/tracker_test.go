package servicelimits_test

import (
	"testing"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/servicelimits"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

const cores = "standard-e4-core-count"

func fourOCPUs() catalog.Machine {
	shape := &catalog.Shape{}
	shape.LimitNames = []string{cores}
	return catalog.Machine{Shape: shape, OCPUs: 4, MemoryGB: 16}
}

func TestALimitBindsOnlyItsCompartmentAndZone(t *testing.T) {
	var tracker servicelimits.Tracker
	tracker.Set(servicelimits.Limit{CompartmentID: "zonal", Name: cores, Zone: "AD-1"}, oci.LimitUsage{Available: 3})
	tracker.Set(servicelimits.Limit{CompartmentID: "regional", Name: cores}, oci.LimitUsage{Available: 3})
	for place, want := range map[[2]string]bool{{"zonal", "AD-1"}: true, {"zonal", "AD-2"}: false, {"regional", "AD-2"}: true, {"unread", "AD-1"}: false} {
		if _, exceeded := tracker.Exceeded(place[0], place[1], fourOCPUs()); exceeded != want {
			t.Errorf("%v: exceeded is %t", place, exceeded)
		}
	}
}

func TestLaunchesUseUpAReadingUntilOneDisprovesIt(t *testing.T) {
	var tracker servicelimits.Tracker
	tracker.Set(servicelimits.Limit{CompartmentID: "nodes", Name: cores}, oci.LimitUsage{Available: 8})
	for i, want := range []bool{false, true, false} {
		tracker.Launched("nodes", "AD-1", fourOCPUs())
		if _, exceeded := tracker.Exceeded("nodes", "AD-1", fourOCPUs()); exceeded != want {
			t.Errorf("after launch %d, exceeded is %t", i+1, exceeded)
		}
	}
}
