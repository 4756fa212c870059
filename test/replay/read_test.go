package replay

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/rehearsal"
)

const header = "apiVersion: ocilab/v1\nkind: Scenario\nlength: 1h\n"

const shop = `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, minReadySeconds: 20, template: {
  metadata: {annotations: {ocilab/start-after: 1m, ocilab/stop-after: 2s}}, spec: {containers: [{name: app, resources: {requests: {cpu: 500m, memory: 1Gi}}}]}}}}
---
{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {
  scaleTargetRef: {kind: Deployment, name: web}, minReplicas: 2, maxReplicas: 20, targetCPUUtilizationPercentage: 50}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: a}, spec: {}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: b}, spec: {}}
---
{apiVersion: batch/v1, kind: Job, metadata: {generateName: build-}}
`

// planFor reads and checks a scenario for the manifests in shop.
func planFor(t *testing.T, scenario string) (*Plan, error) {
	t.Helper()
	manifests, err := rehearsal.ReadManifests(strings.NewReader(shop))
	if err != nil {
		t.Fatal(err)
	}
	plan, err := NewPlan(manifests)
	if err != nil {
		t.Fatal(err)
	}
	if plan.Scenario, err = ReadScenario(strings.NewReader(scenario)); err != nil {
		return nil, err
	}
	return plan, plan.Check(lab.Config{ADs: 1})
}

func TestAScenarioIsReadAsPeopleSaveIt(t *testing.T) {
	plain := header + "steps:\n- {at: 20m, do: storm, for: 5m, ad: 1}\n- {at: 90s, do: load, name: web, cpu: 1500m}\n"
	want := Scenario{Length: time.Hour, Speed: 10, Boot: 165 * time.Second, Start: 55 * time.Second, Seed: 1, Steps: []Step{
		{Line: 6, At: 90 * time.Second, Do: Load, Name: "web", CPU: 1.5, Count: 1, Notice: 2 * time.Minute, Pool: ocisim.Pool{CapacityType: ocisim.Spot}},
		{Line: 5, At: 20 * time.Minute, Do: Storm, For: 5 * time.Minute, Count: 1, Notice: 2 * time.Minute, Pool: ocisim.Pool{AD: 1, CapacityType: ocisim.Spot}},
	}}
	for name, text := range map[string]string{
		"plain":    plain,
		"Windows":  "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"comments": strings.ReplaceAll(plain, "\n", " # why\n"),
		"capitals": strings.Replace(strings.ToUpper(plain), "1500M", "1.5", 1),
	} {
		if plan, err := planFor(t, text); err != nil || !reflect.DeepEqual(plan.Scenario, want) {
			t.Errorf("%s: got %+v and %v, want %+v", name, plan, err, want)
		}
	}
}

func TestABadScenarioGetsItsLineAndTheFix(t *testing.T) {
	step := func(fields string) string { return header + "steps:\n- {at: 0s, do: image}\n- {" + fields + "}\n" }
	for _, c := range []struct {
		text string
		line int
		fix  string
	}{
		{"# nothing", 1, "kind: Scenario"},
		{"length: 1h", 1, "kind: Scenario"},
		{shop, 2, "give manifests with -f"},
		{header + "---\n" + header, 5, "keep one scenario"},
		{"apiVersion: ocilab/v1\nkind: Scenario", 1, "needs the key length"},
		{header + "speed: 0", 4, "from 1 to 60"},
		{header + "boot: 165", 4, "with its unit"},
		{header + "Length: 2h", 4, "remove one"},
		{header + "steps: storm", 4, "start each with a dash"},
		{header + "steps:\n" + strings.Repeat("- {at: 0s, do: image}\n", maxSteps+1), 5 + maxSteps, "split it"},
		{step("at: 1m, do: flood"), 6, "rollout scale shortage"},
		{step("at: 1h, do: image"), 6, "raise length"},
		{step("at: -1m, do: image"), 6, "from 0s"},
		{step("at: 1m, do: storm"), 6, "needs the key for"},
		{step("at: 1m, do: preempt, replicas: 2"), 6, "use at, do, count"},
		{step("at: 1m, do: preempt, count: [2]"), 6, "whole number"},
		{step("at: 1m, do: preempt, ad: 2"), 6, "leave --ads out"},
		{step("at: 1m, do: preempt, shape: E5"), 6, "such as VM.Standard"},
		{step("at: 1m, do: shortage, for: 1m, capacityType: cheap"), 6, "spot or on-demand"},
		{step("at: 1m, do: load, name: web, cpu: 500M"), 6, "such as 2.5 or 500m"},
		{step("at: 1m, do: load, name: a/db, cpu: 1"), 6, "use do: scale"},
		{step("at: 1m, do: scale, name: web, replicas: 3"), 6, "do: load"},
		{step("at: 1m, do: rollout, name: db"), 6, "namespace/name"},
		{step("at: 1m, do: job, name: web"), 6, "correct the name"},
	} {
		_, err := planFor(t, c.text)
		if err == nil || !strings.HasPrefix(err.Error(), fmt.Sprintf("line %d: ", c.line)) || !strings.Contains(err.Error(), c.fix) {
			t.Errorf("%.200s\ngot %v, want line %d and %q", c.text, err, c.line, c.fix)
		}
	}
}
