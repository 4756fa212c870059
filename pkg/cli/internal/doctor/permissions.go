package doctor

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/policy"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/iam"
)

// nameController leaves a gap in statements if the settings do not say who the controller is. Other checks report why.
func (d *doctor) nameController(namespace string) {
	var err error
	if d.controller, err = policy.IdentityOf(d.in, namespace).Subject(d.in.Settings.Cluster); err != nil {
		d.controller = iam.UnknownGroup(iam.UserGroup, "controller's group")
	}
}

// planPolicy works out the statements that `karpenter-oci policy` would print.
func (d *doctor) planPolicy(ctx context.Context, classes []v1alpha1.OCINodeClass) {
	installation := policy.Installation{Classes: classes, Controller: d.controller, Nodes: iam.UnknownGroup(iam.DynamicGroup, "nodes' dynamic group")}
	// What cannot be looked up here fails a check of its own later.
	_ = installation.LookUp(ctx, d.cloud)
	var err error
	if d.plan, err = installation.Plan(); err != nil {
		d.on("permission", "").say(Unchecked, "the statements cannot be written: %v", err)
		d.plan = policy.Plan{}
	}
}

func (d *doctor) checkPermissions(ctx context.Context, info *cluster.Info) {
	cloud, compartments := d.cloud.Cloud, d.plan.NodeCompartments()
	probe := func(what, id string, status Status, loss string, err error) {
		if t := d.on("permission", what); err != nil {
			t.refused(status, fmt.Errorf("%s: %w", loss, err), id)
		} else {
			t.say(OK, "can be listed in %s", id)
		}
	}
	// The controller polls its default compartment even when no NodeClass launches there.
	for _, id := range lo.Union(compartments, []string{info.CompartmentID}) {
		probe("instances", id, Failed, "Instances cannot be followed", second(cloud.Instances(ctx, id, "karpenter-oci-doctor")))
		probe("maintenance events", id, Warning, "Nodes are not replaced ahead of maintenance", second(cloud.MaintenanceEvents(ctx, id)))
	}
	for _, id := range compartments {
		probe("shapes", id, Failed, "No node can be launched", second(cloud.Shapes(ctx, id, lo.FirstOrEmpty(info.Zones).Domain)))
		probe("work requests", id, Warning, "A launch that fails late may go unexplained", cloud.CanListWorkRequests(ctx, id))
	}
}

func second[T any](_ T, err error) error { return err }

func (d *doctor) checkStream(ctx context.Context, pools []karpv1.NodePool) {
	t := d.on("stream", "")
	if d.cloud.StreamID == "" {
		onSpot := lo.FilterMap(pools, func(pool karpv1.NodePool, _ int) (string, bool) {
			ours := lo.FromPtr(pool.Spec.Template.Spec.NodeClassRef).Group == v1alpha1.Group
			return pool.Name, ours && instancetype.ConstraintsOf(&pool).Allows(karpv1.CapacityTypeSpot)
		})
		if len(onSpot) == 0 {
			t.say(OK, "there is none, and no NodePool allows spot")
		} else {
			t.say(Warning, "settings.streamID is not set, so pods on the spot nodes of NodePool %s lose the two minutes of notice: create a stream and an Events rule, and set it", some(onSpot))
		}
		return
	}
	switch stream, err := d.cloud.Cloud.Stream(ctx, d.cloud.StreamID); {
	case err != nil:
		t.refused(Failed, fmt.Errorf("reading the stream that settings.streamID names: %w", err), "")
	case !stream.Active:
		t.say(Failed, "%q is not active: create another, and set settings.streamID", stream.Name)
	default:
		t.say(OK, "%q is active", stream.Name)
	}
}

func (d *doctor) listUnchecked(info *cluster.Info) {
	list := func(subject, message string, wanted func(iam.Grant) bool) {
		if statements := d.plan.Statements(wanted); len(statements) > 0 {
			d.on("permission", subject).say(Unchecked, "%s", message).Policy = statements
		}
	}
	list("launch", "only a launch shows whether the controller may launch and terminate. It needs:", func(g iam.Grant) bool { return g.Serves("LaunchInstance") })
	list("join", fmt.Sprintf("nodes must be in a dynamic group with the rule %s, or they boot, bill and never join. It needs:", d.plan.MatchingRule()),
		func(g iam.Grant) bool { return g.Holder == iam.Nodes })
	list("pod network", "only a launch shows whether OKE may give pods their addresses outside the cluster's compartment. It needs:",
		func(g iam.Grant) bool { return g.Holder == iam.Cluster })
	list("stream", "reading would take messages from the controller. An Events rule must send instancepreemptionaction events to the stream, and the controller needs:",
		func(g iam.Grant) bool { return g.Serves("GetMessages") })
	if !info.OKE {
		d.on("network", "").say(Unchecked, "the subnets' routes and rules must let nodes reach %s on TCP %s", info.Endpoint.Host, info.Endpoint.Port)
	}
	d.on("capacity", "").say(Unchecked, "only a launch shows whether OCI has hosts free")
}
