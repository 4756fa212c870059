// Package region knows what the names of OCI's regions look like, and suggests one for a misspelling.
package region

import (
	"math"
	"regexp"
	"strings"
)

var form = regexp.MustCompile(`^(?i)([a-z]{3}|[a-z]+(-[a-z0-9]+)+-[0-9]+)$`)

// WellFormed reports whether the text has the form of a region's name, such as us-phoenix-1, or of its key, such as phx.
func WellFormed(text string) bool { return form.MatchString(text) }

// Nearest returns the name of the region whose name or key is most like the text. For no text it returns an example.
func Nearest(text string) string {
	nearest, least := "us-phoenix-1", math.MaxInt
	if text == "" {
		return nearest
	}
	text = strings.ToLower(text)
	for _, region := range known {
		spelling := region.name
		if len(text) <= len(region.key) {
			spelling = region.key
		}
		if edits := editDistance(text, spelling); edits < least {
			nearest, least = region.name, edits
		}
	}
	return nearest
}

// editDistance is the Levenshtein distance: how many bytes must be added, removed or replaced to turn a into b.
func editDistance(a, b string) int {
	above, row := make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range above {
		above[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			replace := above[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, above[j+1]+1, row[j]+1)
		}
		above, row = row, above
	}
	return above[len(b)]
}
