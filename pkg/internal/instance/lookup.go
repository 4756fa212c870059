package instance

import (
	"context"
	"errors"
	"fmt"
	"maps"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// ErrGone means that the cluster is known to have no such instance. A failed read never returns it.
var ErrGone = errors.New("the cluster has no such instance")

// errTooNew is for an instance that OCI accepted and does not show yet.
var errTooNew = errors.New("the instance is too new to be visible")

// Get returns an instance that has not finished terminating. Core asks about each node repeatedly, so Get answers from
// a recent listing when it can, instead of calling OCI for every node.
func (v *Inventory) Get(ctx context.Context, providerID string) (oci.Instance, error) {
	id, ok := ID(providerID)
	if !ok {
		return oci.Instance{}, ErrGone
	}
	last := v.Last()
	instance, listed := last.Instances[id]
	var err error
	if !listed || v.clock.Since(last.Began) > 2*v.timing.PollInterval {
		instance, err = v.read(ctx, id, nil)
	}
	if err == nil && instance.State == oci.Terminated {
		err = ErrGone
	}
	return instance, err
}

// Read is Get for a caller that needs the instance's present state. It always asks OCI, and also returns a terminated instance.
func (v *Inventory) Read(ctx context.Context, id string) (oci.Instance, error) {
	return v.read(ctx, id, nil)
}

// read asks OCI for one instance. OCI answers 404 both for a missing instance and for a missing permission, so after a
// 404 the instance counts as gone only if a successful listing lacks it too.
func (v *Inventory) read(ctx context.Context, id string, listing *Listing) (oci.Instance, error) {
	instance, err := v.oci.Instance(ctx, id)
	if err == nil {
		return v.ifOurs(ctx, instance)
	}
	if !oci.Is(err, oci.NotFound) {
		return instance, err
	}
	claims, err := Claims(ctx, v.kube, nodeclaimutils.ForProviderID(id))
	if err != nil {
		return oci.Instance{}, err
	}
	var record placement.Record
	if len(claims) > 0 {
		record, _ = placement.RecordOf(claims[0])
	}
	if listing == nil {
		if listing, err = v.List(ctx); err != nil {
			return oci.Instance{}, err
		}
	}
	if instance, ok := listing.Instances[id]; ok {
		return instance, nil
	}
	if err := listing.covers(record.CompartmentID); err != nil {
		return oci.Instance{}, err
	}
	if v.tooNew(record, listing) {
		return oci.Instance{}, errTooNew
	}
	return oci.Instance{}, ErrGone
}

func (v *Inventory) ifOurs(ctx context.Context, instance oci.Instance) (oci.Instance, error) {
	evidence, err := v.gatherEvidence(ctx, append(v.Last().Tagged(), instance)...)
	if err != nil {
		return oci.Instance{}, err
	}
	if !v.hasClusterID(instance) || !evidence.proves(instance) {
		return oci.Instance{}, fmt.Errorf("%w: %s is not provably the cluster's, and is left alone", ErrGone, instance.ID)
	}
	return instance, nil
}

// tooNew reports whether the instance may be missing from the listing only because it is new. The record is written
// before the launch call, so this allows for the longest launch as well as for the lag of OCI's lists.
func (v *Inventory) tooNew(record placement.Record, listing *Listing) bool {
	return listing.Began.Sub(record.Time) < v.timing.ListLag+v.timing.LaunchTimeout
}

// Find returns a claim's instance in any state. A listing can lack an instance that exists, because lists lag or
// because someone moved it to another compartment. So Find reads it directly before reporting it gone.
func (v *Inventory) Find(ctx context.Context, listing *Listing, claim *karpv1.NodeClaim) (oci.Instance, error) {
	id, ok := ID(claim.Status.ProviderID)
	if !ok {
		return oci.Instance{}, ErrGone
	}
	if instance, ok := listing.Instances[id]; ok {
		return instance, nil
	}
	record, _ := placement.RecordOf(claim)
	if v.tooNew(record, listing) {
		return oci.Instance{ID: id, Name: claim.Name, CompartmentID: record.CompartmentID, State: oci.Provisioning}, nil
	}
	if err := listing.covers(record.CompartmentID); err != nil {
		return oci.Instance{}, err
	}
	return v.read(ctx, id, listing)
}

// Live returns every instance of the cluster that has not ended. Core deletes claims whose instances are missing from
// the result, so Live returns an error rather than a partial list.
func (v *Inventory) Live(ctx context.Context) (map[string]oci.Instance, error) {
	claims, err := Claims(ctx, v.kube)
	if err != nil {
		return nil, err
	}
	listing, err := v.List(ctx)
	if err != nil {
		return nil, err
	}
	if err := listing.CurrentErr(); err != nil {
		return nil, err
	}
	live := maps.Clone(listing.Instances)
	for _, claim := range claims {
		switch instance, err := v.Find(ctx, listing, claim); {
		case err == nil:
			live[instance.ID] = instance
		case !errors.Is(err, ErrGone):
			return nil, err
		}
	}
	maps.DeleteFunc(live, func(_ string, instance oci.Instance) bool { return instance.State.Ended() })
	return live, nil
}

// Terminate ends an instance of the cluster. It returns nil while that is under way, and ErrGone once it is done.
func (v *Inventory) Terminate(ctx context.Context, providerID string) error {
	instance, err := v.Get(ctx, providerID)
	if err != nil || instance.State == oci.Terminating {
		return err
	}
	v.mu.Lock()
	asked := v.clock.Since(v.ending[instance.ID]) < v.timing.ListLag
	v.mu.Unlock()
	if asked {
		return nil
	}
	if err := v.oci.Terminate(ctx, instance.ID); err != nil {
		// The call may have failed because the instance had already ended. It is not known which status OCI returns
		// then, so read the instance to find out.
		if again, readErr := v.oci.Instance(ctx, instance.ID); readErr != nil || !again.State.Ended() {
			return err
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.ending[instance.ID] = v.clock.Now()
	return nil
}
