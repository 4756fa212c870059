package manifest

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits of one input. A value takes over a hundred bytes as a node, and about a thousand while it is being
// written and checked, so the number of values decides the memory far more than the size of the input does.
const (
	// MaxSize is the most bytes that Read accepts.
	MaxSize = 4 << 20
	// MaxValues is the most keys, scalars, lists and mappings, counting what aliases stand for.
	MaxValues    = 150_000
	maxDocuments = 10_000
	maxDepth     = 100
	// bytesPerValue makes a long text count as many values.
	bytesPerValue = 32
)

func tooManyValues(line int) error {
	return errorAt(line, "the input has more than %d values, counting what its aliases stand for: split it", MaxValues)
}

// weight is how many values a node counts as. It includes the indentation that each of its lines is written with.
func weight(node *yaml.Node, depth int) int {
	size := 0
	for _, text := range []string{node.Value, node.Tag, node.HeadComment, node.LineComment, node.FootComment} {
		size += len(text) + strings.Count(text, "\n")*2*depth
	}
	return 1 + size/bytesPerValue
}

// checkDensity refuses a document before it is parsed, since the YAML parser builds every node before any can be
// counted. Each node needs a mark of punctuation, and one mark makes at most two nodes.
func (d document) checkDensity() error {
	marks := 0
	for _, mark := range []string{",", ":", "?", "[", "{", "- ", "-\t", "-\n", "-\u0085", "-\u2028", "-\u2029"} {
		marks += strings.Count(d.text, mark)
	}
	if marks > MaxValues {
		return errorAt(d.line, "the document that starts here has more than %d commas, colons, dashes and brackets: split it", MaxValues)
	}
	return nil
}
