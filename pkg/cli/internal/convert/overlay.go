package convert

import (
	"reflect"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
)

// convertOverlay rewrites a NodeOverlay whose requirements would no longer select what they did. Any other passes through,
// since an overlay applies to the NodePools of every provider. convertedPools has the old names of those in the input.
func (o *object) convertOverlay(root value, suffix string, convertedPools map[string]bool) {
	spec := root.need("spec")
	var list requirementList
	var old []requirement
	for _, item := range spec.get("requirements").items() {
		r := readRequirement(item)
		old = append(old, r)
		if r.Key == karpv1.NodePoolLabelKey {
			r.Values = lo.Map(r.Values, func(name string, _ int) string { return name + lo.Ternary(convertedPools[name], suffix, "") })
		}
		list.carry(item, r)
	}
	if reflect.DeepEqual(list.all, old) {
		return
	}
	o.clean(root)
	spec.set("requirements", &yaml.Node{Kind: yaml.SequenceNode, Content: list.nodes})
	if suffix != "" {
		root.get("metadata").set("name", manifest.Text(o.Name+suffix))
		root.get("metadata").note("the new name is %.253s: Karpenter ignores one of two overlays that have the same weight and select the same type, so delete the old one", o.Name+suffix)
	}
}

func (o *object) isCore(kind string) bool {
	return strings.EqualFold(o.Kind, kind) && strings.HasPrefix(strings.ToLower(o.APIVersion), "karpenter.sh/")
}
