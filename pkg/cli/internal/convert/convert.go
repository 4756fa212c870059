// Package convert turns the NodeClasses, NodePools and NodeOverlays of Oracle's and Zoom's Karpenter providers into this provider's.
// It also makes them from OKE's managed node pools: start at [Import].
package convert

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// The API groups of the other providers.
const (
	oracleGroup = "oci.oraclecloud.com"
	zoomGroup   = "karpenter.k8s.oracle"
)

const classKind = "OCINodeClass"

// Note is something that was not carried over, or that will behave differently.
type Note struct {
	Line int
	// Object is a kind and a name, and Path a field of it.
	Object, Path, Message string
}

func (n Note) String() string {
	return fmt.Sprintf("line %d: %s: %s: %s", n.Line, n.Object, n.Path, n.Message)
}

// Result is a whole conversion.
type Result struct {
	YAML []byte
	// Notes are in the order of the input.
	Notes []Note
}

// Convert reads manifests and returns them converted, in the same order. The suffix is added to the name of each
// NodePool and NodeOverlay that is converted. An error in the input is a *manifest.Error.
func Convert(r io.Reader, poolSuffix string) (Result, error) {
	read, err := manifest.Read(r)
	if err != nil {
		return Result{}, err
	}
	objects := lo.Map(read, func(in manifest.Object, _ int) *object { return &object{Object: in, seen: map[*yaml.Node]usage{}} })
	if err := convertAll(objects, poolSuffix); err != nil {
		return Result{}, err
	}

	var result Result
	docs := make([][]byte, len(objects))
	for i, o := range objects {
		if docs[i], err = o.render(); err != nil {
			return Result{}, err
		}
		slices.SortStableFunc(o.notes, func(a, b Note) int { return cmp.Compare(a.Line, b.Line) })
		result.Notes = append(result.Notes, o.notes...)
	}
	result.YAML = bytes.Join(docs, []byte("---\n"))
	return result, nil
}

// convertAll takes NodeClasses, then NodePools, and then NodeOverlays, since each depends on those before it.
func convertAll(objects []*object, suffix string) error {
	classes, convertedPools := map[string]*object{}, map[string]bool{}
	for _, o := range objects {
		if o.convertUnlessCore(); o.class != nil {
			classes[o.Name] = o
		}
	}
	for _, o := range objects {
		if o.isCore("NodePool") {
			convertedPools[o.Name] = o.convertPool(o.root(), suffix, classes)
		}
	}
	for _, o := range objects {
		o.noteBorrowedSizes()
		if o.isCore("NodeOverlay") {
			o.convertOverlay(o.root(), suffix, convertedPools)
		}
		if o.err != nil {
			return o.err
		}
	}
	return nil
}

// object is one object under conversion.
type object struct {
	manifest.Object
	seen  map[*yaml.Node]usage
	notes []Note
	// err is the first mistake. Reading goes on after it with zero values, which spares a check at every field.
	err error

	// class is set for a NodeClass. listsSizes says that the old one had its own list of flexible sizes.
	class      *v1alpha1.OCINodeClassSpec
	listsSizes bool
	// These are a NodePool's NodeClass, which is nil if the input lacks it, and the flexible sizes that the NodePool names.
	className string
	nodeClass *object
	sizes     []size
	// bareShapes are the flexible shapes that it names as instance types.
	bareShapes []string
}

func (o *object) root() value { return value{o: o, node: o.Node, line: o.Node.Line} }

func (o *object) convertUnlessCore() {
	root := o.root()
	group, _, _ := strings.Cut(strings.ToLower(o.APIVersion), "/")
	switch isClass := strings.EqualFold(o.Kind, classKind); {
	case isClass && group == oracleGroup:
		o.convertClass(root, fromOracle)
	case isClass && group == zoomGroup:
		o.convertClass(root, fromZoom)
	case isClass && group != v1alpha1.Group:
		root.get("apiVersion").fail("is %+.60q, which is no known provider's: use %s/v1beta1 or %s/v1alpha1", o.APIVersion, oracleGroup, zoomGroup)
	case group == oracleGroup, group == zoomGroup:
		root.get("kind").note("is not %s, so the object passes through unchanged", classKind)
	case !o.isCore("NodePool") && !o.isCore("NodeOverlay"):
		root.noteOldLabels()
	}
}

func (o *object) convertClass(root value, from func(value) *v1alpha1.OCINodeClassSpec) {
	o.clean(root)
	root.set("apiVersion", manifest.Text(v1alpha1.Group+"/v1alpha1"))
	root.set("kind", manifest.Text(classKind))
	spec := root.need("spec")
	o.class = from(spec)
	o.listsSizes = len(o.class.Flex.Sizes) > 0
	spec.noteUnread()
}

// clean removes what the API server and the old controller wrote, which would make the object impossible to create.
func (o *object) clean(root value) {
	o.Text = ""
	root.remove("status")
	meta := root.need("metadata")
	if name := meta.need("name"); name.text() == "" {
		name.fail("is empty")
	}
	meta.remove("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "finalizers", "selfLink")
	annotations := meta.get("annotations")
	annotations.remove("kubectl.kubernetes.io/last-applied-configuration", "karpenter.sh/nodepool-hash", "karpenter.sh/nodepool-hash-version",
		oracleGroup+"/nodeclass-hash", oracleGroup+"/nodeclass-hash-version", zoomGroup+"/ocinodeclass-hash", zoomGroup+"/ocinodeclass-hash-version")
	if len(annotations.keys()) == 0 {
		meta.remove("annotations")
	}
}

func (o *object) render() ([]byte, error) {
	if o.Text != "" {
		return []byte(strings.TrimSuffix(o.Text, "\n") + "\n"), nil
	}
	if o.class != nil {
		spec, err := manifest.NodeOf(o.class)
		if err != nil {
			return nil, &manifest.Error{Line: o.Node.Line, Message: fmt.Sprintf("%s %s cannot be written: %v", o.Kind, o.Name, err)}
		}
		o.root().set("spec", spec)
	}
	return o.YAML()
}
