package e2e

import (
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// tally follows how many objects have a property, through every change and not by sampling.
type tally struct {
	mu           sync.Mutex
	fewest, most int
	broken       bool
}

func (d *scenario) tally(w watch.Interface, has map[string]bool, property func(client.Object) bool) func() *tally {
	t := &tally{fewest: len(has), most: len(has)}
	d.t.Cleanup(w.Stop)
	go func() {
		for event := range w.ResultChan() {
			object, ok := event.Object.(client.Object)
			if !ok {
				break
			}
			t.mu.Lock()
			if event.Type == watch.Deleted || !property(object) {
				delete(has, object.GetName())
			} else {
				has[object.GetName()] = true
			}
			t.fewest, t.most = min(t.fewest, len(has)), max(t.most, len(has))
			t.mu.Unlock()
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.broken = true
	}()
	return func() *tally {
		d.t.Helper()
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.broken {
			d.t.Fatal("the watch ended early")
		}
		return &tally{fewest: t.fewest, most: t.most}
	}
}

// tallyGoing counts the matching nodes that are being drained, evacuated or deleted. None may be at the start.
func (d *scenario) tallyGoing(selector string) func() *tally {
	d.t.Helper()
	w, err := d.Kube.CoreV1().Nodes().Watch(d.ctx, metav1.ListOptions{LabelSelector: selector})
	d.must(err)
	return d.tally(w, map[string]bool{}, func(o client.Object) bool {
		return !o.GetDeletionTimestamp().IsZero() || draining(*o.(*corev1.Node))
	})
}

// tallyServing counts an app's pods that are ready. All must be at the start.
func (d *drainLab) tallyServing(app string) func() *tally {
	d.t.Helper()
	w, err := d.Kube.CoreV1().Pods(metav1.NamespaceDefault).Watch(d.ctx, metav1.ListOptions{LabelSelector: "app=" + app})
	d.must(err)
	serving := lo.SliceToMap(d.pods(app), func(pod corev1.Pod) (string, bool) { return pod.Name, true })
	return d.tally(w, serving, func(o client.Object) bool { return podReady(*o.(*corev1.Pod)) })
}

// tallyWorking counts the matching nodes that are initialized and not being drained. The given ones are at the start.
func (d *drainLab) tallyWorking(selector string, claims []karpv1.NodeClaim) func() *tally {
	d.t.Helper()
	w, err := d.Kube.CoreV1().Nodes().Watch(d.ctx, metav1.ListOptions{LabelSelector: selector + "," + karpv1.NodeInitializedLabelKey})
	d.must(err)
	working := lo.SliceToMap(claims, func(claim karpv1.NodeClaim) (string, bool) { return claim.Status.NodeName, true })
	return d.tally(w, working, func(o client.Object) bool { return o.GetDeletionTimestamp().IsZero() })
}
