package coreadapter

import (
	"context"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// WithoutSelectors is a client for core's scheduler that keeps its default spread constraints from some workloads. Core
// applies them only to pods for which it finds a selector, in their owner or in a Service, so this hides those.
type WithoutSelectors struct {
	client.Client
	// Hides reports whether the pods with a selector are to go without.
	Hides func(ctx context.Context, namespace string, selector *metav1.LabelSelector) bool
}

// Get implements client.Reader.
func (c WithoutSelectors) Get(ctx context.Context, key client.ObjectKey, object client.Object, opts ...client.GetOption) error {
	if err := c.Client.Get(ctx, key, object, opts...); err != nil {
		return err
	}
	switch owner := object.(type) {
	case *appsv1.ReplicaSet:
		owner.Spec.Selector = lo.Ternary(c.Hides(ctx, key.Namespace, owner.Spec.Selector), nil, owner.Spec.Selector)
	case *appsv1.StatefulSet:
		owner.Spec.Selector = lo.Ternary(c.Hides(ctx, key.Namespace, owner.Spec.Selector), nil, owner.Spec.Selector)
	case *corev1.ReplicationController:
		owner.Spec.Selector = lo.Ternary(c.Hides(ctx, key.Namespace, metav1.SetAsLabelSelector(owner.Spec.Selector)), nil, owner.Spec.Selector)
	}
	return nil
}

// List implements client.Reader.
func (c WithoutSelectors) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	err := c.Client.List(ctx, list, opts...)
	if services, ok := list.(*corev1.ServiceList); ok && err == nil {
		services.Items = lo.Reject(services.Items, func(service corev1.Service, _ int) bool {
			return c.Hides(ctx, service.Namespace, metav1.SetAsLabelSelector(service.Spec.Selector))
		})
	}
	return err
}
