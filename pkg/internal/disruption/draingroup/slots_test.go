package draingroup

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, and so can name another seed.
	lo.Must0(flag.Set("rapid.seed", "1"))
	lo.Must0(flag.Set("rapid.checks", "300"))
	os.Exit(m.Run())
}

// modelGroup is a group in terms that share nothing with the code under test.
type modelGroup struct {
	label   string
	byShard bool
	limit   int32
}

func (g modelGroup) compile(name string) Group {
	spec := v1alpha1.DrainGroupSpec{NodeSelector: v1alpha1.NodeSelector{MatchLabels: map[string]v1alpha1.LabelValue{g.label: "yes"}}, MaxConcurrent: &g.limit}
	if g.byShard {
		spec.GroupBy = []v1alpha1.LabelKey{"shard"}
	}
	return lo.Must(Compile(&v1alpha1.DrainGroup{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}))
}

type model struct {
	groups []modelGroup
	nodes  []Node
}

// holders lists who fills the buckets that the node needs.
func (m *model) holders(node Node, forRepair bool) []string {
	var all []string
	for _, g := range m.groups {
		var down []string
		for _, other := range m.nodes {
			together := node.Labels[g.label] == "yes" && other.Labels[g.label] == "yes" &&
				(!g.byShard || node.Labels["shard"] == other.Labels["shard"] && node.Labels.Has("shard") == other.Labels.Has("shard"))
			excused := forRepair && other.Outage == NotReady
			if together && other.Outage != Up && !excused {
				down = append(down, other.Name)
			}
		}
		if len(down) >= int(g.limit) {
			all = append(all, down...)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// pass offers the nodes to one count of the slots in a random order, as one call of a method does.
func (m *model) pass(t *rapid.T, forRepair bool) {
	groups := lo.Map(m.groups, func(g modelGroup, i int) Group { return g.compile(fmt.Sprint(i)) })
	slots := CountSlots(groups, m.nodes, forRepair)
	for _, i := range rapid.Permutation(lo.Range(len(m.nodes))).Draw(t, "order") {
		node := m.nodes[i]
		if node.Outage != Up && node.Outage != NotReady || !rapid.Bool().Draw(t, "due") {
			continue
		}
		want := m.holders(node, forRepair)
		if got := slots.Holders(node); !slices.Equal(got, want) {
			t.Fatalf("%v waits for %v, want %v", node, got, want)
		}
		// One way this is the promise; the other way it says that no node waits without cause.
		taken := slots.Take(node)
		if taken != (len(want) == 0) {
			t.Fatalf("Take(%v) = %t while %v hold its slots", node, taken, want)
		}
		if taken {
			m.nodes[i].Outage = Disrupting
		}
	}
}

func TestNodeStartsExactlyWhenAllItsBucketsHaveRoom(t *testing.T) {
	keys := []string{"a", "b", "c"}
	group := rapid.Custom(func(t *rapid.T) modelGroup {
		return modelGroup{rapid.SampledFrom(keys).Draw(t, "label"), rapid.Bool().Draw(t, "byShard"), rapid.Int32Range(1, 3).Draw(t, "limit")}
	})
	nodeLabels := rapid.Custom(func(t *rapid.T) labels.Set {
		set := labels.Set{}
		for _, key := range keys {
			set[key] = rapid.SampledFrom([]string{"yes", "no"}).Draw(t, key)
		}
		if rapid.Bool().Draw(t, "sharded") {
			set["shard"] = rapid.SampledFrom([]string{"", "x", "y"}).Draw(t, "shard")
		}
		return set
	})
	rapid.Check(t, func(t *rapid.T) {
		m := &model{groups: rapid.SliceOfN(group, 1, 4).Draw(t, "groups")}
		for i, set := range rapid.SliceOfN(nodeLabels, 3, 12).Draw(t, "nodes") {
			m.nodes = append(m.nodes, Node{Name: fmt.Sprint("node", i), Labels: set})
		}
		anyNode := func(t *rapid.T) *Node { return &m.nodes[rapid.IntRange(0, len(m.nodes)-1).Draw(t, "node")] }
		t.Repeat(map[string]func(*rapid.T){
			"disrupt": func(t *rapid.T) { m.pass(t, false) },
			"repair":  func(t *rapid.T) { m.pass(t, true) },
			"fail": func(t *rapid.T) {
				anyNode(t).Outage = rapid.SampledFrom([]Outage{NotReady, Rebooting, Deleting}).Draw(t, "outage")
			},
			"return": func(t *rapid.T) { anyNode(t).Outage = Up },
			"settle": func(*rapid.T) {
				for i := range m.nodes {
					m.nodes[i].Outage = Up
				}
			},
			"relabel": func(t *rapid.T) { anyNode(t).Labels = nodeLabels.Draw(t, "labels") },
			"edit":    func(t *rapid.T) { m.groups[rapid.IntRange(0, len(m.groups)-1).Draw(t, "i")] = group.Draw(t, "group") },
		})
	})
}
