package day

import (
	_ "embed"
	"fmt"
	"math"
	"strings"
	"text/template"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
	"github.com/karpenter-oci/karpenter-provider-oci/test/rehearsal"
)

// Setup is one way to buy the day's nodes.
type Setup string

// The set-ups. All use the same shapes, and all but Resilient the grid of sizes.
const (
	// Fixed is a static NodePool of on-demand nodes that holds the peak.
	Fixed Setup = "fixed"
	// OnDemand has only on-demand nodes, and consolidates them.
	OnDemand Setup = "on-demand"
	// PlainSpot is Defaults without the spreading of workloads and without surge.
	PlainSpot Setup = "plain-spot"
	// Defaults is spot with a fallback to on-demand, and a NodeClass that sets nothing.
	Defaults Setup = "defaults"
	// Resilient is the example resilient-spot.yaml, with exact fit and standby nodes, installed as the README does.
	Resilient Setup = "resilient"
)

// Setups lists them all.
var Setups = []Setup{Fixed, OnDemand, PlainSpot, Defaults, Resilient}

// ChartValues returns the values that the set-up needs, as Helm's --set takes them.
func (s Setup) ChartValues() []string {
	return map[Setup][]string{
		Fixed:     {"settings.featureGates.staticCapacity=true"},
		PlainSpot: {"settings.spreadWorkloads=false", "settings.surge=false"},
		Resilient: {"settings.featureGates.spotToSpotConsolidation=true"},
	}[s]
}

//go:embed manifests.yaml.tmpl
var manifestsText string

var manifests = template.Must(template.New("manifests").Parse(manifestsText))

// Manifests returns the set-up's NodePool, the DaemonSets and the workloads as one file.
func (d Day) Manifests(setup Setup) (string, error) {
	objects := lo.Map(nodes.DaemonSets(ocisim.Flannel), func(set *appsv1.DaemonSet, _ int) any {
		set.APIVersion, set.Kind = "apps/v1", "DaemonSet"
		return set
	})
	if setup == Resilient {
		example, err := rehearsal.ReadExample("examples/resilient-spot.yaml")
		if err != nil {
			return "", fmt.Errorf("reading the example of the set-up %s: %w", setup, err)
		}
		objects = append(objects, lo.ToAnySlice(example)...)
	}
	var out strings.Builder
	err := manifests.Execute(&out, map[string]any{"Setup": setup, "FixedNodes": d.fixedNodes(), "Workloads": d.workloads, "TargetPercent": targetPercent})
	if err != nil {
		return "", err
	}
	for _, object := range objects {
		text, err := yaml.Marshal(object)
		if err != nil {
			return "", err
		}
		out.WriteString("---\n" + string(text))
	}
	return out.String(), nil
}

// fixedNodes is how many nodes of 4 OCPUs and 32 GB hold every workload at its peak. No pod asks for more memory for
// each core than such a node has, so the cores decide.
func (d Day) fixedNodes() int {
	// Of a node's 8 cores, the rest goes to the kubelet, the DaemonSets, gaps between pods and the extra pods of rollouts.
	const usableMilliCPU = 7000
	return int(math.Ceil(float64(lo.SumBy(d.workloads, func(w workload) int { return w.Peak * w.MilliCPU })) / usableMilliCPU))
}
