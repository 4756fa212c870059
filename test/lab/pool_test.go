package lab_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

func TestParallelTestsEachGetACleanLabThatProvisions(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a control plane")
	}
	root, err := lab.Root()
	must(t, err)
	for i := range 4 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			l := pool.Acquire(t, lab.Config{})
			if out, err := l.Kubectl(t.Context(), "get", "nodeclaims,nodepools,nodes,pods", "-o", "name"); out != "" || err != nil {
				t.Fatalf("the lab holds %q: %v", out, err)
			}
			must(t, l.ApplyFile(t.Context(), filepath.Join(root, "examples", "spot-with-fallback.yaml")))
			runPod(t, l, "app", "", 30)
			if live := l.Sim.State().Live(); len(live) != 1 {
				t.Errorf("instances = %v, want one", live)
			}
		})
	}
}
