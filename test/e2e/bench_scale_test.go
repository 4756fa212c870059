package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// BenchmarkControllerAtScale leaves the controller's profiles as artifacts.
func BenchmarkControllerAtScale(b *testing.B) {
	config := lab.Config{Behaviours: ocisim.Behaviours{PageSize: 100}, Env: []string{"ENABLE_PROFILING=true", "DISABLE_LEADER_ELECTION=true"}}
	s := stock(b, lab.Config{NoController: true})
	for b.Loop() {
		s.must(s.Reset(s.ctx, config))
		s.nodeClass("default", exactFit)
		s.nodePool(pool{shapes: anyShape})
		s.untilReady(50, func() { s.deploy(workload{replicas: 50}) })
		s.reportIdle(b, 50)

		var profiling errgroup.Group
		dir := b.ArtifactDir()
		profiling.Go(func() error {
			return errors.Join(s.saveProfile(filepath.Join(dir, "controller-cpu.prof"), "profile?seconds=30"),
				s.saveProfile(filepath.Join(dir, "controller-heap-in-burst.prof"), "heap"))
		})
		s.untilReady(500, func() { s.scale("app", 500) })
		s.must(profiling.Wait())
		s.reportIdle(b, 500)
		s.must(s.saveProfile(filepath.Join(dir, "controller-heap.prof"), "heap"))
	}
}

var peakMemory = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// reportIdle reports a minute's OCI calls once the cluster is still, and the most memory that the controller has held.
func (s *scenario) reportIdle(b *testing.B, size int) {
	s.eventually(s.oneInstancePerClaim)
	time.Sleep(10 * time.Second)
	s.Sim.ResetCounts()
	time.Sleep(time.Minute)
	cloud := s.Sim.State()
	b.Logf("a minute's calls at %d nodes: %v", len(cloud.Live()), cloud.Calls)
	b.ReportMetric(float64(cloud.TotalCalls()), fmt.Sprint("calls/min-", size))

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Controller().PID()))
	s.must(err)
	b.ReportMetric(lo.Must(strconv.ParseFloat(string(peakMemory.FindSubmatch(status)[1]), 64))/1024, fmt.Sprint("peak-MiB-", size))
}

func (s *scenario) saveProfile(path, kind string) error {
	response, err := http.Get(s.Controller().MetricsURL + "/debug/pprof/" + kind)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	profile, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return fmt.Errorf("reading the profile %s: %s: %w", kind, response.Status, err)
	}
	return os.WriteFile(path, profile, 0o600)
}
