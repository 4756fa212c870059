package main

import (
	"strings"
	"testing"

	"github.com/karpenter-oci/karpenter-provider-oci/test/rehearsal"
)

func TestTheDemoClaimsFullServiceOnlyIfItWasMeasured(t *testing.T) {
	report := func(outcome rehearsal.Outcome, fewest int) rehearsal.Report {
		return rehearsal.Report{Outcome: outcome, Workloads: []rehearsal.WorkloadReport{{Replicas: 1, FewestServing: 1}, {Replicas: 14, FewestServing: fewest}}}
	}
	if verdict, err := demoVerdict(report(rehearsal.Recovered, 14)); err != nil || !strings.Contains(verdict, "all of its replicas") {
		t.Errorf("full service gave %q and %v", verdict, err)
	}
	for _, failure := range []rehearsal.Report{report(rehearsal.Recovered, 13), report(rehearsal.TimedOut, 14), report(rehearsal.Stuck, 14)} {
		if verdict, err := demoVerdict(failure); err == nil {
			t.Errorf("%+v gave %q and no error", failure, verdict)
		}
	}
}
