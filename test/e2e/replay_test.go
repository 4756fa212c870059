package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/test/day"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/rehearsal"
	"github.com/karpenter-oci/karpenter-provider-oci/test/replay"
)

// The slice has a rising load, rollouts, Jobs, two single preemptions and a storm. At its speed only counts mean much.
func TestTheMorningOfTheStandardDayLaunchesAndMovesLittle(t *testing.T) {
	morning := day.New(1, 1).Until(28 * time.Minute)
	plan := lo.Must(replay.NewPlan(lo.Must(rehearsal.ReadManifests(strings.NewReader(lo.Must(morning.Manifests(day.Defaults)))))))
	plan.Scenario = lo.Must(replay.ReadScenario(strings.NewReader(morning.Scenario(30))))
	// Scaled down, these limits would measure how busy the machine is.
	limits := []string{"REQUEST_TIMEOUT=10s", "LAUNCH_TIMEOUT=30s", "LIST_LAG=10s", "JOIN_TIMEOUT=10m", "POD_READY_TIMEOUT=10m"}
	s := start(t, lo.Must(plan.Configure(lab.Config{Env: limits})))
	report, err := replay.Run(s.ctx, s.Lab, plan, func(string) {})
	s.must(err)
	t.Log("\n" + report.Text())

	first, last := report.Timeline[0], lo.LastOrEmpty(report.Timeline)
	forced := report.PodsMoved - report.MovedVoluntarily
	preempted := lo.CountBy(s.Sim.State().Instances, func(in ocisim.Instance) bool { return in.TerminatedBy == ocisim.ByPreemption })
	s.check(last.Wanted > first.Wanted, "the autoscalers took the replicas from %d to %d", first.Wanted, last.Wanted)
	// Allow two nodes for each that was preempted, one for every two new replicas, and one for each of the five Jobs.
	most := 2*preempted + (last.Wanted-first.Wanted)/2 + 5
	s.check(0 < report.NodesLaunched && report.NodesLaunched <= most, "%d nodes were launched, want 1 to %d", report.NodesLaunched, most)
	s.check(0 < forced && forced <= 2*last.Wanted, "preemptions moved %d pods of %d", forced, last.Wanted)
	s.check(report.MovedVoluntarily <= last.Wanted, "%d pods of %d were moved voluntarily", report.MovedVoluntarily, last.Wanted)
	s.check(report.Bill > 0 && report.Floor > 0 && first.HourlyFloor < first.HourlyCost, "the bill is %v and its floor %v, from %+v", report.Bill, report.Floor, first)
	s.check(report.OCICalls > 0 && report.ControllerAtEnd.KubernetesCalls > report.ControllerAtStart.KubernetesCalls, "no calls were counted")
	end := report.ControllerAtEnd
	s.check(0 < end.HeapMB && end.HeapMB < end.MemoryMB, "the controller's live heap is %.0f of %.0f MB", end.HeapMB, end.MemoryMB)
}
