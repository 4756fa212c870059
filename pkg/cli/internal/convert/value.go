package convert

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
)

// usage is how far a node has been read. What stays unread is reported, so no field is lost in silence.
type usage int

const (
	unread usage = iota
	opened
	consumed
)

// value is a place in an object. Its node is nil if the field is absent or null, and it then reads as a zero value.
type value struct {
	o    *object
	node *yaml.Node
	path string
	line int
}

func (v value) present() bool { return v.node != nil }

func (v value) child(node *yaml.Node, path string) value {
	if node == nil || node.ShortTag() == "!!null" {
		return value{o: v.o, path: path, line: v.line}
	}
	return value{o: v.o, node: node, path: path, line: node.Line}
}

func (v value) note(format string, args ...any) {
	v.o.notes = append(v.o.notes, Note{Line: v.line, Object: fmt.Sprintf("%.63s %.253s", v.o.Kind, v.o.Name), Path: v.path, Message: fmt.Sprintf(format, args...)})
}

func (v value) fail(format string, args ...any) {
	if v.o.err == nil {
		v.o.err = &manifest.Error{Line: v.line, Message: fmt.Sprintf("%s: %s %s", strings.TrimSpace(v.o.Kind+" "+v.o.Name), v.path, fmt.Sprintf(format, args...))}
	}
}

// drop reports a field that has no counterpart, unless it is absent or says nothing.
func (v value) drop(format string, args ...any) {
	if !v.present() {
		return
	}
	v.o.seen[v.node] = consumed
	if len(v.node.Content) > 0 || v.node.Value != "" && v.node.Value != "false" {
		v.note("not carried over: "+format, args...)
	}
}

// skip passes over fields that say nothing about the nodes to launch.
func (v value) skip(keys ...string) {
	for _, key := range keys {
		v.o.seen[v.field(key)] = consumed
	}
}

// dropFields is drop for each of a mapping's fields with these keys.
func (v value) dropFields(why string, keys ...string) {
	for _, key := range keys {
		v.get(key).drop("%s", why)
	}
}

func (v value) is(kind yaml.Kind, what string) bool {
	if !v.present() {
		return false
	}
	v.o.seen[v.node] = max(v.o.seen[v.node], opened)
	if v.node.Kind != kind {
		v.fail("must be %s", what)
	}
	return v.node.Kind == kind
}

// join shortens long keys and paths, since every value beneath them holds a copy.
func (v value) join(key string) string {
	return strings.TrimPrefix(fmt.Sprintf("%.200s.%.80s", v.path, key), ".")
}

// get also finds a key of the OCI CLI, such as memory-in-gbs, as OCI's API spells it: memoryInGBs.
func (v value) get(key string) value {
	v.is(yaml.MappingNode, "a mapping")
	return v.child(v.field(key), v.join(key))
}

// field is nil if the key is absent, and not if it is null.
func (v value) field(key string) *yaml.Node {
	return lo.CoalesceOrEmpty(manifest.Field(v.node, key), manifest.Field(v.node, strings.ReplaceAll(key, "-", "")))
}

func (v value) need(key string) value {
	field := v.get(key)
	if !field.present() {
		field.fail("is missing: add it")
	}
	return field
}

// entry is one pair of a mapping.
type entry struct {
	key string
	value
}

func (v value) entries() (all []entry) {
	if v.is(yaml.MappingNode, "a mapping") {
		for pair := range slices.Chunk(v.node.Content, 2) {
			e := entry{strings.TrimSpace(pair[0].Value), v.child(pair[1], v.join(pair[0].Value))}
			e.line = pair[0].Line
			all = append(all, e)
		}
	}
	return all
}

func (v value) keys() []string {
	return lo.Map(v.entries(), func(e entry, _ int) string { return e.key })
}

func (v value) items() []value {
	if !v.is(yaml.SequenceNode, "a list") {
		return nil
	}
	return lo.FilterMap(v.node.Content, func(node *yaml.Node, i int) (value, bool) {
		item := v.child(node, fmt.Sprintf("%.280s[%d]", v.path, i))
		return item, item.present()
	})
}

// raw is text in which spaces matter.
func (v value) raw() string {
	if !v.is(yaml.ScalarNode, "text") {
		return ""
	}
	return v.node.Value
}

func (v value) text() string { return strings.TrimSpace(v.raw()) }

func (v value) texts() []string {
	return lo.Map(v.items(), func(item value, _ int) string { return item.text() })
}

func (v value) textMap() map[string]string {
	return lo.SliceToMap(v.entries(), func(e entry) (string, string) { return e.key, e.raw() })
}

var ocidPattern = regexp.MustCompile(`^ocid1\.[a-z0-9._-]{1,249}$`)

func (v value) ocid() string {
	id := strings.ToLower(v.text())
	if id != "" && !ocidPattern.MatchString(id) {
		v.fail("is %.60q, which is not an OCID: give one that starts with ocid1", id)
	}
	return id
}

// oneOf returns the choice that the text spells in any letter case, or "" if there is no text.
func (v value) oneOf(choices ...string) string {
	choice, found := lo.Find(choices, func(c string) bool { return strings.EqualFold(c, v.text()) })
	if !found && v.text() != "" {
		v.fail("is %.60q: use one of %s", v.text(), strings.Join(choices, ", "))
	}
	return choice
}

func (v value) number(most int32) *int32 {
	if !v.present() {
		return nil
	}
	n, err := strconv.ParseFloat(v.text(), 64)
	if err != nil || n != math.Trunc(n) || n < 0 || n > float64(most) {
		v.fail("is %.60q: use a whole number up to %d", v.text(), most)
		return nil
	}
	return new(int32(n))
}

func (v value) flag() *bool {
	if !v.present() {
		return nil
	}
	return new(slices.Contains([]string{"true", "yes", "on"}, v.oneOf("true", "false", "yes", "no", "on", "off")))
}

func (v value) noteUnread() {
	switch {
	case !v.present() || v.o.seen[v.node] == consumed:
	case v.o.seen[v.node] == unread:
		v.note("not carried over: this field is not known; check its spelling")
	case v.node.Kind == yaml.MappingNode:
		for _, e := range v.entries() {
			e.noteUnread()
		}
	case v.node.Kind == yaml.SequenceNode:
		for _, item := range v.items() {
			item.noteUnread()
		}
	}
}

func (v value) set(key string, node *yaml.Node) {
	if !v.is(yaml.MappingNode, "a mapping") {
		return
	}
	if i := slices.Index(v.node.Content, manifest.Field(v.node, key)); i > 0 {
		v.node.Content[i-1].Value, v.node.Content[i] = key, node
	} else {
		v.node.Content = append(v.node.Content, manifest.Text(key), node)
	}
}

func (v value) remove(keys ...string) {
	for _, key := range keys {
		if old := manifest.Field(v.node, key); old != nil {
			i := slices.Index(v.node.Content, old)
			v.node.Content = slices.Delete(v.node.Content, i-1, i+1)
		}
	}
}
