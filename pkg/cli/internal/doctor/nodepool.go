package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/convert"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/launchable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
)

func (d *doctor) checkPool(ctx context.Context, pool *karpv1.NodePool, classes []v1alpha1.OCINodeClass) {
	t := d.on("nodepool", "NodePool "+pool.Name)
	ref := lo.FromPtr(pool.Spec.Template.Spec.NodeClassRef)
	if ref.Group != v1alpha1.Group || ref.Kind != "OCINodeClass" {
		t.say(Warning, "this provider ignores it, since its nodeClassRef has the group %q and the kind %q: use %s and OCINodeClass, or run `karpenter-oci convert`", ref.Group, ref.Kind, v1alpha1.Group)
		return
	}
	if !checkWording(ctx, t, pool) {
		return
	}
	class := d.resolved[ref.Name]
	switch {
	case !slices.ContainsFunc(classes, func(c v1alpha1.OCINodeClass) bool { return c.Name == ref.Name }):
		t.say(Failed, "there is no OCINodeClass %s: create it, or correct nodeClassRef.name", ref.Name)
		return
	case class == nil:
		t.say(Unchecked, "what it can launch: OCINodeClass %s could not be looked up", ref.Name)
		return
	}
	snapshot := launchable.Snapshot(d.cloud.Offerings, class, pool)
	allowed := launchable.Options(snapshot, pool)
	options := lo.Filter(allowed, func(o launchable.Option, _ int) bool { return o.Image != nil })
	checkValues(t, pool, snapshot)
	switch {
	case len(allowed) == 0:
		t.say(Failed, "no instance type meets all of its requirements: loosen them, or add sizes to the flex of OCINodeClass %s", ref.Name)
	case len(options) == 0:
		t.say(Failed, "no image of OCINodeClass %s runs on the shapes that it allows: select an image for their architecture or GPUs", ref.Name)
	default:
		t.say(OK, "instance types that it can launch: %d", len(lo.UniqBy(options, func(o launchable.Option) string { return o.Name })))
		checkSpot(t, pool, options)
		checkRoom(t, pool)
		checkBareMetalVolumes(d.on("block-volumes", t.subject), snapshot.Class, options)
		checkVolumeSpeed(d.on("volume-speed", t.subject), snapshot.Class, options)
		d.checkPodAddresses(d.on("pod-subnets", t.subject), pool, snapshot, options)
		d.checkLimits(ctx, d.on("limits", t.subject), snapshot, options)
	}
}

// checkWording finds the mistakes that need no cloud. It reports whether the NodePool is valid.
func checkWording(ctx context.Context, t topic, pool *karpv1.NodePool) bool {
	valid := true
	written := slices.Clone(pool.Spec.Template.Spec.Requirements)
	for _, key := range slices.Sorted(maps.Keys(pool.Spec.Template.Labels)) {
		written = append(written, karpv1.NodeSelectorRequirementWithMinValues{Key: key, Values: []string{pool.Spec.Template.Labels[key]}})
	}
	for _, r := range written {
		if fix, old := convert.OldLabel(r.Key); old {
			t.say(Failed, "%s is another provider's label, and selects nothing here: %s", r.Key, fix)
			valid = false
		}
		if r.Key == karpv1.CapacityTypeLabelKey && slices.ContainsFunc(r.Values, func(v string) bool { return strings.EqualFold(v, "preemptible") }) {
			t.say(Failed, "the capacity type preemptible matches nothing: write spot")
			valid = false
		}
	}
	if err := cmp.Or(pool.RuntimeValidate(logr.NewContext(ctx, logr.Discard())), bootstrap.CheckPool(pool)); valid && err != nil {
		t.say(Failed, "it launches nothing until you correct this: %v", err)
		return false
	}
	return valid
}

// checkValues finds the values that match nothing. They are silent, and narrow the fallback.
func checkValues(t topic, pool *karpv1.NodePool, snapshot *instancetype.Snapshot) {
	zones := lo.Map(snapshot.Class.Zones, func(z cluster.Zone, _ int) string { return z.Name })
	fixes := map[string]string{
		corev1.LabelTopologyZone:       "the NodeClass's zones are " + strings.Join(zones, ", "),
		corev1.LabelInstanceTypeStable: "a flexible size is written VM.Standard.E5.Flex-4-32 and must be in the NodeClass's flex; a whole shape goes under " + v1alpha1.LabelInstanceShape,
		v1alpha1.LabelInstanceShape:    "check the spelling against `oci compute shape list`",
		corev1.LabelTopologyRegion:     "the region's label is " + snapshot.Class.Cluster.Region,
		v1alpha1.LabelFaultDomain:      "use " + strings.Join(instancetype.FaultDomains, ", "),
		corev1.LabelArchStable:         "use amd64 or arm64",
	}
	requirements := instancetype.ConstraintsOf(pool).All()
	for _, key := range slices.Sorted(maps.Keys(fixes)) {
		if !requirements.Has(key) || requirements[key].Operator() != corev1.NodeSelectorOpIn {
			continue
		}
		unknown := lo.Reject(slices.Sorted(slices.Values(requirements[key].Values())), func(value string, _ int) bool {
			return slices.ContainsFunc(snapshot.Types, func(it *core.InstanceType) bool { return it.Requirements.Get(key).Has(value) })
		})
		if len(unknown) > 0 {
			t.say(Warning, "nothing on offer has %s %s: %s", key, some(unknown), fixes[key])
		}
	}
}

func checkSpot(t topic, pool *karpv1.NodePool, options []launchable.Option) {
	spot := lo.Filter(options, func(o launchable.Option, _ int) bool { return o.CapacityType == karpv1.CapacityTypeSpot })
	pools := lo.UniqBy(spot, func(o launchable.Option) unavailable.Key { return o.Allowed[0].Key })
	capacityTypes := instancetype.ConstraintsOf(pool).All().Get(karpv1.CapacityTypeLabelKey)
	switch {
	case len(pools) == 1:
		t.say(Warning, "spot is confined to one capacity pool, %s in %s, so one reclaim can take every node: allow more shapes or zones", pools[0].Machine.Shape.Name, pools[0].Zone)
	case len(pools) == 0 && capacityTypes.Operator() == corev1.NodeSelectorOpIn && capacityTypes.Has(karpv1.CapacityTypeSpot):
		t.say(Warning, "it asks for spot, and none of its instance types is sold as spot: allow a standard VM shape")
	}
}

func checkRoom(t topic, pool *karpv1.NodePool) {
	for _, name := range slices.Sorted(maps.Keys(pool.Spec.Limits)) {
		// A limit of zero is the usual way to switch a NodePool or its GPUs off.
		if limit, used := pool.Spec.Limits[name], pool.Status.Resources[name]; !limit.IsZero() && used.Cmp(limit) >= 0 {
			t.say(Warning, "it has reached its limit of %s %s, and launches no more: raise spec.limits", limit.String(), name)
		}
	}
}
