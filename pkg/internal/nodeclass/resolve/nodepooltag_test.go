package resolve_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const nodePoolTag = "nodePoolTag: {namespace: finance, key: nodepool}"

func TestNodePoolsOfOneNodeClassEachGetTheirOwnDefinedTag(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	f.Sim.AddTagNamespace("finance", "nodepool", "team")
	f.Ready(nodePoolTag, "definedTags: {finance: {team: web}}")
	for want, edit := range map[string]func(*karpv1.NodeClaim){
		"default": func(*karpv1.NodeClaim) {},
		"batch":   func(claim *karpv1.NodeClaim) { claim.Labels[karpv1.NodePoolLabelKey] = "batch" },
		// A probe node must prove the tag too.
		"probed": func(claim *karpv1.NodeClaim) {
			claim.Labels, claim.Annotations = nil, map[string]string{v1alpha1.AnnotationTrialFor: "probed"}
		},
	} {
		claim := f.Claim("1")
		edit(claim)
		f.Must(f.Kube.Update(t.Context(), claim))
		f.Must(f.Create(t.Context(), claim))
		tags := lo.Must(f.Sim.Instance(claim.Status.ProviderID)).DefinedTags
		expect.Equal(t, "the defined tags", fmt.Sprint(tags["finance"]), "map[nodepool:"+want+" team:web]")
	}
}

func TestMistakesInTheNodePoolTagAreReported(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	message := func(fields ...string) string { return f.Apply(fields...).StatusConditions().Root().Message }
	expect.Says(t, message("nodePoolTag: {namespace: finance, key: node.pool}"), "nodePoolTag", "without periods")
	expect.Says(t, message(nodePoolTag, "definedTags: {Finance: {NodePool: all}}"), "Finance.NodePool", "remove one of the two")
	full := lo.Times(64, func(i int) string { return fmt.Sprintf("k%d: v", i) })
	expect.Says(t, message(nodePoolTag, "definedTags: {ops: {"+strings.Join(full, ", ")+"}}"), "65 tags")
}
