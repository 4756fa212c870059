package settings

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/yaml"
)

//go:generate go test -run TestChart . -update

var update = flag.Bool("update", false, "rewrite the files that follow from the settings")

const durationPattern = `^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$`

// coreSettings are the options of Karpenter core that the chart has values for.
var coreSettings = []Setting{
	{Flag: "batch-idle-duration", ChartValue: "settings.batchIdleDuration", Default: "1s", Help: "How long without a new pending pod closes a batch."},
	{Flag: "batch-max-duration", ChartValue: "settings.batchMaxDuration", Default: "10s", Help: "The longest that a batch stays open."},
	{Flag: "log-level", ChartValue: "logLevel"},
}

type schema struct {
	Description          string             `json:"description,omitempty"`
	Type                 string             `json:"type,omitempty"`
	Pattern              string             `json:"pattern,omitempty"`
	Minimum              int                `json:"minimum,omitempty"`
	AdditionalProperties *bool              `json:"additionalProperties,omitempty"`
	Required             []string           `json:"required,omitempty"`
	Properties           map[string]*schema `json:"properties,omitempty"`
	Items                *schema            `json:"items,omitempty"`
}

func closedObject() *schema {
	return &schema{Type: "object", AdditionalProperties: new(false), Properties: map[string]*schema{}}
}

func (s *schema) put(path []string, leaf *schema) {
	if len(path) == 1 {
		s.Properties[path[0]] = leaf
		return
	}
	if s.Properties[path[0]] == nil {
		s.Properties[path[0]] = closedObject()
	}
	s.Properties[path[0]].put(path[1:], leaf)
}

func chartSettings() []Setting {
	var all []Setting
	for _, setting := range append(new(Settings).Declared(), coreSettings...) {
		if setting.ChartValue != "" {
			all = append(all, setting)
		}
	}
	return all
}

func schemaOf(setting Setting) *schema {
	leaf := &schema{Type: "string", Description: setting.Help}
	if setting.Flag == "repair-policies" {
		leaf.Type, leaf.Items = "array", closedObject()
		leaf.Items.Required = []string{"conditionType"}
		// conditionStatus has no type, since YAML reads True as a boolean unless it is quoted.
		leaf.Items.Properties = map[string]*schema{
			"conditionType": {Type: "string"}, "conditionStatus": {}, "after": {Type: "string", Pattern: durationPattern}, "action": {Type: "string"},
		}
	}
	// Only a count takes 1 and refuses 0.
	if setting.set != nil && setting.set("1") == nil && setting.set("0") != nil {
		leaf.Type, leaf.Minimum = "integer", 1
	}
	if setting.Default == "" {
		return leaf
	}
	leaf.Description += " The default is " + setting.Default + "."
	if _, err := time.ParseDuration(setting.Default); err == nil {
		leaf.Pattern = durationPattern
	} else if _, err := strconv.ParseBool(setting.Default); err == nil {
		leaf.Type = "boolean"
	}
	return leaf
}

func settingsSchema() *schema {
	root := closedObject()
	root.Required = []string{"clusterID", "region"}
	for _, setting := range chartSettings() {
		if path, ok := strings.CutPrefix(setting.ChartValue, "settings."); ok {
			root.put(strings.Split(path, "."), schemaOf(setting))
		}
	}
	for _, gate := range options.KarpenterFeatureGates {
		root.put([]string{"featureGates", strings.ToLower(gate.Name[:1]) + gate.Name[1:]}, &schema{
			Type:        "boolean",
			Description: "Karpenter's feature gate " + gate.Name + ". The default is " + strconv.FormatBool(gate.Default) + ".",
		})
	}
	return root
}

func chartFile(name string) string {
	return filepath.Join("..", "..", "charts", "karpenter-oci", name)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expectChartFile(t *testing.T, name string, want []byte) {
	t.Helper()
	if *update {
		if err := os.WriteFile(chartFile(name), want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got := must(os.ReadFile(chartFile(name))); !bytes.Equal(got, want) {
		t.Errorf("the chart's %s disagrees with the declared settings: run make generate", name)
	}
}

func TestChartSchemaHasExactlyTheDeclaredSettings(t *testing.T) {
	var whole, values map[string]json.RawMessage
	if err := json.Unmarshal(must(os.ReadFile(chartFile("values.schema.json"))), &whole); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(whole["properties"], &values); err != nil {
		t.Fatal(err)
	}
	values["settings"] = must(json.Marshal(settingsSchema()))
	whole["properties"] = must(json.Marshal(values))
	expectChartFile(t, "values.schema.json", append(must(json.MarshalIndent(whole, "", "  ")), '\n'))

	// The rest of the schema is written by hand.
	for _, setting := range chartSettings() {
		node := must(json.Marshal(whole))
		for key := range strings.SplitSeq(setting.ChartValue, ".") {
			var object struct{ Properties map[string]json.RawMessage }
			if err := json.Unmarshal(node, &object); err != nil || object.Properties[key] == nil {
				t.Fatalf("values.schema.json would refuse %s: add it", setting.ChartValue)
			}
			node = object.Properties[key]
		}
	}
}

func TestChartPassesEachSettingInItsVariable(t *testing.T) {
	paths := map[string]string{}
	for _, setting := range chartSettings() {
		paths[setting.Env()] = setting.ChartValue
	}
	header := "# Generated by make generate. Each variable takes the value at its path, if that is set.\n"
	expectChartFile(t, "files/env.yaml", append([]byte(header), must(yaml.Marshal(paths))...))

	for name, use := range map[string]string{
		"templates/_helpers.tpl":    `.Files.Get "files/env.yaml"`,
		"templates/deployment.yaml": `include "karpenter.settingsEnv"`,
	} {
		if !bytes.Contains(must(os.ReadFile(chartFile(name))), []byte(use)) {
			t.Errorf("%s lacks %s, so no setting reaches the controller", name, use)
		}
	}
}
