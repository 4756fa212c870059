package bench

import (
	"os"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

// ready gives a default NodeClass on the simulator's whole catalog.
func ready(t testing.TB, behaviours ocisim.Behaviours, edits ...func(*settings.Settings)) *testbed.Fixture {
	t.Helper()
	f := testbed.New(t, ocisim.Options{Behaviours: behaviours}, edits...)
	f.Ready()
	f.Sim.ResetCounts()
	return f
}

// timed returns the processor time of the work, which other programs disturb far less than they do the clock's.
func timed(work func()) time.Duration {
	runtime.GC()
	before := processorTime()
	work()
	return processorTime() - before
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	lo.Must0(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// compare runs two sides in turn, so that a busy machine slows both alike, and reports their medians and the ratio.
func compare(b *testing.B, name, baseName string, side, base func() time.Duration) {
	var times, baseTimes []time.Duration
	for b.Loop() {
		baseTimes = append(baseTimes, base())
		times = append(times, side())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(times).Seconds()*1000, name+"-ms")
	b.ReportMetric(median(baseTimes).Seconds()*1000, baseName+"-ms")
	b.ReportMetric(float64(median(times))/float64(median(baseTimes)), name+"/"+baseName)
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}
