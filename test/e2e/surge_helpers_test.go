package e2e

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

// startsWhenLet keeps a pod from becoming Ready until letStart, so that a test can stop a move half way.
const startsWhenLet = lab.StartAfter + ": 1h"

const noSurge = v1alpha1.AnnotationSurge + `: "false"`

// unspread lets a workload's pods share one node, so that a test knows how many nodes they need.
const unspread = "SPREAD_WORKLOADS=false"

func released(pod *corev1.Pod) bool { return pod.Annotations[v1alpha1.AnnotationReleased] != "" }

// onPool is the entry of a pod's spec that keeps it to one NodePool.
func onPool(name string) string { return "nodeSelector: {karpenter.sh/nodepool: " + name + "}" }

// addPools gives each name a NodeClass and an on-demand NodePool, whose nodes have four vCPUs.
func (s *scenario) addPools(names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.apply(nodeClassYAML(name, "flex: {ocpus: [2], memoryPerVCPU: [4]}"))
		s.createNodePool(pool{name: name, class: name, shapes: []string{e4}, capacityTypes: onDemandOnly})
	}
}

// letStart ends the wait of the pods that the apps have now, by leaving the mark that the lab's own timer would.
func (s *scenario) letStart(apps ...string) {
	s.t.Helper()
	for _, pod := range lo.FlatMap(apps, func(app string, _ int) []corev1.Pod { return s.pods(app) }) {
		if lab.Starting(&pod) {
			mark := fmt.Appendf(nil, `{"metadata": {"annotations": {"ocilab/started": %q}}}`, pod.UID)
			s.must(client.IgnoreNotFound(s.Client.Patch(s.ctx, &pod, client.RawPatch(types.MergePatchType, mark))))
		}
	}
}

// serveOrdinary deploys the workloads, each behind a Service, and returns once all of their pods are Ready.
func (s *scenario) serveOrdinary(workloads ...ordinary) {
	s.t.Helper()
	s.deployOrdinary(workloads...)
	for _, o := range workloads {
		s.apply(fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {selector: {app: %[1]s}, ports: [{port: 80}]}}", o.name))
	}
	for _, o := range workloads {
		s.eventually(func() error {
			// The others must take their time, since the controller learns from them how long a successor will need.
			if strings.Contains(o.annotations, startsWhenLet) {
				s.letStart(o.name)
			}
			ready := len(s.workingNodes(o.name))
			return expect(ready == o.replicas, "%d of %d pods of %s are ready", ready, o.replicas, o.name)
		})
	}
}

// recordEndpoints waits until the workloads have all of their ready endpoints, and counts those from then on. The
// result gives the fewest that a workload has had.
func (s *scenario) recordEndpoints(workloads ...ordinary) func(app string) int {
	s.t.Helper()
	sim := s.Sim
	recorder, err := serving.RecordEndpoints(s.ctx, s.Kube, func() sets.Set[string] { return serving.LiveNodes(sim) }, replicasOf(workloads))
	s.must(err)
	sinceFull := func(app string) serving.Timeline {
		timeline, _ := lo.Find(recorder.Timelines(), func(t serving.Timeline) bool { return t.Workload.Name == app })
		timeline.Changes = lo.DropWhile(timeline.Changes, func(c serving.Change) bool { return c.Serving < timeline.Replicas })
		return timeline
	}
	for _, o := range workloads {
		s.eventually(func() error { return expect(len(sinceFull(o.name).Changes) > 0, "%s lacks endpoints", o.name) })
	}
	return func(app string) int {
		s.t.Helper()
		timeline := sinceFull(app)
		if timeline.Fewest() < timeline.Replicas {
			s.t.Logf("the endpoints of %s: %v", app, timeline.Changes)
		}
		return timeline.Fewest()
	}
}

// awaitRelease waits until one of an app's pods has been released, and its successor has a node.
func (s *scenario) awaitRelease(app string) {
	s.t.Helper()
	s.eventually(func() error {
		pods := lo.ToSlicePtr(s.pods(app))
		return expect(slices.ContainsFunc(pods, released) && slices.ContainsFunc(pods, lab.Starting), "no successor of a pod of %s is starting", app)
	})
}

// noStrayPod holds while every pod has its controller, and none is marked as released.
func (s *scenario) noStrayPod() error {
	var pods corev1.PodList
	s.must(s.Client.List(s.ctx, &pods))
	strays := lo.FilterMap(pods.Items, func(pod corev1.Pod, _ int) (string, bool) {
		return pod.Name, released(&pod) || metav1.GetControllerOf(&pod) == nil
	})
	return expect(len(strays) == 0, "these pods are stray: %v", strays)
}

// awaitGone waits until the claims have gone, in any order, and meanwhile lets the apps' new pods start.
func (d *drainLab) awaitGone(claims []karpv1.NodeClaim, apps ...string) {
	d.t.Helper()
	for i := range claims {
		d.await(fmt.Sprintf("%d of %d claims have gone", i+1, len(claims)), func() bool {
			d.letStart(apps...)
			return lo.CountBy(claims, d.gone) > i
		})
	}
}

// madeIn counts the claims that a NodePool has had.
func (h *history) madeIn(nodePool string) int {
	h.s.t.Helper()
	return len(lo.Uniq(lo.FilterMap(h.changes(), func(c change[*karpv1.NodeClaim], _ int) (string, bool) {
		return c.object.Name, c.object.Labels[karpv1.NodePoolLabelKey] == nodePool
	})))
}

// atFullSize chooses between a real time and one that keeps a test short.
func atFullSize(real, short time.Duration) time.Duration { return lo.Ternary(*fullSize, real, short) }
