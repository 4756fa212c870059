// Package manifest reads Kubernetes manifests as people save them, and keeps the place of everything in them.
// Every command of karpenter-oci and ocilab reads them here.
package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// Object is one Kubernetes object. Its nodes have no aliases, and their lines count from the start of the input.
type Object struct {
	Node *yaml.Node
	// Text is the object as it was written, if it was a YAML document of its own in block style.
	Text                   string
	APIVersion, Kind, Name string
}

// Error is a mistake at a place in the input.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

func errorAt(line int, format string, args ...any) error {
	return &Error{Line: line, Message: fmt.Sprintf(format, args...)}
}

// Read returns the objects of YAML documents or JSON values, in order, with lists taken apart.
func Read(r io.Reader) (objects []Object, err error) {
	err = eachRoot(r, func(root *yaml.Node, asWritten string) (err error) {
		objects, err = collect(objects, root, asWritten)
		return err
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

// ReadValues is Read for YAML or JSON that need not hold Kubernetes objects. It returns each document or value whole.
func ReadValues(r io.Reader) (roots []*yaml.Node, err error) {
	err = eachRoot(r, func(root *yaml.Node, _ string) error {
		roots = append(roots, root)
		return nil
	})
	return roots, err
}

func eachRoot(r io.Reader, take func(root *yaml.Node, asWritten string) error) error {
	text, err := readText(r)
	if err != nil {
		return err
	}
	if strings.TrimSpace(text) == "" {
		return errorAt(1, "the input is empty: check the file, or the command that feeds it")
	}
	docs, err := split(text)
	if err != nil {
		return err
	}
	budget := MaxValues
	for _, doc := range docs {
		roots, asWritten, err := doc.parse()
		if err != nil {
			return err
		}
		for _, root := range roots {
			plain, err := expander{doc.line - 1, &budget}.expand(root, 0)
			if err != nil {
				return err
			}
			if err := take(plain, asWritten); err != nil {
				return err
			}
		}
	}
	return nil
}

func readText(r io.Reader) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return "", err
	}
	if len(raw) > MaxSize {
		return "", errorAt(1+bytes.Count(raw[:MaxSize], []byte("\n")), "the input passes the limit of %d MiB here: split it", MaxSize>>20)
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return "", errorAt(1, "the input is not text: save it as UTF-8")
	}
	// Files that were joined with cat keep a byte order mark each.
	text := strings.NewReplacer("\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n", "\r", "\n").Replace(string(decoded))
	text = strings.TrimSuffix(text, "\x1a")
	n := 0
	for line := range strings.Lines(text) {
		if n++; !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' }) {
			return "", errorAt(n, "this is not UTF-8 text: save the file as UTF-8")
		}
	}
	return text, nil
}

// document is the text between two separators, and the number of its first line.
type document struct {
	text string
	line int
}

var (
	// preamble is what may stand before a document and is no part of it.
	preamble  = regexp.MustCompile(`(?m)\A---.*|^%YAML .*`)
	yamlPlace = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`)
	// jsonComment matches a whole line, which cannot be within a string of JSON.
	jsonComment = regexp.MustCompile(`(?m)^[ \t]*//.*$`)
)

// split divides the text as kubectl does.
func split(text string) ([]document, error) {
	var docs []document
	reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for line := 1; ; {
		read, err := reader.Read()
		switch {
		case errors.Is(err, io.EOF):
			return docs, nil
		case err != nil:
			return nil, errorAt(line, "the document that starts here ends at a --- with more on its line: put the --- on a line of its own")
		case len(docs) == maxDocuments:
			return nil, errorAt(line, "the input has more than %d documents: split it", maxDocuments)
		}
		body := preamble.ReplaceAllString(string(read), "")
		trimmed := strings.TrimPrefix(body, "\n")
		docs = append(docs, document{trimmed, line + len(body) - len(trimmed)})
		// The reader drops the separator that ends a document.
		line += bytes.Count(read, []byte("\n")) + 1
	}
}

// parse also returns the text, if that can stand for the one root.
func (d document) parse() ([]*yaml.Node, string, error) {
	if err := d.checkDensity(); err != nil {
		return nil, "", err
	}
	var jsonErr error
	if bare := jsonComment.ReplaceAllString(d.text, ""); jsonStart.MatchString(bare) {
		var roots []*yaml.Node
		if roots, jsonErr = parseJSON(document{bare, d.line}); jsonErr == nil {
			return roots, "", nil
		}
	}
	var doc yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(d.text))
	err := decoder.Decode(&doc)
	if err == nil {
		// Text after a whole value shows only when the next document is asked for.
		if err = decoder.Decode(&yaml.Node{}); err == nil {
			err = errors.New("a second document starts without a line of ---")
		}
	}
	switch {
	case errors.Is(err, io.EOF):
		for _, root := range doc.Content {
			root.HeadComment = strings.TrimSpace(doc.HeadComment + "\n" + root.HeadComment)
		}
		return doc.Content, d.text, nil
	case jsonErr != nil:
		return nil, "", jsonErr
	}
	line := 1
	if place := yamlPlace.FindStringSubmatch(err.Error()); place != nil && place[1] != "" {
		line, _ = strconv.Atoi(place[1])
	}
	return nil, "", errorAt(d.line+line-1, "this is not valid YAML (%s): %s", yamlPlace.ReplaceAllString(err.Error(), ""), d.likelyFix(line))
}

// likelyFix looks around a line for what pasting leaves behind. The parser may notice it a line early or late.
func (d document) likelyFix(line int) string {
	near := strings.Join(lo.Slice(strings.Split(d.text, "\n"), max(line-2, 0), line+1), "\n")
	switch {
	case strings.Contains(near, "```"):
		return "remove the Markdown fence"
	case strings.Contains(near, "\u00a0"):
		return "replace the no-break space near here with a plain one"
	case strings.Contains(near, "\t"):
		return "indent with spaces, not tabs"
	default:
		return "check the indentation and quotes from here on"
	}
}

func collect(objects []Object, node *yaml.Node, text string) ([]Object, error) {
	o := Object{Node: node, Text: text, APIVersion: scalar(node, "apiVersion"), Kind: scalar(node, "kind"), Name: scalar(Field(node, "metadata"), "name")}
	if node.Style&yaml.FlowStyle != 0 {
		// Written back with its brace, it would make readers take all the documents for JSON.
		o.Text, node.Style = "", 0
	}
	items := Field(node, "items")
	switch {
	case node.ShortTag() == "!!null":
		return objects, nil
	case node.Kind == yaml.SequenceNode:
		items = node
	case o.APIVersion == "" || o.Kind == "":
		return nil, errorAt(node.Line, "this is not a Kubernetes object: it needs an apiVersion and a kind")
	case items == nil || !strings.HasSuffix(o.Kind, "List"):
		return append(objects, o), nil
	case items.Kind != yaml.SequenceNode:
		return nil, errorAt(items.Line, "the items of a %s must be a list", o.Kind)
	}
	for _, item := range items.Content {
		var err error
		if objects, err = collect(objects, item, ""); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// Field returns the value of a key in any letter case, or nil. The node may be nil, or no mapping.
func Field(node *yaml.Node, key string) *yaml.Node {
	if node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	var alike *yaml.Node
	for i := 0; i < len(node.Content); i += 2 {
		switch have := node.Content[i].Value; {
		case have == key:
			return node.Content[i+1]
		case strings.EqualFold(strings.TrimSpace(have), key):
			alike = node.Content[i+1]
		}
	}
	return alike
}

func scalar(node *yaml.Node, key string) string {
	if value := Field(node, key); value != nil && value.ShortTag() != "!!null" {
		return strings.TrimSpace(value.Value)
	}
	return ""
}
