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
	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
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
	// ordinaryStart is the time that startsInFive gives a pod.
	ordinaryStart = 5 * time.Second
)

// spotLoss is one way to meet the loss of all spot.
type spotLoss struct {
	*scenario
	name             string
	notice, headroom bool
	// ordinary is 14 replicas with no PodDisruptionBudget, on the README's example. Otherwise there are 8 with one.
	ordinary bool
	boot     time.Duration
	doomed   []string
	timeline func() map[string]serving.Timeline
}

// BenchmarkLosingAllSpot adds up the time for which pods do not serve, in five labs side by side.
func BenchmarkLosingAllSpot(b *testing.B) {
	ways := []*spotLoss{
		{name: "no-notice", boot: spotBoot}, {name: "notice", notice: true, boot: spotBoot}, {name: "headroom", notice: true, headroom: true, boot: spotBoot},
		{name: "ordinary-60s", notice: true, ordinary: true, boot: 60 * time.Second}, {name: "ordinary-165s", notice: true, ordinary: true, boot: 165 * time.Second},
	}
	config := lab.Config{Set: []string{"settings.featureGates.capacityBuffer=true"}, NoController: true}
	b.Setenv(lab.PoolSizeVariable, fmt.Sprint(len(ways)))
	own := lo.Must(lab.NewPool())
	b.Cleanup(own.Close)
	for _, way := range ways {
		way.scenario = &scenario{Lab: own.Acquire(b, config), t: b, ctx: b.Context()}
	}
	for b.Loop() {
		for _, way := range ways {
			way.must(way.Reset(way.ctx, config))
			way.setUp()
		}
		for _, way := range ways {
			way.timeline = way.record(ordinary{replicas: way.replicas()})
			way.exhaust(allSpot)
			way.doomed = way.preempt(ocisim.Preemption{Notice: lo.Ternary(way.notice, ocisim.DefaultNotice, 0), LoseEvent: !way.notice})
		}
		// No pod is safe before the first boot has ended, and the last may take longer than one wait allows.
		time.Sleep(time.Minute)
		for _, way := range ways {
			way.awaitMoved("app", way.replicas(), way.doomed...)
		}
	}
	for _, way := range ways {
		timeline := way.timeline()["app"]
		b.ReportMetric(timeline.PodSecondsLost(), way.name+"-pod-s")
		b.ReportMetric(float64(timeline.Fewest()), way.name+"-fewest")
		// A pod is down from its last moment until a node has booted and its successor has started.
		if floor := way.boot + ordinaryStart + defaultGrace - ocisim.DefaultNotice; way.ordinary && floor > 0 {
			b.ReportMetric(floor.Seconds()*float64(way.replicas()), way.name+"-floor-pod-s")
		}
	}
}

func (l *spotLoss) replicas() int { return lo.Ternary(l.ordinary, 14, spotPods) }

func (l *spotLoss) setUp() {
	l.restart()
	defer l.Sim.SetBoot(l.boot)
	if l.ordinary {
		l.example("spot-with-fallback.yaml")
		l.runOrdinary(ordinary{annotations: startsInFive})
		return
	}
	l.nodeClass("default")
	l.nodePool(pool{requirements: []karpv1.NodeSelectorRequirementWithMinValues{in(v1alpha1.LabelInstanceOCPUs, "1", "2")}})
	l.allHave(l.run(workload{replicas: spotPods, cpu: "1500m", memory: "1Gi", packed: true, edit: stopAfter(spotStop)}), karpv1.CapacityTypeLabelKey, "spot")
	l.budget("app", "maxUnavailable: 25%")
	if l.headroom {
		l.example("warm-headroom.yaml")
		_, err := l.Kubectl(l.ctx, "patch", "capacitybuffer", "headroom", "--type=merge", "--patch", fmt.Sprintf(`{"spec": {"replicas": %d}}`, spotPods))
		l.must(err)
		l.eventually(l.roomOnDemand(spotPods))
	}
}
