package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// Event is what the cloud does to the workloads.
type Event string

// The events that can be rehearsed.
const (
	// Storm gives every spot node its preemption notice at once, and leaves no spot capacity.
	Storm Event = "storm"
	// Shortage leaves no spot capacity, and then starts the workloads.
	Shortage Event = "shortage"
	// Maintenance schedules maintenance for every node, all in the same window.
	Maintenance Event = "maintenance"
	// Drift makes every node out of date, as a new image does.
	Drift Event = "drift"
)

// ParseEvent reads the name of an event in any letter case.
func ParseEvent(name string) (Event, error) {
	if event := Event(strings.ToLower(strings.TrimSpace(name))); slices.Contains([]Event{Storm, Shortage, Maintenance, Drift}, event) {
		return event, nil
	}
	return "", fmt.Errorf("unknown event %q: use storm, shortage, maintenance or drift", name)
}

// DefaultNotice is how long ahead the event is announced unless the user says otherwise. It is zero for an
// event that comes unannounced.
func (e Event) DefaultNotice() time.Duration {
	return map[Event]time.Duration{Storm: ocisim.DefaultNotice, Maintenance: 72 * time.Hour}[e]
}

var allSpot = ocisim.Pool{CapacityType: ocisim.Spot}

func (r *run) exhaustSpot() error {
	r.spotExhausted = true
	return r.lab.Sim.SetCapacity(allSpot, 0)
}

// restoreSpot leaves a lab that goes on running fit for the next rehearsal.
func (r *run) restoreSpot() error {
	if !r.spotExhausted {
		return nil
	}
	return r.lab.Sim.SetCapacity(allSpot, ocisim.Unlimited)
}

// startStorm takes the names of the nodes on which the workloads run.
func (r *run) startStorm(hosts sets.Set[string]) (err error) {
	exposed := false
	for _, instance := range r.lab.Sim.State().Live() {
		exposed = exposed || instance.CapacityType == ocisim.Spot && hosts.Has(instance.Node)
	}
	if !exposed {
		return errors.New("no replica runs on a spot node, so a storm would take nothing: allow spot in the NodePool's " +
			"karpenter.sh/capacity-type and in the pods' selectors, or use a fresh lab if an earlier storm or shortage moved them to on-demand")
	}
	if err := r.exhaustSpot(); err != nil {
		return err
	}
	if r.affected, err = r.lab.Sim.Preempt(ocisim.Preemption{Notice: r.plan.Notice}); err != nil {
		return err
	}
	r.progress(fmt.Sprintf("Storm: spot has no capacity left, and every spot node (%d) ends in %s", len(r.affected), r.plan.Notice))
	return nil
}

func (r *run) startMaintenance() error {
	window := time.Now().Add(r.plan.Notice)
	for _, instance := range r.lab.Sim.State().Live() {
		_, err := r.lab.Sim.ScheduleMaintenance(ocisim.Maintenance{InstanceID: instance.ID, Start: window, HardDue: window})
		if errors.Is(err, ocisim.ErrNoInstance) {
			continue // Karpenter has removed the node since it was listed.
		} else if err != nil {
			return err
		}
		r.affected = append(r.affected, instance.ID)
	}
	r.progress(fmt.Sprintf("Maintenance: every node (%d) is due in %s. By default the controller looks for maintenance once a minute", len(r.affected), r.plan.Notice))
	return nil
}

// startDrift changes the instance metadata of every OCINodeClass. That takes the same way as a new image, canaries
// included, and also reaches a NodeClass that pins its image or waits for images to age.
func (r *run) startDrift(ctx context.Context) error {
	var classes v1alpha1.OCINodeClassList
	if err := r.lab.Client.List(ctx, &classes); err != nil {
		return fmt.Errorf("listing OCINodeClasses: %w", err)
	}
	for _, instance := range r.lab.Sim.State().Live() {
		r.affected = append(r.affected, instance.ID)
	}
	edit := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"metadata": {"ocilab_drift": "%d"}}}`, time.Now().UnixNano()))
	for _, class := range classes.Items {
		if err := r.lab.Client.Patch(ctx, &class, edit); err != nil {
			return fmt.Errorf("changing OCINodeClass %s: %w", class.Name, err)
		}
	}
	r.progress(fmt.Sprintf("Drift: every node (%d) is out of date, and is replaced as its NodePool's budgets allow", len(r.affected)))
	return nil
}

// threatenedNodes returns the names of the affected nodes whose event is still to come. A node that has been
// rebooted for its maintenance is safe again.
func (r *run) threatenedNodes() sets.Set[string] {
	state, waiting, names := r.lab.Sim.State(), sets.New[string](), sets.New[string]()
	for _, event := range state.Maintenance {
		if event.State == ocisim.MaintenanceScheduled || event.State == ocisim.MaintenanceStarted {
			waiting.Insert(event.InstanceID)
		}
	}
	affected := sets.New(r.affected...)
	for _, instance := range state.Live() {
		if affected.Has(instance.ID) && (r.plan.Event != Maintenance || waiting.Has(instance.ID)) {
			names.Insert(instance.Node)
		}
	}
	return names
}
