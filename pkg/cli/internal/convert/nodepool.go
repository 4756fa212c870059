package convert

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// mostLabels is the limit in core's CRD.
const mostLabels = 100

// convertPool edits a NodePool in place, so the fields that are core's stay as they were written. It reports false
// for a NodePool of any other provider.
func (o *object) convertPool(root value, suffix string, classes map[string]*object) bool {
	if !strings.EqualFold(o.APIVersion, "karpenter.sh/v1") {
		root.get("apiVersion").fail("is %.60q: upgrade the NodePool to karpenter.sh/v1 first", o.APIVersion)
	}
	template := root.need("spec").need("template")
	spec := template.need("spec")
	ref := spec.need("nodeClassRef")
	group := strings.ToLower(ref.need("group").text())
	if group != oracleGroup && group != zoomGroup {
		if group != v1alpha1.Group && strings.EqualFold(ref.get("kind").text(), classKind) {
			ref.get("group").fail("is %+.60q, which is no known provider's: use %s or %s", group, oracleGroup, zoomGroup)
		}
		return false
	}
	o.clean(root)
	o.className = ref.need("name").text()
	o.nodeClass = classes[o.className]
	ref.set("group", manifest.Text(v1alpha1.Group))
	ref.set("kind", manifest.Text(classKind))
	if suffix == "" {
		ref.note("cannot be changed on an existing NodePool: to apply this one beside the old, rename it with --nodepool-suffix")
	} else {
		root.get("metadata").set("name", manifest.Text(o.Name+suffix))
	}

	var list requirementList
	for _, item := range spec.get("requirements").items() {
		list.carry(item, withoutIdleCapacityType(item, readRequirement(item), group))
	}
	list.carryLabels(template.get("metadata").get("labels"))
	if group == oracleGroup {
		list.carryTaints(spec)
	}
	spec.set("requirements", &yaml.Node{Kind: yaml.SequenceNode, Content: list.nodes})
	o.offerSizes()
	if group == oracleGroup && len(o.bareShapes) > 0 {
		spec.get("requirements").note("names %.200s as an instance type, which matched nothing in Oracle's provider: it now stands for every size of that shape", strings.Join(o.bareShapes, ", "))
	}
	return true
}

// withoutIdleCapacityType handles a NodePool that lists the other provider's word for spot. That matched nothing, and
// would now launch spot nodes.
func withoutIdleCapacityType(at value, r requirement, group string) requirement {
	idle, own := "preemptible", karpv1.CapacityTypeSpot
	if group == zoomGroup {
		idle, own = own, idle
	}
	if r.Key != karpv1.CapacityTypeLabelKey || r.Operator != corev1.NodeSelectorOpIn || !slices.Contains(r.Values, idle) || slices.Contains(r.Values, own) {
		return r
	}
	if others := lo.Without(r.Values, idle); len(others) > 0 {
		r.Values = others
		at.note("%s matched nothing in the old provider, and is left out: add spot if you want it", idle)
	} else {
		at.note("%s matched nothing in the old provider, so the NodePool launched nothing: it will now launch spot nodes", idle)
	}
	return r
}

// requirementList holds the new requirements, both as values and as they will be written.
type requirementList struct {
	all   []requirement
	nodes []*yaml.Node
}

func (l *requirementList) add(requirements ...requirement) {
	for _, r := range requirements {
		l.all, l.nodes = append(l.all, r), append(l.nodes, lo.Must(manifest.NodeOf(r)))
	}
}

func (l *requirementList) has(keys ...string) bool {
	return slices.ContainsFunc(l.all, func(r requirement) bool { return slices.Contains(keys, r.Key) })
}

func readRequirement(item value) requirement {
	old := requirement{
		Key: item.need("key").text(), Values: item.get("values").texts(),
		Operator: corev1.NodeSelectorOperator(item.need("operator").oneOf("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte")),
	}
	if n := item.get("minValues").number(50); n != nil {
		old.MinValues = new(int(*n))
	}
	item.noteUnread()
	return old
}

func (l *requirementList) carry(item value, old requirement) {
	first := len(l.nodes)
	l.add(item.o.translate(item, old)...)
	if len(l.nodes) > first {
		l.nodes[first].HeadComment = item.node.HeadComment
	}
}

// carryLabels turns a label that selects hardware into a requirement, which can say all that a label can.
func (l *requirementList) carryLabels(labels value) {
	if len(labels.keys()) > mostLabels {
		labels.fail("has more than the %d labels that Karpenter allows: remove some", mostLabels)
		return
	}
	for _, e := range labels.entries() {
		old := requirement{Key: e.key, Operator: corev1.NodeSelectorOpIn, Values: []string{e.text()}}
		translated := e.o.translate(e.value, old)
		if len(translated) != 1 || translated[0].Key != old.Key || !slices.Equal(translated[0].Values, old.Values) {
			labels.remove(e.key)
			l.add(translated...)
		} else {
			l.all = append(l.all, old)
		}
	}
}

// carryTaints keeps what Oracle's provider reads from taints: it offers spot and GPUs only to NodePools that have theirs, as NoSchedule.
func (l *requirementList) carryTaints(spec value) {
	effective := lo.Filter(spec.get("taints").items(), func(taint value, _ int) bool {
		return strings.EqualFold(taint.get("effect").text(), string(corev1.TaintEffectNoSchedule))
	})
	taints := lo.KeyBy(effective, func(taint value) string { return taint.get("key").text() })
	at := spec.get("requirements")
	if taint, tainted := taints[v1alpha1.TaintPreemptible]; tainted {
		taint.note("kept, but spot does not need this taint: remove it if any pod may run on this NodePool")
	} else if allowed := (instancetype.Constraints{Requirements: l.all}); allowed.Allows(karpv1.CapacityTypeSpot) {
		if allowed.Allows(karpv1.CapacityTypeOnDemand) || allowed.Allows(karpv1.CapacityTypeReserved) {
			l.add(requirement{Key: karpv1.CapacityTypeLabelKey, Operator: corev1.NodeSelectorOpNotIn, Values: []string{karpv1.CapacityTypeSpot}})
			at.note("spot is now excluded, as the lack of the taint %s did before", v1alpha1.TaintPreemptible)
		} else {
			at.note("only spot is allowed, so without the taint %s the NodePool launched nothing: it will now launch spot nodes", v1alpha1.TaintPreemptible)
		}
	}

	// A NodePool that names only GPU shapes would be left with nothing, and one that names none needs no exclusion.
	settled := slices.ContainsFunc(l.all, func(r requirement) bool {
		gpus := lo.CountBy(r.Values, func(name string) bool { return strings.Contains(name, ".GPU") })
		namesShapes := r.Operator == corev1.NodeSelectorOpIn && (r.Key == v1alpha1.LabelInstanceShape || r.Key == corev1.LabelInstanceTypeStable)
		return namesShapes && (gpus == 0 || gpus == len(r.Values))
	})
	if !taints[catalog.NVIDIA.Resource()].present() && !taints[catalog.AMD.Resource()].present() && !settled && !l.has(v1alpha1.LabelInstanceGPUCount) {
		l.add(presence(v1alpha1.LabelInstanceGPUCount, false))
		at.note("GPU shapes are now excluded, as the lack of a GPU taint did before")
	}
}
