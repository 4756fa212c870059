package main

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func (f *folder) run(line string) (string, error) {
	var out strings.Builder
	cmd := newRootCommand()
	cmd.SetArgs(append(strings.Fields(line), "--dir", f.dir))
	cmd.SetOut(&out)
	err := cmd.Execute()
	return out.String(), err
}

// refuses checks that a command line fails with a message that holds want.
func (f *folder) refuses(t *testing.T, line, want string) {
	t.Helper()
	if _, err := f.run(line); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("ocilab %s: got %v, want %q", line, err, want)
	}
}

// serveCloud stands in for the daemon, with a simulator and no cluster.
func serveCloud(t *testing.T) (*folder, *ocisim.Sim) {
	t.Helper()
	sim := ocisim.Start(t, ocisim.Options{ADs: 1})
	return serveControls(t, cloudControls(sim)), sim
}

// serveControls returns a folder whose commands reach the handler, as they would reach a daemon.
func serveControls(t *testing.T, handler http.Handler) *folder {
	t.Helper()
	f := &folder{t.TempDir()}
	lock := flock.New(f.path(lockFile))
	server, err := f.serve(t.Context(), handler)
	if err := errors.Join(err, lock.Lock()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = server.Close(), lock.Close() })
	return f
}

func TestBadInputNamesTheFix(t *testing.T) {
	f, sim := serveCloud(t)
	onDemand := sim.Inject(ocisim.Instance{})
	for line, want := range map[string]string{
		"up --ads 2":                     "1 or 3",
		"up --start -1s":                 "above zero",
		"up --cni calico":                "flannel or vcn-native",
		"up --set logLevel":              "NAME=VALUE",
		"up --shapes none.json":          "none.json",
		"capacity":                       "free-ocpus",
		"capacity --free-ocpus -1":       "or unlimited",
		"capacity --free-ocpus 1 --ad 2": "the region has 1",
		"capacity --free-ocpus 1 --shape VM.Standard.E5.Flex-2-8": "without its size",
		"capacity --free-ocpus 1 --shape=":                        "leave the flag out",
		"fault":                                                   "late-capacity",
		"fault fire":                                              "use one of",
		"fault slow":                                              "needs a delay",
		"fault limit --count 0":                                   "from 1 up",
		"fault limit --operation ListShapes":                      "launches only",
		"preempt --instance nothing":                              "ocilab state",
		"preempt --instance " + onDemand:                          "only spot",
		"maintenance --instance " + onDemand:                      "[in cancel]",
		"maintenance --cancel --instance " + onDemand:             "no scheduled maintenance",
		"state -o yaml":                                           "table or json",
	} {
		f.refuses(t, line, want)
	}
}

func TestCommandsReachTheCloud(t *testing.T) {
	f, sim := serveCloud(t)
	spot, onDemand := sim.Inject(ocisim.Instance{CapacityType: ocisim.Spot}), sim.Inject(ocisim.Instance{})
	var out string
	for _, line := range []string{
		"capacity --shape vm.standard.e5.flex --ad PHX-AD-1 --capacity-type Preemptible --free-ocpus unlimited",
		"fault limit --ad 1", "fault limit --capacity-type spot", "fault quota --count 2", "fault limit --ad 1 --clear",
		"preempt", "maintenance --in 72h --instance " + onDemand, "state -o json",
	} {
		var err error
		if out, err = f.run(line); err != nil {
			t.Fatalf("ocilab %s: %v", line, err)
		}
	}
	var state ocisim.State
	if err := json.Unmarshal([]byte(out), &state); err != nil || !strings.Contains(out, `"launches": []`) {
		t.Fatalf("state = %s: %v", out, err)
	}
	if len(state.Faults) != 2 || state.Instances[0].ID != spot || state.Instances[0].PreemptAt.IsZero() || state.Maintenance[0].InstanceID != onDemand {
		t.Errorf("state = %s", out)
	}
	if _, err := f.run("fault --clear"); err != nil || len(sim.State().Faults) != 0 {
		t.Errorf("faults after clearing: %v, %v", sim.State().Faults, err)
	}
}

func TestAFolderWithoutALabIsLeftAlone(t *testing.T) {
	f := &folder{t.TempDir()}
	if err := os.WriteFile(f.path("kubeconfig"), []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, downErr := f.run("down")
	_, stateErr := f.run("state")
	_, upErr := f.run("up")
	files, _ := os.ReadDir(f.dir)
	if downErr != nil || stateErr == nil || upErr == nil || !strings.Contains(upErr.Error(), "already holds kubeconfig") || len(files) != 1 {
		t.Errorf("down: %v; state: %v; up: %v; files: %v", downErr, stateErr, upErr, files)
	}
}
