package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// BenchmarkNoticeToTaint preempts ten nodes one by one, and then twenty at once.
func BenchmarkNoticeToTaint(b *testing.B) {
	s := stock(b, lab.Config{NoController: true})
	var singly, together []float64
	for b.Loop() {
		s.must(s.Reset(s.ctx, lab.Config{}))
		s.nodeClass("default")
		s.nodePool(pool{capacityTypes: spotOnly})
		nodes := s.run(workload{replicas: 30, edit: stopAfter(30 * time.Second)})
		for i := range 10 {
			// The pauses put the notices at different moments between two reads of the stream.
			time.Sleep(2*time.Second + time.Duration(i)*100*time.Millisecond)
			singly = append(singly, s.untilTainted(nodes[i:i+1]).Seconds())
		}
		together = append(together, s.untilTainted(nodes[10:]).Seconds())
	}
	b.ReportMetric(median(singly), "median-s")
	b.ReportMetric(slices.Max(singly), "worst-s")
	b.ReportMetric(slices.Max(together), "last-of-20-s")
}

// untilTainted gives the nodes notice, and returns how long it takes until all are tainted.
func (s *scenario) untilTainted(nodes []corev1.Node) time.Duration {
	now, err := s.Kube.CoreV1().Nodes().List(s.ctx, metav1.ListOptions{})
	s.must(err)
	w, err := s.Kube.CoreV1().Nodes().Watch(s.ctx, metav1.ListOptions{ResourceVersion: now.ResourceVersion})
	s.must(err)
	defer w.Stop()
	defer time.AfterFunc(patience, w.Stop).Stop()
	began, untainted := time.Now(), map[string]bool{}
	for _, node := range nodes {
		untainted[node.Name] = true
		s.preempt(ocisim.Preemption{InstanceID: node.Spec.ProviderID, Notice: ocisim.DefaultNotice})
	}
	for event := range w.ResultChan() {
		if node, ok := event.Object.(*corev1.Node); ok && draining(*node) {
			if delete(untainted, node.Name); len(untainted) == 0 {
				return time.Since(began)
			}
		}
	}
	s.t.Fatalf("never tainted: %v", lo.Keys(untainted))
	return 0
}

const (
	spotPods = 8
	spotBoot = 90 * time.Second
	spotStop = 20 * time.Second
)

// spotLoss is one way to meet the loss of all spot.
type spotLoss struct {
	*scenario
	name             string
	notice, headroom bool
	doomed           []string
	podSeconds       float64
}

// BenchmarkLosingAllSpot adds up the time for which pods are missing, in three labs side by side.
func BenchmarkLosingAllSpot(b *testing.B) {
	ways := []*spotLoss{{name: "no-notice"}, {name: "notice", notice: true}, {name: "headroom", notice: true, headroom: true}}
	if labs.Size() < len(ways) {
		b.Fatalf("set %s to at least %d", lab.PoolSizeVariable, len(ways))
	}
	config := lab.Config{Set: []string{"settings.featureGates.capacityBuffer=true"}, NoController: true}
	for _, way := range ways {
		way.scenario = stock(b, config)
	}
	for b.Loop() {
		for _, way := range ways {
			way.must(way.Reset(way.ctx, config))
			way.setUp()
		}
		for _, way := range ways {
			way.exhaust(ocisim.Pool{CapacityType: ocisim.Spot})
			way.doomed = way.preempt(ocisim.Preemption{Notice: lo.Ternary(way.notice, ocisim.DefaultNotice, 0), LoseEvent: !way.notice})
		}
		began := time.Now()
		for last, safe := began, 0; safe < len(ways); time.Sleep(250 * time.Millisecond) {
			interval := time.Since(last)
			last, safe = last.Add(interval), lo.CountBy(ways, func(way *spotLoss) bool { return way.sample(interval) })
			if time.Since(began) > 3*patience {
				b.Fatalf("only %d of the workloads have recovered", safe)
			}
		}
	}
	for _, way := range ways {
		b.ReportMetric(way.podSeconds/float64(b.N), way.name+"-pod-s")
	}
}

func (l *spotLoss) setUp() {
	l.restart()
	l.nodeClass("default")
	// Small nodes spread the pods, as in a real fleet.
	l.nodePool(pool{requirements: []karpv1.NodeSelectorRequirementWithMinValues{in(v1alpha1.LabelInstanceOCPUs, "1", "2")}})
	l.allHave(l.run(workload{replicas: spotPods, cpu: "1500m", memory: "1Gi", packed: true, edit: stopAfter(spotStop)}), karpv1.CapacityTypeLabelKey, "spot")
	l.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: app}, spec: {maxUnavailable: 25%, selector: {matchLabels: {app: app}}}}`)
	if l.headroom {
		l.example("warm-headroom.yaml")
		_, err := l.Kubectl(l.ctx, "patch", "capacitybuffer", "headroom", "--type=merge", "--patch", fmt.Sprintf(`{"spec": {"replicas": %d}}`, spotPods))
		l.must(err)
		l.eventually(l.roomOnDemand(spotPods))
	}
	l.Sim.SetBoot(spotBoot)
}

// sample counts the pods that are not ready on a live instance, and reports whether all have reached safety.
func (l *spotLoss) sample(interval time.Duration) bool {
	working := l.workingNodes("app")
	l.podSeconds += float64(max(0, spotPods-len(working))) * interval.Seconds()
	return lo.CountBy(working, func(node corev1.Node) bool { return !slices.Contains(l.doomed, node.Spec.ProviderID) }) >= spotPods
}
