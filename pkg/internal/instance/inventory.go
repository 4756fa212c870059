// Package instance knows which of OCI's instances are the cluster's, and is the only place that terminates one.
package instance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// ListTimeout bounds one listing of all compartments.
const ListTimeout = 3 * time.Minute

// Cluster is what an Inventory needs to know of the cluster.
type Cluster interface {
	ID() string
	CompartmentID(context.Context) (string, error)
}

// Inventory is safe for concurrent use.
type Inventory struct {
	oci     *oci.Client
	kube    client.Reader
	cluster Cluster
	classes *resolve.Store
	clock   clock.PassiveClock
	timing  settings.Timing

	// listing admits one caller at a time, so that those who wait can share the next result.
	listing chan struct{}

	mu   sync.Mutex
	last *Listing
	// ending has when each instance was asked to terminate.
	ending map[string]time.Time
}

// NewInventory returns an Inventory.
func NewInventory(client *oci.Client, kube client.Reader, cluster Cluster, classes *resolve.Store, clk clock.PassiveClock, timing settings.Timing) *Inventory {
	return &Inventory{
		oci: client, kube: kube, cluster: cluster, classes: classes, clock: clk, timing: timing,
		listing: make(chan struct{}, 1), last: &Listing{}, ending: map[string]time.Time{},
	}
}

// Listing is the cluster's instances, terminated ones included. It never changes.
type Listing struct {
	Began     time.Time
	Instances map[string]oci.Instance
	// Unproven has the instances that carry the cluster's ID and are not provably its own.
	Unproven map[string]oci.Instance
	// read has the outcome for each compartment. One that cannot be read does not spoil the others.
	read map[string]error
	// former has the compartments that were listed only because they may still hold an orphan.
	former []string
}

// Tagged returns every instance that carries the cluster's ID, whether it is the cluster's or not.
func (l *Listing) Tagged() []oci.Instance { return lo.Values(l.Instances, l.Unproven) }

// Err joins the errors of the compartments that could not be read.
func (l *Listing) Err() error { return l.errWithout(nil) }

// CurrentErr is Err without the compartments that no NodeClass or claim uses any more. The controller's right to read
// one of those may have been taken away.
func (l *Listing) CurrentErr() error { return l.errWithout(l.former) }

func (l *Listing) errWithout(compartmentIDs []string) error {
	ids := lo.Without(slices.Sorted(maps.Keys(l.read)), compartmentIDs...)
	return errors.Join(lo.Map(ids, func(id string, _ int) error { return l.read[id] })...)
}

// Covers reports whether the listing has read all of a compartment.
func (l *Listing) Covers(compartmentID string) bool { return l.covers(compartmentID) == nil }

// covers returns nil if the listing has read all of a compartment. An empty ID means that the compartment is not known,
// and then every compartment must have been read.
func (l *Listing) covers(compartmentID string) error {
	if err, tried := l.read[compartmentID]; tried {
		return err
	}
	if compartmentID != "" {
		return fmt.Errorf("compartment %s has not been listed yet", compartmentID)
	}
	return l.Err()
}

// List returns a listing that began no earlier than this call.
func (v *Inventory) List(ctx context.Context) (*Listing, error) {
	asked := v.clock.Now()
	ctx, cancel := context.WithTimeout(ctx, ListTimeout)
	defer cancel()
	select {
	case v.listing <- struct{}{}:
		defer func() { <-v.listing }()
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting to list instances: %w", ctx.Err())
	}
	if last := v.Last(); last.Began.After(asked) {
		return last, nil
	}

	l := &Listing{Began: v.clock.Now(), Instances: map[string]oci.Instance{}, Unproven: map[string]oci.Instance{}, read: map[string]error{}}
	compartments, err := v.Compartments(ctx)
	if err != nil {
		return nil, err
	}
	tracked, err := v.trackedCompartments(ctx)
	if err != nil {
		return nil, err
	}
	l.former = lo.Without(tracked, compartments...)
	var tagged []oci.Instance
	for _, id := range slices.Concat(compartments, l.former) {
		instances, err := v.oci.Instances(ctx, id, "")
		if l.read[id] = err; err != nil {
			l.read[id] = fmt.Errorf("listing the instances of compartment %s: %w", id, err)
		}
		tagged = append(tagged, lo.Filter(instances, func(instance oci.Instance, _ int) bool { return v.hasClusterID(instance) })...)
	}
	evidence, err := v.gatherEvidence(ctx, tagged...)
	if err != nil {
		return nil, err
	}
	for _, instance := range tagged {
		if evidence.proves(instance) {
			l.Instances[instance.ID] = instance
		} else {
			l.Unproven[instance.ID] = instance
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.last = l
	maps.DeleteFunc(v.ending, func(_ string, at time.Time) bool { return l.Began.Sub(at) > v.timing.ListLag })
	return l, nil
}

// Last returns the latest listing, which is empty until there has been one.
func (v *Inventory) Last() *Listing {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.last
}

func (v *Inventory) hasClusterID(instance oci.Instance) bool {
	return instance.Tags[v1alpha1.TagCluster] == v.cluster.ID()
}

// ID returns the OCID in a provider ID. It reports false for one of another cloud.
func ID(providerID string) (string, bool) {
	id := strings.TrimPrefix(providerID, "oci://")
	return id, strings.HasPrefix(id, "ocid1.instance.")
}

// Reboot power-cycles an instance that Get has returned. Calls with the same token reboot it once.
func (v *Inventory) Reboot(ctx context.Context, id, token string) error {
	return v.oci.Reboot(ctx, id, token)
}
