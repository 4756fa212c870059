package convert

import (
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
)

type requirement = karpv1.NodeSelectorRequirementWithMinValues

// oldLabels maps each label of the other providers to this provider's, or to "" if there is none.
var oldLabels = map[string]string{
	oracleGroup + "/instance-shape":          v1alpha1.LabelInstanceShape,
	oracleGroup + "/gpu-shape":               v1alpha1.LabelInstanceGPUCount,
	oracleGroup + "/baremetal-shape":         v1alpha1.LabelInstanceBareMetal,
	oracleGroup + "/denseio-shape":           v1alpha1.LabelInstanceLocalNVMe,
	oracleGroup + "/capacity-reservation-id": v1alpha1.LabelCapacityReservationID,
	oracleGroup + "/ocinodeclass":            v1alpha1.LabelNodeClass,
	oracleGroup + "/flex-shape":              "",

	zoomGroup + "/instance-shape-name":        v1alpha1.LabelInstanceShape,
	zoomGroup + "/instance-cpu":               v1alpha1.LabelInstanceCPU,
	zoomGroup + "/instance-memory":            v1alpha1.LabelInstanceMemory,
	zoomGroup + "/instance-gpu":               v1alpha1.LabelInstanceGPUCount,
	zoomGroup + "/ocinodeclass":               v1alpha1.LabelNodeClass,
	zoomGroup + "/is-flexible":                "",
	zoomGroup + "/instance-gpu-description":   "",
	zoomGroup + "/instance-network-bandwidth": "",
	zoomGroup + "/instance-max-vnics":         "",
}

// OldLabel reports whether a key is another provider's node label, and if so, what to use in its place.
func OldLabel(key string) (fix string, old bool) {
	ours, old := oldLabels[key]
	if ours == "" {
		return "it has no counterpart, so select shapes with " + v1alpha1.LabelInstanceShape, old
	}
	return "use " + ours, old
}

// noteOldLabels finds what an object that is passed through may be selecting nodes by.
func (v value) noteOldLabels() {
	switch {
	case !v.present():
	case v.node.Kind == yaml.MappingNode:
		for _, e := range v.entries() {
			e.noteOldWord(e.key)
			v.noteBareFlexShapes(e)
			e.noteOldLabels()
		}
	case v.node.Kind == yaml.SequenceNode:
		for _, item := range v.items() {
			item.noteOldLabels()
		}
	default:
		v.noteOldWord(v.text())
	}
}

// noteBareFlexShapes looks at an entry of a node selector, or at the key of an expression with its values.
func (v value) noteBareFlexShapes(e entry) {
	if !e.present() || e.node.Kind != yaml.ScalarNode {
		return
	}
	key, names := e.key, []*yaml.Node{e.node}
	if values := manifest.Field(v.node, "values"); e.key == "key" && values != nil {
		key, names = e.node.Value, values.Content
	}
	for _, name := range lo.Ternary(normalized(key) == corev1.LabelInstanceTypeStable, names, nil) {
		if isBareFlexShape(name.Value) {
			e.note("left as it is, but no new node has the instance type %.80s: select it with %s", name.Value, v1alpha1.LabelInstanceShape)
		}
	}
}

// normalized turns a deprecated label into the one that Karpenter reads it as.
func normalized(key string) string { return lo.CoalesceOrEmpty(karpv1.NormalizedLabels[key], key) }

func (v value) noteOldWord(word string) {
	fix, old := OldLabel(word)
	if s, sized := parseSize(v, word); sized {
		fix, old = "use "+s.name(), true
	} else if word == "preemptible" {
		fix, old = "as a capacity type, use spot", true
	}
	if old {
		v.note("left as it is, but no new node has %s: %s", word, fix)
	}
}

// translate returns what stands for a requirement here. It is empty if nothing can.
func (o *object) translate(at value, r requirement) []requirement {
	ours, old := oldLabels[r.Key]
	switch key := normalized(r.Key); {
	case key == karpv1.CapacityTypeLabelKey:
		r.Values = lo.Uniq(lo.Map(r.Values, func(v string, _ int) string {
			return strings.Replace(strings.ToLower(v), "preemptible", karpv1.CapacityTypeSpot, 1)
		}))
	case key == corev1.LabelTopologyZone:
		r.Values = lo.Uniq(lo.Map(r.Values, func(v string, _ int) string { return cluster.ZoneName(v) }))
	case key == corev1.LabelInstanceTypeStable:
		return o.translateTypes(at, r)
	case !old:
	case ours == "":
		at.drop("%s has no counterpart, so more shapes are selected than before: name them with %s", r.Key, v1alpha1.LabelInstanceShape)
		return nil
	case ours == v1alpha1.LabelNodeClass && o.isCore("NodePool"):
		at.drop("nodeClassRef says the same")
		return nil
	case key == zoomGroup+"/instance-gpu":
		r = gpuCount(at, r)
	case key == oracleGroup+"/baremetal-shape":
		r = requirement{Key: ours, Operator: corev1.NodeSelectorOpIn, Values: []string{strconv.FormatBool(wantsTrue(r))}}
	case key == oracleGroup+"/gpu-shape", key == oracleGroup+"/denseio-shape":
		if ours == v1alpha1.LabelInstanceLocalNVMe {
			at.note("became %s, which any shape with local disks has, DenseIO or not", ours)
		}
		r = presence(ours, wantsTrue(r))
	default:
		r.Key = ours
	}
	return []requirement{r}
}

// wantsTrue reads a requirement on a label that is "true" or absent.
func wantsTrue(r requirement) bool {
	listed := slices.ContainsFunc(r.Values, func(v string) bool { return strings.EqualFold(v, "true") })
	return r.Operator == corev1.NodeSelectorOpExists || r.Operator == corev1.NodeSelectorOpIn && listed || r.Operator == corev1.NodeSelectorOpNotIn && !listed
}

func presence(key string, present bool) requirement {
	return requirement{Key: key, Operator: lo.Ternary(present, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist)}
}

// gpuCount allows for a count of 0 being an absent label here.
func gpuCount(at value, r requirement) requirement {
	r.Key = v1alpha1.LabelInstanceGPUCount
	zero := slices.Equal(r.Values, []string{"0"})
	switch in, below := r.Operator == corev1.NodeSelectorOpIn, r.Operator == corev1.NodeSelectorOpLt; {
	case in && zero, below && slices.Equal(r.Values, []string{"1"}):
		return presence(r.Key, false)
	case r.Operator == corev1.NodeSelectorOpNotIn && zero:
		return presence(r.Key, true)
	case below, r.Operator != corev1.NodeSelectorOpGt && slices.Contains(r.Values, "0"):
		at.note("shapes without a GPU lack %s, and do not count as 0: check this requirement", r.Key)
	}
	return r
}

// translateTypes renames sizes. A flexible shape's bare name is no instance type here, and moves to the shape label.
func (o *object) translateTypes(at value, r requirement) []requirement {
	var types, flexShapes, shapes []string
	var sizes []size
	for _, name := range r.Values {
		if s, sized := parseSize(at, name); sized {
			types, shapes, sizes = append(types, s.name()), append(shapes, s.shape), append(sizes, s)
		} else if shapes = append(shapes, name); isBareFlexShape(name) {
			flexShapes = append(flexShapes, name)
		} else {
			types = append(types, name)
		}
	}
	o.bareShapes = append(o.bareShapes, flexShapes...)
	with := func(key string, values []string) requirement {
		return requirement{Key: key, Operator: r.Operator, Values: lo.Uniq(values), MinValues: r.MinValues}
	}
	switch in, expanded := r.Operator == corev1.NodeSelectorOpIn, lo.FlatMap(flexShapes, func(shape string, _ int) []string { return o.namesOf(shape) }); {
	case len(flexShapes) == 0, in && len(sizes) > 0 && len(expanded) > 0:
		o.sizes = append(o.sizes, lo.Ternary(in, sizes, nil)...)
		return []requirement{with(r.Key, append(types, expanded...))}
	case !in && len(sizes) > 0:
		return []requirement{with(r.Key, types), with(v1alpha1.LabelInstanceShape, flexShapes)}
	case len(sizes) > 0:
		at.note("mixes sizes and whole shapes, so it now selects every size of each shape")
	}
	return []requirement{with(v1alpha1.LabelInstanceShape, shapes)}
}
