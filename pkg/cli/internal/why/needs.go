package why

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/convert"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/podrules"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
)

// need is one thing that a pod asks of its node's labels.
type need struct {
	*scheduling.Requirement
	// volumes names the PersistentVolumeClaims that it comes from. It is empty if it is the pod's own.
	volumes []string
}

// choice is one way to satisfy a pod.
type choice []need

func (c choice) all() scheduling.Requirements {
	return scheduling.NewRequirements(lo.Map(c, func(n need, _ int) *scheduling.Requirement { return n.Requirement })...)
}

// choices combines each term of the pod's node affinity with each place in which its volumes can be.
func (p pendingPod) choices() []choice {
	needsOf := func(r scheduling.Requirements, volumes []string) choice {
		return lo.Map(slices.Sorted(maps.Keys(r)), func(key string, _ int) need { return need{r[key], volumes} })
	}
	own := podrules.Alternatives(p.Spec.NodeSelector, podrules.RequiredTerms(p.Spec.Affinity))
	return lo.CrossJoinBy2(own, lo.CoalesceSliceOrEmpty(p.volumes.alternatives, []scheduling.Requirements{nil}), func(own, ofVolumes scheduling.Requirements) choice {
		return append(needsOf(own, nil), needsOf(ofVolumes, p.volumes.names)...)
	})
}

func (n need) alone() scheduling.Requirements { return scheduling.NewRequirements(n.Requirement) }

func (n need) isVolumeZone() bool { return len(n.volumes) > 0 && n.Key == corev1.LabelTopologyZone }

// selectsNodePool reports whether only a NodePool's template can give a node the label.
func (n need) selectsNodePool() bool {
	return n.Key == karpv1.NodePoolLabelKey || !karpv1.WellKnownLabels.Has(n.Key)
}

// unmet begins with the need, and goes on with why it is not met.
func (n need) unmet(format string, args ...any) clause {
	why := fmt.Sprintf(format, args...)
	switch {
	case n.isVolumeZone() && n.Len() > 0:
		return because(VolumeZone, "its volume %s is in %s, %s", some(n.volumes), some(slices.Sorted(slices.Values(n.Values()))), why)
	case n.isVolumeZone():
		return because(VolumeZone, "its volumes %s are in different zones", some(n.volumes))
	case len(n.volumes) > 0:
		return because(NodeSelector, "its volume %s needs %s, %s", some(n.volumes), describe(n.Requirement), why)
	default:
		return because(NodeSelector, "it selects %s, %s", describe(n.Requirement), why)
	}
}

func describe(r *scheduling.Requirement) string {
	if r.Operator() == corev1.NodeSelectorOpIn && r.Len() == 1 {
		return r.Key + "=" + r.Any()
	}
	return r.String()
}

// contradiction finds a volume that the pod's own rules keep it from.
func (c choice) contradiction() (clause, bool) {
	for _, n := range c {
		own, found := lo.Find(c, func(other need) bool { return other.Key == n.Key && len(other.volumes) == 0 })
		switch {
		case n.isVolumeZone() && n.Len() == 0:
			return n.unmet("").so("Restore one of them from a backup in the other's zone."), true
		case len(n.volumes) > 0 && found && own.alone().Intersects(n.alone()) != nil:
			return n.unmet("and the pod selects %s", describe(own.Requirement)).so("Remove that selector. A volume cannot move."), true
		}
	}
	return clause{}, false
}

// noSuchLabel is for a need that a NodePool's template does not meet.
func (n need) noSuchLabel() clause {
	c := n.unmet("and no NodePool that suits it gives its nodes that")
	switch fix, old := convert.OldLabel(n.Key); {
	case old:
		return c.so("That is another provider's label: %s.", fix)
	case n.Key == corev1.LabelHostname:
		return n.unmet("and that node cannot take it").so("Make room there, or remove the selector. Karpenter cannot choose a new node's name.")
	case n.Key == karpv1.NodePoolLabelKey:
		return n.unmet("and no such NodePool suits it").so("Correct the name: `kubectl get nodepools`")
	default:
		return c.so("Correct the selector, or add the label to a NodePool's template.metadata.labels.")
	}
}

// bareShape finds a flexible shape that is given as the instance type, as it is on OKE's managed nodes.
func (n need) bareShape() (clause, bool) {
	isShape := func(value string) bool { return strings.HasSuffix(value, ".Flex") }
	if n.Key != corev1.LabelInstanceTypeStable || n.Operator() != corev1.NodeSelectorOpIn || !lo.EveryBy(n.Values(), isShape) {
		return clause{}, false
	}
	shape := slices.Min(n.Values())
	return n.unmet("which is a shape, and an instance type also has a size, as in %s-4-32", shape).so("Select %s: %s in its place.", v1alpha1.LabelInstanceShape, shape), true
}

// notOffered finds a need that nothing of the NodeClass meets, whatever the NodePool allows.
func (n need) notOffered(snapshot *instancetype.Snapshot) (clause, bool) {
	class, alone := snapshot.Class, n.alone()
	if slices.ContainsFunc(snapshot.Types, func(t *cloudprovider.InstanceType) bool { return t.Requirements.Intersects(alone) == nil }) {
		return clause{}, false
	}
	values := lo.Uniq(lo.FlatMap(snapshot.Types, func(t *cloudprovider.InstanceType, _ int) []string { return t.Requirements.Get(n.Key).Values() }))
	slices.Sort(values)
	c := n.unmet("and OCINodeClass %s offers nothing with that", class.Name)
	switch {
	case n.Key == corev1.LabelTopologyZone && slices.ContainsFunc(class.Cluster.Zones, func(z cluster.Zone) bool { return n.Has(z.Name) }):
		return n.unmet("where OCINodeClass %s cannot launch", class.Name).so("Give it a subnet for that zone. It has only %s.", some(values)), true
	case n.Key == corev1.LabelTopologyZone:
		return n.unmet("which is not a zone of this region").so("Use one of %s.", strings.Join(values, ", ")), true
	case n.Key == corev1.LabelInstanceTypeStable:
		return c.so("Add that size to the NodeClass's flex, or select a shape with %s. `karpenter-oci offerings` lists the instance types.", v1alpha1.LabelInstanceShape), true
	case len(values) == 0:
		return c.so("Remove the selector, or give the NodeClass shapes that have the label."), true
	default:
		return c.so("Select a value that exists: %s.", some(values)), true
	}
}
