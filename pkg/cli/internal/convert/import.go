package convert

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/crd"
	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
)

const expectedInput = "expected the JSON that `oci ce node-pool get` or `oci ce node-pool list` prints"

// ManagedPool is one of OKE's managed node pools, as it was read.
type ManagedPool struct {
	ID, Name string
	// Source is for the caller, to say in an error where the pool was read.
	Source string

	node *yaml.Node
	// lastOfPage says that the list which it ends has a further page.
	lastOfPage bool
}

// ReadManagedPools reads what the OCI CLI prints for node pools, with or without its wrapping in data, or what OCI's API
// answers. Several outputs may follow each other.
func ReadManagedPools(r io.Reader) ([]ManagedPool, error) {
	roots, err := manifest.ReadValues(r)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, expectedInput)
	}
	var pools []ManagedPool
	for _, root := range roots {
		data := cmp.Or(manifest.Field(root, "data"), root)
		for i, node := range lo.Ternary(data.Kind == yaml.SequenceNode, data.Content, []*yaml.Node{data}) {
			v := newManagedObject(ManagedPool{node: node}).root()
			if v.field("node-shape") == nil {
				return nil, &manifest.Error{Line: node.Line, Message: whatItIs(v) + ": " + expectedInput}
			}
			pools = append(pools, ManagedPool{
				ID: strings.ToLower(v.get("id").text()), Name: v.get("name").text(), node: node,
				lastOfPage: i == len(data.Content)-1 && manifest.Field(root, "opc-next-page") != nil,
			})
		}
	}
	if len(pools) == 0 {
		return nil, &manifest.Error{Line: 1, Message: "there is no node pool in it: " + expectedInput}
	}
	return pools, nil
}

var ocidKind = regexp.MustCompile(`^ocid1\.([a-z]{1,40})\.`)

func whatItIs(v value) string {
	switch kind := ocidKind.FindStringSubmatch(v.get("id").text()); {
	case v.field("apiVersion") != nil:
		return "this is a Kubernetes manifest, which `karpenter-oci convert` may read"
	case kind != nil && kind[1] != "nodepool":
		return "this describes a resource of the type " + kind[1]
	default:
		return "this is not a node pool, since it has no node-shape"
	}
}

func newManagedObject(pool ManagedPool) *object {
	return &object{Object: manifest.Object{Node: pool.node, Kind: "node pool", Name: pool.Name}, seen: map[*yaml.Node]usage{}}
}

// Import returns an OCINodeClass and one or more NodePools for each managed node pool. A pool that is given twice is
// imported from the fuller description.
func Import(pools []ManagedPool) (Result, error) {
	var result Result
	var docs [][]byte
	taken := names{}
	for _, alike := range lo.PartitionBy(pools, func(p ManagedPool) string { return cmp.Or(p.ID, p.Name) }) {
		pool := lo.FindOrElse(alike, alike[0], func(p ManagedPool) bool { return newManagedObject(p).root().field("node-metadata") != nil })
		o := newManagedObject(pool)
		if slices.ContainsFunc(alike, func(p ManagedPool) bool { return p.lastOfPage }) {
			o.root().get("opc-next-page").note("the list goes on after this pool, and the rest is missing: list them with --all")
		}
		made, err := importPool(o.root(), taken)
		if err = cmp.Or(o.err, err); err != nil {
			return Result{}, fmt.Errorf("%s: %w", pool.Source, err)
		}
		docs = append(docs, made...)
		slices.SortStableFunc(o.notes, func(a, b Note) int { return strings.Compare(a.Path, b.Path) })
		result.Notes = append(result.Notes, lo.UniqBy(o.notes, func(n Note) [2]string { return [2]string{n.Path, n.Message} })...)
	}
	result.YAML = bytes.Join(docs, []byte("---\n"))
	return result, nil
}

// document is a manifest without the fields that only the API server fills in.
type document[Spec any] struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec Spec `json:"spec"`
}

// writeManifest returns a manifest that the API server takes, or else says why it would not.
func writeManifest[Spec any](apiVersion, kind, name string, spec Spec) ([]byte, error) {
	doc := document[Spec]{APIVersion: apiVersion, Kind: kind, Spec: spec}
	doc.Metadata.Name = name
	node, err := manifest.NodeOf(doc)
	if err != nil {
		return nil, err
	}
	dropEmptyMappings(node)
	text, err := manifest.Object{Node: node, Kind: kind}.YAML()
	if err != nil {
		return nil, err
	}
	if _, err := crd.Read(bytes.NewReader(text)); err != nil {
		return nil, fmt.Errorf("the node pool has a value that its manifest cannot have: %w", err)
	}
	return text, nil
}

func dropEmptyMappings(node *yaml.Node) {
	if node.Kind != yaml.MappingNode {
		return
	}
	node.Content = lo.FlatMap(lo.Chunk(node.Content, 2), func(pair []*yaml.Node, _ int) []*yaml.Node {
		dropEmptyMappings(pair[1])
		return lo.Ternary(pair[1].Kind == yaml.MappingNode && len(pair[1].Content) == 0, nil, pair)
	})
}

// names are those that have been given to NodePools.
type names map[string]bool

var (
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
	accent    = regexp.MustCompile(`\p{Mn}`)
)

// longestName leaves room for suffixes within the 63 characters of a label's value.
const longestName = 50

// take makes a node pool's name, which may be any text and need not be unique, into one for Kubernetes.
func (n names) take(wanted, suffix string) string {
	plain := accent.ReplaceAllString(strings.ToLower(norm.NFKD.String(wanted)), "")
	base := strings.Trim(notInName.ReplaceAllString(plain, "-"), "-")
	base = cmp.Or(strings.TrimRight(base[:min(len(base), longestName)], "-"), "pool") + suffix
	name := base
	for i := 2; n[name]; i++ {
		name = fmt.Sprintf("%s-%d", base, i)
	}
	n[name] = true
	return name
}
