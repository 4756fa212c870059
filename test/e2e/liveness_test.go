package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// A deadlock cannot be caused from outside, so the provider's own tests show that the check fails on one.
func TestLivenessProbeServesTheStallCheckAndAHangingCallIsNoStall(t *testing.T) {
	s := start(t, lab.Config{Env: []string{"REQUEST_TIMEOUT=2s", "STALL_TIMEOUT=20s"}})
	s.nodeClass("default")
	s.nodePool(pool{})
	s.fault(ocisim.Fault{Kind: ocisim.Hang, Operation: ocisim.ListInstances})
	s.run(workload{})
	s.consistently(4*time.Second, func() error { return s.Controller().Healthy(s.ctx) })

	response, err := http.Get(s.Controller().HealthURL + "/healthz?verbose")
	s.must(err)
	defer func() { _ = response.Body.Close() }()
	checks, err := io.ReadAll(response.Body)
	s.must(err)
	s.check(strings.Contains(string(checks), "[+]stall ok"), "the probe does not run the stall check:\n%s", checks)
}
