package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/launchable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
)

// option is one of a NodePool's, with what it has for pods once the DaemonSets have had theirs.
type option struct {
	launchable.Option
	capacity, room corev1.ResourceList
}

// judgeOfferings narrows the NodePool's offerings by one test after another. The test that leaves none is the cause.
func (p pendingPod) judgeOfferings(pool nodePool, c choice) verdict {
	options := pool.options()
	if len(options) == 0 {
		return verdict{stage: selectorStage, clause: because(NodePoolNotReady, "no instance type meets all the requirements of NodePool %s", pool.Name).so("`karpenter-oci doctor` names the values that match nothing.")}
	}
	for i, n := range c {
		if options = meeting(options, n); len(options) == 0 {
			return verdict{stage: selectorStage, clause: n.unmet("and nothing in NodePool %s has that%s", pool.Name, lo.Ternary(i > 0, " and all else that the pod needs", "")).
				so("Allow more shapes or zones in the NodePool, or loosen the pod's selectors.")}
		}
	}
	requests := lo.OmitByKeys(resources.RequestsForPods(p.Pod), p.overlaid)
	fitting := lo.Filter(options, func(o option, _ int) bool { return resources.Fits(requests, o.room) })
	if len(fitting) == 0 {
		return pool.tooSmall(requests, options)
	}
	fitting = withoutUnneededHardware(fitting, pool, c)
	price := func(o option) float64 { return pool.snapshot.Prices.Billed(o.Machine, o.CapacityType) }
	slices.SortStableFunc(fitting, func(a, b option) int { return cmp.Compare(price(a), price(b)) })

	within := lo.Filter(fitting, func(o option, _ int) bool { return pool.exceededBy(o) == "" })
	if len(within) == 0 {
		name := pool.exceededBy(fitting[0])
		v := verdict{stage: unavailableStage, clause: pool.atLimit(name)}
		if needed, counted := fitting[0].capacity[name]; counted {
			v.details = []string{fmt.Sprintf("The cheapest node for the pod, %s, would add %s.", fitting[0].Name, amount(name, needed))}
		}
		return v
	}
	return p.judgeAvailability(pool, c, within)
}

func (p nodePool) options() []option {
	types := lo.KeyBy(p.snapshot.Types, func(t *cloudprovider.InstanceType) string { return t.Name })
	rooms := map[string]corev1.ResourceList{}
	return lo.Map(launchable.Options(p.snapshot, p.NodePool), func(o launchable.Option, _ int) option {
		t := types[o.Name]
		if rooms[o.Name] == nil {
			rooms[o.Name] = resources.Subtract(t.Allocatable(), p.daemons.OverheadOn(t.Requirements))
		}
		return option{o, t.Capacity, rooms[o.Name]}
	})
}

func meeting(options []option, n need) []option {
	alone := n.alone()
	return lo.FilterMap(options, func(o option, _ int) (option, bool) {
		o.Allowed = lo.Filter(o.Allowed, func(location *instancetype.Location, _ int) bool {
			return location.Requirements.Intersects(alone) == nil
		})
		return o, len(o.Allowed) > 0 && o.Requirements.Intersects(alone) == nil
	})
}

// withoutUnneededHardware leaves out the GPU and bare metal hosts that a launch would not fall back to.
func withoutUnneededHardware(fitting []option, pool nodePool, c choice) []option {
	if lo.EveryBy(fitting, func(o option) bool { return spread.Packs(o.Labels) }) {
		return fitting
	}
	ofPool, ofPod := instancetype.ConstraintsOf(pool.NodePool).All(), c.all()
	return lo.Filter(fitting, func(o option, _ int) bool {
		return !spread.Packs(o.Labels) || o.Allowed[0].Reservation != nil || placement.AsksFor(ofPool, o.Requirements) || placement.AsksFor(ofPod, o.Requirements)
	})
}

func (p nodePool) tooSmall(requests corev1.ResourceList, options []option) verdict {
	most := resources.MaxResources(lo.Map(options, func(o option, _ int) corev1.ResourceList { return o.room })...)
	name, found := lo.Find(slices.Sorted(maps.Keys(requests)), func(name corev1.ResourceName) bool { return resources.Cmp(requests[name], most[name]) > 0 })
	larger := fmt.Sprintf("Lower the request, allow larger shapes in NodePool %s, or add larger sizes to the flex of OCINodeClass %s.", p.Name, p.className())
	if !found {
		return verdict{stage: requestsStage, clause: because(Requests, "no node of NodePool %s has room for all of its requests at once, with %s CPU and %s of memory",
			p.Name, requests.Cpu(), amount(corev1.ResourceMemory, *requests.Memory())).so("%s", larger)}
	}
	v := verdict{stage: requestsStage, clause: because(Requests, "it requests %s of %s, and no node of NodePool %s has more than %s for it", amount(name, requests[name]), name, p.Name, amount(name, most[name]))}
	if resources.IsZero(most[name]) {
		v.stage, v.text = noDeviceStage, fmt.Sprintf("it requests %s, and no node of NodePool %s has any", name, p.Name)
	}
	switch text := string(name); {
	case name == corev1.ResourceEphemeralStorage:
		v.fix = fmt.Sprintf("Raise bootVolume.size in OCINodeClass %s, or lower the request.", p.className())
	case name == corev1.ResourceCPU || name == corev1.ResourceMemory:
		v.fix = larger
	case name == corev1.ResourcePods:
		v.fix = fmt.Sprintf("Raise kubelet.maxPods in OCINodeClass %s, which the DaemonSets use up.", p.className())
	case strings.HasPrefix(text, corev1.ResourceHugePagesPrefix):
		v.fix = fmt.Sprintf("Reserve enough with hugepages in OCINodeClass %s.", p.className())
	case strings.HasSuffix(text, "/gpu"):
		v.fix = "Add a NodePool that allows a shape with enough such GPUs, as examples/gpu.yaml does."
	default:
		v.fix = "Correct the resource's name, or say with a NodeOverlay which instance types have it."
	}
	return v
}

// left is what remains of one of the NodePool's limits.
func (p nodePool) left(name corev1.ResourceName) resource.Quantity {
	return resources.Subtract(corev1.ResourceList(p.Spec.Limits), p.Status.Resources)[name]
}

// exceededBy returns the limit that one more such node would exceed, or "".
func (p nodePool) exceededBy(o option) corev1.ResourceName {
	name, _ := lo.Find(slices.Sorted(maps.Keys(p.Spec.Limits)), func(name corev1.ResourceName) bool {
		return resources.Cmp(lo.Ternary(name == resources.Node, resource.MustParse("1"), o.capacity[name]), p.left(name)) > 0
	})
	return name
}

func (p nodePool) atLimit(name corev1.ResourceName) clause {
	return because(NodePoolLimit, "another node would put NodePool %s over its %s limit of %s, of which %s is in use", p.Name, name, amount(name, p.Spec.Limits[name]), amount(name, p.Status.Resources[name])).
		so("Raise spec.limits.%s in NodePool %s.", name, p.Name)
}

// judgeAvailability takes the options cheapest first.
func (p pendingPod) judgeAvailability(pool nodePool, c choice, options []option) verdict {
	obstacles := launchable.NewObstacles(pool.snapshot, pool.NodePool, pool.class, p.now)
	shares, fleet := placement.SharesOf(pool.class.Spec.Spot, instancetype.ConstraintsOf(pool.NodePool)), placement.FleetOf(pool.Name, p.claims)
	type blocked struct {
		option
		*launchable.Block
	}
	var all []blocked
	for _, o := range options {
		block := obstacles.Blocked(o.Option)
		if block == nil && shares.Allow(fleet, o.Allowed[0].Key, o.Machine.VCPUs()) {
			return verdict{stage: launchableStage}
		}
		all = append(all, blocked{o, cmp.Or(block, &launchable.Block{Cause: string(placement.OverShare)})})
	}
	causes := lo.Map(lo.PartitionBy(all, func(b blocked) string { return b.Cause }), func(alike []blocked, _ int) clause {
		first := alike[0]
		zones := lo.FilterMap(alike, func(b blocked, _ int) (string, bool) {
			return b.Zone, b.Name == first.Name && b.CapacityType == first.CapacityType
		})
		return offering{first.CapacityType, first.Name, lo.Uniq(zones)}.notLaunched(unavailable.Cause(first.Cause), first.Message, pool.Name, pool.className())
	})
	v := verdict{stage: unavailableStage, clause: causes[0], also: causes[1:]}
	if n, tied := lo.Find(c, need.isVolumeZone); tied {
		v.text += fmt.Sprintf(", where its volume %s is", some(n.volumes))
	}
	v.details = []string{fmt.Sprintf("All else that NodePool %[1]s could launch for it is unavailable too: `karpenter-oci offerings %[1]s`", pool.Name)}
	if expiring := lo.Filter(all, func(b blocked, _ int) bool { return !b.Until.IsZero() }); len(expiring) > 0 {
		next := slices.MinFunc(expiring, func(a, b blocked) int { return a.Until.Compare(b.Until) })
		v.details = append(v.details, fmt.Sprintf("Karpenter tries again at %s.", when(next.Until, p.now)))
	}
	return v
}

// amount writes a number of bytes as people would.
func amount(name corev1.ResourceName, q resource.Quantity) string {
	switch bytes := q.AsApproximateFloat64(); {
	case name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage, bytes < 1<<20:
		return q.String()
	case bytes < 1<<30:
		return fmt.Sprintf("%.0fMi", bytes/(1<<20))
	default:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", bytes/(1<<30)), ".0") + "Gi"
	}
}
