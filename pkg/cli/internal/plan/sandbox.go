package plan

import (
	"context"
	"fmt"
	"maps"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/servicelimits"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drift"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// sandbox is a Kubernetes client and a CloudProvider for core's controllers, with which they can change nothing.
type sandbox struct {
	kube     *view
	provider *provider
	overlays *nodeoverlay.InstanceTypeStore
}

// newSandbox shows the objects as they are once the controllers have looked at them, with no offering in short supply.
func (p *planner) newSandbox(ctx context.Context, o objects) sandbox {
	builder := instancetype.NewBuilder(unavailable.NewCache(clock.RealClock{}, p.cloud.Timing), options.FromContext(ctx).FeatureGates.NodeOverlay)
	builder.SetPrices(p.cloud.Offerings.Prices())
	classes := map[string]*resolve.Class{}
	o.classes = maps.Clone(o.classes)
	for name, nodeClass := range o.classes {
		if class, err := p.lookUp(ctx, nodeClass); err == nil {
			classes[name], o.classes[name] = class, &v1alpha1.OCINodeClass{ObjectMeta: nodeClass.ObjectMeta, Spec: nodeClass.Spec}
		}
		claims := lo.Filter(lo.ToSlicePtr(o.claims), func(c *karpv1.NodeClaim, _ int) bool { return instance.IsOurs(c) && c.Spec.NodeClassRef.Name == name })
		builder.SetNodeSizes(name, placement.NodeSizes(claims), clock.RealClock{}.Now())
	}
	o.pools = lo.MapValues(o.pools, func(pool *karpv1.NodePool, _ string) *karpv1.NodePool {
		pool = pool.DeepCopy()
		pool.Annotations = lo.Assign(pool.Annotations, map[string]string{
			karpv1.NodePoolHashAnnotationKey: pool.Hash(), karpv1.NodePoolHashVersionAnnotationKey: karpv1.NodePoolHashVersion,
		})
		if pool.RuntimeValidate(ctx) == nil && classes[pool.Spec.Template.Spec.NodeClassRef.Name] != nil {
			pool.StatusConditions().SetTrue(karpv1.ConditionTypeValidationSucceeded)
			pool.StatusConditions().SetTrue(karpv1.ConditionTypeNodeClassReady)
		}
		return pool
	})
	s := sandbox{kube: &view{live: p.Kube, objects: o}, overlays: nodeoverlay.NewInstanceTypeStore()}
	s.provider = &provider{classes: classes, chooser: placement.NewChooser(s.kube, builder, s.overlays, &servicelimits.Tracker{})}
	return s
}

// view reads Karpenter's objects from memory, and all others from the cluster. It has no way to write: Client is nil.
type view struct {
	client.Client
	live client.Reader
	objects
}

func (v *view) Get(ctx context.Context, key client.ObjectKey, into client.Object, opts ...client.GetOption) error {
	pool, isPool := into.(*karpv1.NodePool)
	if !isPool || v.pools[key.Name] == nil {
		return v.live.Get(ctx, key, into, opts...)
	}
	v.pools[key.Name].DeepCopyInto(pool)
	return nil
}

// List gives all of Karpenter's objects of a kind, since no caller here selects among them.
func (v *view) List(ctx context.Context, into client.ObjectList, opts ...client.ListOption) error {
	switch into := into.(type) {
	case *karpv1.NodePoolList:
		into.Items = lo.MapToSlice(v.pools, func(_ string, pool *karpv1.NodePool) karpv1.NodePool { return *pool.DeepCopy() })
	case *v1alpha1.OCINodeClassList:
		into.Items = lo.MapToSlice(v.classes, func(_ string, class *v1alpha1.OCINodeClass) v1alpha1.OCINodeClass { return *class.DeepCopy() })
	case *corev1.EventList:
		// There are none, since they tell of the cluster as it is.
	case *karpv1.NodeClaimList:
		into.Items = append([]karpv1.NodeClaim{}, v.claims...)
	default:
		return v.live.List(ctx, into, opts...)
	}
	return nil
}

// Status discards what core's controllers conclude. They have set it on the object that they were given.
func (*view) Status() client.SubResourceWriter { return discard{} }

type discard struct{ client.SubResourceWriter }

func (discard) Patch(context.Context, client.Object, client.Patch, ...client.SubResourcePatchOption) error {
	return nil
}

// provider answers core's questions. It has no way to launch or terminate: CloudProvider is nil.
type provider struct {
	cloudprovider.CloudProvider
	classes map[string]*resolve.Class
	chooser *placement.Chooser
}

func (*provider) GetSupportedNodeClasses() []status.Object {
	return []status.Object{&v1alpha1.OCINodeClass{}}
}

func (p *provider) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	class := p.classes[pool.Spec.Template.Spec.NodeClassRef.Name]
	if class == nil || bootstrap.CheckPool(pool) != nil {
		return nil, notReady(poolKind, pool.Name)
	}
	return p.chooser.Offered(ctx, pool, class)
}

// IsDrifted gives the verdict that the real provider reaches once the canaries have proven a change.
func (p *provider) IsDrifted(_ context.Context, claim *karpv1.NodeClaim) (cloudprovider.DriftReason, error) {
	class := p.classes[claim.Spec.NodeClassRef.Name]
	if class == nil {
		return "", notReady(classKind, claim.Spec.NodeClassRef.Name)
	}
	return drift.Difference(claim, class), nil
}

// notReady is of the one kind of error after which core leaves a claim as drifted as it was, and carries on.
func notReady(kind, name string) error {
	return cloudprovider.NewNodeClaimNotFoundError(fmt.Errorf("%s %s is not ready", kind, name))
}
