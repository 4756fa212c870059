package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// change is one version of an object. If gone is set, it was deleted or no longer matches the recording's selector.
type change[T client.Object] struct {
	object T
	gone   bool
	seen   time.Time
}

// recording has every version of the objects of one kind. A state that passes, such as a node being drained, is
// looked for here: on a busy machine it can begin and end between two polls.
type recording[T client.Object] struct {
	s *scenario
	// emptyList is of the objects' kind.
	emptyList client.ObjectList
	selector  labels.Selector
	// initial is how many of the changes are the objects that were there at the start.
	initial int

	mu  sync.Mutex
	all []change[T]
	// present has the resource version of each object that is not gone.
	present map[types.UID]int64
	ended   bool
}

// recordAll starts a recording of the objects that match a label selector, which may be empty.
func recordAll[T client.Object](s *scenario, emptyList client.ObjectList, selector string) *recording[T] {
	s.t.Helper()
	r := &recording[T]{s: s, emptyList: emptyList, selector: lo.Must(labels.Parse(selector)), present: map[types.UID]int64{}}
	objects, version := r.list()
	for _, object := range objects {
		r.add(object, false)
	}
	r.initial = len(objects)

	watcher, err := client.NewWithWatch(s.REST, client.Options{})
	s.must(err)
	// A busy API server drops watches. This one resumes where it was, and so misses nothing.
	w, err := watchtools.NewRetryWatcherWithContext(s.ctx, fmt.Sprint(version), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return watcher.Watch(ctx, emptyList, &client.ListOptions{Raw: &options, LabelSelector: r.selector})
		},
	})
	s.must(err)
	s.t.Cleanup(w.Stop)
	go func() {
		for event := range w.ResultChan() {
			if object, ok := event.Object.(T); ok {
				r.add(object, event.Type == watch.Deleted)
			}
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.ended = true
	}()
	return r
}

func resourceVersion(of interface{ GetResourceVersion() string }) int64 {
	return lo.Must(strconv.ParseInt(of.GetResourceVersion(), 10, 64))
}

func (r *recording[T]) list() (objects []T, version int64) {
	r.s.t.Helper()
	list := r.emptyList.DeepCopyObject().(client.ObjectList)
	r.s.must(r.s.Client.List(r.s.ctx, list, client.MatchingLabelsSelector{Selector: r.selector}))
	return lo.Map(lo.Must(meta.ExtractList(list)), func(o runtime.Object, _ int) T { return o.(T) }), resourceVersion(list)
}

func (r *recording[T]) add(object T, gone bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.all = append(r.all, change[T]{object, gone, time.Now()})
	if r.present[object.GetUID()] = resourceVersion(object); gone {
		delete(r.present, object.GetUID())
	}
}

// changes waits for the watch to catch up, so that the result has whatever the test has already seen by other means.
func (r *recording[T]) changes() (all []change[T]) {
	r.s.t.Helper()
	objects, version := r.list()
	listed := lo.SliceToMap(objects, func(o T) (types.UID, int64) { return o.GetUID(), resourceVersion(o) })
	r.s.eventually(func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.ended {
			r.s.t.Fatalf("the watch of %T ended early", r.emptyList)
		}
		all = slices.Clone(r.all)
		latest := lo.Max(lo.Map(all, func(c change[T], _ int) int64 { return resourceVersion(c.object) }))
		return expect(latest >= version || maps.Equal(listed, r.present), "the watch of %T is behind", r.emptyList)
	})
	return all
}

// ever reports whether any version of any of the objects has had the property.
func (r *recording[T]) ever(property func(T) bool) bool {
	r.s.t.Helper()
	return slices.ContainsFunc(r.changes(), func(c change[T]) bool { return property(c.object) })
}

// tally is the range within which a count has stayed.
type tally struct{ fewest, most int }

// tally counts the objects that have the property, at the start and after each change.
func (r *recording[T]) tally(property func(T) bool) tally {
	r.s.t.Helper()
	has := map[types.UID]bool{}
	var t tally
	for i, c := range r.changes() {
		if has[c.object.GetUID()] = true; c.gone || !property(c.object) {
			delete(has, c.object.GetUID())
		}
		if i < r.initial {
			t.fewest = len(has)
		}
		t.fewest, t.most = min(t.fewest, len(has)), max(t.most, len(has))
	}
	return t
}
