package launch_test

import (
	"os"
	"slices"
	"testing"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	e4    = "VM.Standard.E4.Flex"
	e5    = "VM.Standard.E5.Flex"
	e6    = "VM.Standard.E6.Flex"
	intel = "VM.Standard3.Flex"
)

var onDemand = testbed.In(karpv1.CapacityTypeLabelKey, "on-demand")

func shape(names ...string) testbed.Requirement {
	return testbed.In(v1alpha1.LabelInstanceShape, names...)
}

func zone(ad int) testbed.Requirement {
	return testbed.In(corev1.LabelTopologyZone, ocisim.Zone(ad))
}

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

// ready gives a parallel test a ready NodeClass with four shapes, of which E4 is the cheapest and Intel's the dearest.
func ready(t *testing.T, edits ...func(*settings.Settings)) *testbed.Fixture {
	t.Helper()
	t.Parallel()
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, e5, e6, intel)}, edits...)
	f.Ready()
	return f
}

// openPools counts the pools in which a shape's smallest size is available. There are six in all.
func openPools(f *testbed.Fixture, shape string) int {
	return len(lo.UniqBy(f.Types()[shape+"-1-4"].Offerings.Available(), func(o *core.Offering) string { return o.Zone() + o.CapacityType() }))
}

// causes lists the causes in the NodeClass's status.
func causes(f *testbed.Fixture) []string {
	all := lo.Uniq(lo.Map(f.Refresh().Status.UnavailableOfferings, func(u v1alpha1.UnavailableOffering, _ int) string { return u.Cause }))
	slices.Sort(all)
	return all
}
