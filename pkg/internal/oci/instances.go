package oci

import (
	"context"
	"math"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// instancesPerPage is a page size that other programs are known to use for this list. The SDK states no maximum for any
// list, and too large a size is refused, so the other lists leave it to OCI.
const instancesPerPage = 1000

// State is an instance's lifecycle state.
type State string

// The states that the provider tells apart.
const (
	Provisioning State = "PROVISIONING"
	Starting     State = "STARTING"
	Running      State = "RUNNING"
	Stopped      State = "STOPPED"
	Terminating  State = "TERMINATING"
	Terminated   State = "TERMINATED"
)

// Ended reports whether the instance is going or gone.
func (s State) Ended() bool { return s == Terminating || s == Terminated }

// Instance is a compute instance, without its metadata.
type Instance struct {
	ID            string
	Name          string
	CompartmentID string
	Shape         string
	OCPUs         int
	MemoryGB      int
	Domain        string
	FaultDomain   string
	ImageID       string
	ReservationID string
	Preemptible   bool
	State         State
	Created       time.Time
	Tags          map[string]string
}

// CapacityType is how the instance was bought, in Karpenter's words.
func (i Instance) CapacityType() string {
	switch {
	case i.Preemptible:
		return karpv1.CapacityTypeSpot
	case i.ReservationID != "":
		return karpv1.CapacityTypeReserved
	default:
		return karpv1.CapacityTypeOnDemand
	}
}

func instanceFrom(in core.Instance) Instance {
	out := Instance{
		ID:            lo.FromPtr(in.Id),
		Name:          lo.FromPtr(in.DisplayName),
		CompartmentID: lo.FromPtr(in.CompartmentId),
		Shape:         lo.FromPtr(in.Shape),
		Domain:        lo.FromPtr(in.AvailabilityDomain),
		FaultDomain:   lo.FromPtr(in.FaultDomain),
		ImageID:       lo.FromPtr(in.ImageId),
		ReservationID: lo.FromPtr(in.CapacityReservationId),
		Preemptible:   in.PreemptibleInstanceConfig != nil,
		State:         State(in.LifecycleState),
		Created:       timeFrom(in.TimeCreated),
		Tags:          in.FreeformTags,
	}
	if size := in.ShapeConfig; size != nil {
		out.OCPUs, out.MemoryGB = whole(size.Ocpus), whole(size.MemoryInGBs)
	}
	if source, ok := in.SourceDetails.(core.InstanceSourceViaImageDetails); ok && source.ImageId != nil {
		out.ImageID = *source.ImageId
	}
	return out
}

func timeFrom(t *common.SDKTime) time.Time { return lo.FromPtr(t).Time }

func whole(f *float32) int { return int(math.Floor(float64(lo.FromPtr(f)))) }

// Instances lists a compartment's instances, terminated ones included. A name narrows it to that display name.
func (c *Client) Instances(ctx context.Context, compartmentID, name string) ([]Instance, error) {
	return list(func(page *string) ([]Instance, *string, error) {
		// An instance may be launched while the pages are being read. Sorting oldest first puts it at the end, where it
		// cannot shift another instance across a page boundary.
		resp, err := call(ctx, c, c.compute.ListInstances, core.ListInstancesRequest{
			CompartmentId: &compartmentID, DisplayName: lo.EmptyableToPtr(name), Limit: new(instancesPerPage), Page: page,
			SortBy: core.ListInstancesSortByTimecreated, SortOrder: core.ListInstancesSortOrderAsc,
		})
		return convert(resp.Items, instanceFrom), resp.OpcNextPage, c.Denials.observe(activity{"listing instances", compartmentID}, err)
	})
}

func convert[In, Out any](in []In, f func(In) Out) []Out {
	return lo.Map(in, func(item In, _ int) Out { return f(item) })
}

// Instance reads one instance. OCI also answers NotFound when a permission is missing, so that error does not prove
// that the instance is gone.
func (c *Client) Instance(ctx context.Context, id string) (Instance, error) {
	resp, err := call(ctx, c, c.compute.GetInstance, core.GetInstanceRequest{InstanceId: &id})
	return instanceFrom(resp.Instance), err
}

// Terminate ends an instance and deletes its boot volume and the block volumes that were made with it.
func (c *Client) Terminate(ctx context.Context, id string) error {
	_, err := once(ctx, c, c.others, c.compute.TerminateInstance, core.TerminateInstanceRequest{
		InstanceId: &id, PreserveBootVolume: new(false), PreserveDataVolumesCreatedAtLaunch: new(false),
	})
	return err
}

// Reboot power-cycles an instance. Calls with one token do so once. The soft variant is of no use to a repair: it
// waits up to 15 minutes for an operating system that has stopped answering.
func (c *Client) Reboot(ctx context.Context, id, token string) error {
	_, err := call(ctx, c, c.compute.InstanceAction, core.InstanceActionRequest{
		InstanceId: &id, Action: core.InstanceActionActionReset, OpcRetryToken: &token,
	})
	return err
}

// Stop shuts an instance's operating system down, and then powers it off. Calls with one token do so once.
func (c *Client) Stop(ctx context.Context, id, token string) error {
	_, err := call(ctx, c, c.compute.InstanceAction, core.InstanceActionRequest{
		InstanceId: &id, Action: core.InstanceActionActionSoftstop, OpcRetryToken: &token,
	})
	return err
}

// Start powers a stopped instance on. Calls with one token do so once. Only a throttled call is repeated, since pods are
// waiting and the caller can launch instead.
func (c *Client) Start(ctx context.Context, id, token string) error {
	request := core.InstanceActionRequest{InstanceId: &id, Action: core.InstanceActionActionStart, OpcRetryToken: &token}
	for attempt := 1; ; attempt++ {
		_, err := once(ctx, c, c.others, c.compute.InstanceAction, request)
		if !Is(err, Throttled) || attempt == readAttempts || !Pause(ctx, attempt) {
			return err
		}
	}
}
