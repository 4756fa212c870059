package day

import (
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/rehearsal"
	"github.com/karpenter-oci/karpenter-provider-oci/test/replay"
)

func TestEverySetUpAndSizeIsAValidReplay(t *testing.T) {
	for setup, copies := range map[Setup]int{Fixed: 1, OnDemand: 1, PlainSpot: 1, Defaults: 10, Resilient: MaxCopies} {
		d := New(7, copies)
		manifests := lo.Must(rehearsal.ReadManifests(strings.NewReader(lo.Must(d.Manifests(setup)))))
		plan := lo.Must(replay.NewPlan(manifests))
		plan.Scenario = lo.Must(replay.ReadScenario(strings.NewReader(d.Scenario(10))))
		if err, workloads := plan.Check(lab.Config{}), lo.Must(manifests.Workloads()); err != nil || len(workloads) != 40*copies {
			t.Errorf("%s with %d copies has %d workloads: %v", setup, copies, len(workloads), err)
		}
	}
}

func TestTheSeedDecidesADayThatEndsQuietly(t *testing.T) {
	text := func(seed int) string { return New(seed, 1).Scenario(10) + lo.Must(New(seed, 1).Manifests(Defaults)) }
	if first, again := text(1), text(1); first != again || first == strings.Replace(text(2), "seed: 2", "seed: 1", 1) {
		t.Error("the same seed must give the same day, and another seed another")
	}
	for seed := range 100 {
		// An autoscaler follows the last load five minutes later, and the quiet hour begins 15 minutes after that.
		if last := lo.LastOrEmpty(New(seed, 1).steps); last.at > Length-80*time.Minute {
			t.Errorf("seed %d has a step at %s, which leaves no quiet hour", seed, last.at)
		}
	}
}
