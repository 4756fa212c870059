package doctor

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/launchable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// fewNodes is the room below which the pod subnets of a NodePool without limits are worth a warning.
const fewNodes = 10

// checkPodAddresses asks whether the pod subnets have room for the nodes that a NodePool may still launch.
func (d *doctor) checkPodAddresses(t topic, pool *karpv1.NodePool, snapshot *instancetype.Snapshot, options []launchable.Option) {
	class := snapshot.Class
	d.checkRoomIn(t, pool, snapshot, options, class.Pods.Subnets, "add a larger subnet to podNetwork.subnetSelectorTerms, or lower kubelet.maxPods",
		func(it *core.InstanceType) int { return catalog.PodAddresses(int(it.Capacity.Pods().Value())) })
	// VNICs that have the same subnets share their room.
	for _, vnics := range lo.PartitionBy(class.PodVNICs, func(v resolve.PodVNIC) string { return strings.Join(resolve.IDs(v.Subnets), " ") }) {
		addresses := lo.SumBy(vnics, func(v resolve.PodVNIC) int { return catalog.VNICAddresses(v.Addresses) })
		d.checkRoomIn(t, pool, snapshot, options, vnics[0].Subnets, fmt.Sprintf("add a larger subnet beside %q in podNetwork.vnics, or lower ipCount", vnics[0].Subnets[0].Name),
			func(*core.InstanceType) int { return addresses })
	}
}

// checkRoomIn is for subnets of which each node uses one, and takes a number of addresses from it.
func (d *doctor) checkRoomIn(t topic, pool *karpv1.NodePool, snapshot *instancetype.Snapshot, options []launchable.Option, subnets []oci.Subnet, fix string, takes func(*core.InstanceType) int) {
	if len(subnets) == 0 || slices.ContainsFunc(subnets, func(s oci.Subnet) bool { return !lo.HasKey(d.freeAddresses, s.ID) }) {
		return
	}
	allowed := lo.KeyBy(options, func(o launchable.Option) string { return o.Name })
	types := lo.Filter(snapshot.Types, func(it *core.InstanceType, _ int) bool { return lo.HasKey(allowed, it.Name) })
	room := func(it *core.InstanceType) int {
		return lo.SumBy(subnets, func(s oci.Subnet) int { return d.freeAddresses[s.ID] / max(takes(it), 1) })
	}
	byAddresses := func(a, b *core.InstanceType) int { return takes(a) - takes(b) }
	least, most := slices.MinFunc(types, byAddresses), slices.MaxFunc(types, byAddresses)
	wanted := nodesStillAllowed(pool, most)

	switch {
	case room(least) == 0 && wanted != 0:
		t.say(Failed, "its pod subnets have no room for a node, since each takes at least %d addresses as it starts: %s", takes(least), fix)
	case wanted == math.MaxInt && room(most) < fewNodes:
		t.say(Warning, "its pod subnets have room for only %d nodes such as %s, which takes %d addresses as it starts: %s", room(most), most.Name, takes(most), fix)
	case wanted != math.MaxInt && room(most) < wanted:
		t.say(Warning, "it may launch %d more nodes such as %s, and its pod subnets have room for %d, since each takes %d addresses as it starts: %s",
			wanted, most.Name, room(most), takes(most), fix)
	default:
		t.say(OK, "its pod subnets have room for at least %d more nodes", room(most))
	}
}

// nodesStillAllowed returns how many more nodes of a type the NodePool's replicas and limits allow, or math.MaxInt.
func nodesStillAllowed(pool *karpv1.NodePool, it *core.InstanceType) int {
	running, allowed := int(lo.FromPtr(pool.Status.Nodes)), math.MaxInt
	if pool.Spec.Replicas != nil {
		allowed = int(*pool.Spec.Replicas) - running
	}
	for name, limit := range pool.Spec.Limits {
		each, used := it.Capacity[name], pool.Status.Resources[name]
		if name == resources.Node {
			allowed = min(allowed, int(limit.Value())-running)
		} else if !each.IsZero() {
			allowed = min(allowed, int((limit.AsApproximateFloat64()-used.AsApproximateFloat64())/each.AsApproximateFloat64()))
		}
	}
	return max(allowed, 0)
}
