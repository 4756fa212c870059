package coreadapter

import (
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	corestatic "sigs.k8s.io/karpenter/pkg/controllers/static/provisioning"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"
)

// RegisterStaticProvisioning runs a reconciler on the same changes as core's controller for static NodePools, and under
// its name. It calls going for each NodeClaim that is deleted.
func RegisterStaticProvisioning(m manager.Manager, provider cloudprovider.CloudProvider, r reconcile.ObjectReconciler[*karpv1.NodePool], going func(client.Object)) error {
	resized := predicate.Funcs{
		UpdateFunc: func(e event.UpdateEvent) bool {
			before, after := e.ObjectOld.(*karpv1.NodePool), e.ObjectNew.(*karpv1.NodePool)
			return corestatic.HasNodePoolReplicaOrStatusChanged(before, after)
		},
		DeleteFunc: func(event.DeleteEvent) bool { return false },
	}
	deleted := predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false },
		UpdateFunc: func(e event.UpdateEvent) bool {
			began := e.ObjectOld.GetDeletionTimestamp() == nil && e.ObjectNew.GetDeletionTimestamp() != nil
			if began {
				going(e.ObjectNew)
			}
			return began
		},
		DeleteFunc: func(e event.DeleteEvent) bool {
			going(e.Object)
			return true
		},
	}
	return ctrl.NewControllerManagedBy(m).Named("static.provisioning").
		For(&karpv1.NodePool{}, builder.WithPredicates(nodepoolutils.IsManagedPredicateFuncs(provider), nodepoolutils.IsStaticPredicateFuncs(), resized)).
		Watches(&karpv1.NodeClaim{}, nodepoolutils.NodeClaimEventHandler(nodepoolutils.WithClient(m.GetClient()), nodepoolutils.WithStaticOnly), builder.WithPredicates(deleted)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 10}).
		Complete(reconcile.AsReconciler(m.GetClient(), r))
}
