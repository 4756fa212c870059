package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

const (
	poolKind  = "NodePool"
	classKind = "OCINodeClass"
)

// specified is a NodePool or an OCINodeClass, in the form in which its fields can be walked.
type specified = *unstructured.Unstructured

// objects are Karpenter's own, as they are or as they would be. They are shared, so copy one before changing it.
type objects struct {
	pools   map[string]*karpv1.NodePool
	classes map[string]*v1alpha1.OCINodeClass
	claims  []karpv1.NodeClaim
}

func readObjects(ctx context.Context, kube client.Reader) (objects, error) {
	var pools karpv1.NodePoolList
	var classes v1alpha1.OCINodeClassList
	var claims karpv1.NodeClaimList
	for _, list := range []client.ObjectList{&pools, &classes, &claims} {
		if err := kube.List(ctx, list); err != nil {
			return objects{}, fmt.Errorf("listing NodePools, OCINodeClasses and NodeClaims, which needs the chart to be installed: %w", err)
		}
	}
	return objects{
		pools:   lo.KeyBy(lo.ToSlicePtr(pools.Items), (*karpv1.NodePool).GetName),
		classes: lo.KeyBy(lo.ToSlicePtr(classes.Items), (*v1alpha1.OCINodeClass).GetName),
		claims:  claims.Items,
	}, nil
}

// with returns the objects with some that are added, or take the place of their namesakes.
func (o objects) with(all ...specified) (objects, error) {
	o.pools, o.classes = maps.Clone(o.pools), maps.Clone(o.classes)
	var errs []error
	for _, object := range all {
		typed, err := decode(object)
		switch errs = append(errs, err); typed := typed.(type) {
		case *karpv1.NodePool:
			o.pools[typed.Name] = typed
		case *v1alpha1.OCINodeClass:
			o.classes[typed.Name] = typed
		}
	}
	return o, errors.Join(errs...)
}

func decode(object specified) (client.Object, error) {
	typed := lo.Ternary[client.Object](object.GetKind() == poolKind, &karpv1.NodePool{}, &v1alpha1.OCINodeClass{})
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return nil, fmt.Errorf("%s %s has a value that the controller could not read: %w", object.GetKind(), object.GetName(), err)
	}
	return typed, nil
}
