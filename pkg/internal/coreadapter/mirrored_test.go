package coreadapter

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/parser"
	"go/printer"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"sigs.k8s.io/yaml"
)

// coreInGoMod returns a field of what the go command knows of core's module.
func coreInGoMod(t *testing.T, field string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{."+field+"}}", coreModule).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(out))
}

func declares(declaration ast.Decl, names []string) bool {
	switch d := declaration.(type) {
	case *ast.FuncDecl:
		return slices.Contains(names, d.Name.Name)
	case *ast.GenDecl:
		return slices.ContainsFunc(d.Specs, func(spec ast.Spec) bool {
			value, ok := spec.(*ast.ValueSpec)
			return ok && slices.Contains(names, value.Names[0].Name)
		})
	default:
		return false
	}
}

func TestMirroredPartsOfCoreAreUnchanged(t *testing.T) {
	var parts []struct {
		File, Digest, Ours string
		Names              []string
	}
	lo.Must0(yaml.UnmarshalStrict(lo.Must(os.ReadFile("testdata/mirrored.yaml")), &parts))
	core := coreInGoMod(t, "Dir")
	for _, part := range parts {
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(core, "pkg", part.File), nil, parser.SkipObjectResolution)
		if err != nil {
			t.Errorf("%v. Check %s", err, part.Ours)
			continue
		}
		source := sha256.New()
		found := lo.Filter(file.Decls, func(d ast.Decl, _ int) bool { return declares(d, part.Names) })
		lo.Must0(printer.Fprint(source, token.NewFileSet(), found))
		if digest := fmt.Sprintf("sha256-%.6x", source.Sum(nil)); digest != part.Digest || len(found) < len(part.Names) {
			t.Errorf("%v of core's %s changed. Check %s, and then set the digest to %s", part.Names, part.File, part.Ours, digest)
		}
	}
}
