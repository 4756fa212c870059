// Command library is a Karpenter distribution of your own: the OCI provider, a decoration of its CloudProvider and
// one more controller. The provider's chart deploys it like the stock controller.
package main

import (
	"context"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cloudprovider"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/operator"
)

func main() {
	ctx, op, err := operator.New()
	if err == nil {
		err = op.Start(ctx, costCenters{op.CloudProvider}, priceLabeler{op.Core.GetClient()})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// costCenters decorates the provider: it books each new node to a cost center.
type costCenters struct{ *cloudprovider.CloudProvider }

func (c costCenters) Create(ctx context.Context, claim *karpv1.NodeClaim) (*karpv1.NodeClaim, error) {
	created, err := c.CloudProvider.Create(ctx, claim)
	if err != nil {
		// Core acts on the kind of error, so return it as it is, or wrap it with %w.
		return nil, err
	}
	metav1.SetMetaDataLabel(&created.ObjectMeta, "example.com/cost-center", "cc-"+claim.Labels[karpv1.NodePoolLabelKey])
	return created, nil
}

// priceLabeler is a controller: it copies a node's price to a label, where a cost exporter can read it.
type priceLabeler struct{ kube client.Client }

func (p priceLabeler) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("pricelabeler").For(&corev1.Node{}).Complete(reconcile.AsReconciler(p.kube, p))
}

func (p priceLabeler) Reconcile(ctx context.Context, node *corev1.Node) (reconcile.Result, error) {
	const label = "example.com/hourly-price"
	price := node.Annotations[v1alpha1.AnnotationHourlyPrice]
	if node.Labels[label] == price {
		return reconcile.Result{}, nil
	}
	patch := client.MergeFrom(node.DeepCopy())
	metav1.SetMetaDataLabel(&node.ObjectMeta, label, price)
	return reconcile.Result{}, client.IgnoreNotFound(p.kube.Patch(ctx, node, patch))
}
