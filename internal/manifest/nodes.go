package manifest

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "sigs.k8s.io/yaml"
)

// expander copies nodes, with aliases and merge keys resolved. Aliases can make a few lines stand for billions of
// values, or for no end of them, so it counts what it copies.
type expander struct {
	linesBefore int
	budget      *int
}

func (e expander) expand(node *yaml.Node, depth int) (*yaml.Node, error) {
	line := node.Line + e.linesBefore
	switch *e.budget -= weight(node, depth); {
	case *e.budget < 0:
		return nil, tooManyValues(line)
	case depth > maxDepth:
		return nil, errorAt(line, "this is nested more than %d deep: check the brackets, and that no alias refers to itself", maxDepth)
	case node.Kind == yaml.AliasNode:
		return e.expand(node.Alias, depth+1)
	}
	plain := *node
	plain.Line, plain.Anchor, plain.Content = line, "", nil
	for _, child := range node.Content {
		expanded, err := e.expand(child, depth+1)
		if err != nil {
			return nil, err
		}
		plain.Content = append(plain.Content, expanded)
	}
	if plain.Kind == yaml.MappingNode {
		return &plain, settleKeys(&plain)
	}
	return &plain, nil
}

// settleKeys refuses a key that comes twice, since one of its values would be lost, and applies merge keys.
func settleKeys(mapping *yaml.Node) error {
	var own, merged []*yaml.Node
	seen := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		switch key, value := pair[0], pair[1]; {
		case key.Kind != yaml.ScalarNode:
			return errorAt(key.Line, "a key must be plain text: if this is a template, render it first")
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case seen[key.Value] > 0:
			return errorAt(key.Line, "the key %.60q was already given on line %d: remove one, or put a line of --- between two objects", key.Value, seen[key.Value])
		default:
			seen[key.Value], own = key.Line, append(own, pair...)
		}
	}
	for _, other := range merged {
		if other.Kind != yaml.MappingNode {
			return errorAt(other.Line, "<< can merge only mappings")
		}
		for pair := range slices.Chunk(other.Content, 2) {
			if seen[pair[0].Value] == 0 {
				seen[pair[0].Value], own = pair[0].Line, append(own, pair...)
			}
		}
	}
	mapping.Content = own
	return nil
}

var (
	plainText = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)
	// Kubernetes reads YAML 1.1, in which these words are not text.
	reservedWord = regexp.MustCompile(`^(?i:y|yes|n|no|on|off|true|false|null)$`)
)

// Text returns a node that every reader of YAML takes for that text.
func Text(value string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	switch {
	case strings.Contains(value, "\n"):
		node.Style = yaml.LiteralStyle
	case !plainText.MatchString(value) || reservedWord.MatchString(value):
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// YAML writes the object's nodes. Comments and styles are kept unless they would change what Kubernetes reads, which
// the encoder's placing of comments and folding of lines can do.
func (o Object) YAML() ([]byte, error) {
	safe, want, err := o.plain()
	if err != nil {
		return nil, err
	}
	if styled, err := encode(o.Node); err == nil {
		if got, err := kubeyaml.YAMLToJSON(styled); err == nil && bytes.Equal(got, want) {
			return styled, nil
		}
	}
	return safe, nil
}

// plain writes the object without comments or styles, as YAML and as the JSON that kubectl would send for that.
func (o Object) plain() (asYAML, asJSON []byte, err error) {
	if asYAML, err = encode(bare(o.Node)); err == nil {
		asJSON, err = kubeyaml.YAMLToJSON(asYAML)
	}
	if err != nil {
		return nil, nil, errorAt(o.Node.Line, "Kubernetes could not read this %s: %v", o.Kind, err)
	}
	return asYAML, asJSON, nil
}

// Decode fills a Kubernetes type as a client would. It does not look for mistakes: package crd does.
func (o Object) Decode(into any) error {
	_, data, err := o.plain()
	if err != nil {
		return err
	}
	if err := utiljson.Unmarshal(data, into); err != nil {
		return errorAt(o.Node.Line, "%s %s has a value that the controller could not read: %v", o.Kind, o.Name, err)
	}
	return nil
}

// Unstructured returns the object as the API server would get it.
func (o Object) Unstructured() (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	return object, o.Decode(&object.Object)
}

func bare(node *yaml.Node) *yaml.Node {
	out := &yaml.Node{Kind: node.Kind, Tag: node.Tag, Value: node.Value}
	if node.Kind == yaml.ScalarNode && node.Style&^yaml.TaggedStyle != 0 {
		out.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		out.Content = append(out.Content, bare(child))
	}
	return out
}

func encode(node *yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(node); err != nil {
		return nil, fmt.Errorf("writing YAML: %w", err)
	}
	err := encoder.Close()
	return out.Bytes(), err
}
