package testbed

import (
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// AddNode returns a working node that the node controller has seen.
func (f *Fixture) AddNode() (*karpv1.NodeClaim, *corev1.Node) {
	claim, _ := f.Launch("1")
	node := f.Join(claim)
	f.ReconcileNode(node)
	return claim, node
}

// Remove deletes objects, and leaves the given copies as they are.
func (f *Fixture) Remove(objects ...client.Object) {
	for _, object := range objects {
		f.Must(f.Kube.Delete(f.t.Context(), object.DeepCopyObject().(client.Object)))
	}
}

// Edit reads an object, changes it and stores it.
func (f *Fixture) Edit(object client.Object, change func()) {
	f.Must(f.Kube.Get(f.t.Context(), client.ObjectKeyFromObject(object), object))
	change()
	f.Must(f.Kube.Update(f.t.Context(), object))
}

// Poll makes a round after each of a number of pauses, of which each outlasts the lag of OCI's lists.
func (f *Fixture) Poll(rounds int) {
	f.t.Helper()
	for range rounds {
		f.Must(f.TryPoll())
	}
}

// TryPoll makes one such round, and returns its error.
func (f *Fixture) TryPoll() error {
	f.Time.Skip(f.Timing.ListLag + f.Timing.PollInterval)
	return f.Liveness.Poll(f.t.Context())
}

// Draining reports whether a Node is being deleted, and updates the given copy.
func (f *Fixture) Draining(node *corev1.Node) bool {
	f.Must(f.Kube.Get(f.t.Context(), client.ObjectKeyFromObject(node), node))
	return node.DeletionTimestamp != nil
}

// FinishDrain removes a Node as core does once its pods have gone.
func (f *Fixture) FinishDrain(node *corev1.Node) {
	f.Edit(node, func() { controllerutil.RemoveFinalizer(node, karpv1.TerminationFinalizer) })
}

// WantTerminations ends the test unless the provider has terminated so many instances.
func (f *Fixture) WantTerminations(want int) {
	f.t.Helper()
	if got := lo.CountBy(f.Sim.State().Instances, func(i ocisim.Instance) bool { return i.TerminatedBy == ocisim.ByAPI }); got != want {
		f.t.Fatalf("%d instances were terminated, want %d", got, want)
	}
}

// WantEvent ends the test unless an event with the reason has the words.
func (f *Fixture) WantEvent(reason, words string) {
	f.t.Helper()
	if messages := f.Events(reason); !strings.Contains(strings.Join(messages, "\n"), words) {
		f.t.Fatalf("no %s event says %q among %q", reason, words, messages)
	}
}
