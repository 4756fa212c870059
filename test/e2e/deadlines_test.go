package e2e

import (
	"testing"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// evacuations returns the moment at which each claim's evacuation began, in order.
func evacuations(claims *history) []change[*karpv1.NodeClaim] {
	return lo.UniqBy(lo.Filter(claims.changes(), func(c change[*karpv1.NodeClaim], _ int) bool {
		return c.object.Annotations[v1alpha1.AnnotationEvacuation] != ""
	}), func(c change[*karpv1.NodeClaim]) string { return c.object.Name })
}

// sixMembers returns the nodes of a group with a maxConcurrent of 1, each with one replica of "tier".
func (d *drainLab) sixMembers() ([]karpv1.NodeClaim, *recording[*v1alpha1.DrainGroup]) {
	d.addGroup("tier", "nodeSelector: {matchLabels: {tier: six}}")
	d.addTenants(tenant{name: "tier", labels: "tier: six", apart: true, replicas: 6})
	return d.hosts("tier", 6), recordAll[*v1alpha1.DrainGroup](d.scenario, &v1alpha1.DrainGroupList{}, "")
}

func underPressure(group *v1alpha1.DrainGroup) bool {
	return meta.IsStatusConditionTrue(group.Status.Conditions, v1alpha1.ConditionDeadlinePressure)
}

func TestSixMembersWithMaintenanceIn29MinutesGoOneAtATime(t *testing.T) {
	d := newDrainLab(t)
	old, groups := d.sixMembers()
	going, serving, working := d.tallyGoing("tier=six"), d.tallyServing("tier"), d.tallyWorking("tier=six")
	// Not even a pause holds a node past drainBefore.
	d.patch(groupNamed("tier"), `{"spec": {"paused": true}}`)
	began := time.Now()
	for _, claim := range old {
		d.maintain(claim, 29*time.Minute)
	}
	d.await("two have gone", func() bool { return lo.CountBy(old, d.gone) >= 2 })
	d.restart()
	d.await("all six have gone", func() bool { return lo.EveryBy(old, d.gone) })
	d.hosts("tier", 6)

	t.Logf("at most %d going, at least %d serving, in %s", going().most, serving().fewest, time.Since(began).Round(time.Second))
	d.check(going().most == 1 && serving().fewest == 6, "want one going at a time, and all six serving")
	d.check(working().fewest == 6, "a node was drained before its replacement was ready")
	d.check(!groups.ever(underPressure), "the group warned although there was time")
}

func TestGroupWithTooLittleTimeWarnsFirstAndMovesEveryMember(t *testing.T) {
	d := newDrainLab(t)
	old, groups := d.sixMembers()
	// The pods must have moved 33 s before the window. Six boots alone take longer than that leaves, and two rounds fit with
	// time to spare for a busy machine.
	d.Sim.SetBoot(20 * time.Second)
	going, serving, claims := d.tallyGoing("tier=six"), d.tallyServing("tier"), d.watchClaims()
	window := lo.Map(old, func(claim karpv1.NodeClaim, _ int) time.Time { return d.maintain(claim, 150*time.Second) })[0]
	d.await("all six have been drained", func() bool { return lo.EveryBy(old, d.deleted) })
	d.hosts("tier", 6)
	left := time.Until(window)

	t.Logf("at most %d going, at least %d serving, and all had moved %s before the window", going().most, serving().fewest, left.Round(time.Second))
	d.check(going().most > 1 && going().most < 6, "want the limit exceeded, and by less than all at once")
	// A busy machine makes everything later, so only a full-size run holds the controller to the window.
	d.check(!*fullSize || left > 0, "that is late")
	warning, warned := lo.Find(groups.changes(), func(c change[*v1alpha1.DrainGroup]) bool { return underPressure(c.object) })
	d.check(warned && resourceVersion(warning.object) < resourceVersion(evacuations(claims)[1].object), "the second node started before the status warned")
	d.awaitEventOn("tier", "MaxConcurrentTooLow", "where maxConcurrent is 1")
}
