// Package internal has no code of its own. Its test holds the direction of the imports among its folders.
package internal

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers lists the folders of pkg/ from the bottom up. A package may import its own layer and those before it.
var layers = []string{
	"internal/process", "internal/coreadapter", "internal/oci/region", "settings", "hooks", "apis",
	"internal/oci", "internal/instancetype/catalog", "internal/capacity", "internal/nodeclass", "internal/spread",
	"internal/instancetype", "internal/launch", "internal/disruption", "internal/instance",
	"internal/controllers", "cloudprovider", "internal/wiring", "operator", "cli",
	"internal/testing", "providertest",
}

// layerOf returns the place in layers of the innermost folder that holds a path, or -1.
func layerOf(path string) int {
	for ; path != "."; path = filepath.Dir(path) {
		if i := slices.Index(layers, filepath.ToSlash(path)); i >= 0 {
			return i
		}
	}
	return -1
}

func TestImportsRunOneWay(t *testing.T) {
	const pkg = "github.com/karpenter-oci/karpenter-provider-oci/pkg/"
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		own := layerOf(strings.TrimPrefix(path, ".."+string(filepath.Separator)))
		if own < 0 {
			t.Errorf("%s is in no layer: put it in one of the folders that exist, or add its folder here and to designs/README.md", path)
		}
		for _, spec := range file.Imports {
			if imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), pkg); ours && layerOf(imported) > own {
				t.Errorf("%s imports %s, which is above it", path, imported)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
