package moves

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

func TestAMoveCostsOnePatchAndOnlyAPassingFailureIsTriedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		// from is the node of the pod's predecessor, and firstAnswer the API server's to the first patch.
		from        string
		phase       corev1.PodPhase
		firstAnswer error
		patches     int
		recorded    bool
	}{
		"a move":                   {"old", corev1.PodRunning, nil, 1, true},
		"a rollout":                {"staying", corev1.PodRunning, nil, 0, false},
		"a successor yet to start": {"old", corev1.PodPending, nil, 0, false},
		"an outage":                {"old", corev1.PodRunning, apierrors.NewServiceUnavailable("later"), 2, true},
		"an admission policy":      {"old", corev1.PodRunning, apierrors.NewForbidden(corev1.Resource("pods"), "next", errors.New("denied")), 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.claimChanged(evacuated("Underutilized"))
			s.evict(s.pod("ReplicaSet", "first", c.from))
			successor := s.pod("ReplicaSet", "next", "new")
			successor.Status.Phase = c.phase
			s.podAdded(successor)

			patches := 0
			kube := fake.NewClientBuilder().WithObjects(successor).WithInterceptorFuncs(interceptor.Funcs{
				Patch: func(ctx context.Context, kube client.WithWatch, o client.Object, patch client.Patch, opts ...client.PatchOption) error {
					if patches++; patches == 1 && c.firstAnswer != nil {
						return c.firstAnswer
					}
					return kube.Patch(ctx, o, patch, opts...)
				},
			}).Build()
			controller := &Controller{kube: kube, tracker: s.tracker}
			if _, err := controller.Reconcile(t.Context(), successor.DeepCopy()); !errors.Is(err, c.firstAnswer) {
				t.Errorf("want the error %v, got %v", c.firstAnswer, err)
			}
			_, again := controller.Reconcile(t.Context(), successor.DeepCopy())
			if err := errors.Join(again, kube.Get(t.Context(), client.ObjectKeyFromObject(successor), successor)); err != nil {
				t.Fatal(err)
			}
			if m, recorded := Of(successor); patches != c.patches || recorded != c.recorded || recorded && m.Pod != "first" {
				t.Errorf("%d patches recorded %+v", patches, m)
			}
		})
	}
}
