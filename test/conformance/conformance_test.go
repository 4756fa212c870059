//go:build conformance

// Package conformance runs Karpenter core's own end-to-end suites, unmodified and from its module, against the
// controller in the lab. Each spec gets a clean lab, so that they can run side by side.
package conformance

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	// This keeps what the suites import in go.mod.
	_ "sigs.k8s.io/karpenter/test/pkg/environment/common"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

var (
	focus = flag.String("focus", "", "run only the specs whose text matches this regular expression")
	shard = flag.String("shard", "1/1", "run only one share of the specs, such as 2/3")
)

// specTimeout leaves room for the spec that waits out core's limit on a reboot.
const specTimeout = 40 * time.Minute

// slow specs wait out timers of core's. They start first, so that the others run meanwhile.
var slow = regexp.MustCompile(`registration timeout|never registers|never initialized|be evicted|force-terminates|node limits|concurrent changes`)

// suite is one of core's suites, compiled.
type suite struct{ binary, dir string }

// spec is the part of a Ginkgo report that is of use here.
type spec struct {
	Containers []string `json:"ContainerHierarchyTexts"`
	Leaf       string   `json:"LeafNodeText"`
	Kind       string   `json:"LeafNodeType"`
	State      string
	Failure    struct {
		Message  string
		Location struct {
			FileName   string
			LineNumber int
		}
	}
	suite suite
}

func (s spec) text() string { return strings.Join(append(slices.Clone(s.Containers), s.Leaf), " ") }

func TestConformance(t *testing.T) {
	var all []spec
	for _, name := range []string{"regression", "disruption"} {
		all = append(all, compile(t, name).run(t, nil, "--ginkgo.dry-run")...)
	}
	specs := choose(t, all)
	labs, err := lab.NewPool()
	if err != nil {
		t.Fatal(err)
	}
	defer labs.Close()

	queue := lo.SliceToChannel(len(specs), specs)
	var mu sync.Mutex
	counts := map[string]int{}
	var wg sync.WaitGroup
	for range labs.Size() {
		wg.Go(func() {
			for s := range queue {
				state := "failed"
				t.Run(s.text(), func(t *testing.T) { runSpec(t, labs, s, &state) })
				mu.Lock()
				counts[state]++
				fmt.Printf("%d of %d %s: %s\n", lo.Sum(lo.Values(counts)), len(specs), state, s.text())
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	fmt.Printf("conformance: %d passed, %d failed, %d skipped\n", counts["passed"], counts["failed"], counts["skipped"])
}

func choose(t *testing.T, all []spec) []spec {
	pattern, err := regexp.Compile(*focus)
	if err != nil {
		t.Fatalf("FOCUS is not a regular expression: %v", err)
	}
	before, after, _ := strings.Cut(*shard, "/")
	index, _ := strconv.Atoi(before)
	shards, _ := strconv.Atoi(after)
	if index < 1 || index > shards {
		t.Fatalf("SHARD is %q: give it as 2/3 for the second of three", *shard)
	}
	slices.SortFunc(all, func(a, b spec) int { return strings.Compare(a.text(), b.text()) })
	first, rest := lo.FilterReject(all, func(s spec, _ int) bool { return slow.MatchString(s.text()) })
	matching := lo.Filter(append(first, rest...), func(s spec, _ int) bool { return pattern.MatchString(s.text()) })
	if len(matching) == 0 {
		t.Fatalf("none of the %d specs matches FOCUS %q", len(all), *focus)
	}
	return lo.Filter(matching, func(_ spec, i int) bool { return i%shards == index-1 })
}

func runSpec(t *testing.T, labs *lab.Pool, s spec, state *string) {
	gates := []string{"staticCapacity", "capacityBuffer", "nodeRepair"}
	if slices.Contains(s.Containers, "TerminateFirst") {
		// These specs would otherwise set the gates themselves, and wait for pods that a lab does not run.
		gates = append(gates, "terminateFirstDrift", "terminateFirstRepair")
	}
	set := lo.Map(gates, func(gate string, _ int) string { return "settings.featureGates." + gate + "=true" })
	// The specs backdate their faults, but core counts a condition from no earlier than its node's creation.
	set = append(set, "settings.timing.repairAfter=5s")
	l := labs.Acquire(t, lab.Config{Boot: 2 * time.Second, Set: set})

	here := lo.Must(os.Getwd())
	results := s.suite.run(t, []string{"KUBECONFIG=" + l.Kubeconfig()},
		"--ginkgo.focus= "+regexp.QuoteMeta(s.text())+"$", "--ginkgo.timeout="+specTimeout.String(),
		"--default-nodeclass="+filepath.Join(here, "nodeclass.yaml"), "--default-nodepool="+filepath.Join(here, "nodepool.yaml"),
		"--repair-condition=ReadonlyFilesystem=True", "--reboot-condition=KernelDeadlock=True",
	)
	result, _ := lo.Find(results, func(r spec) bool { return r.text() == s.text() })
	switch result.State {
	case "passed":
		*state = result.State
	case "skipped":
		*state = result.State
		t.Skip("the spec skips itself: ", result.Failure.Message)
	default:
		at := result.Failure.Location
		t.Errorf("%s at %s:%d: %s", result.State, filepath.Base(at.FileName), at.LineNumber, lo.Ellipsis(result.Failure.Message, 3000))
	}
}

func compile(t *testing.T, name string) suite {
	pkg := "sigs.k8s.io/karpenter/test/suites/" + name
	s := suite{binary: filepath.Join(t.TempDir(), name)}
	if out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-o", s.binary, pkg).CombinedOutput(); err != nil {
		t.Fatalf("compiling %s: %v\n%s", pkg, err, out)
	}
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Dir}}", pkg).Output()
	if err != nil {
		t.Fatalf("finding %s: %v", pkg, err)
	}
	s.dir = strings.TrimSpace(string(dir))
	return s
}

// run runs the suite and returns its report.
func (s suite) run(t *testing.T, env []string, args ...string) []spec {
	file := filepath.Join(t.TempDir(), "report.json")
	cmd := exec.CommandContext(t.Context(), s.binary, append(args, "--ginkgo.no-color", "--ginkgo.json-report="+file)...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), env...)
	out, runErr := cmd.CombinedOutput()
	var reports []struct{ SpecReports []spec }
	data, err := os.ReadFile(file)
	if err != nil || json.Unmarshal(data, &reports) != nil || len(reports) != 1 {
		t.Fatalf("the suite left no report (%v):\n%s", runErr, out)
	}
	return lo.FilterMap(reports[0].SpecReports, func(r spec, _ int) (spec, bool) {
		r.suite = s
		return r, r.Kind == "It"
	})
}
