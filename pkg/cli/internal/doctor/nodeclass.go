package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/policy"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// nearlyFull is the percentage of a subnet's addresses from which it is worth a warning.
const nearlyFull = 90

func (d *doctor) checkClass(ctx context.Context, nodeClass *v1alpha1.OCINodeClass) {
	on := func(check string) topic { return d.on(check, "OCINodeClass "+nodeClass.Name) }
	class, problems := d.cloud.Resolver.Resolve(ctx, nodeClass)
	if problems.Cluster != nil {
		on("cluster").refused(Failed, problems.Cluster, "")
		return
	}
	spec := class.Spec
	if problems.Spec = errors.Join(problems.Spec, bootstrap.Check(class), d.sizes.Admit(nodeClass)); problems.Spec != nil {
		on("spec").say(Failed, "%v", problems.Spec)
	}
	on("spec").warn(bootstrap.Warnings(class))
	if problems.Network != nil {
		on("subnets").refused(Failed, problems.Network, searched(class, policy.NetworkTerms(*spec), spec.PlacementGroupSelectorTerms, spec.ComputeClusterSelectorTerms)...)
	} else {
		on("subnets").warn(class.SubnetWarnings())
		d.checkAddresses(ctx, on("subnets"), class.Nodes.Subnets, searched(class, spec.SubnetSelectorTerms))
		d.checkAddresses(ctx, on("pod-subnets"), class.AllPodNetworks().Subnets, searched(class, spec.PodNetwork.SubnetSelectorTerms))
		d.checkPaths(ctx, on("network"), class)
	}
	switch {
	case problems.Images != nil:
		on("images").refused(Failed, problems.Images, searched(class, spec.Image.SelectorTerms)...)
	case len(class.ImageWarnings) > 0:
		on("images").warn(class.ImageWarnings)
	default:
		on("images").say(OK, "%s", some(lo.Map(class.Images, func(i resolve.Image, _ int) string { return i.Name })))
	}
	on("shapes").warn(class.PreferenceWarnings)
	switch {
	case problems.Shapes != nil:
		on("shapes").refused(Failed, problems.Shapes, class.CompartmentID)
	case class.ReservationsErr != nil:
		on("reservations").refused(Failed, class.ReservationsErr, searched(class, spec.CapacityReservationSelectorTerms)...)
	case len(spec.CapacityReservationSelectorTerms) > 0 && len(class.Reservations) == 0:
		on("reservations").say(Warning, "capacityReservationSelectorTerms find no reservation that this NodeClass can launch into: check the terms, and the reservation's zone and shapes")
	}
	if problems.Err() == nil {
		d.resolved[class.Name] = class
		d.checkVolumes(ctx, on("block-volumes"), class)
		checkGroups(on("placement"), class)
	}
}

// searched returns the compartments in which the terms look. That of a resource named by its ID is a guess.
func searched(class *resolve.Class, terms ...[]v1alpha1.SelectorTerm) []string {
	all := lo.CoalesceSliceOrEmpty(slices.Concat(terms...), []v1alpha1.SelectorTerm{{}})
	return lo.FlatMap(all, func(term v1alpha1.SelectorTerm, _ int) []string {
		return []string{cmp.Or(term.CompartmentID, class.CompartmentID), cmp.Or(term.CompartmentID, class.Cluster.CompartmentID)}
	})
}

func (d *doctor) checkAddresses(ctx context.Context, t topic, subnets []oci.Subnet, compartments []string) {
	const fix = "add a larger subnet to the selector terms"
	var full []*Finding
	for _, subnet := range subnets {
		addresses, err := d.cloud.Cloud.SubnetAddresses(ctx, subnet.ID)
		if err != nil {
			t.say(Unchecked, "the free addresses of %q: %v. For this check, you need:", subnet.Name, err).Policy = forCaller("GetSubnetCidrUtilization", compartments[0])
			continue
		}
		d.freeAddresses[subnet.ID] = addresses.Free
		about := fmt.Sprintf("%q (%s) has about %d free addresses", subnet.Name, cidrs(subnet.Blocks), addresses.Free)
		switch {
		case addresses.Free <= 0:
			full = append(full, t.say(Warning, "%q (%s) is full: %s", subnet.Name, cidrs(subnet.Blocks), fix))
		case 100*(addresses.Total-addresses.Free) >= nearlyFull*addresses.Total:
			t.say(Warning, "%s: %s", about, fix)
		default:
			t.say(OK, "%s", about)
		}
	}
	if len(full) == len(subnets) {
		for _, f := range full {
			f.Status = Failed
		}
	}
}

// checkConditions reports what the controller itself sees, with its own credentials and from its own launches.
func (d *doctor) checkConditions(class *v1alpha1.OCINodeClass) {
	if class.UID == "" {
		return
	}
	t := d.on("controller-view", "OCINodeClass "+class.Name)
	if !slices.ContainsFunc(class.Status.Conditions, func(c status.Condition) bool { return c.ObservedGeneration == class.Generation }) {
		t.say(Warning, "the controller has not looked at this version yet: check that it runs")
		return
	}
	failing := lo.Filter(class.Status.Conditions, func(c status.Condition, _ int) bool { return c.IsFalse() && c.Type != status.ConditionReady })
	for _, c := range failing {
		t.say(lo.Ternary(c.Type == v1alpha1.ConditionPermissionsGranted, Warning, Failed), "%s is false: %s", c.Type, c.Message)
	}
	if len(failing) == 0 {
		t.say(OK, "ready")
	}
	if aside := class.Status.UnavailableOfferings; len(aside) > 0 {
		causes := lo.Uniq(lo.Map(aside, func(u v1alpha1.UnavailableOffering, _ int) string { return u.Cause }))
		t.say(Warning, "offerings are unavailable for %s: see `karpenter-oci offerings`", some(causes))
	}
}
