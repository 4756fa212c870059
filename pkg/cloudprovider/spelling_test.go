package cloudprovider_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestEverySpellingOfAMarkedPoolAndNoOtherIsUnavailable(t *testing.T) {
	// Some of these names begin with others, and one has a dash of its own.
	shapes := ocisim.DefaultShapes(e4, e5, "VM.Standard2.1", "VM.Standard2.16", "BM.GPU4.8")
	shapes[len(shapes)-1].Name = "BM.GPU.A100-v2.8"
	f := testbed.Parallel(t, ocisim.Options{Shapes: append(ocisim.DefaultShapes("BM.GPU4.8"), shapes...)})
	f.Ready("flex: {ocpus: [1, 4], baselines: [BASELINE_1_8]}")
	class := f.Classes.Get("default")

	rapid.Check(t, func(t *rapid.T) {
		cache := unavailable.NewCache(f.Clock, f.Timing)
		builder := instancetype.NewBuilder(cache, false)
		entries := builder.Snapshot(class, instancetype.Constraints{}).Entries
		respell := func(label string, spellings ...string) string {
			text := []rune(rapid.SampledFrom(spellings).Draw(t, label))
			for i := range text {
				text[i] = []rune(rapid.SampledFrom([]func(string) string{strings.ToLower, strings.ToUpper}).Draw(t, "case")(string(text[i])))[0]
			}
			pad := rapid.SampledFrom([]string{"", " ", "\t"})
			return pad.Draw(t, "before") + string(text) + pad.Draw(t, "after")
		}

		marked := map[[3]string]bool{}
		for range rapid.IntRange(1, 3).Draw(t, "marks") {
			entry := rapid.SampledFrom(entries).Draw(t, "type")
			location := rapid.SampledFrom(entry.Locations).Draw(t, "location")
			words := map[string][]string{"spot": {"spot", "preemptible"}, "on-demand": {"on-demand", "on_demand"}}[location.CapacityType]
			key := unavailable.NewKey(
				respell("shape", entry.Name, entry.Machine.Shape.Name),
				respell("zone", location.Zone.Name, location.Zone.Domain, "other:"+location.Zone.Name),
				respell("capacity type", words...),
			)
			cache.Mark(unavailable.Scope{Key: key}, unavailable.Reason{Cause: unavailable.OutOfCapacity})
			marked[[3]string{entry.Machine.Shape.Name, location.Zone.Name, location.CapacityType}] = true

			snapshot := builder.Snapshot(class, instancetype.Constraints{})
			for _, instanceType := range slices.Concat(snapshot.Types, snapshot.For(instancetype.Constraints{})) {
				for _, o := range instanceType.Offerings {
					pool := [3]string{instanceType.Requirements.Get(v1alpha1.LabelInstanceShape).Any(), o.Zone(), o.CapacityType()}
					if o.Available == marked[pool] {
						t.Fatalf("%s in %v: available is %v, and marked is %v", instanceType.Name, pool, o.Available, marked[pool])
					}
				}
			}
		}
	})
}
