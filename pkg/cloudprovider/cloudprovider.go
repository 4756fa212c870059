// Package cloudprovider implements Karpenter's CloudProvider for Oracle Cloud Infrastructure.
//
// A CloudProvider depends on the provider's controllers, which keep its view of OCI current. So get one from
// operator.Attach or operator.New, decorate it if you like, and pass the result to that Operator's Controllers or Start.
package cloudprovider

import (
	"context"
	"errors"
	"fmt"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/adoption"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/standby"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/watchdog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// CloudProvider launches and terminates OCI instances for NodeClaims. It is safe for concurrent use.
type CloudProvider struct {
	// kube reads from the informers' cache.
	kube     client.Client
	recorder events.Recorder
	config   *settings.Settings
	hooks    *hooks.Hooks

	classes     *resolve.Store
	unavailable *unavailable.Cache
	chooser     *placement.Chooser
	launcher    *launch.Launcher
	inventory   *instance.Inventory
	adopter     *adoption.Adopter
	standby     *standby.Keeper
	watchdog    *watchdog.Watchdog
	advisor     *advisory.Advisor
}

var _ core.CloudProvider = (*CloudProvider)(nil)

// New is for package operator, which alone can build its arguments. The provider shares the adopter's client, recorder
// and inventory.
func New(config settings.Settings, custom hooks.Hooks, classes *resolve.Store, cache *unavailable.Cache, chooser *placement.Chooser,
	launcher *launch.Launcher, adopter adoption.Adopter, keeper *standby.Keeper, stalls *watchdog.Watchdog,
) *CloudProvider {
	return &CloudProvider{
		kube: adopter.Kube, recorder: adopter.Recorder, config: &config, hooks: &custom,
		classes: classes, unavailable: cache, chooser: chooser, launcher: launcher, inventory: adopter.Inventory, adopter: &adopter,
		standby: keeper, watchdog: stalls, advisor: advisory.NewAdvisor(adopter.Kube, adopter.Clock, config.Timing),
	}
}

// Name returns "oci".
func (*CloudProvider) Name() string { return "oci" }

// GetSupportedNodeClasses returns the OCINodeClass.
func (*CloudProvider) GetSupportedNodeClasses() []status.Object {
	return []status.Object{&v1alpha1.OCINodeClass{}}
}

// GetInstanceTypes returns every shape and size that the NodePool's NodeClass offers, available or not. It answers
// from memory. The caller may reorder the slice, and must not change the types.
func (c *CloudProvider) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*core.InstanceType, error) {
	if pool == nil || pool.Spec.Template.Spec.NodeClassRef == nil {
		return nil, errors.New("instance types depend on the NodeClass: give a NodePool with a nodeClassRef")
	}
	// Otherwise core would make one claim after another, each of which Create must refuse.
	if err := bootstrap.CheckPool(pool); err != nil {
		return nil, fmt.Errorf("NodePool %s: %w", pool.Name, err)
	}
	class, err := c.class(ctx, pool.Spec.Template.Spec.NodeClassRef.Name)
	if err != nil {
		return nil, err
	}
	return c.chooser.Offered(ctx, pool, class)
}

// class returns the last good reading of a NodeClass, even if that is not ready now: its nodes still need prices.
func (c *CloudProvider) class(ctx context.Context, name string) (*resolve.Class, error) {
	var generation int64
	// Overlays are worked out when a NodeClass is edited and then not for hours, so they must see that edit's types.
	if coreadapter.AskedByOverlays(ctx) {
		var nodeClass v1alpha1.OCINodeClass
		if c.kube.Get(ctx, client.ObjectKey{Name: name}, &nodeClass) == nil {
			generation = nodeClass.Generation
		}
	}
	if class := c.classes.Await(ctx, name, generation); class != nil {
		return class, nil
	}
	err := core.NewNodeClassNotReadyError(fmt.Errorf("OCINodeClass %s is missing or has never been ready: see `kubectl describe ocinodeclass %s`", name, name))
	// The controller that marks claims as drifted also marks them as ready for consolidation. After any other kind of error
	// it backs off for up to a quarter of an hour, and an empty node would wait that long.
	if coreadapter.AskedByDriftCheck(ctx) {
		return nil, core.NewNodeClaimNotFoundError(err)
	}
	return nil, err
}

// Get returns the instance with the given provider ID. It answers not-found only when that is proven.
func (c *CloudProvider) Get(ctx context.Context, providerID string) (*karpv1.NodeClaim, error) {
	found, err := c.inventory.Get(ctx, providerID)
	if err != nil {
		return nil, notFoundIfGone(err)
	}
	return describe(found), nil
}

// List returns all of the cluster's instances, or an error: never a part of them.
func (c *CloudProvider) List(ctx context.Context) ([]*karpv1.NodeClaim, error) {
	live, err := c.inventory.Live(ctx)
	if err != nil {
		return nil, err
	}
	return lo.MapToSlice(live, func(_ string, found oci.Instance) *karpv1.NodeClaim { return describe(found) }), nil
}

// Delete terminates the claim's instance. An instance that is not provably the cluster's is left alone, and is not found.
// One that was launched to become a standby node is stopped instead.
func (c *CloudProvider) Delete(ctx context.Context, claim *karpv1.NodeClaim) error {
	if draining, err := c.adopter.DrainFirst(ctx, claim); draining || err != nil {
		return err
	}
	if kept, err := c.standby.StopInstead(ctx, claim); kept || err != nil {
		return notFoundIfGone(err)
	}
	err := c.inventory.Terminate(ctx, claim.Status.ProviderID)
	instance.ReportIfDenied(c.recorder, claim, claim.Status.ProviderID, err)
	return notFoundIfGone(err)
}

func notFoundIfGone(err error) error {
	if errors.Is(err, instance.ErrGone) {
		return core.NewNodeClaimNotFoundError(err)
	}
	return err
}

// describe gives what can be told of a claim from its instance alone.
func describe(found oci.Instance) *karpv1.NodeClaim {
	return &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name: found.Name, CreationTimestamp: metav1.NewTime(found.Created),
			Labels: lo.OmitByValues(map[string]string{
				karpv1.NodePoolLabelKey:     found.Tags[v1alpha1.TagNodePool],
				v1alpha1.LabelNodeClass:     found.Tags[v1alpha1.TagNodeClass],
				v1alpha1.LabelInstanceShape: found.Shape,
				corev1.LabelTopologyZone:    cluster.ZoneName(found.Domain),
				v1alpha1.LabelFaultDomain:   found.FaultDomain,
				karpv1.CapacityTypeLabelKey: found.CapacityType(),
			}, []string{""}),
		},
		Status: karpv1.NodeClaimStatus{ProviderID: found.ID, ImageID: found.ImageID},
	}
}
