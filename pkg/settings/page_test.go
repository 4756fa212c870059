package settings

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/samber/lo"
)

//go:generate go test -run TestSettingsPage . -update

const pageIntro = `<!-- Generated from pkg/settings by "make generate". -->

# Controller settings

Each setting is a chart value, a flag and an environment variable. The variable is the flag in capitals with underscores:
--launch-timeout is LAUNCH_TIMEOUT. A flag beats its variable. A bad value stops the controller at start-up with a message
that names it.

The binary also takes all of Karpenter core's flags, which "controller --help" lists. The chart has values for core's feature
gates (settings.featureGates.nodeRepair and so on), settings.batchIdleDuration, settings.batchMaxDuration and logLevel, and
passes any other through extraEnv. Its other values are described in its [values.yaml](../charts/karpenter-oci/values.yaml).
`

func TestSettingsPageIsCurrent(t *testing.T) {
	const path = "../../docs/settings.md"
	code := func(text string) string { return lo.Ternary(text == "", "", "`"+text+"`") }
	page := pageIntro
	timing, others := lo.FilterReject(new(Settings).Declared(), func(s Setting, _ int) bool { return strings.HasPrefix(s.ChartValue, "settings.timing.") })
	for i, section := range [][]Setting{others, timing} {
		page += fmt.Sprintf("\n## %s\n\n| Chart value | Flag | Default | Meaning |\n|---|---|---|---|\n", []string{"Cluster and cloud", "Timing"}[i])
		for _, s := range section {
			page += fmt.Sprintf("| %s | %s | %s | %s |\n", code(s.ChartValue), code("--"+s.Flag), code(s.Default), s.Help)
		}
	}
	if *update {
		lo.Must0(os.WriteFile(path, []byte(page), 0o644))
	}
	if stored, err := os.ReadFile(path); err != nil || string(stored) != page {
		t.Errorf("docs/settings.md is not current (%v): run make generate", err)
	}
}
