package cloudprovider_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	e4 = "VM.Standard.E4.Flex"
	e5 = "VM.Standard.E5.Flex"
	e6 = "VM.Standard.E6.Flex"
)

var (
	in       = testbed.In
	spot     = in(karpv1.CapacityTypeLabelKey, "spot")
	onDemand = in(karpv1.CapacityTypeLabelKey, "on-demand")
	allSpot  = ocisim.Pool{CapacityType: ocisim.Spot}
)

func shape(names ...string) testbed.Requirement {
	return in(v1alpha1.LabelInstanceShape, names...)
}

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	lo.Must0(flag.Set("rapid.seed", "1"))
	os.Exit(m.Run())
}

// ready gives a parallel test a ready NodeClass in a cloud that has E4, E5 and E6 unless told otherwise.
func ready(t *testing.T, cloud ocisim.Options, edits ...func(*settings.Settings)) *testbed.Fixture {
	t.Helper()
	t.Parallel()
	cloud.Shapes = lo.CoalesceSliceOrEmpty(cloud.Shapes, ocisim.DefaultShapes(e4, e5, e6))
	f := testbed.New(t, cloud, edits...)
	f.Ready()
	return f
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func says(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q does not say %q", text, word)
		}
	}
}

func wantICE(t *testing.T, err error) {
	t.Helper()
	if !core.IsInsufficientCapacityError(err) {
		t.Fatalf("want an insufficient-capacity error, got %v", err)
	}
}

// blocked lists the zones and capacity types in which a type is unavailable, as in "PHX-AD-1 spot".
func blocked(t *core.InstanceType) string {
	places := lo.FilterMap(t.Offerings, func(o *core.Offering, _ int) (string, bool) {
		return fmt.Sprint(o.Zone(), " ", o.CapacityType()), !o.Available
	})
	slices.Sort(places)
	return strings.Join(slices.Compact(places), ", ")
}

// createAll calls Create for all claims at once, and returns each one's error.
func createAll(t testing.TB, f *testbed.Fixture, claims []*karpv1.NodeClaim) []error {
	errs := make([]error, len(claims))
	var wg sync.WaitGroup
	for i, claim := range claims {
		wg.Go(func() { errs[i] = f.Create(t.Context(), claim) })
	}
	wg.Wait()
	return errs
}
