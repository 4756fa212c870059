package standbynodes

import "slices"

// none stands for the node of a need that has none.
const none = -1

// match gives as many needs as possible a node of their own, and returns the index of each need's node. Where there is a
// choice it uses the earlier nodes, so the same ones are left over each time.
func match(needs, nodes int, serves func(need, node int) bool) []int {
	nodeOf := slices.Repeat([]int{none}, needs)
	// place finds the node a need, if necessary by moving that need's present node to another.
	var place func(node int, asked []bool) bool
	place = func(node int, asked []bool) bool {
		for need := range needs {
			if asked[need] || !serves(need, node) {
				continue
			}
			if asked[need] = true; nodeOf[need] == none || place(nodeOf[need], asked) {
				nodeOf[need] = node
				return true
			}
		}
		return false
	}
	for node := range nodes {
		place(node, make([]bool, needs))
	}
	return nodeOf
}
