package convert

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
)

func example(name string) string {
	return string(lo.Must(os.ReadFile(filepath.Join("..", "..", "..", "..", "examples", "migrate", name))))
}

// asJSON returns each document as Kubernetes reads it.
func asJSON(text string) []string {
	return lo.Map(strings.Split(text, "\n---\n"), func(doc string, _ int) string { return string(lo.Must(yaml.YAMLToJSON([]byte(doc + "\n")))) })
}

func TestEveryFormOfAFileGivesTheSameObjects(t *testing.T) {
	clean := example("oracle.yaml")
	want, _ := run(t, clean)
	docs := asJSON(clean)
	list := `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Join(docs, ",\n\t") + "]}"
	utf16 := func(order unicode.Endianness) string {
		return lo.Must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n")))
	}
	for name, input := range map[string]string{
		"BOM and CRLF":       "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16LE":           utf16(unicode.LittleEndian),
		"UTF-16BE":           utf16(unicode.BigEndian),
		"joined with cat":    strings.Replace(clean, "---\n", "\ufeff---\n", 1),
		"empty documents":    "%YAML 1.1\n---\n# nothing\n--- # here\n" + clean + "...\n---\n",
		"other letter case":  strings.NewReplacer("networkConfig", "NetworkConfig", "sizeInGBs", "sizeInGbs", "OKEImage", "okeimage", "operator: In", "operator: in").Replace(clean),
		"aliases":            strings.NewReplacer("subnetFilter: {", "subnetFilter: &w {", "GroupFilter: {displayName: workers}", "GroupFilter: {<<: *w}").Replace(clean),
		"a JSON list":        strings.ReplaceAll(list, "/", `\/`),
		"JSON values":        strings.Join(docs, "\n"),
		"a JSON array":       "[" + strings.Join(docs, ",") + "]",
		"a list from get -o": string(lo.Must(yaml.JSONToYAML([]byte(list)))),
	} {
		t.Run(name, func(t *testing.T) {
			got, _ := run(t, input)
			if !reflect.DeepEqual(asJSON(string(got.YAML)), asJSON(string(want.YAML))) || len(got.Notes) != len(want.Notes) {
				t.Errorf("got\n%s\n%v", got.YAML, got.Notes)
			}
		})
	}
}

func TestBadInputGetsItsPlaceAndNoOutput(t *testing.T) {
	good := zoomClass(zoomSubnet) + "---\n"
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf(", a%d: &a%d [%s]", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for _, c := range []struct {
		input string
		line  int
		says  string
	}{
		{" \n", 1, "empty"},
		{good + "a: b\n\tc: d\n", 8, "not tabs"},
		{good + "a:\u00a0b\nc: d\n", 8, "no-break space"},
		{strings.Replace(good, "oracle/", "oracel/", 1), 1, "no known provider"},
		{good + "name,size\n", 7, "not a Kubernetes object"},
		{"a\x00:\x00 \x00b\x00", 1, "save the file as UTF-8"},
		{good + "a: b\n--- c: d\n", 7, "line of its own"},
		{"---\n---\n# nothing\n---\n" + good + "a: b\n\tc: d\n", 12, "not tabs"},
		{good + "a: caf\xe9\n", 7, "UTF-8"},
		{"{\"kind\": \"List\",\n\"items\": [\n{\"a\": 1}}", 3, "not valid JSON"},
		{good + zoomClass(zoomSubnet) + "kind: Again\n", 12, "already given on line 8"},
		{good + "a: &a [*a]\n", 7, "nested"},
		{good + "{" + bomb + "}\n", 7, "aliases"},
		{good + "a: {{ .Values.a }}\n", 7, "template"},
		{good + strings.Repeat("# padding\n", manifest.MaxSize/10), 6 + (manifest.MaxSize-len(good))/10 + 1, "limit of 4 MiB"},
		{zoomClass(zoomSubnet, "bootConfig: {bootVolumeSizeInGBs: big}"), 6, `spec.bootConfig.bootVolumeSizeInGBs is "big"`},
		{zoomClass("subnetSelector: workers"), 5, "spec.subnetSelector must be a list"},
		{zoomClass("subnetSelector: [{id: workers}]"), 5, "not an OCID"},
		{zoomClass("vcnId: v"), 5, "spec.subnetSelector is missing"},
		{oracleClass(oracleSubnet, "preBootstrapInitScript: 'echo $SECRET'"), 6, "base64"},
		{strings.Replace(nodePool(zoomGroup, "", "", ""), "/v1", "/v1beta1", 1), 1, "karpenter.sh/v1 first"},
	} {
		result, err := Convert(strings.NewReader(c.input), "")
		placed, ok := errors.AsType[*manifest.Error](err)
		if !ok || placed.Line != c.line || !strings.Contains(placed.Message, c.says) || strings.Contains(placed.Message, "SECRET") || result.YAML != nil {
			t.Errorf("want %q on line %d and no output, got %v and %d bytes", c.says, c.line, err, len(result.YAML))
		}
	}
}

// Whatever the input, the result is an error with a place, or manifests that need no further conversion.
func FuzzConvert(f *testing.F) {
	for _, name := range []string{"oracle.yaml", "zoom.yaml"} {
		f.Add([]byte(example(name)))
		f.Add([]byte(`{"apiVersion":"v1","kind":"List","items":[` + strings.Join(asJSON(example(name)), ",") + "]}"))
	}
	f.Add([]byte(nodePool(zoomGroup, "a: &a b, c: *a", "", "{<<: {key: k}, operator: Exists}")))
	f.Add([]byte(`{"apiVersion": v1, "kind": Pod}`))
	f.Fuzz(func(t *testing.T, input []byte) {
		once, err := Convert(bytes.NewReader(input), "-new")
		if err != nil {
			if placed, ok := errors.AsType[*manifest.Error](err); !ok || placed.Line < 1 || once.YAML != nil {
				t.Fatalf("%v came without a place, or with output", err)
			}
			return
		}
		if len(once.YAML) == 0 {
			return
		}
		if twice, err := Convert(bytes.NewReader(once.YAML), "-new"); err != nil || !bytes.Equal(once.YAML, twice.YAML) {
			t.Fatalf("%q converts again, to %q (%v)", once.YAML, twice.YAML, err)
		}
	})
}
