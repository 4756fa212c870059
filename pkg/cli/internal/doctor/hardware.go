package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/launchable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/iam"
)

func (d *doctor) checkVolumes(ctx context.Context, t topic, class *resolve.Class) {
	if len(class.Spec.BlockVolumes) == 0 {
		return
	}
	if _, err := d.cloud.Cloud.Volumes(ctx, class.CompartmentID); err != nil {
		t.refused(Failed, fmt.Errorf("the volumes of preempted nodes could not be found, and would be billed for ever: %w", err), class.CompartmentID)
		return
	}
	t.say(Unchecked, "whether the controller may make and delete volumes, which only a launch shows. It needs:").Policy = d.plan.Statements(func(g iam.Grant) bool {
		return g.Scope == iam.VolumeCompartments
	})
}

// checkBareMetalVolumes is for a NodePool. These grants let a node act on all instances of its compartment, so `policy`
// does not print them for every NodeClass with block volumes.
func checkBareMetalVolumes(t topic, class *resolve.Class, options []launchable.Option) {
	if len(class.Spec.BlockVolumes) == 0 || !slices.ContainsFunc(options, func(o launchable.Option) bool { return o.Machine.Shape.BareMetal }) {
		return
	}
	nodes := iam.UnknownGroup(iam.DynamicGroup, "nodes' dynamic group")
	t.say(Unchecked, "whether its bare metal nodes may log in to their block volumes. Leave bare metal out of the NodePool, or grant:").Policy = lo.Map(
		[]string{"use instances", "use volume-attachments"}, func(access string, _ int) string {
			return nodes.Allow(iam.Grant{Access: access}, iam.Target{Compartment: class.CompartmentID})
		})
}

// checkVolumeSpeed names one of a NodePool's sizes that cannot reach the speed of the class's volumes, if it has any.
func checkVolumeSpeed(t topic, class *resolve.Class, options []launchable.Option) {
	for _, o := range options {
		if warning := catalog.VolumeSpeedWarning(class.Spec, o.Machine); warning != "" {
			t.say(Warning, "%s", warning)
			return
		}
	}
}

func checkGroups(t topic, class *resolve.Class) {
	for _, group := range class.Groups.Selected {
		zone, served := lo.Find(class.Zones, func(z cluster.Zone) bool { return z.Domain == group.Domain })
		switch first := class.Groups.In(zone); {
		case !served:
			t.say(Warning, "%q is not used, because the subnets do not serve %s: select regional subnets", group.Name, cluster.ZoneName(group.Domain))
		case first.ID != group.ID:
			t.say(Warning, "%q gets no new nodes, because %q comes first in %s: give it a NodeClass of its own", group.Name, first.Name, zone.Name)
		default:
			t.say(OK, "nodes in %s are launched into %q", zone.Name, group.Name)
		}
	}
}
