package convert

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
)

const configMap = "apiVersion: v1\nkind: ConfigMap\n"

// fill repeats a text to a little less than the most that may be read.
func fill(text string) string { return strings.Repeat(text, (manifest.MaxSize-20_000)/len(text)) }

func nested(inner string) string { return strings.Repeat("[", 90) + inner + strings.Repeat("]", 90) }

func allocatedMiB(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) >> 20
}

func TestInputThatWouldNotFitInMemoryIsRefusedCheaply(t *testing.T) {
	for name, input := range map[string]string{
		"a dense list":           configMap + "a: [" + fill("a,") + "]",
		"a dense mapping":        configMap + "a: {" + fill("a,") + "}",
		"a dense block":          configMap + "a:\n" + fill("-\n"),
		"dense JSON":             `{"apiVersion": "v1", "kind": "ConfigMap", "a": [` + fill("1,") + "1]}",
		"JSON values":            `{"apiVersion": "v1", "kind": "ConfigMap"} ` + fill("1 "),
		"empty documents":        fill("---\n#\n"),
		"lines to be indented":   "{apiVersion: v1, kind: ConfigMap, a: " + nested(`"`+fill(`a\n`)+`"`) + "}",
		"a comment with aliases": configMap + "a: &a\n  b: c # " + strings.Repeat("c", 100_000) + "\nd: [" + strings.Repeat("*a,", 5000) + "]",
	} {
		t.Run(name, func(t *testing.T) {
			var err error
			// All that was ever allocated is an upper bound of what was in use at one time.
			if mib := allocatedMiB(func() { _, err = Convert(strings.NewReader(input), "") }); mib > 192 || !strings.Contains(fmt.Sprint(err), "split it") {
				t.Errorf("allocated %d MiB, and gave %v", mib, err)
			}
		})
	}
}

func TestNotesDoNotRepeatLongNames(t *testing.T) {
	long := strings.Repeat("n", 100_000)
	path := strings.Repeat("{"+long[:80]+": ", 90) + "preemptible" + strings.Repeat("}", 90)
	result, err := Convert(strings.NewReader(configMap+"metadata: {name: "+long+"}\na: "+path), "")
	if err != nil || len(result.Notes) != 1 || len(result.Notes[0].String()) > 1000 {
		t.Errorf("got %v and the notes %.1000s", err, fmt.Sprint(result.Notes))
	}
}

// BenchmarkLargestInputs reports the peak heap for inputs that are just within the limits.
func BenchmarkLargestInputs(b *testing.B) {
	flow := func(value string) string { return "{apiVersion: v1, kind: ConfigMap, a: " + value + "}" }
	for name, input := range map[string]string{
		"values":  flow("[" + strings.Repeat("a,", manifest.MaxValues-100) + "]"),
		"lists":   flow("[" + strings.Repeat("[],", manifest.MaxValues/2-100) + "]"),
		"notes":   flow("[" + strings.Repeat("preemptible,", manifest.MaxValues-100) + "]"),
		"text":    flow(strings.Repeat("a", manifest.MaxSize-100)),
		"objects": strings.Repeat(example("oracle.yaml")+"---\n", 500),
	} {
		b.Run(name, func(b *testing.B) {
			runtime.GC()
			heap, peak := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}, uint64(0)
			for b.Loop() {
				done := make(chan error, 1)
				go func() {
					_, err := Convert(strings.NewReader(input), "")
					done <- err
				}()
				for tick := time.Tick(time.Millisecond); len(done) == 0; <-tick {
					metrics.Read(heap)
					peak = max(peak, heap[0].Value.Uint64())
				}
				if err := <-done; err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(peak>>20), "peak-MiB")
		})
	}
}
