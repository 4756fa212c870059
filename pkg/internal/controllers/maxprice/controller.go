// Package maxprice tells a pending pod when a NodeClass's maxHourlyPrice is what keeps it from getting a node. Core's own
// event says only that no instance type has an offering.
package maxprice

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
)

// interval is the pace at which core tries again for pods that it could not schedule.
const interval = 10 * time.Second

// Controller looks at the pending pods for as long as any NodeClass has a maxHourlyPrice.
type Controller struct {
	Kube     client.Reader
	Recorder events.Recorder
	Classes  *resolve.Store
	Chooser  *placement.Chooser
}

// Register implements controller.Controller.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return loop.Add(m, "maxprice", interval, c.Report)
}

// Report gives an event to each pending pod that only an offering over the limit would hold.
func (c *Controller) Report(ctx context.Context) error {
	if !slices.ContainsFunc(c.Classes.All(), func(class *resolve.Class) bool { return class.MaxPrice > 0 }) {
		return nil
	}
	var pools karpv1.NodePoolList
	if err := c.Kube.List(ctx, &pools); err != nil {
		return fmt.Errorf("listing NodePools: %w", err)
	}
	var pods corev1.PodList
	if err := c.Kube.List(ctx, &pods, client.MatchingFields{"spec.nodeName": ""}, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing pending pods: %w", err)
	}
	pending := lo.Filter(lo.ToSlicePtr(pods.Items), func(pod *corev1.Pod, _ int) bool { return podutils.IsProvisionable(pod) })
	for _, alike := range lo.PartitionBy(pending, templateOf) {
		message, err := c.explain(ctx, alike[0], pools.Items)
		if err != nil {
			return err
		}
		for _, pod := range lo.Ternary(message == "", nil, alike) {
			c.Recorder.Publish(events.Event{
				InvolvedObject: pod, Type: corev1.EventTypeWarning, Reason: string(instancetype.OverMaxPrice), Message: message, DedupeValues: []string{string(pod.UID)},
			})
		}
	}
	return nil
}

// templateOf is the same for the replicas of a ReplicaSet or a Job, which need the same nodes.
func templateOf(pod *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && (owner.Kind == "ReplicaSet" || owner.Kind == "Job") {
		return owner.UID
	}
	return pod.UID
}

// explain returns "" if some NodePool can launch a node for the pod, or if none could at any price.
func (c *Controller) explain(ctx context.Context, pod *corev1.Pod, pools []karpv1.NodePool) (string, error) {
	var message string
	var cheapest *placement.PricedOffering
	for i := range pools {
		pool := &pools[i]
		ref := lo.FromPtr(pool.Spec.Template.Spec.NodeClassRef)
		class := c.Classes.Get(ref.Name)
		if ref.Group != v1alpha1.Group || class == nil || pool.Spec.Replicas != nil {
			continue
		}
		prospect, err := c.Chooser.ProspectOf(ctx, pod, pool, class)
		if prospect.Available || err != nil {
			return "", err
		}
		if o := prospect.TooDear; o != nil && (cheapest == nil || o.Price < cheapest.Price) {
			cheapest, message = o, fmt.Sprintf(
				"No node within the maxHourlyPrice of OCINodeClass %s, $%s, can be launched for this pod. The cheapest above it in NodePool %s is %s %s, at $%.6g an hour. Raise maxHourlyPrice, or lower the pod's requests.",
				class.Name, class.Spec.MaxHourlyPrice, pool.Name, o.CapacityType, o.InstanceType, o.Price)
			if !o.Priced {
				message = fmt.Sprintf("The price of %s is not known, so the maxHourlyPrice of OCINodeClass %s rules it out for this pod. Remove maxHourlyPrice, or allow other shapes in NodePool %s.",
					o.InstanceType, class.Name, pool.Name)
			}
		}
	}
	return message, nil
}
