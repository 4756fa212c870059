package standbynodes

import (
	"slices"
	"testing"
)

func TestMatchServesAsManyNeedsAsPossibleWithTheEarliestNodes(t *testing.T) {
	for name, c := range map[string]struct {
		// serves has, for each need, the nodes that would do.
		serves [][]int
		want   []int
	}{
		"the large node goes to the need that has no other": {[][]int{{0, 1}, {0}}, []int{1, 0}},
		"the last node is left over":                        {[][]int{{0, 1, 2}, {0, 1, 2}}, []int{1, 0}},
		"one node serves one need":                          {[][]int{{2}, {2}, {}}, []int{2, none, none}},
	} {
		if got := match(len(c.serves), 3, func(need, node int) bool { return slices.Contains(c.serves[need], node) }); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
