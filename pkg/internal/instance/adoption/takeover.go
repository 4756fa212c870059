package adoption

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/events"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
)

// TakeOver is asked before each launch. If the claim is a restored or adopted one whose node still runs, it returns
// what the launch would have, and true. It calls nothing at OCI for such a claim, since all provisioning waits for it.
func (a Adopter) TakeOver(ctx context.Context, claim *karpv1.NodeClaim) (*karpv1.NodeClaim, bool, error) {
	var nodes corev1.NodeList
	if err := a.Kube.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, false, fmt.Errorf("listing Nodes: %w", err)
	}
	for i := range nodes.Items {
		switch node := &nodes.Items[i]; {
		case Awaits(claim, node):
			running, err := a.takeOver(ctx, claim, node.DeepCopy())
			return running, err == nil, err
		case sameLaunch(claim, node):
			return nil, false, notNeeded(fmt.Sprintf("it is a copy of the NodeClaim of node %s", node.Name))
		}
	}
	if claim.Annotations[v1alpha1.AnnotationAdoptedAt] != "" {
		return nil, false, notNeeded("the node that it adopted is gone")
	}
	return nil, false, a.refuseSurplus(ctx, claim)
}

// notNeeded makes core delete a claim. The claim has no provider ID yet, so no node or instance goes with it.
func notNeeded(why string) error {
	return cloudprovider.NewInsufficientCapacityError(errors.New("nothing is launched for this NodeClaim, because " + why))
}

// Awaits reports whether the claim is the Node's own, and has yet to be told of its instance.
func Awaits(claim *karpv1.NodeClaim, node *corev1.Node) bool {
	name := node.Annotations[v1alpha1.AnnotationNodeClaimName]
	switch {
	case claim.Status.ProviderID != "" || !HadClaim(node) || name != "" && name != claim.Name:
		return false
	case sameLaunch(claim, node):
		return true
	default:
		// A claim that was backed up before its launch has only its name to go by.
		return name != "" && node.DeletionTimestamp.IsZero() && claim.Spec.NodeClassRef.Name == node.Labels[v1alpha1.LabelNodeClass]
	}
}

// sameLaunch compares launch records. One holds its time to the nanosecond, so it tells launches apart as a UID would.
func sameLaunch(claim *karpv1.NodeClaim, node *corev1.Node) bool {
	return HadClaim(node) && claim.Annotations[v1alpha1.AnnotationLaunch] == node.Annotations[v1alpha1.AnnotationLaunch]
}

func (a Adopter) takeOver(ctx context.Context, claim *karpv1.NodeClaim, node *corev1.Node) (*karpv1.NodeClaim, error) {
	owners, err := instance.Claims(ctx, a.Kube, nodeclaimutils.ForProviderID(node.Spec.ProviderID))
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(owners, func(owner *karpv1.NodeClaim) bool { return owner.Name != claim.Name }) {
		return nil, notNeeded(fmt.Sprintf("its node %s has another NodeClaim", node.Name))
	}
	if err := a.rejoinNodePool(ctx, claim); err != nil {
		return nil, err
	}
	if stored := node.DeepCopy(); node.Labels[karpv1.NodeDoNotSyncTaintsLabelKey] != "true" {
		keepTaints(node)
		if err := a.Kube.Patch(ctx, node, client.MergeFrom(stored)); err != nil {
			return nil, fmt.Errorf("preparing node %s for its adoption: %w", node.Name, err)
		}
	}

	record, _ := instance.LaunchOf(node)
	remembered, out := recall(node, record), claim.DeepCopy()
	out.Labels = lo.Assign(remembered.Labels, out.Labels)
	// Without spread-since the node would count as newly launched, and its pods could be moved to spread them.
	out.Annotations = lo.Assign(map[string]string{v1alpha1.AnnotationAdoptedAt: a.now(), v1alpha1.AnnotationSpreadSince: a.now()}, out.Annotations, remembered.Annotations)
	out.Status.ProviderID, out.Status.ImageID = node.Spec.ProviderID, record.ImageID
	out.Status.Capacity, out.Status.Allocatable = node.Status.Capacity, node.Status.Allocatable
	metrics.Adoptions.Inc()
	a.Recorder.Publish(events.Event{
		InvolvedObject: claim, Type: corev1.EventTypeNormal, Reason: "Adopted", DedupeValues: []string{string(claim.UID)},
		Message: fmt.Sprintf("Took over the running node %s, whose NodeClaim was lost or restored. Nothing was launched.", node.Name),
	})
	return out, nil
}

// rejoinNodePool makes the present NodePool the owner of a restored claim. Some backup tools drop the owner, so that
// deleting the NodePool would leave the node. Others keep the UID of a NodePool that is no more, so that Kubernetes
// deletes the claim, and core then drains the node.
func (a Adopter) rejoinNodePool(ctx context.Context, claim *karpv1.NodeClaim) error {
	name := claim.Labels[karpv1.NodePoolLabelKey]
	if name == "" {
		return nil
	}
	others := lo.Reject(claim.OwnerReferences, func(owner metav1.OwnerReference, _ int) bool { return owner.Kind == "NodePool" })
	pool, err := a.nodePool(ctx, name)
	switch gone := errors.Is(err, ErrNotAdoptable); {
	case gone && len(others) == len(claim.OwnerReferences):
		return nil
	case gone:
		return notNeeded(fmt.Sprintf("its NodePool %s is gone", name))
	case err != nil || slices.ContainsFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == pool.UID }):
		return err
	}
	owned := claim.DeepCopy()
	owned.OwnerReferences = append(slices.Clone(others), ownerReference(pool))
	// The lock keeps a claim that Kubernetes has just deleted from taking the node with it.
	if err := a.Kube.Patch(ctx, owned, client.MergeFromWithOptions(claim, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("making NodePool %s the owner of the restored NodeClaim: %w", name, err)
	}
	return nil
}
