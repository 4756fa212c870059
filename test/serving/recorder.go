package serving

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// instancePollInterval is how often a Recorder looks for instances that have died, since no pod changes when one does.
const instancePollInterval = 100 * time.Millisecond

// Recorder keeps a [Timeline] for each of some workloads. It counts at every change rather than at intervals, so
// it misses no dip however short.
type Recorder struct {
	liveNodes func() sets.Set[string]
	counter   counter

	mu      sync.Mutex
	objects map[cache.ObjectName]any
	// start is zero until the objects that already exist have been read.
	start     time.Time
	timelines []Timeline
}

// counter says how many of a workload's replicas serve, judging by all objects of the kind that is watched.
type counter func(w Workload, objects iter.Seq[any], liveNodes sets.Set[string]) int

func countPods(w Workload, pods iter.Seq[any], liveNodes sets.Set[string]) (serving int) {
	for object := range pods {
		if pod, ok := object.(*corev1.Pod); ok && w.Owns(pod) && Serves(pod, liveNodes) {
			serving++
		}
	}
	return serving
}

// Record starts to record workloads, each given with the number of replicas that it wants, until the context ends.
// In a lab, liveNodes calls [LiveNodes].
func Record(ctx context.Context, kube kubernetes.Interface, liveNodes func() sets.Set[string], replicas map[Workload]int) (*Recorder, error) {
	return record(ctx, coreinformers.NewPodInformer(kube, metav1.NamespaceAll, 0, nil), countPods, liveNodes, replicas)
}

func record(ctx context.Context, informer cache.SharedInformer, count counter, liveNodes func() sets.Set[string], replicas map[Workload]int) (*Recorder, error) {
	r := &Recorder{liveNodes: liveNodes, counter: count, objects: map[cache.ObjectName]any{}}
	for _, workload := range slices.SortedFunc(maps.Keys(replicas), Workload.Compare) {
		r.timelines = append(r.timelines, Timeline{Workload: workload, Replicas: replicas[workload]})
	}
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    r.store,
		UpdateFunc: func(_, object any) { r.store(object) },
		DeleteFunc: r.forget,
	})
	if err != nil {
		return nil, fmt.Errorf("watching the workloads: %w", err)
	}
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
		return nil, fmt.Errorf("reading the workloads: %w", context.Cause(ctx))
	}
	r.update(func() { r.start = time.Now() })
	go wait.Until(func() { r.update(func() {}) }, instancePollInterval, ctx.Done())
	return r, nil
}

// Timelines returns what has been recorded so far, ordered by [Workload.Compare].
func (r *Recorder) Timelines() []Timeline {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count()
	timelines, length := slices.Clone(r.timelines), time.Since(r.start)
	for i := range timelines {
		timelines[i].Changes, timelines[i].Length = slices.Clone(timelines[i].Changes), length
	}
	return timelines
}

func (r *Recorder) store(object any) {
	if name, err := cache.ObjectToName(object); err == nil {
		r.update(func() { r.objects[name] = object })
	}
}

func (r *Recorder) forget(object any) {
	if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
		r.update(func() { delete(r.objects, name) })
	}
}

// update makes a change under the lock, and counts again.
func (r *Recorder) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	if !r.start.IsZero() {
		r.count()
	}
}

func (r *Recorder) count() {
	live, now := r.liveNodes(), time.Since(r.start)
	for i := range r.timelines {
		timeline := &r.timelines[i]
		serving := r.counter(timeline.Workload, maps.Values(r.objects), live)
		switch n := len(timeline.Changes); {
		case n == 0:
			timeline.Changes = []Change{{Serving: serving}}
		case timeline.Changes[n-1].Serving != serving:
			timeline.Changes = append(timeline.Changes, Change{At: now, Serving: serving})
		}
	}
}
