package convert

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
)

// importPool returns the manifests for one managed node pool.
func importPool(v value, taken names) ([][]byte, error) {
	v.skip("id", "cluster-id", "lifecycle-details")
	if state := v.get("lifecycle-state"); strings.EqualFold(state.text(), "DELETED") {
		state.note("this pool has been deleted: unless you want it back, name the others by their OCIDs")
	}
	spec, template := importClass(v), &nodeTemplate{labels: map[string]string{}}
	for _, label := range v.get("initial-node-labels").items() {
		template.addLabel(label, label.need("key").text(), label.get("value").text())
	}
	importMetadata(spec, template, v)
	groups := importPlacements(spec, v)
	template.shape, template.gracePeriod = v.get("node-shape").text(), importGracePeriod(v.get("node-eviction-node-pool-settings"))
	noteScaling(v)
	name := v.need("name")
	if template.className = taken.take(name.text(), ""); template.className != name.text() {
		name.note("became %s, since a name in Kubernetes must be unique and plain", template.className)
	}
	v.skip("nodes")
	v.noteUnread()

	class, err := writeManifest(v1alpha1.Group+"/v1alpha1", classKind, template.className, spec)
	docs := [][]byte{class}
	for i := 0; i < len(groups) && err == nil; i++ {
		poolName := template.className
		if i > 0 {
			poolName = taken.take(poolName, lo.Ternary(groups[i][0].spot && !groups[0][0].spot, "-spot", ""))
		}
		var pool []byte
		pool, err = writeManifest("karpenter.sh/v1", "NodePool", poolName, template.nodePool(groups[i]))
		docs = append(docs, pool)
	}
	return docs, err
}

// placement is how a managed node pool launches in one zone.
type placement struct {
	zone           string
	faultDomains   []string
	spot, reserved bool
}

// importPlacements gives the NodeClass its subnets and reservations. It groups the placements that one NodePool can stand
// for, with on-demand first: a NodePool has one set of taints and of fault domains for all of its zones.
func importPlacements(spec *v1alpha1.OCINodeClassSpec, pool value) [][]placement {
	list := pool.get("node-config-details").get("placement-configs")
	configs := list.items()
	if len(configs) == 0 {
		// Each subnet of an old pool is in one zone, and so limits the zones by itself.
		spec.SubnetSelectorTerms = termsOf(pool.need("subnet-ids").items()...)
		return [][]placement{{{}}}
	}
	pool.skip("subnet-ids")
	spec.SubnetSelectorTerms = termsOf(lo.Map(configs, func(c value, _ int) value { return c.need("subnet-id") })...)
	if len(spec.SubnetSelectorTerms) > 1 {
		list.note("a launch takes the first subnet that serves its zone, so a regional subnet is no longer kept to one zone")
	}
	spec.CapacityReservationSelectorTerms = termsOf(lo.Map(configs, func(c value, _ int) value { return c.get("capacity-reservation-id") })...)
	if len(spec.CapacityReservationSelectorTerms) > 0 {
		list.note("while a reservation is full, as it may be of the old nodes, new ones are launched on demand")
	}
	spot, others := lo.FilterReject(lo.Map(configs, func(c value, _ int) placement { return readPlacement(c) }), func(p placement, _ int) bool { return p.spot })
	if len(spot) > 0 && len(others) > 0 {
		list.note("preemptible placements got a NodePool of their own. The nodes are no longer split evenly between the two kinds")
	}
	return lo.PartitionBy(append(others, spot...), func(p placement) string { return fmt.Sprint(p.spot, p.faultDomains) })
}

func readPlacement(config value) placement {
	preemptible := config.get("preemptible-node-config")
	action := preemptible.get("preemption-action")
	action.skip("type")
	action.get("is-preserve-boot-volume").drop("a boot volume is always deleted with its instance")
	config.get("host-group-id").drop("host groups are not supported")
	faultDomains := lo.Uniq(lo.Map(config.get("fault-domains").texts(), func(name string, _ int) string { return strings.ToUpper(name) }))
	reserved := config.get("capacity-reservation-id").text() != ""
	if reserved && len(faultDomains) > 0 {
		config.get("fault-domains").note("not carried over: a NodePool that requires fault domains would pass over a reservation that names none")
		faultDomains = nil
	}
	return placement{
		zone: strings.ToUpper(cluster.ZoneName(config.need("availability-domain").text())), faultDomains: slices.Sorted(slices.Values(faultDomains)),
		spot: preemptible.present(), reserved: reserved,
	}
}

// importGracePeriod returns how long OKE drains a node before it deletes it by force, or nil if it never does.
func importGracePeriod(settings value) *metav1.Duration {
	settings.get("is-force-action-after-grace-duration").drop("nodes are replaced, and not rebooted or given a new boot volume")
	grace := settings.get("eviction-grace-duration")
	// OKE allows an hour at most, so its ISO 8601 durations have no days.
	period, err := time.ParseDuration(strings.TrimPrefix(strings.ToLower(grace.text()), "pt"))
	if forced := lo.FromPtr(settings.get("is-force-delete-after-grace-duration").flag()); !forced || err != nil || period <= 0 {
		grace.drop("a drain lasts until the pods have gone, unless you set terminationGracePeriod")
		return nil
	}
	grace.note("became terminationGracePeriod, after which a drifted or deleted node goes despite PodDisruptionBudgets and do-not-disrupt")
	return &metav1.Duration{Duration: period}
}

func noteScaling(pool value) {
	const why = "Karpenter launches what pods need, without a limit: put the Cluster Autoscaler's maximum in the NodePool's limits"
	if size := pool.get("node-config-details").get("size"); size.present() {
		size.drop(why)
		pool.skip("quantity-per-subnet")
	} else {
		pool.get("quantity-per-subnet").drop(why)
	}
	if cycling := pool.get("node-pool-cycling-details"); lo.FromPtr(cycling.get("is-node-cycling-enabled").flag()) {
		cycling.drop("a tenth of the nodes is replaced at once, unless you set the NodePool's disruption.budgets")
	}
	pool.skip("node-pool-cycling-details")
}

// nodeTemplate is what the NodePools of one managed node pool share.
type nodeTemplate struct {
	className, shape      string
	labels                map[string]string
	taints, startupTaints []corev1.Taint
	gracePeriod           *metav1.Duration
}

func (t *nodeTemplate) addLabel(at value, key, text string) {
	switch problems := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(text)); {
	case len(problems) > 0:
		at.note("not carried over: the label %.80q is not valid: %s", key, problems[0])
	case karpv1.WellKnownLabels.Has(normalized(key)), karpv1.IsRestrictedLabel(key) != nil:
		at.note("not carried over: Karpenter keeps the label %s to itself", key)
	default:
		t.labels[key] = text
	}
}

func (t *nodeTemplate) nodePool(group []placement) karpv1.NodePoolSpec {
	labels, taints, capacityTypes := lo.Assign(t.labels), slices.Clone(t.taints), []string{karpv1.CapacityTypeOnDemand}
	// OKE taints preemptible and GPU nodes itself. Here they stay tainted only if the NodePool says so.
	taint := func(key string) {
		taints = withTaint(taints, corev1.Taint{Key: key, Value: "present", Effect: corev1.TaintEffectNoSchedule})
	}
	if group[0].spot {
		labels[v1alpha1.TaintPreemptible], capacityTypes = "true", []string{karpv1.CapacityTypeSpot}
		taint(v1alpha1.TaintPreemptible)
	} else if slices.ContainsFunc(group, func(p placement) bool { return p.reserved }) {
		capacityTypes = []string{karpv1.CapacityTypeReserved, karpv1.CapacityTypeOnDemand}
	}
	if strings.Contains(t.shape, ".GPU") {
		taint(lo.Ternary(strings.Contains(t.shape, ".GPU.MI"), catalog.AMD, catalog.NVIDIA).Resource())
	}
	in := func(key string, values ...string) requirement {
		return requirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: lo.Compact(lo.Uniq(values))}
	}
	requirements := []requirement{
		in(v1alpha1.LabelInstanceShape, t.shape), in(karpv1.CapacityTypeLabelKey, capacityTypes...),
		in(corev1.LabelTopologyZone, lo.Map(group, func(p placement, _ int) string { return p.zone })...), in(v1alpha1.LabelFaultDomain, group[0].faultDomains...),
	}
	return karpv1.NodePoolSpec{
		Template: karpv1.NodeClaimTemplate{ObjectMeta: karpv1.ObjectMeta{Labels: labels}, Spec: karpv1.NodeClaimTemplateSpec{
			NodeClassRef: &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: classKind, Name: t.className},
			Requirements: lo.Filter(requirements, func(r requirement, _ int) bool { return len(r.Values) > 0 }),
			Taints:       taints, StartupTaints: t.startupTaints, TerminationGracePeriod: t.gracePeriod,
			// Managed nodes do not expire, and the Cluster Autoscaler by default removes one after ten idle minutes.
			ExpireAfter: karpv1.MustParseNillableDuration(karpv1.Never),
		}},
		Disruption: karpv1.Disruption{ConsolidateAfter: karpv1.MustParseNillableDuration("10m")},
	}
}

// withTaint adds a taint unless one has its key and effect, since a node cannot have both.
func withTaint(taints []corev1.Taint, taint corev1.Taint) []corev1.Taint {
	if slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
		return taints
	}
	return append(taints, taint)
}
