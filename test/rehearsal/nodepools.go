package rehearsal

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

// Example is the file of the checkout whose NodePool is used when neither the manifests nor the lab have one.
const Example = "examples/spot-with-fallback.yaml"

// ensureNodePool applies the example if the lab, with the user's objects applied, has no NodePool.
func (r *run) ensureNodePool(ctx context.Context) error {
	if slices.ContainsFunc(r.plan.Manifests, func(o *unstructured.Unstructured) bool { return o.GetKind() == "NodePool" }) {
		return nil
	}
	var pools karpv1.NodePoolList
	if err := r.lab.Client.List(ctx, &pools); err != nil {
		return fmt.Errorf("listing NodePools: %w", err)
	}
	if len(pools.Items) > 0 {
		names := lo.Map(pools.Items, func(pool karpv1.NodePool, _ int) string { return pool.Name })
		r.note("The manifests hold no NodePool, so the lab's are used: %s.", strings.Join(names, ", "))
		return nil
	}
	r.note("The manifests hold no NodePool, so that of %s is used.", Example)
	example, err := ReadExample(Example)
	if err != nil {
		return fmt.Errorf("reading %s: %w; give a NodePool and an OCINodeClass with -f", Example, err)
	}
	for _, object := range example {
		// The user may have given an OCINodeClass of the example's name, which must not be overwritten.
		err := r.lab.Client.Get(ctx, client.ObjectKeyFromObject(object), object.DeepCopy())
		if apierrors.IsNotFound(err) {
			err = r.lab.ApplyObject(ctx, object)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ReadExample reads a file of the checkout.
func ReadExample(name string) (Manifests, error) {
	root, err := lab.Root()
	if err != nil {
		return nil, err
	}
	file, err := os.Open(filepath.Join(root, name))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	return ReadManifests(file)
}

// awaitNodePools waits until Karpenter will use every NodePool, since pods that come earlier might land in the wrong
// one. It gives up on a NodePool that stays unusable, and fails if that leaves none.
func (r *run) awaitNodePools(ctx context.Context) error {
	start := time.Now()
	return poll(ctx, func() (bool, error) {
		var pools karpv1.NodePoolList
		if err := r.lab.Client.List(ctx, &pools); err != nil {
			return false, fmt.Errorf("listing NodePools: %w", err)
		}
		unready := lo.Reject(pools.Items, func(pool karpv1.NodePool, _ int) bool { return pool.StatusConditions().Root().IsTrue() })
		undecided := lo.SomeBy(unready, func(pool karpv1.NodePool) bool { return pool.StatusConditions().Root().IsUnknown() })
		if waited := time.Since(start); len(unready) > 0 && (waited < refusalPatience || undecided && waited < silencePatience) {
			return false, nil
		}
		problems := lo.Map(unready, func(pool karpv1.NodePool, _ int) string {
			return fmt.Sprintf("NodePool %s is not ready: %s", pool.Name, r.whyUnready(ctx, &pool))
		})
		if len(unready) == len(pools.Items) {
			return false, fmt.Errorf("the workloads' pods can never run, because no NodePool is usable:\n  %s", strings.Join(problems, "\n  "))
		}
		for _, problem := range problems {
			r.note("%s", problem)
		}
		return true, nil
	})
}

func (r *run) whyUnready(ctx context.Context, pool *karpv1.NodePool) string {
	reference := pool.Spec.Template.Spec.NodeClassRef
	if reference.Group != v1alpha1.Group {
		return fmt.Sprintf("its nodeClassRef is of the group %s. Point it at an OCINodeClass of %s.", reference.Group, v1alpha1.Group)
	}
	var class v1alpha1.OCINodeClass
	if err := r.lab.Client.Get(ctx, client.ObjectKey{Name: reference.Name}, &class); err != nil {
		return fmt.Sprintf("%v. Give its OCINodeClass with -f.", err)
	}
	if ready := class.StatusConditions().Root(); !ready.IsTrue() {
		return fmt.Sprintf("its OCINodeClass %s says %q. The lab's subnets and security groups are named workers and pods.", class.Name, ready.Message)
	}
	return pool.StatusConditions().Root().Message
}
