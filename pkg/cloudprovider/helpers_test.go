package cloudprovider_test

import (
	"flag"
	"os"
	"testing"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	e4  = "VM.Standard.E4.Flex"
	e5  = "VM.Standard.E5.Flex"
	e6  = "VM.Standard.E6.Flex"
	a1  = "VM.Standard.A1.Flex"
	amd = "BM.GPU.MI300X.8"
	a10 = "VM.GPU.A10.1"
)

var (
	in      = testbed.In
	allSpot = ocisim.Pool{CapacityType: ocisim.Spot}
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	lo.Must0(flag.Set("rapid.seed", "1"))
	os.Exit(m.Run())
}
