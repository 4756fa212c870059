package replay

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const apiVersion, kind = "ocilab/v1", "Scenario"

// ReadScenario reads a scenario file. A mistake in it is a [*manifest.Error].
func ReadScenario(r io.Reader) (Scenario, error) {
	objects, err := manifest.Read(r)
	switch {
	case err != nil && strings.HasSuffix(err.Error(), "an apiVersion and a kind"):
		return Scenario{}, fmt.Errorf("%w: write apiVersion: %s and kind: %s", err, apiVersion, kind)
	case err != nil:
		return Scenario{}, err
	case len(objects) == 0:
		return Scenario{}, errorAt(1, "there is no scenario here: start one with apiVersion: %s and kind: %s", apiVersion, kind)
	case !strings.EqualFold(objects[0].APIVersion, apiVersion) || !strings.EqualFold(objects[0].Kind, kind):
		return Scenario{}, errorAt(objects[0].Node.Line, "this is not a scenario: write apiVersion: %s and kind: %s, and give manifests with -f", apiVersion, kind)
	case len(objects) > 1:
		return Scenario{}, errorAt(objects[1].Node.Line, "a second object starts here: keep one scenario in a file, and give manifests with -f")
	}
	return readScenario(objects[0].Node)
}

func readScenario(node *yaml.Node) (Scenario, error) {
	f := fieldsOf(node, "a scenario", []string{"apiVersion", "kind", "length"}, []string{"speed", "boot", "start", "seed", "steps"})
	s := Scenario{
		Length: f.duration("length", time.Second, 0),
		Speed:  Speed(f.number("speed", 1, MaxSpeed, 10)),
		Boot:   f.duration("boot", time.Second, 165*time.Second),
		Seed:   f.number("seed", math.MinInt, math.MaxInt, 1),
	}
	s.Start = f.duration("start", time.Second, s.Boot/3)
	steps := manifest.Field(node, "steps")
	switch {
	case f.err != nil || steps == nil || steps.ShortTag() == "!!null":
		return s, f.err
	case steps.Kind != yaml.SequenceNode:
		return s, errorAt(steps.Line, "steps must be a list: start each with a dash")
	case len(steps.Content) > maxSteps:
		return s, errorAt(steps.Content[maxSteps].Line, "a scenario has at most %d steps: split it", maxSteps)
	}
	for _, node := range steps.Content {
		step, err := readStep(node)
		if err != nil {
			return s, err
		}
		if step.At >= s.Length {
			return s, errorAt(step.Line, "this step is at %s, but the scenario ends at %s: move it, or raise length", step.At, s.Length)
		}
		s.Steps = append(s.Steps, step)
	}
	slices.SortStableFunc(s.Steps, func(a, b Step) int { return cmp.Compare(a.At, b.At) })
	return s, nil
}

func readStep(node *yaml.Node) (Step, error) {
	action := Action(strings.ToLower(strings.TrimSpace(lo.FromPtr(manifest.Field(node, "do")).Value)))
	keys, known := stepKeys[action]
	if !known {
		return Step{}, errorAt(node.Line, "this step has no known action: write it as {at: 10m, do: ACTION}, with one of %v", slices.Sorted(maps.Keys(stepKeys)))
	}
	f := fieldsOf(node, "the step "+string(action), append([]string{"at", "do"}, keys.required...), keys.optional)
	step := Step{
		Line: node.Line, Do: action, At: f.duration("at", 0, 0), Name: strings.ToLower(f.text("name")),
		Replicas: f.number("replicas", 0, maxReplicas, 0), CPU: f.cores("cpu"), Count: f.number("count", 1, maxReplicas, 1),
		For: f.duration("for", time.Second, 0), Notice: f.duration("notice", 0, ocisim.DefaultNotice),
		Pool: ocisim.Pool{Shape: f.text("shape"), AD: f.number("ad", 1, 3, 0)},
	}
	if action != Maintenance {
		step.Pool.CapacityType = f.capacityType("capacityType")
	}
	return step, f.err
}
