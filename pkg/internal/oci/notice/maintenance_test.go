package notice

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

func TestNextMaintenanceIsTheEarliestThatStopsTheInstance(t *testing.T) {
	now := time.Now()
	next := NextMaintenance([]oci.MaintenanceEvent{
		{ID: "undated", InstanceID: "a", Pending: true, Disruptive: true},
		{ID: "late", InstanceID: "a", Pending: true, Disruptive: true, WindowStart: now.Add(3 * time.Hour)},
		{ID: "due", InstanceID: "a", Pending: true, Disruptive: true, HardDue: now.Add(2 * time.Hour)},
		{ID: "cancelled", InstanceID: "a", Disruptive: true, WindowStart: now},
		{ID: "harmless", InstanceID: "b", Pending: true, WindowStart: now},
	})
	if len(next) != 1 || next["a"].ID != "due" {
		t.Errorf("got %+v", next)
	}
}

func TestMaintenanceIsPostponedOnlyNearItsDrainAndNeverPastTheHardDueDate(t *testing.T) {
	const minute, day = time.Minute, 24 * time.Hour
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		window, hardDue, want time.Duration
		fixed, off, ignored   bool
	}{
		"far away":               {window: 36 * minute, hardDue: 9 * day},
		"near":                   {window: 35 * minute, hardDue: 9 * day, want: day + 35*minute},
		"announced late":         {window: 10 * minute, hardDue: 9 * day, want: day + 30*minute},
		"capped":                 {window: 35 * minute, hardDue: 90 * minute, want: 90 * minute},
		"at the hard due date":   {window: 35 * minute, hardDue: 35 * minute},
		"already begun":          {window: -minute, hardDue: 9 * day},
		"OCI does not allow it":  {window: 35 * minute, hardDue: 9 * day, fixed: true},
		"not asked for":          {window: 35 * minute, hardDue: 9 * day, off: true},
		"maintenance is ignored": {window: 35 * minute, hardDue: 9 * day, ignored: true},
	} {
		policy := v1alpha1.Disruption{PostponeMaintenance: !c.off, DrainBefore: &metav1.Duration{Duration: 30 * minute}}
		if c.ignored {
			policy.Maintenance = v1alpha1.PolicyIgnore
		}
		event := oci.MaintenanceEvent{ID: "event", WindowStart: now.Add(c.window), HardDue: now.Add(c.hardDue), CanReschedule: !c.fixed}
		if got, ok := PostponedWindow(event, policy, now, 5*minute); ok != (c.want != 0) || ok && got.Sub(now) != c.want {
			t.Errorf("%s: got %s from now, %t; want %s", name, got.Sub(now), ok, c.want)
		}
	}
}
