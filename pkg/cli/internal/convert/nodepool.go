package convert

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/offering"
)

// mostLabels is the limit in core's CRD.
const mostLabels = 100

// convertPool edits a NodePool in place, so the fields that are core's stay as they were written.
func (o *object) convertPool(root value, suffix string) {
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
		return
	}
	o.clean(root)
	o.className = ref.need("name").text()
	ref.set("group", manifest.Text(v1alpha1.Group))
	ref.set("kind", manifest.Text(classKind))
	if suffix == "" {
		ref.note("cannot be changed on an existing NodePool: to apply this one beside the old, rename it with --nodepool-suffix")
	} else {
		root.get("metadata").set("name", manifest.Text(o.Name+suffix))
	}

	var list requirementList
	for _, item := range spec.get("requirements").items() {
		list.carry(item)
	}
	list.carryLabels(template.get("metadata").get("labels"))
	if group == oracleGroup {
		list.carryTaints(spec)
	}
	spec.set("requirements", &yaml.Node{Kind: yaml.SequenceNode, Content: list.nodes})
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

func (l *requirementList) carry(item value) {
	old := requirement{
		Key: item.need("key").text(), Values: item.get("values").texts(),
		Operator: corev1.NodeSelectorOperator(item.need("operator").oneOf("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte")),
	}
	if n := item.get("minValues").number(50); n != nil {
		old.MinValues = new(int(*n))
	}
	item.noteUnread()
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

// carryTaints keeps what Oracle's provider reads from taints: it offers spot and GPUs only to NodePools that have theirs.
func (l *requirementList) carryTaints(spec value) {
	taints := lo.KeyBy(spec.get("taints").items(), func(taint value) string { return taint.get("key").text() })
	at := spec.get("requirements")
	if taint, tainted := taints[v1alpha1.TaintPreemptible]; tainted {
		taint.note("kept, but spot does not need this taint: remove it if any pod may run on this NodePool")
	} else if !l.has(karpv1.CapacityTypeLabelKey) {
		l.add(requirement{Key: karpv1.CapacityTypeLabelKey, Operator: corev1.NodeSelectorOpNotIn, Values: []string{karpv1.CapacityTypeSpot}})
		at.note("spot is now excluded, as the lack of the taint %s did before", v1alpha1.TaintPreemptible)
	} else if (offering.Constraints{Requirements: l.all}).Allows(karpv1.CapacityTypeSpot) {
		at.note("spot is allowed, and will now be launched although the NodePool lacks the taint %s", v1alpha1.TaintPreemptible)
	}

	namesShapes := slices.ContainsFunc(l.all, func(r requirement) bool {
		return r.Operator == corev1.NodeSelectorOpIn && (r.Key == v1alpha1.LabelInstanceShape || r.Key == corev1.LabelInstanceTypeStable)
	})
	if !taints[catalog.NVIDIA.Resource()].present() && !taints[catalog.AMD.Resource()].present() && !namesShapes && !l.has(v1alpha1.LabelInstanceGPUCount) {
		l.add(presence(v1alpha1.LabelInstanceGPUCount, false))
		at.note("GPU shapes are now excluded, as the lack of a GPU taint did before")
	}
}
