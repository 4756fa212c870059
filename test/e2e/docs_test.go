package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	heredoc   = regexp.MustCompile(`(?ms)<<-?'?EOF'?\n(.*?)^EOF$`)
	comment   = regexp.MustCompile(`(^|\s)#.*`)
)

// essence drops comments and indentation, which an excerpt may change.
func essence(text string) string {
	lines := lo.Map(strings.Split(text, "\n"), func(line string, _ int) string { return strings.TrimSpace(comment.ReplaceAllString(line, "")) })
	return "\n" + strings.Join(lo.Compact(lines), "\n") + "\n"
}

// A block of YAML is an excerpt of an example, or objects that the API server takes, or values that the chart takes.
func TestEveryManifestInTheDocsIsAnExampleOrApplies(t *testing.T) {
	s := start(t, lab.Config{NoController: true})
	var examples []string
	s.must(filepath.WalkDir(filepath.Join(checkout, "examples"), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".yaml" {
			examples = append(examples, essence(string(lo.Must(os.ReadFile(path)))))
		}
		return err
	}))
	blocks := 0
	for _, page := range slices.Concat(lo.Must(filepath.Glob(filepath.Join(checkout, "docs", "*.md"))), lo.Must(filepath.Glob(filepath.Join(checkout, "*.md")))) {
		for _, block := range codeBlock.FindAllStringSubmatch(string(lo.Must(os.ReadFile(page))), -1) {
			language, text := block[1], block[2]
			isObject := strings.Contains(text, "apiVersion")
			if inner := heredoc.FindStringSubmatch(text); inner != nil && isObject {
				text = inner[1]
			}
			if !isObject && language != "yaml" && language != "yml" {
				continue
			}
			blocks++
			var err error
			switch {
			case slices.ContainsFunc(examples, func(example string) bool { return strings.Contains(example, essence(text)) }):
			case isObject:
				err = s.Apply(s.ctx, text)
			default:
				values := filepath.Join(t.TempDir(), "values.yaml")
				s.must(os.WriteFile(values, []byte(text), 0o600))
				_, err = s.Helm(s.ctx, "template", filepath.Join(checkout, "charts", "karpenter-oci"), "--values", values, "--set", "settings.clusterID=a,settings.region=phx")
			}
			s.check(err == nil, "%s has a block that is in no example, and is neither valid objects nor chart values:\n%s\n%v", filepath.Base(page), text, err)
		}
	}
	s.check(blocks > 0, "no block of YAML was found")
}
