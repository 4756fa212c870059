package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

// A deadlock cannot be caused from outside, so the provider's own tests show that the check fails on one.
func TestLivenessProbeServesTheStallCheck(t *testing.T) {
	s := start(t, lab.Config{})
	response, err := http.Get(s.Controller().HealthURL + "/healthz?verbose")
	s.must(err)
	defer func() { _ = response.Body.Close() }()
	checks, err := io.ReadAll(response.Body)
	s.must(err)
	s.check(strings.Contains(string(checks), "[+]stall ok"), "the probe does not run the stall check:\n%s", checks)
}
