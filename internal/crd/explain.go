package crd

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
)

// explain words the validators' errors for a person, one for each field, in the order of their lines.
func explain(o manifest.Object, root *schema.Structural, errs field.ErrorList) []error {
	// A few OpenAPI errors have their path only in their text. They tend to repeat a clearer one, so they come last.
	placed, unplaced := lo.FilterReject(errs, func(err *field.Error, _ int) bool { return err.Field != "<nil>" })
	for _, err := range unplaced {
		err.Field = cmp.Or(pathInText.FindString(err.Detail), "spec")
	}
	errs = lo.UniqBy(append(placed, unplaced...), func(err *field.Error) string { return err.Field })
	slices.SortFunc(errs, func(a, b *field.Error) int { return cmp.Compare(a.Field, b.Field) })
	mistakes := lo.Map(lo.Slice(errs, 0, maxMistakes+1), func(err *field.Error, _ int) *manifest.Error {
		at := locate(o.Node, root, err.Field)
		return mistake(o, at.line, describe(err, at))
	})
	slices.SortStableFunc(mistakes, func(a, b *manifest.Error) int { return cmp.Compare(a.Line, b.Line) })
	return lo.Map(mistakes, func(m *manifest.Error, _ int) error { return m })
}

func mistake(o manifest.Object, line int, message string) *manifest.Error {
	return &manifest.Error{Line: line, Message: strings.TrimSpace(fmt.Sprintf("%.63s %.253s", o.Kind, o.Name)) + ": " + lo.Ellipsis(message, 1000)}
}

var (
	pathInText = regexp.MustCompile(`\bspec\.[^\s"]+`)
	// repetition is the path and the value, which an OpenAPI error puts around what it has to say.
	repetition = regexp.MustCompile(`(?s)^.* in body (.*?)(: ".*")?$`)
	// showable keeps scripts and keys out of errors, which often end up in the log of a pipeline.
	showable = regexp.MustCompile(`^.{1,80}$`)
)

func describe(err *field.Error, at place) string {
	subject := err.Field
	if n := at.node; n != nil && n.Kind == yaml.ScalarNode && showable.MatchString(n.Value) {
		subject += fmt.Sprintf(lo.Ternary(n.Style == 0, " is %s", " is %q"), n.Value)
	}
	detail := repetition.ReplaceAllString(err.Detail, "it $1")
	switch {
	case err.Type == unknownField:
		return err.Field + " is not a field: " + at.suggestField()
	case err.Type == field.ErrorTypeRequired:
		return err.Field + " is missing: add it"
	case err.Type == field.ErrorTypeDuplicate:
		return subject + ": an earlier item of the list is the same, so remove one"
	case err.Type == field.ErrorTypeTypeInvalid && at.node != nil && at.node.Kind == yaml.ScalarNode && strings.HasSuffix(detail, "type string"):
		return subject + ": it must be text, so put it in quotes"
	case err.Type == field.ErrorTypeTypeInvalid:
		return subject + ": " + strings.ReplaceAll(detail, ",", " or ")
	default:
		return subject + ": " + cmp.Or(detail, err.Type.String())
	}
}

// place is how far a field's path leads into an object.
type place struct {
	line int
	// node is nil if the object lacks the field. The line is then that of the nearest field above it.
	node *yaml.Node
	// key is the last one on the way, and parent is the schema of its mapping, if that is known.
	key    string
	parent *schema.Structural
}

// locate follows a path such as spec.limits[nvidia.com/gpu] or spec.blockVolumes[0].size. Keys may hold dots, so it
// matches the object's own keys against the path and does not split it.
func locate(node *yaml.Node, s *schema.Structural, path string) place {
	at := place{line: node.Line}
	for path = "." + path; path != ""; {
		child, key, line, rest := step(node, path)
		if child == nil {
			return at
		}
		at.line, at.key, at.parent = line, key, s
		if s != nil {
			s = lo.Ternary(node.Kind == yaml.SequenceNode, s.Items, new(s.Properties[key]))
		}
		node, path = child, rest
	}
	at.node = node
	return at
}

// step returns the child that takes up most of the path, or nil.
func step(node *yaml.Node, path string) (child *yaml.Node, key string, line int, rest string) {
	rest = path
	try := func(name string, at, value *yaml.Node) {
		for _, written := range []string{"." + name, "[" + name + "]"} {
			if after, ok := strings.CutPrefix(path, written); ok && len(after) < len(rest) && (after == "" || after[0] == '.' || after[0] == '[') {
				child, key, line, rest = value, name, at.Line, after
			}
		}
	}
	for i, item := range node.Content {
		if node.Kind == yaml.SequenceNode {
			try(fmt.Sprint(i), item, item)
		} else if i%2 == 0 {
			try(item.Value, item, node.Content[i+1])
		}
	}
	return child, key, line, rest
}

func (p place) suggestField() string {
	if p.parent == nil || len(p.parent.Properties) == 0 {
		return "check its spelling and indentation"
	}
	fields := slices.Sorted(maps.Keys(p.parent.Properties))
	if meant, found := lo.Find(fields, func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(p.key)) }); found {
		return "write " + meant
	}
	return "check its indentation, or use one of " + strings.Join(fields, ", ")
}
