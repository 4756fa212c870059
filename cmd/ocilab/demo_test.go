package main

import (
	"strings"
	"testing"

	"github.com/karpenter-oci/karpenter-provider-oci/test/rehearsal"
)

func TestTheDemoClaimsSurvivalOnlyIfItWasMeasured(t *testing.T) {
	report := func(outcome rehearsal.Outcome, fewest int) rehearsal.Report {
		return rehearsal.Report{Outcome: outcome, Workloads: []rehearsal.WorkloadReport{{Replicas: 14, FewestServing: fewest}}}
	}
	if verdict, err := demoVerdict(report(rehearsal.Recovered, 10)); err != nil || !strings.Contains(verdict, "at least 10 of its 14") {
		t.Errorf("a survival gave %q and %v", verdict, err)
	}
	for _, failure := range []rehearsal.Report{report(rehearsal.Recovered, 0), report(rehearsal.TimedOut, 10), report(rehearsal.Stuck, 10)} {
		if verdict, err := demoVerdict(failure); err == nil {
			t.Errorf("%+v gave %q and no error", failure, verdict)
		}
	}
}
