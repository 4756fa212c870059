package standbynodes

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drift"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/standby"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// preparePatience is how long a claim may take to become a Ready node. One that does not join at all is given up sooner.
const preparePatience = 30 * time.Minute

// preparing returns the claims that are on their way to becoming standby nodes, and are not recorded as such yet.
func (r *round) preparing() []*karpv1.NodeClaim {
	return slices.DeleteFunc(slices.Clone(r.claims), func(claim *karpv1.NodeClaim) bool {
		return standby.PreparedFor(claim) == "" || !claim.DeletionTimestamp.IsZero() ||
			slices.ContainsFunc(r.nodeClass.Status.StandbyNodes, func(node v1alpha1.StandbyNode) bool { return node.InstanceID == claim.Status.ProviderID })
	})
}

// followPreparing records a claim as a standby node once it has settled, or deletes it if it cannot become one.
func (r *round) followPreparing(ctx context.Context, claim *karpv1.NodeClaim) error {
	used, err := r.HasRunPods(ctx, claim)
	if err != nil {
		return err
	}
	why := r.whyUnwanted(standby.PreparedFor(claim))
	switch {
	case why != "":
	case used:
		why = standby.ReasonUsed
	case r.Inventory.Last().Instances[claim.Status.ProviderID].State == oci.Stopped:
		why = "someone has stopped it"
	case r.class == nil:
		return nil
	case drift.Difference(claim, r.class) != "":
		why = "it differs from its NodeClass"
	case r.Clock.Since(claim.CreationTimestamp.Time) > preparePatience:
		why = fmt.Sprintf("it is not Ready after %s", preparePatience)
	default:
		return r.recordIfSettled(ctx, claim)
	}
	r.Publish(r.nodeClass, corev1.EventTypeNormal, "StandbyRemoved", fmt.Sprintf("NodeClaim %s does not become a standby node: %s.", claim.Name, why))
	return r.deleteClaim(ctx, claim)
}

// recordIfSettled leaves a Ready node running for one poll interval. cloud-init runs user data only once, and what
// follows the join must not be cut short.
func (r *round) recordIfSettled(ctx context.Context, claim *karpv1.NodeClaim) error {
	registered := claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeRegistered)
	record, recorded := placement.RecordOf(claim)
	if !registered.IsTrue() || !recorded {
		return nil
	}
	node, err := r.nodeOf(ctx, claim.Status.ProviderID)
	if node == nil {
		return err
	}
	if ready := nodeutils.GetCondition(node, corev1.NodeReady); ready.Status != corev1.ConditionTrue || r.Clock.Since(ready.LastTransitionTime.Time) < r.Timing.PollInterval {
		return nil
	}
	// The Node of an instance that someone has just stopped is still Ready.
	found, err := r.Inventory.Read(ctx, claim.Status.ProviderID)
	if err != nil || found.State != oci.Running {
		return err
	}
	// OCI may have chosen the fault domain, and the instance can start only there.
	record.FaultDomain = found.FaultDomain
	stopping := v1alpha1.StandbyNode{
		InstanceID: found.ID, NodePool: standby.PreparedFor(claim), InstanceType: record.InstanceType, Zone: record.Zone,
		State: v1alpha1.StandbyStopping, Since: metav1.NewTime(r.Clock.Now()), Launch: record.Annotation(),
		HourlyPrice: strconv.FormatFloat(catalog.StoppedPrice(r.class.Spec), 'f', 6, 64),
	}
	err = r.Update(ctx, r.nodeClass.Name, func(class *v1alpha1.OCINodeClass) {
		if !slices.ContainsFunc(class.Status.StandbyNodes, func(node v1alpha1.StandbyNode) bool { return node.InstanceID == found.ID }) {
			class.Status.StandbyNodes = append(class.Status.StandbyNodes, stopping)
		}
	})
	if err != nil {
		return err
	}
	return r.followStopping(ctx, stopping, claim)
}

func (r *round) deleteClaim(ctx context.Context, claim *karpv1.NodeClaim) error {
	if !claim.DeletionTimestamp.IsZero() {
		return nil
	}
	if err := r.Kube.Delete(ctx, claim.DeepCopy(), client.Preconditions{UID: &claim.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting NodeClaim %s: %w", claim.Name, err)
	}
	return nil
}

// nodeOf returns nil if the instance has no Node.
func (r *round) nodeOf(ctx context.Context, instanceID string) (*corev1.Node, error) {
	var nodes corev1.NodeList
	if err := r.Kube.List(ctx, &nodes, client.MatchingFields{"spec.providerID": instanceID}); err != nil {
		return nil, fmt.Errorf("listing Nodes: %w", err)
	}
	if len(nodes.Items) == 0 {
		return nil, nil
	}
	return &nodes.Items[0], nil
}
