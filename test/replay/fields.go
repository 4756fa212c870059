package replay

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func errorAt(line int, format string, args ...any) error {
	return &manifest.Error{Line: line, Message: fmt.Sprintf(format, args...)}
}

// fields reads the values of a YAML mapping, with keys in any letter case, and keeps the first mistake.
type fields struct {
	node *yaml.Node
	err  error
}

// fieldsOf checks the keys of a mapping. Its errors call the mapping what.
func fieldsOf(node *yaml.Node, what string, required, optional []string) *fields {
	f, known, seen := &fields{node: node}, slices.Concat(required, optional), map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, found := lo.Find(known, func(key string) bool { return strings.EqualFold(key, strings.TrimSpace(pair[0].Value)) })
		switch {
		case !found:
			f.fail(pair[0].Line, "%s has no key %.60q: use %s", what, pair[0].Value, strings.Join(known, ", "))
		case seen[key]:
			f.fail(pair[0].Line, "%s is given twice: remove one", key)
		}
		seen[key] = true
	}
	for _, key := range required {
		if !seen[key] {
			f.fail(node.Line, "%s needs the key %s: add it", what, key)
		}
	}
	return f
}

func (f *fields) fail(line int, format string, args ...any) {
	if f.err == nil {
		f.err = errorAt(line, format, args...)
	}
}

// read returns the parsed value of a key, or fallback if the key is left out. The fix says what would be valid.
func read[T any](f *fields, key string, fallback T, fix string, parse func(string) (T, bool)) T {
	node := manifest.Field(f.node, key)
	if node == nil {
		return fallback
	}
	value, ok := parse(strings.TrimSpace(node.Value))
	if !ok || node.Kind != yaml.ScalarNode {
		f.fail(node.Line, "%s is %.60q: write %s", key, node.Value, fix)
	}
	return value
}

func (f *fields) text(key string) string {
	return read(f, key, "", "one name", func(text string) (string, bool) { return text, text != "" })
}

func (f *fields) number(key string, least, most, fallback int) int {
	return read(f, key, fallback, fmt.Sprintf("a whole number from %d to %d", least, most), func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil && least <= n && n <= most
	})
}

func (f *fields) duration(key string, least, fallback time.Duration) time.Duration {
	fix := fmt.Sprintf("a time from %s to %.0fh with its unit, such as 90s or 1h30m", least, maxLength.Hours())
	return read(f, key, fallback, fix, func(text string) (time.Duration, bool) {
		d, err := time.ParseDuration(strings.ToLower(text))
		return d, err == nil && least <= d && d <= maxLength
	})
}

func (f *fields) cores(key string) float64 {
	const most = 100_000 // This also refuses 500M, which Kubernetes would read as millions.
	return read(f, key, 0, fmt.Sprintf("cores from 0 to %d, such as 2.5 or 500m", most), func(text string) (float64, bool) {
		quantity, err := resource.ParseQuantity(text)
		cores := quantity.AsApproximateFloat64()
		return cores, err == nil && 0 <= cores && cores <= most
	})
}

func (f *fields) capacityType(key string) ocisim.CapacityType {
	return read(f, key, ocisim.Spot, "spot or on-demand", func(text string) (ocisim.CapacityType, bool) {
		t := ocisim.CapacityType(strings.ToLower(text))
		return t, t == ocisim.Spot || t == ocisim.OnDemand
	})
}
