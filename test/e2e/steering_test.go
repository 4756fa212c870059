package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func groupNamed(name string) *v1alpha1.DrainGroup {
	return &v1alpha1.DrainGroup{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func (d *drainLab) awaitWaitingFor(group, words string) {
	d.t.Helper()
	d.eventually(func() error {
		got := d.groupStatus(group).WaitingFor
		return expect(strings.Contains(got, words), "DrainGroup %s waits for %q, not %q", group, got, words)
	})
}

// windowIn is a daily window of six hours that opens about that long from now.
func windowIn(d time.Duration) string {
	return fmt.Sprintf(`[{"schedule": "0 %d * * *", "duration": "6h", "timeZone": "Asia/Tokyo"}]`, time.Now().Add(d).In(time.FixedZone("Tokyo", 9*3600)).Hour())
}

func TestDatabaseIsReplacedZoneByZoneInItsWindowThroughCrashes(t *testing.T) {
	const settleFor = 15 * time.Second
	d := newDrainLab(t)
	d.example("database-night-window.yaml")
	steer := func(fields string) { d.patch(groupNamed("database"), `{"spec": {`+fields+`}}`) }
	steer(fmt.Sprintf(`"settleFor": %q, "windows": %s`, settleFor, windowIn(12*time.Hour)))
	old := d.hosts("database", 4)
	claims, pods := d.watchClaims(), recordAll[*corev1.Pod](d.scenario, &corev1.PodList{}, "app=database")
	going, serving := d.tallyGoing("tier=database"), d.tallyServing("database")
	heldThroughACrash := func(by string) {
		t.Helper()
		d.awaitWaitingFor("database", by)
		d.restart()
		d.throughout(loopPass, "nothing starts", func() bool { return lo.EveryBy(old, d.untouched) })
	}

	// The NodePool's edit drifts all four at once. A NodeClass's would drift two canaries first.
	d.patch(&karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "database"}}, `{"spec": {"template": {"metadata": {"labels": {"revision": "2"}}}}}`)
	d.await("all four wait", func() bool { return d.groupStatus("database").Waiting == 4 })
	heldThroughACrash("Window at")
	steer(`"paused": true, "windows": ` + windowIn(-time.Hour))
	heldThroughACrash("Paused")
	steer(`"paused": false`)
	d.await("the first has gone", func() bool { return slices.ContainsFunc(old, d.gone) })
	d.restart()
	d.await("all four have gone", func() bool { return lo.EveryBy(old, d.gone) })
	d.await("the status shows it", func() bool { return d.groupStatus("database").Replaced >= 3 && d.groupStatus("database").Waiting == 0 })

	starts := lo.UniqBy(lo.Filter(claims.changes(), func(c change[*karpv1.NodeClaim], _ int) bool {
		return c.object.StatusConditions().IsTrue(karpv1.ConditionTypeDisruptionReason)
	}), func(c change[*karpv1.NodeClaim]) string { return c.object.Name })
	zones := lo.Map(starts, func(c change[*karpv1.NodeClaim], _ int) string { return c.object.Labels[corev1.LabelTopologyZone] })
	d.check(len(zones) == 4 && len(slices.Compact(slices.Clone(zones))) == 2, "want one zone and then the other, got %v", zones)
	d.check(going().most == 1 && serving().fewest == 3, "%d were going at once, and %d served", going().most, serving().fewest)
	for _, start := range starts[1:] {
		for _, c := range pods.changes()[pods.initial:] {
			ready, _ := lo.Find(c.object.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
			moved := podReady(*c.object) && !ready.LastTransitionTime.Time.Before(starts[0].seen.Truncate(time.Second))
			if moved && resourceVersion(c.object) < resourceVersion(start.object) && start.seen.Sub(ready.LastTransitionTime.Time) < settleFor {
				t.Errorf("%s started before %s had settled", start.object.Name, c.object.Name)
			}
		}
	}
}

func TestRolloutToNodesWhosePodsNeverStartHaltsThroughACrash(t *testing.T) {
	d := newDrainLab(t, "POD_READY_TIMEOUT=5s")
	d.addGroup("web", "nodeSelector: {matchLabels: {tier: web}}, haltAfterFailures: 2")
	d.addTenants(tenant{name: "web", labels: "tier: web", apart: true, replicas: 5, podAnnotations: noSurge})
	old, serving := d.hosts("web", 5), d.tallyServing("web")
	halted := func() string {
		return lo.FromPtr(meta.FindStatusCondition(d.groupStatus("web").Conditions, v1alpha1.ConditionHalted)).Message
	}

	d.fault(ocisim.Fault{Kind: ocisim.StuckPods})
	d.roll("web")
	d.await("the first has gone", func() bool { return slices.ContainsFunc(old, d.gone) })
	d.restart()
	d.await("the rollout halts", func() bool {
		return containsAll(halted(), "2 failed replacements", "is not Ready", v1alpha1.AnnotationResume)
	})
	d.awaitEventOn("web", "RolloutHalted", "resume with")
	d.await("the second has gone", func() bool { return lo.CountBy(old, d.gone) == 2 })
	d.restart()
	d.throughout(loopPass, "the rest of the fleet is untouched", func() bool { return lo.CountBy(old, d.untouched) == 3 })
	d.check(serving().fewest == 3, "%d pods served, want 3", serving().fewest)
	d.await("the alert's metric is set", func() bool { return d.metrics().Sum("karpenter_oci_draingroup_halted") == 1 })

	d.Sim.ClearFaults()
	d.patch(groupNamed("web"), fmt.Sprintf(`{"metadata": {"annotations": {%q: "1"}}}`, v1alpha1.AnnotationResume))
	d.await("the rollout goes on", func() bool { return lo.CountBy(old, d.untouched) < 3 })
}

func TestRolloutWhoseSurgesNeverStartHaltsWithEveryPodServing(t *testing.T) {
	d := newDrainLab(t, "POD_READY_TIMEOUT=5s")
	d.addGroup("web", "nodeSelector: {matchLabels: {tier: web}}, haltAfterFailures: 1")
	d.addTenants(tenant{name: "web", labels: "tier: web", apart: true, replicas: 2})
	old, serving := d.hosts("web", 2), d.tallyServing("web")

	d.fault(ocisim.Fault{Kind: ocisim.StuckPods})
	d.roll("web")
	d.awaitEvent("EvacuationCalledOff", "is not Ready")
	d.awaitEventOn("web", "RolloutHalted", "resume with")
	d.await("the old nodes stay", func() bool { return lo.EveryBy(old, d.untouched) })
	d.eventually(d.noStrayPod)
	d.check(serving().fewest == 2, "%d pods served, want 2", serving().fewest)
}
