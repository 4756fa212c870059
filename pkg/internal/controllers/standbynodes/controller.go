// Package standbynodes keeps as many standby nodes as each NodePool needs, follows each from its launch until it is
// started or terminated, and reports whether a storm would be survived. designs/standby.md gives the reasons.
package standbynodes

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/standby"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
)

// Simulation places pods on new nodes alone, as core's provisioner would. It may change the pods.
type Simulation func(context.Context, []*corev1.Pod) (scheduling.Results, error)

// Controller polls. It is not safe for concurrent use.
type Controller struct {
	*standby.Keeper
	Classes   *resolve.Store
	Chooser   *placement.Chooser
	Reclaimer instance.Reclaimer
	Simulate  Simulation
	HasStream bool

	// histories are by NodeClass. After a restart their clocks start again, which only delays.
	histories map[types.UID]*history
	// yielded is when a standby node last made room under a service limit.
	yielded time.Time
}

// history is what earlier reviews of one NodeClass have seen.
type history struct {
	nextReview time.Time
	// trends are by the name of the NodePool.
	trends map[string]*trend
}

// round is one pass over one NodeClass.
type round struct {
	*Controller
	nodeClass *v1alpha1.OCINodeClass
	// class is the last good reading of it, or nil.
	class *resolve.Class
	// claims are those of the NodeClass, and nodePools are all of the provider's that are not being deleted.
	claims    []*karpv1.NodeClaim
	nodePools map[string]*karpv1.NodePool
}

// Register implements controller.Controller.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return loop.Add(m, "standby", min(c.Timing.BusyPollInterval, c.Timing.PollInterval), c.Poll)
}

// Poll moves each standby node on. Once in a poll interval it also reviews how many each NodePool needs.
func (c *Controller) Poll(ctx context.Context) error {
	var classes v1alpha1.OCINodeClassList
	if err := c.Kube.List(ctx, &classes); err != nil {
		return fmt.Errorf("listing OCINodeClasses: %w", err)
	}
	c.histories = lo.SliceToMap(classes.Items, func(class v1alpha1.OCINodeClass) (types.UID, *history) {
		return class.UID, lo.CoalesceOrEmpty(c.histories[class.UID], &history{})
	})
	return errors.Join(lo.Map(classes.Items, func(class v1alpha1.OCINodeClass, _ int) error {
		return client.IgnoreNotFound(c.pollClass(ctx, &class, c.histories[class.UID]))
	})...)
}

func (c *Controller) pollClass(ctx context.Context, cached *v1alpha1.OCINodeClass, h *history) error {
	due := !c.Clock.Now().Before(h.nextReview)
	if !due && !usesStandby(cached) {
		return nil
	}
	r, err := c.newRound(ctx, cached)
	if err != nil {
		return err
	}
	if err = r.follow(ctx); !due {
		return err
	}
	// The review must see what following has changed.
	r, readErr := c.newRound(ctx, cached)
	if readErr != nil {
		return errors.Join(err, readErr)
	}
	return errors.Join(err, r.review(ctx, h))
}

func usesStandby(class *v1alpha1.OCINodeClass) bool {
	return class.Spec.Standby.Enabled() || len(class.Status.StandbyNodes) > 0
}

func (c *Controller) newRound(ctx context.Context, cached *v1alpha1.OCINodeClass) (*round, error) {
	r := &round{Controller: c, nodeClass: cached, class: c.Classes.Get(cached.Name), nodePools: map[string]*karpv1.NodePool{}}
	if usesStandby(cached) {
		r.nodeClass = &v1alpha1.OCINodeClass{}
		if err := c.Live.Get(ctx, client.ObjectKeyFromObject(cached), r.nodeClass); err != nil {
			return nil, fmt.Errorf("reading OCINodeClass %s: %w", cached.Name, err)
		}
	}
	// The claims are read after the standby nodes, so that they include any that has taken one.
	claims, err := instance.Claims(ctx, c.Kube)
	if err != nil {
		return nil, err
	}
	r.claims = lo.Filter(claims, func(claim *karpv1.NodeClaim, _ int) bool { return claim.Spec.NodeClassRef.Name == cached.Name })
	var pools karpv1.NodePoolList
	if err := c.Kube.List(ctx, &pools); err != nil {
		return nil, fmt.Errorf("listing NodePools: %w", err)
	}
	for _, pool := range lo.ToSlicePtr(pools.Items) {
		if ref := pool.Spec.Template.Spec.NodeClassRef; ref != nil && ref.Group == v1alpha1.Group && pool.DeletionTimestamp.IsZero() {
			r.nodePools[pool.Name] = pool
		}
	}
	return r, nil
}

// whyUnwanted says why a NodePool is to have no standby node of this NodeClass, or "" if it may.
func (r *round) whyUnwanted(nodePool string) string {
	switch pool := r.nodePools[nodePool]; {
	case !r.nodeClass.DeletionTimestamp.IsZero():
		return "its NodeClass is being deleted"
	case !r.nodeClass.Spec.Standby.Enabled():
		return "its NodeClass asks for none"
	case pool == nil || pool.Spec.Template.Spec.NodeClassRef.Name != r.nodeClass.Name:
		return "its NodePool is gone, or has another NodeClass"
	case !allowsOnDemand(pool):
		return "its NodePool does not allow on-demand"
	default:
		return ""
	}
}

func allowsOnDemand(pool *karpv1.NodePool) bool {
	return instancetype.ConstraintsOf(pool).Allows(karpv1.CapacityTypeOnDemand)
}
