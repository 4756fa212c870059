package coreadapter

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	cachetesting "k8s.io/client-go/tools/cache/testing"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestTheCacheHoldsNoManagedFields(t *testing.T) {
	source := cachetesting.NewFakeControllerSource()
	source.Add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node", ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "kubelet"}}}})
	nodes := toolscache.NewSharedIndexInformer(source, &corev1.Node{}, 0, nil)
	informers := &informertest.FakeInformers{
		InformersByGVK: map[schema.GroupVersionKind]toolscache.SharedIndexInformer{corev1.SchemeGroupVersion.WithKind("Node"): nodes},
	}
	if err := DropManagedFields(t.Context(), informers); err != nil {
		t.Fatal(err)
	}
	go nodes.RunWithContext(t.Context())
	toolscache.WaitForCacheSync(t.Context().Done(), nodes.HasSynced)
	if held := nodes.GetStore().List()[0].(*corev1.Node).ManagedFields; held != nil {
		t.Errorf("the cache holds %v", held)
	}
}

// opaqueInformers hands out informers that cannot be given a transform.
type opaqueInformers struct{ cache.Informers }

func (opaqueInformers) GetInformer(context.Context, client.Object, ...cache.InformerGetOption) (cache.Informer, error) {
	return struct{ cache.Informer }{}, nil
}

func TestCacheOfAnotherKindIsRefused(t *testing.T) {
	if err := DropManagedFields(t.Context(), opaqueInformers{}); !errors.Is(err, ErrChanged) {
		t.Errorf("got %v", err)
	}
}
