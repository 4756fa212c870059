// Package doctor checks an installation by reading only, and says how to fix what it finds. It runs the controller's
// own lookups, so the two cannot disagree on a NodeClass except through their permissions.
package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/policy"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/remote"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/iam"
)

// Planned are objects that have not been applied. Each takes the place of the cluster's of that name.
type Planned struct {
	// Namespace is where the chart will be installed, if it is not yet.
	Namespace string
	Classes   []v1alpha1.OCINodeClass
	Pools     []karpv1.NodePool
}

type doctor struct {
	in       *remote.Installation
	cloud    *remote.Lookups
	findings []*Finding
	// resolved holds the NodeClasses that can be launched from.
	resolved map[string]*resolve.Class
	limits   map[limit]reading
	sizes    *catalog.SizeBudget
	// freeAddresses has those of each subnet that could be read, by its ID.
	freeAddresses map[string]int
	// controller is how policy statements name the controller. plan is empty until the cluster has been read.
	controller iam.Subject
	plan       policy.Plan
}

// Run makes every check that the outcome of the earlier ones allows.
func Run(ctx context.Context, in *remote.Installation, planned Planned) []*Finding {
	d := &doctor{in: in, resolved: map[string]*resolve.Class{}, limits: map[limit]reading{}, freeAddresses: map[string]int{}}
	d.sizes = catalog.NewSizeBudget(in.MemoryLimitMiB())
	d.checkController(ctx)
	d.checkControllerNodes(ctx)
	d.nameController(planned.Namespace)
	classes, pools := d.objects(ctx, planned)
	info := d.checkCluster(ctx)
	if info != nil {
		d.planPolicy(ctx, classes)
		d.checkPermissions(ctx, info)
		d.checkStream(ctx, pools)
	}
	for i := range classes {
		if info != nil {
			d.checkClass(ctx, &classes[i])
		}
		d.checkConditions(&classes[i])
		d.checkStorm(&classes[i])
	}
	for i := range pools {
		d.checkPool(ctx, &pools[i], classes)
	}
	d.checkWaiting(ctx, info != nil)
	d.checkExposure(ctx)
	if info == nil {
		d.on("cloud", "").say(Unchecked, "permissions, subnets, images, service limits and the stream: fix the failure above first")
	} else {
		d.listUnchecked(info)
	}
	return d.findings
}

func (d *doctor) objects(ctx context.Context, planned Planned) ([]v1alpha1.OCINodeClass, []karpv1.NodePool) {
	var classes v1alpha1.OCINodeClassList
	var pools karpv1.NodePoolList
	for _, err := range []error{d.in.Kube.List(ctx, &classes), d.in.Kube.List(ctx, &pools)} {
		switch {
		case meta.IsNoMatchError(err) && d.in.Deployment != nil:
			d.on("crds", "").say(Failed, "%v: set crds.enabled, or apply the chart's files/crds", err)
		case err != nil && !meta.IsNoMatchError(err):
			d.on("crds", "").say(Failed, "%v: use a context that may list OCINodeClasses and NodePools", err)
		}
	}
	d.sizes.Observe(classes.Items)
	// Applying a file leaves the stored status as it is, and that says which images are in use already.
	stored := lo.KeyBy(classes.Items, func(c v1alpha1.OCINodeClass) string { return c.Name })
	for i := range planned.Classes {
		planned.Classes[i].Status.Images = stored[planned.Classes[i].Name].Status.Images
	}
	allClasses := lo.UniqBy(slices.Concat(planned.Classes, classes.Items), func(c v1alpha1.OCINodeClass) string { return c.Name })
	allPools := lo.UniqBy(slices.Concat(planned.Pools, pools.Items), func(p karpv1.NodePool) string { return p.Name })
	if len(allClasses) == 0 || len(allPools) == 0 {
		d.on("nodepool", "").say(Warning, "nothing is launched without an OCINodeClass and a NodePool: apply them, or check a file of them with -f")
	}
	return allClasses, allPools
}

// checkCluster returns nil if nothing more can be asked of OCI.
func (d *doctor) checkCluster(ctx context.Context) *cluster.Info {
	credentials := d.on("credentials", "")
	var err error
	if d.cloud, err = d.in.Connect(); errors.Is(err, remote.ErrSettings) {
		d.on("settings", "").say(Failed, "%v", err)
		return nil
	} else if err != nil {
		credentials.say(Failed, "%v. Name yours with --config-file, --profile and --auth, or create them with `oci setup config`", err)
		return nil
	}
	t := d.on("cluster", "")
	info, err := d.cloud.Source.Get(ctx)
	switch {
	case oci.Is(err, oci.Unauthenticated):
		credentials.say(Failed, "%v. Check the profile's user, tenancy, fingerprint and key, and this machine's clock; renew a session with `oci session authenticate`", err)
		return nil
	case err != nil:
		t.refused(Failed, err, d.cloud.Cluster.CompartmentID)
		return nil
	}
	credentials.say(OK, "OCI accepts yours (%s). The checks below use them, and not the controller's, except those named controller-view", d.cloud.OCI.Auth)
	if info.Basic {
		t.say(Failed, "this is a basic OKE cluster, and only an enhanced one accepts self-managed nodes: run `oci ce cluster update --cluster-id %s --type ENHANCED_CLUSTER`", info.ID)
		return nil
	}
	zones := lo.Map(info.Zones, func(z cluster.Zone, _ int) string { return z.Name })
	t.say(OK, "%s, Kubernetes %s, %s pods, zones %s", lo.Ternary(info.OKE, "enhanced OKE", "not OKE"), info.Version, lo.Ternary(info.VCNNative, "VCN-native", "overlay"), strings.Join(zones, ", "))
	return info
}
