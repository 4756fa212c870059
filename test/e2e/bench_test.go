package e2e

import (
	"fmt"
	"math"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

const (
	burstSize = 100
	rounds    = 3
)

// stock gives a benchmark a lab with the chart's own timings.
func stock(b *testing.B, config lab.Config) *scenario {
	b.Helper()
	return &scenario{Lab: labs.Acquire(b, config), t: b, ctx: b.Context()}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// untilReady returns how long after a change the pods of "app" are n and ready. It watches, since polling a large
// cluster would slow it.
func (s *scenario) untilReady(n int, change func()) time.Duration {
	s.t.Helper()
	began, ready := time.Now(), map[string]bool{}
	change()
	// A busy API server drops watches, and each new one starts with all pods as they are.
	for time.Since(began) < 5*patience {
		w, err := s.Kube.CoreV1().Pods(metav1.NamespaceDefault).Watch(s.ctx, metav1.ListOptions{LabelSelector: "app=app", TimeoutSeconds: new(int64(60))})
		s.must(err)
		defer w.Stop()
		for event := range w.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && podReady(*pod) {
				if ready[pod.Name] = true; len(ready) == n {
					return time.Since(began)
				}
			}
		}
	}
	s.t.Fatalf("%d of %d pods are ready", len(ready), n)
	return 0
}

// contender is one side of a race to launch nodes. Its prepare ends with a NodePool that is ready.
type contender struct {
	name    string
	config  lab.Config
	prepare func(*scenario)
}

// race gives two sides the same burst in turn, in one lab, and reports their median times and the ratio.
func race(b *testing.B, side, base contender) {
	s := stock(b, lab.Config{NoController: true})
	seconds, cpu, requests := map[string][]float64{}, map[string][]float64{}, map[string][]float64{}
	serverCPU := map[string][]float64{}
	kinds := map[string]map[string]float64{side.name: {}, base.name: {}}
	for b.Loop() {
		// A lab slows down as it is used, so the sides take turns at going first.
		for _, c := range slices.Repeat([]contender{base, side, side, base}, rounds) {
			s.must(s.Reset(s.ctx, c.config))
			c.prepare(s)
			before, serverBefore := s.metrics(), s.apiServerCPUSeconds()
			took := s.untilReady(burstSize, func() { s.deploy(workload{replicas: burstSize}) })
			seconds[c.name] = append(seconds[c.name], took.Seconds())
			after := s.metrics()
			serverCPU[c.name] = append(serverCPU[c.name], s.apiServerCPUSeconds()-serverBefore)
			cpu[c.name] = append(cpu[c.name], after.Sum("process_cpu_seconds_total")-before.Sum("process_cpu_seconds_total"))
			requests[c.name] = append(requests[c.name], after.Sum("client_go_request_total")-before.Sum("client_go_request_total"))
			addKubeCalls(kinds[c.name], after, 1)
			addKubeCalls(kinds[c.name], before, -1)
		}
	}
	for name := range seconds {
		b.Logf("%s took %.1f s", name, seconds[name])
		perNode := lo.MapValues(kinds[name], func(calls float64, _ string) float64 {
			return math.Round(10*calls/float64(burstSize*len(seconds[name]))) / 10
		})
		b.Logf("%s's calls to Kubernetes for each node: %v", name, lo.PickBy(perNode, func(_ string, calls float64) bool { return calls >= 0.1 }))
		b.ReportMetric(median(seconds[name]), name+"-s")
		b.ReportMetric(median(cpu[name]), name+"-controller-cpu-s")
		b.ReportMetric(median(serverCPU[name]), name+"-apiserver-cpu-s")
		b.ReportMetric(median(requests[name])/burstSize, name+"-kube-calls/node")
	}
	b.ReportMetric(median(seconds[side.name])/median(seconds[base.name]), side.name+"/"+base.name)
}

func (s *scenario) apiServerCPUSeconds() float64 {
	scrape, err := s.Kube.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(s.ctx)
	s.must(err)
	return lab.Metrics(scrape).Sum("process_cpu_seconds_total")
}

var kubeCalls = regexp.MustCompile(`(?m)^client_go_request_duration_seconds_count\{.*kind="(\w*)",subresource="(\w*)",verb="(\w*)".*\} (\S+)$`)

// addKubeCalls adds or subtracts a scrape's counts of calls, by their verb and resource.
func addKubeCalls(totals map[string]float64, scrape lab.Metrics, sign float64) {
	for _, m := range kubeCalls.FindAllStringSubmatch(string(scrape), -1) {
		totals[m[3]+"_"+path.Join(m[1], m[2])] += sign * lo.Must(strconv.ParseFloat(m[4], 64))
	}
}

const exactFit = "flex: {fit: Exact}"

func oci(name string, p pool, cloud func(*scenario), classFields ...string) contender {
	return contender{name: name, prepare: func(s *scenario) {
		cloud(s)
		s.nodeClass("default", classFields...)
		s.nodePool(p)
	}}
}

func BenchmarkBurstWithSpotExhausted(b *testing.B) {
	noSpot := func(s *scenario) { s.exhaust(ocisim.Pool{CapacityType: ocisim.Spot}) }
	race(b, oci("fallback", pool{}, noSpot), oci("on-demand", pool{capacityTypes: onDemandOnly}, noSpot))
}

func BenchmarkBurstAgainstKWOK(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "kwok-provider")
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-o", binary, "sigs.k8s.io/karpenter/kwok").CombinedOutput(); err != nil {
		b.Fatalf("building core's KWOK provider: %v\n%s", err, out)
	}
	race(b, oci("oci", pool{shapes: anyShape}, func(*scenario) {}, exactFit),
		contender{name: "kwok", config: lab.Config{Controller: binary, NoController: true}, prepare: (*scenario).startKWOKProvider})
}

// startKWOKProvider runs core's KWOK provider in the place of this one. Its Go packages are not imported, because
// they would change core's well-known labels for every test.
func (s *scenario) startKWOKProvider() {
	dir, err := exec.CommandContext(s.ctx, "go", "list", "-f", "{{.Dir}}", "sigs.k8s.io/karpenter/kwok").Output()
	s.must(err)
	s.must(s.ApplyFile(s.ctx, filepath.Join(string(dir[:len(dir)-1]), "apis", "crds", "karpenter.kwok.sh_kwoknodeclasses.yaml")))
	s.eventually(func() error {
		return s.Apply(s.ctx, fmt.Sprintf(`---
{apiVersion: karpenter.kwok.sh/v1alpha1, kind: KWOKNodeClass, metadata: {name: default}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: kwok-provider},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: %s, namespace: %s}]}
---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {disruption: {consolidateAfter: Never}, template: {
  metadata: {labels: {%s: up}}, spec: {nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default},
    requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}]}}}}`, lab.Release, lab.Namespace, nodes.KubeletLabel))
	})
	s.readyKWOKNodes()
	s.restart()
	s.awaitNodePool(&karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}})
}

// readyKWOKNodes does for one burst of KWOK's nodes what the simulator does for its own: it reports them Ready.
func (s *scenario) readyKWOKNodes() {
	w, err := s.Kube.CoreV1().Nodes().Watch(s.ctx, metav1.ListOptions{LabelSelector: "kwok.x-k8s.io/node"})
	s.must(err)
	s.t.Cleanup(w.Stop)
	go func() {
		defer w.Stop()
		for event := range w.ResultChan() {
			node, ok := event.Object.(*corev1.Node)
			if !ok || event.Type == watch.Deleted {
				return
			}
			if event.Type == watch.Added {
				ready := lo.Must(metav1.Now().MarshalJSON())
				patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":%s,"lastTransitionTime":%[1]s}]}}`, ready)
				go func() {
					// A node that stays unready fails the burst.
					_, _ = s.Kube.CoreV1().Nodes().Patch(s.ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
				}()
			}
		}
	}()
}
