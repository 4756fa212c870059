package main

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/rehearsal"
)

func TestRehearseRefusesBadInputBeforeItStartsALab(t *testing.T) {
	// Without a temporary folder no lab could start, and the error would be another.
	f := &folder{t.TempDir()}
	t.Setenv("TMPDIR", f.path("missing"))
	for line, want := range map[string]string{
		"rehearse -f testdata/shop.yaml":                       "name one event",
		"rehearse flood -f testdata/shop.yaml":                 "use storm, shortage, maintenance or drift",
		"rehearse storm":                                       "-f FILE",
		"rehearse storm -f none.yaml":                          "none.yaml: no such file",
		"rehearse storm -f testdata":                           "it is a folder",
		"rehearse storm -f ../../examples/arm.yaml":            "no workload",
		"rehearse storm -f testdata/shop.yaml --ads 2":         "1 or 3",
		"rehearse storm -f testdata/shop.yaml --notice -1s":    "cannot be negative",
		"rehearse storm -f testdata/shop.yaml --timeout 0":     "above zero",
		"rehearse storm -f testdata/shop.yaml --no-controller": "needs the controller",
		"rehearse shortage -f testdata/shop.yaml --notice 1m":  "leave --notice out",
		"rehearse drift -f testdata/shop.yaml --notice 1m":     "leave --notice out",
	} {
		f.refuses(t, line, want)
	}
}

// expectNoReplicaOn leaves out released pods, whose successors already serve when a rehearsal ends.
func expectNoReplicaOn(t *testing.T, l *lab.Lab, instances []string) {
	t.Helper()
	var pods corev1.PodList
	if err := l.Client.List(t.Context(), &pods); err != nil || len(instances) == 0 {
		t.Fatalf("%d instances were affected, and listing pods gave %v", len(instances), err)
	}
	for _, id := range instances {
		instance, _ := l.Sim.Instance(id)
		for _, pod := range pods.Items {
			if pod.Spec.NodeName == instance.Node && pod.DeletionTimestamp == nil && pod.Annotations[v1alpha1.AnnotationReleased] == "" {
				t.Errorf("pod %s is still on the affected node %s", pod.Name, instance.Node)
			}
		}
	}
}

func TestRehearseAndUpgradeInARunningLab(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a control plane")
	}
	l, err := lab.Start(t.Context(), t.TempDir(), lab.Config{Boot: 2 * time.Second})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Stop)
	f := serveControls(t, controls(l, func() {}))
	f.refuses(t, "rehearse storm -f testdata/shop.yaml --boot 60s", "--boot configures a new lab")

	// Without notice, the instances end before any replacement can boot, whatever the controller does.
	out, err := f.run("rehearse storm -f testdata/shop.yaml --notice 0s -o json")
	var report rehearsal.Report
	if err != nil || json.Unmarshal([]byte(out), &report) != nil || report.Outcome != rehearsal.Recovered || len(report.Workloads) != 2 {
		t.Fatalf("the storm gave %v and:\n%s", err, out)
	}
	for _, w := range report.Workloads {
		first, last := w.Timeline[0], w.Timeline[len(w.Timeline)-1]
		if first.Serving != w.Replicas || w.FewestServing != 0 || last.Serving != w.Replicas || w.PodSecondsLost < float64(w.Replicas)*l.Boot().Seconds() {
			t.Errorf("want an outage of at least one boot between two full counts, got %+v", w)
		}
	}
	if notes := strings.Join(report.Notes, "\n"); report.RefusedLaunches == 0 || !strings.Contains(notes, rehearsal.Example) || !strings.Contains(notes, "ServiceMonitor") {
		t.Errorf("want refused spot launches, and notes on the example and on the skipped object, got:\n%s", out)
	}
	f.refuses(t, "rehearse storm -f testdata/shop.yaml", "no replica runs on a spot node")

	out, err = f.run("rehearse drift -f testdata/shop.yaml -o json")
	if err != nil || json.Unmarshal([]byte(out), &report) != nil || report.Outcome != rehearsal.Recovered || report.Launches == 0 {
		t.Fatalf("the drift gave %v and:\n%s", err, out)
	}
	expectNoReplicaOn(t, l, report.AffectedInstances)

	before := l.Controller()
	f.refuses(t, "upgrade --controller testdata/shop.yaml", "must be an executable file")
	f.refuses(t, "upgrade --chart testdata", "Chart.yaml")
	if !before.Running() {
		t.Error("a refused upgrade stopped the controller")
	}
	if _, err := f.run("upgrade"); err != nil || before.Running() || l.Controller() == nil {
		t.Errorf("want a new controller after the upgrade, got %v", err)
	}

	f.refuses(t, "rehearse storm -f testdata/too-large.yaml", "Karpenter: Failed to schedule pod")
}
