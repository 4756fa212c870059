package cloudprovider

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/standby"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// Create launches an instance for the claim, falling back through zones, shapes and capacity types within its
// requirements. It starts a standby node instead, if one will do. It returns as soon as OCI accepts either. Calling it again
// for the same claim gives the same instance.
//
// If nothing can be launched it returns an insufficient-capacity error, and from then on GetInstanceTypes shows
// all that failed as unavailable.
func (c *CloudProvider) Create(ctx context.Context, claim *karpv1.NodeClaim) (*karpv1.NodeClaim, error) {
	defer c.watchdog.Watch("the launch of "+claim.Name, c.config.Timing.LaunchTimeout+2*c.config.Timing.RequestTimeout)()
	if running, tookOver, err := c.adopter.TakeOver(ctx, claim); tookOver || err != nil {
		return running, err
	}
	class, err := c.readyClass(ctx, claim.Spec.NodeClassRef.Name)
	if err != nil {
		return nil, err
	}
	plan, err := c.chooser.Plan(ctx, claim, class)
	if err != nil {
		return nil, err
	}
	system, err := instance.SystemNamespace(ctx, c.kube)
	if err != nil {
		return nil, err
	}
	order := launch.Order{
		UID: claim.UID, Name: claim.Name, ClusterUID: system.UID, Labels: claim.Labels, Taints: slices.Concat(claim.Spec.Taints, claim.Spec.StartupTaints),
		NodePool: lo.CoalesceOrEmpty(claim.Labels[karpv1.NodePoolLabelKey], claim.Annotations[v1alpha1.AnnotationTrialFor], standby.PreparedFor(claim)),
	}
	if record, ok := placement.RecordOf(claim); ok {
		order.Recorded = &record
	}
	if err := c.customize(ctx, claim, plan, &order); err != nil {
		return nil, err
	}
	if err := c.standby.Arrange(ctx, claim, plan, &order); err != nil {
		return nil, err
	}

	switch result := c.launcher.Launch(ctx, order, plan); result.Outcome {
	case launch.Launched:
		c.report(ctx, claim, result, plan)
		return launched(claim, result, plan), nil
	case launch.NoCapacity:
		c.standby.YieldToLaunch(ctx, claim, plan)
		return nil, core.NewInsufficientCapacityError(whyNothingLaunched(result, plan))
	case launch.ClassRejected:
		return nil, core.NewNodeClassNotReadyError(result.Err)
	case launch.Waiting:
		return nil, core.NewCreateError(result.Err, launch.ReasonWaiting, result.Err.Error())
	default:
		return nil, result.Err
	}
}

func (c *CloudProvider) readyClass(ctx context.Context, name string) (*resolve.Class, error) {
	var nodeClass v1alpha1.OCINodeClass
	err := c.kube.Get(ctx, client.ObjectKey{Name: name}, &nodeClass)
	if apierrors.IsNotFound(err) || err == nil && !nodeClass.DeletionTimestamp.IsZero() {
		return nil, core.NewNodeClassNotReadyError(fmt.Errorf("OCINodeClass %s does not exist, or is being deleted", name))
	}
	if err != nil {
		return nil, fmt.Errorf("reading OCINodeClass %s: %w", name, err)
	}
	if ready := nodeClass.StatusConditions().Get(status.ConditionReady); ready.IsFalse() && ready.ObservedGeneration == nodeClass.Generation {
		return nil, core.NewNodeClassNotReadyError(fmt.Errorf("OCINodeClass %s: %s", name, ready.Message))
	}
	class := c.classes.Await(ctx, name, nodeClass.Generation)
	if class == nil || class.UID != nodeClass.UID || class.Generation < nodeClass.Generation {
		return nil, core.NewNodeClassNotReadyError(fmt.Errorf("what OCINodeClass %s refers to has not been found: see its status", name))
	}
	return class, nil
}

func launched(claim *karpv1.NodeClaim, result launch.Result, plan *placement.Plan) *karpv1.NodeClaim {
	p := result.Placement
	out := claim.DeepCopy()
	out.Labels = lo.Assign(out.Labels, p.Labels())
	// Core copies a claim's labels to its node, and with the beta one that undoes the cloud controller manager's work.
	out.Labels[corev1.LabelInstanceType] = p.Entry.Name
	out.Labels[v1alpha1.LabelSpreadGroup] = plan.SpreadGroup(p)
	if faultDomain := lo.CoalesceOrEmpty(result.Instance.FaultDomain, p.FaultDomain); faultDomain != "" {
		out.Labels[v1alpha1.LabelFaultDomain] = faultDomain
	}
	out.Annotations = lo.Assign(out.Annotations, map[string]string{
		v1alpha1.AnnotationLaunch:               result.Record.Annotation(),
		v1alpha1.AnnotationLaunchReasons:        plan.Reasons(p, result.Record, result.Refusals()).Annotation(),
		v1alpha1.AnnotationNodeClassHash:        result.Record.ClassHash,
		v1alpha1.AnnotationNodeClassHashVersion: v1alpha1.HashVersion,
	})
	if result.Instance.WorkRequestID != "" {
		out.Annotations[v1alpha1.AnnotationWorkRequestID] = result.Instance.WorkRequestID
	}
	if p.Entry.Machine.Shape.Priced() {
		out.Annotations[v1alpha1.AnnotationHourlyPrice] = usd(p.Snapshot.Prices.Billed(p.Entry.Machine, p.Location.CapacityType))
		if price, missed := plan.MissedSpot(p); missed || result.InPlaceOfSpot {
			out.Annotations[v1alpha1.AnnotationFallbackFrom] = usd(price)
		}
	}
	out.Status.ProviderID, out.Status.ImageID = result.Instance.ID, result.Record.ImageID
	out.Status.Capacity, out.Status.Allocatable = p.Type.Capacity.DeepCopy(), p.Type.Allocatable().DeepCopy()
	return out
}

// usd rounds to a millionth, which hides the rounding of unit prices.
func usd(price float64) string {
	rounded := lo.Must(strconv.ParseFloat(strconv.FormatFloat(price, 'f', 6, 64), 64))
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
