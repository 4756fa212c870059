package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func (d *drainLab) window(claim karpv1.NodeClaim) time.Time {
	window, _ := time.Parse(time.RFC3339, lo.FromPtr(d.fresh(claim)).Annotations[v1alpha1.AnnotationMaintenanceWindow])
	return window
}

func TestMaintenanceSparesProtectedPodsUntilItsDeadline(t *testing.T) {
	d := newDrainLab(t)
	const protect, impatient = `karpenter.sh/do-not-disrupt: "true"`, "terminationGracePeriod: 1s"
	d.addTenants(
		tenant{name: "annotated", template: impatient, podAnnotations: protect, policy: "drainBefore: 10s"},
		tenant{name: "budgeted", template: impatient},
		tenant{name: "postponed", podAnnotations: protect, policy: "postponeMaintenance: true"},
		tenant{name: "ignored", policy: "maintenance: Ignore"},
	)
	d.apply("---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: budgeted}, spec: {minAvailable: 1, selector: {matchLabels: {app: budgeted}}}}")
	annotated, budgeted, postponed, ignored := d.host("annotated"), d.host("budgeted"), d.host("postponed"), d.host("ignored")
	all, pod := []karpv1.NodeClaim{annotated, budgeted, postponed, ignored}, d.pods("annotated")[0]

	const weeks = 14 * 24 * time.Hour
	far := d.maintain(annotated, weeks)
	d.maintain(budgeted, weeks)
	d.maintain(ignored, 20*time.Minute)
	hardDue := time.Now().Add(3 * time.Hour).Truncate(time.Second)
	_, err := d.Sim.ScheduleMaintenance(ocisim.Maintenance{InstanceID: postponed.Status.ProviderID, Start: time.Now().Add(20 * time.Minute), HardDue: hardDue, CanReschedule: true})
	d.must(err)
	d.awaitEventOn(postponed.Name, "MaintenancePostponed", hardDue.UTC().Format(time.RFC3339))
	// These show that core has looked at both nodes.
	d.awaitEventOn(annotated.Name, "WaitingForPods", "do-not-disrupt")
	d.awaitEventOn(budgeted.Name, "WaitingForPods", "pdb prevents")
	if event, _ := lo.Find(d.Sim.State().Maintenance, func(m ocisim.Maintenance) bool { return m.CanReschedule }); !event.Start.Equal(hardDue) || event.Postponed != 1 {
		t.Errorf("want one move, to the hard due date %s; got %+v", hardDue, event)
	}
	if replace, ignore := d.metrics().Sum("karpenter_oci_maintenance_nodes", `policy="Replace"`), d.metrics().Sum("karpenter_oci_maintenance_nodes", `policy="Ignore"`); replace != 3 || ignore != 1 {
		t.Errorf("the gauge has %v under Replace and %v under Ignore, want 3 and 1", replace, ignore)
	}

	// OCI cancels one event while it cannot be asked, and the controller restarts.
	for _, kind := range []ocisim.FaultKind{ocisim.Outage, ocisim.Throttle, ocisim.Denied} {
		d.must(d.Sim.AddFault(ocisim.Fault{Kind: kind, Operation: ocisim.ListInstanceMaintenanceEvents, Count: lo.Ternary(kind == ocisim.Denied, 0, 2)}))
	}
	d.await("polls fail", func() bool { return strings.Contains(d.ControllerLog(), "failed listing maintenance events") })
	d.must(d.Sim.CancelMaintenance(budgeted.Status.ProviderID))
	d.restart()
	d.throughout(loopPass, "failed polls change nothing", func() bool {
		return lo.EveryBy(all, d.untouched) && d.window(annotated).Equal(far) && d.driftReason(budgeted) == "MaintenanceDue" && d.driftReason(ignored) == ""
	})
	d.await("the log names the permission", func() bool { return strings.Contains(d.ControllerLog(), "INSTANCE_MAINTENANCE_EVENT_INSPECT") })
	d.Sim.ClearFaults()
	d.await("the cancellation is followed", func() bool { return d.window(budgeted).IsZero() && d.driftReason(budgeted) == "" })

	near := time.Now().Add(20 * time.Second).Truncate(time.Second)
	claims, pods := d.watchClaims(), recordAll[*corev1.Pod](d.scenario, &corev1.PodList{}, "app=annotated")
	d.must(d.Sim.RescheduleMaintenance(annotated.Status.ProviderID, near))
	d.await("the node is drained", func() bool { return d.deleted(annotated) })
	began := evacuations(claims)[0].seen
	forced, _ := lo.Find(pods.changes(), func(c change[*corev1.Pod]) bool { return c.object.UID == pod.UID && c.object.DeletionTimestamp != nil })
	t.Logf("evacuated %s and forced off %s before the window", near.Sub(began).Round(100*time.Millisecond), near.Sub(forced.seen).Round(100*time.Millisecond))
	// The pod has one second to stop.
	d.check(near.Sub(began) <= 10*time.Second && near.Sub(forced.seen) <= time.Second+lastMomentLead, "that is early")
	if !lo.EveryBy(all[1:], d.untouched) {
		t.Error("another node was disrupted")
	}
}
