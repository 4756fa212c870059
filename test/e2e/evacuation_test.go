package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

const (
	defaultGrace   = corev1.DefaultTerminationGracePeriodSeconds * time.Second
	startsInFive   = lab.StartAfter + ": 5s"
	doNotDisrupt   = karpv1.DoNotDisruptAnnotationKey + `: "true"`
	lastMomentLead = 5 * time.Second
)

// stormNotice is OCI's own in a full-size run. Otherwise it outlasts the test, so that the pace of an evacuation does
// not depend on how busy the machine is.
func stormNotice() (notice time.Duration, setting string) {
	notice = lo.Ternary(*fullSize, ocisim.DefaultNotice, 10*patience)
	return notice, "PREEMPTION_NOTICE=" + notice.String()
}

// runOrdinary returns once all of the workloads serve, and no pod is being moved.
func (s *scenario) runOrdinary(workloads ...ordinary) {
	s.t.Helper()
	s.deployOrdinary(workloads...)
	for _, o := range workloads {
		s.awaitPods(o.withDefaults().name, o.withDefaults().replicas)
	}
	s.awaitSpreading()
}

// storm gives every spot node its notice, and leaves no spot to launch.
func (s *scenario) storm(notice, boot time.Duration) []string {
	s.t.Helper()
	s.Sim.SetBoot(boot)
	s.exhaust(allSpot)
	return s.preempt(ocisim.Preemption{Notice: notice})
}

// whileShort returns when the first replica stopped serving, and when the last was back.
func whileShort(t serving.Timeline) (from, until time.Duration) {
	first, _ := lo.Find(t.Changes, func(c serving.Change) bool { return c.Serving < t.Replicas })
	return first.At, t.Changes[len(t.Changes)-1].At
}

func TestThreeQuartersServeThroughAStormWithSurgeOffUnlessABudgetSaysOtherwise(t *testing.T) {
	notice, setting := stormNotice()
	s := start(t, lab.Config{Set: []string{"settings.surge=false"}, Env: []string{setting}})
	rights, err := s.Kubectl(s.ctx, "auth", "can-i", "--list", "--as", "system:serviceaccount:"+lab.Namespace+":"+lab.Release)
	s.must(err)
	s.check(strings.Contains(rights, "nodeclaims") && !strings.Contains(rights, "networkpolicies"), "only a surge needs NetworkPolicies, but the rights are:\n%s", rights)
	s.example("spot-with-fallback.yaml")
	s.consolidateAfter("Never")
	workloads := []ordinary{
		{name: "plain", annotations: startsInFive},
		{name: "large", annotations: startsInFive, replicas: lo.Ternary(*fullSize, 100, 30), cpu: "100m"},
		{name: "careful", replicas: 8},
		{name: "bold", annotations: startsInFive, replicas: 8},
	}
	s.runOrdinary(workloads...)
	s.budget("careful", "maxUnavailable: 1")
	s.budget("bold", "maxUnavailable: 4")

	timelines := s.record(workloads...)
	lost := s.storm(notice, lo.Ternary(*fullSize, 60*time.Second, 15*time.Second))
	s.awaitDraining(lost...)
	for _, node := range s.nodes() {
		s.check(node.Labels[corev1.LabelNodeExcludeBalancers] == "" || node.DeletionTimestamp != nil, "node %s left the load balancers while no other could serve", node.Name)
	}
	for _, o := range workloads {
		s.awaitMoved(o.name, o.withDefaults().replicas, lost...)
	}
	got := timelines()
	for name, want := range map[string]int{"plain": 10, "large": got["large"].Replicas * 3 / 4, "careful": 7, "bold": 4} {
		from, until := whileShort(got[name])
		t.Logf("%s: at least %d of %d served; pods moved from %.0f s to %.0f s", name, got[name].Fewest(), got[name].Replicas, from.Seconds(), until.Seconds())
		s.check(got[name].Fewest() >= want, "want at least %d of %s", want, name)
	}
	s.check(got["bold"].Fewest() < 6, "a budget that allows half should have set a faster pace than a quarter")
	s.check(len(s.events("EvictedAtDeadline")) == 0, "pods were forced off although there was time")
	s.check(len(s.events("Surging")) == 0, "a pod was released although surge is off")
	s.awaitEvent("Evicting", "settings.surge")
}

func TestWhenTheBootOutlastsTheNoticePodsServeUntilTheirLastMoment(t *testing.T) {
	notice, boot := 60*time.Second, 65*time.Second
	if *fullSize {
		notice, boot = ocisim.DefaultNotice, 165*time.Second
	}
	s := start(t, lab.Config{Env: []string{"PREEMPTION_NOTICE=" + notice.String()}})
	s.example("spot-with-fallback.yaml")
	s.consolidateAfter("Never")
	workloads := []ordinary{{name: "plain"}, {name: "protected", replicas: 4, annotations: doNotDisrupt}, {name: "closed", replicas: 4}}
	s.runOrdinary(workloads...)
	s.budget("closed", "maxUnavailable: 0")

	timelines, claims := s.record(workloads...), s.watchClaims()
	lost := s.storm(notice, boot)
	// Core launches nothing for protected pods, so there is room for all only once the provider has.
	s.eventually(s.roomOnDemandFor(22, 500))
	launched, _ := claims.counts()
	s.restart()
	for _, o := range workloads {
		s.awaitMoved(o.name, o.withDefaults().replicas, lost...)
	}
	floor := boot + defaultGrace - notice
	for name, timeline := range timelines() {
		from, until := whileShort(timeline)
		t.Logf("%s: down from %.0f s to %.0f s, against a floor of %s", name, from.Seconds(), until.Seconds(), floor)
		s.check(from >= notice-defaultGrace-lastMomentLead, "%s went before its last moment", name)
		s.check(from < notice-lastMomentLead, "%s was still there when its node ended", name)
		// A busy machine makes everything later, so only a full-size run holds the controller to the second.
		s.check(!*fullSize || from <= notice-defaultGrace, "%s did not get its whole grace period", name)
		s.check(!*fullSize || until-from <= floor+15*time.Second, "%s was down for more than 15 s beyond the floor", name)
	}
	created, _ := claims.counts()
	// Core may add a node to keep each workload spread, but the restart must not have the room bought again.
	t.Logf("%d claims before the restart, and %d in the end", launched, created)
	s.check(created <= launched+len(workloads), "nodes were launched again after the restart")
}

// roomOnDemandFor holds once the on-demand nodes that have been launched could take that many pods of that size.
func (s *scenario) roomOnDemandFor(pods, milliCPU int64) func() error {
	return func() error {
		have := lo.SumBy(s.claims(), func(c karpv1.NodeClaim) int64 {
			return lo.Ternary(c.Labels[karpv1.CapacityTypeLabelKey] == "on-demand", c.Status.Allocatable.Cpu().MilliValue()/milliCPU, 0)
		})
		return expect(have >= pods, "on-demand nodes have room for %d pods, not %d", have, pods)
	}
}

func TestStaticNodePoolIsRefilledBeforeItsPodsMove(t *testing.T) {
	notice, setting := stormNotice()
	s := start(t, lab.Config{Env: []string{"FEATURE_GATES=StaticCapacity=true", setting}})
	s.nodeClass("default", "flex: {ocpus: [2], memoryPerVCPU: [2]}")
	s.apply(`---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: static}, spec: {replicas: 2, template: {spec: {
  nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: default},
  requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]},
    {key: karpenter.k8s.oci/instance-shape, operator: In, values: [VM.Standard.E4.Flex]}]}}}}`)
	o := ordinary{replicas: 8}
	s.runOrdinary(o)

	timelines := s.record(o)
	s.awaitMoved("app", o.replicas, s.storm(notice, 20*time.Second)...)
	s.check(timelines()["app"].Fewest() == o.replicas, "only %d replicas served", timelines()["app"].Fewest())
	s.eventually(func() error { return expect(len(s.claims()) == 2, "the NodePool has %d claims", len(s.claims())) })
}
