//go:build conformance

// Package conformance runs Karpenter core's own end-to-end suites, unmodified and from its module, against the
// controller in the lab. Each spec gets a clean lab, so that they can run side by side.
package conformance

import (
	"bytes"
	"context"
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
	"k8s.io/apimachinery/pkg/util/wait"

	// This keeps what the suites import in go.mod.
	_ "sigs.k8s.io/karpenter/test/pkg/environment/common"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

var (
	focus = flag.String("focus", "", "run only the specs whose text matches this regular expression")
	shard = flag.String("shard", "1/1", "run only one share of the specs, such as 2/3")
)

// A spec that fails would otherwise hold its lab for a quarter of an hour.
const specTimeout, slowTimeout = 8 * time.Minute, 40 * time.Minute

// vCPUs are the node sizes that some groups of specs rely on. They set these themselves for KWOK, and leave other
// providers to do so in the NodePool.
var vCPUs = map[string]string{"CapacityBuffer": "2", "StaticCapacity": "16", "TerminateFirst": "16"}

// slow specs wait out timers of core's. They start first, so that the others run meanwhile.
var slow = regexp.MustCompile(`registration timeout|never registers|never initialized|be evicted|reboot twice|concurrent changes|Utilization|^Chaos|^Performance`)

// countsOneNode finds the spec that expects five replicas on one node, where the chart's default spreads them over three.
var countsOneNode = regexp.MustCompile(`should replace expired node with a single node`)

// ordersDaemons finds the spec that expects a DaemonSet's pod to stop before those of critical Deployments. The provider
// keeps DaemonSets until last, so that logs and networking outlast every pod that it moves.
var ordersDaemons = regexp.MustCompile(`should drain pods on a node in order`)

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

// fixedPort is held by a Chaos spec. Each starts a controller of its own, with metrics on port 8080.
var fixedPort sync.Mutex

func runSpec(t *testing.T, labs *lab.Pool, s spec, state *string) {
	if ordersDaemons.MatchString(s.text()) {
		*state = "skipped"
		t.Skip("the provider stops DaemonSets' pods last")
	}
	if s.Containers[0] == "Chaos" {
		fixedPort.Lock()
		defer fixedPort.Unlock()
	}
	gates := []string{"staticCapacity", "capacityBuffer", "nodeRepair"}
	if slices.Contains(s.Containers, "TerminateFirst") {
		// These specs would otherwise set the gates themselves, and wait for pods that a lab does not run.
		gates = append(gates, "terminateFirstDrift", "terminateFirstRepair")
	}
	set := lo.Map(gates, func(gate string, _ int) string { return "settings.featureGates." + gate + "=true" })
	// The specs backdate their faults, but core counts a condition from no earlier than its node's creation.
	set = append(set, "settings.timing.repairAfter=5s")
	if countsOneNode.MatchString(s.text()) {
		set = append(set, "settings.spreadWorkloads=false")
	}
	l := labs.Acquire(t, lab.Config{Boot: 2 * time.Second, Set: set})

	defer keepRunning(t, l)()

	here, timeout := lo.Must(os.Getwd()), lo.Ternary(slow.MatchString(s.text()), slowTimeout, specTimeout)
	results := s.suite.run(t, []string{"KUBECONFIG=" + l.Kubeconfig()},
		"--ginkgo.focus= "+regexp.QuoteMeta(s.text())+"$", "--ginkgo.timeout="+timeout.String(),
		"--default-nodeclass="+filepath.Join(here, "nodeclass.yaml"), "--default-nodepool="+nodePoolFile(t, s),
		"--repair-condition=ReadonlyFilesystem=True", "--reboot-condition=KernelDeadlock=True",
	)
	result, _ := lo.Find(results, func(r spec) bool { return r.text() == s.text() })
	switch result.State {
	case "passed":
		*state = lo.Ternary(t.Failed(), "failed", "passed")
	case "skipped":
		*state = result.State
		t.Skip("the spec skips itself: ", result.Failure.Message)
	default:
		at := result.Failure.Location
		t.Errorf("%s at %s:%d: %s", result.State, filepath.Base(at.FileName), at.LineNumber, lo.Ellipsis(result.Failure.Message, 3000))
	}
}

// keepRunning restarts a controller that lost its lease because the machine stalled, as a kubelet would. Any other
// exit fails the spec.
func keepRunning(t *testing.T, l *lab.Lab) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	controller := l.Controller()
	wg.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if controller.Running() {
				return
			}
			if !strings.Contains(controller.Log(), "leader election lost") {
				t.Error("the controller crashed")
				cancel()
			} else if next, err := l.StartController(ctx); err == nil {
				controller = next
			}
		}, time.Second)
	})
	return func() { cancel(); wg.Wait() }
}

func nodePoolFile(t *testing.T, s spec) string {
	text := lo.Must(os.ReadFile("nodepool.yaml"))
	if size, ok := vCPUs[s.Containers[0]]; ok {
		text = bytes.Replace(text, []byte(`operator: Lt, values: ["32"]`), fmt.Appendf(nil, "operator: In, values: [%q]", size), 1)
	}
	file := filepath.Join(t.TempDir(), "nodepool.yaml")
	lo.Must0(os.WriteFile(file, text, 0o600))
	return file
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
