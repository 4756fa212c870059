package notice

import (
	"cmp"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// postponeStep is how far one postponement moves a window. Short steps keep the host's repair as early as
// the node allows.
const postponeStep = 24 * time.Hour

// Maintenance is what a NodeClaim remembers of its instance's next maintenance. The zero value is none.
type Maintenance struct {
	EventID string
	// Window is when OCI may start. It is zero if OCI gives no time.
	Window time.Time
}

// MaintenanceFrom returns what is to be remembered of an event.
func MaintenanceFrom(event oci.MaintenanceEvent) Maintenance {
	window := lo.Ternary(event.WindowStart.IsZero(), event.HardDue, event.WindowStart)
	return Maintenance{EventID: event.ID, Window: window.UTC().Truncate(time.Second)}
}

// MaintenanceOf reads a claim's annotations. A time that cannot be read is no time, and the next poll fixes it.
func MaintenanceOf(claim *karpv1.NodeClaim) Maintenance {
	id := claim.Annotations[v1alpha1.AnnotationMaintenanceEvent]
	if id == "" {
		return Maintenance{}
	}
	window, _ := time.Parse(time.RFC3339, claim.Annotations[v1alpha1.AnnotationMaintenanceWindow])
	return Maintenance{EventID: id, Window: window.UTC()}
}

// Annotate makes the claim's annotations say m.
func (m Maintenance) Annotate(claim *karpv1.NodeClaim) {
	delete(claim.Annotations, v1alpha1.AnnotationMaintenanceEvent)
	delete(claim.Annotations, v1alpha1.AnnotationMaintenanceWindow)
	if m.Pending() {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.AnnotationMaintenanceEvent, m.EventID)
	}
	if !m.Window.IsZero() {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.AnnotationMaintenanceWindow, m.Window.Format(time.RFC3339))
	}
}

// Pending reports whether there is an event.
func (m Maintenance) Pending() bool { return m.EventID != "" }

// Equal reports whether both name the same event and window.
func (m Maintenance) Equal(other Maintenance) bool {
	return m.EventID == other.EventID && m.Window.Equal(other.Window)
}

// DrainAt is when the node is drained whatever runs on it, or zero for never. The policy must have its defaults.
func (m Maintenance) DrainAt(policy v1alpha1.Disruption) time.Time {
	if m.Window.IsZero() || policy.Maintenance == v1alpha1.PolicyIgnore {
		return time.Time{}
	}
	return m.Window.Add(-policy.DrainBefore.Duration)
}

// CompareDeadlines orders times from the earliest, with the zero time, which means no deadline, last.
func CompareDeadlines(a, b time.Time) int {
	if a.IsZero() || b.IsZero() {
		return b.Compare(a)
	}
	return a.Compare(b)
}

// NextMaintenance returns, by instance, the earliest event that is still to come and will stop the instance.
func NextMaintenance(events []oci.MaintenanceEvent) map[string]oci.MaintenanceEvent {
	next := map[string]oci.MaintenanceEvent{}
	for _, event := range events {
		if !event.Pending || !event.Disruptive {
			continue
		}
		other, ok := next[event.InstanceID]
		if !ok || cmp.Or(CompareDeadlines(MaintenanceFrom(event).Window, MaintenanceFrom(other).Window), cmp.Compare(event.ID, other.ID)) < 0 {
			next[event.InstanceID] = event
		}
	}
	return next
}

// PostponedWindow returns the window to ask OCI for, if the policy wants one and the drain is at most lead away.
func PostponedWindow(event oci.MaintenanceEvent, policy v1alpha1.Disruption, now time.Time, lead time.Duration) (time.Time, bool) {
	m := MaintenanceFrom(event)
	drainAt := m.DrainAt(policy)
	if !policy.PostponeMaintenance || !event.CanReschedule || drainAt.IsZero() || now.Before(drainAt.Add(-lead)) || !now.Before(m.Window) {
		return time.Time{}, false
	}
	// A window that was announced within drainBefore has to clear that too.
	window := m.Window.Add(max(0, now.Sub(drainAt)) + postponeStep)
	if !event.HardDue.IsZero() && window.After(event.HardDue) {
		window = event.HardDue
	}
	window = window.UTC().Truncate(time.Second)
	return window, window.After(m.Window)
}
