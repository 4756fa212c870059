package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// jsonReader makes nodes of JSON. A YAML parser knows neither all of its escapes nor one value after another.
type jsonReader struct {
	*json.Decoder
	doc          document
	offset, line int
	values       int
}

func parseJSON(doc document) ([]*yaml.Node, error) {
	r := &jsonReader{Decoder: json.NewDecoder(strings.NewReader(doc.text)), doc: doc, line: 1}
	r.UseNumber()
	var roots []*yaml.Node
	for strings.TrimLeft(doc.text[r.InputOffset():], " \t\n") != "" {
		root, err := r.value(0)
		if r.values > MaxValues {
			return nil, tooManyValues(doc.line - 1 + r.advance())
		}
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, errorAt(doc.line-1+r.advance(), "this is not valid JSON (%v): check the commas, quotes and brackets", err)
		}
		roots = append(roots, root)
	}
	return roots, nil
}

// advance returns the line that the decoder has reached.
func (r *jsonReader) advance() int {
	offset := max(int(r.InputOffset()), r.offset)
	r.line, r.offset = r.line+strings.Count(r.doc.text[r.offset:offset], "\n"), offset
	return r.line
}

func (r *jsonReader) value(depth int) (*yaml.Node, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("it is nested more than %d deep", maxDepth)
	}
	r.values++
	token, err := r.Token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
	switch token := token.(type) {
	case nil:
		node.Value = "null"
	case string:
		node = Text(token)
	case json.Delim:
		node = &yaml.Node{Kind: yaml.SequenceNode}
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
	}
	if node.Line = r.advance(); node.Kind == yaml.ScalarNode {
		return node, nil
	}
	for r.More() {
		child, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	if _, err = r.Token(); err == nil && node.Kind == yaml.MappingNode && len(node.Content)%2 == 1 {
		err = errors.New("a key has no value")
	}
	return node, err
}

// NodeOf returns the nodes of an API type, with its fields in the order of their declaration.
func NodeOf[T any](typed T) (*yaml.Node, error) {
	data, err := json.Marshal(typed)
	if err != nil {
		return nil, err
	}
	roots, err := parseJSON(document{string(data), 1})
	if err != nil {
		return nil, err
	}
	return roots[0], nil
}
