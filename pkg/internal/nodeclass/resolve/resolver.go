package resolve

import (
	"cmp"
	"context"
	"errors"
	"time"

	gocache "github.com/patrickmn/go-cache"
	"github.com/samber/lo"
	"k8s.io/utils/clock"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// Resolver looks up NodeClasses. It is safe for concurrent use.
type Resolver struct {
	oci     *oci.Client
	cluster *cluster.Source
	clock   clock.PassiveClock
	// shared holds the answers that many NodeClasses need alike: shapes and images.
	shared *gocache.Cache
	// lastGood holds the answers about images for much longer, in case they cannot be read again.
	lastGood *gocache.Cache
}

// NewResolver returns a Resolver that shares answers among NodeClasses for the given time.
func NewResolver(client *oci.Client, source *cluster.Source, clk clock.PassiveClock, share time.Duration) *Resolver {
	return &Resolver{oci: client, cluster: source, clock: clk, shared: gocache.New(share, 10*time.Minute), lastGood: gocache.New(24*time.Hour, time.Hour)}
}

// Problems has one error for each part of a NodeClass that is in the way. Without the cluster, no other is looked at.
type Problems struct{ Cluster, Spec, Network, Images, Shapes error }

// Err joins the problems. It is nil if there are none.
func (p Problems) Err() error { return errors.Join(p.Cluster, p.Spec, p.Network, p.Images, p.Shapes) }

// Passing reports whether there are problems, and all of them may go away by themselves.
func (p Problems) Passing() bool {
	return p.Err() != nil && lo.EveryBy([]error{p.Cluster, p.Spec, p.Network, p.Images, p.Shapes}, func(err error) bool { return err == nil || oci.IsTransient(err) })
}

// Resolve looks up all that it can. If there are problems, the Class is incomplete and must not be launched from.
func (r *Resolver) Resolve(ctx context.Context, nodeClass *v1alpha1.OCINodeClass) (*Class, Problems) {
	c := &Class{
		Name: nodeClass.Name, UID: nodeClass.UID, Generation: nodeClass.Generation,
		Hash: nodeClass.Hash(), Spec: nodeClass.Spec.WithDefaults(), Read: r.clock.Now(),
		imagesInUse: lo.Map(nodeClass.Status.Images, func(image v1alpha1.Resource, _ int) string { return image.ID }),
	}
	var p Problems
	var kubeletErr, storageErr, priceErr error
	c.Node.Kubelet, kubeletErr = catalog.ParseKubelet(c.Spec.Kubelet)
	c.Node.Storage, storageErr = catalog.ParseStorage(c.Spec)
	c.MaxPrice, priceErr = catalog.ParseMaxPrice(c.Spec.MaxHourlyPrice)
	p.Spec = errors.Join(kubeletErr, storageErr, priceErr, checkNodePoolTag(c.Spec), checkCombinations(c.Spec))
	if c.Cluster, p.Cluster = r.cluster.Get(ctx); p.Cluster != nil {
		return c, p
	}
	if c.Cluster.Basic {
		p.Cluster = errors.New("this is a basic OKE cluster, and only an enhanced one accepts self-managed nodes: upgrade it with `oci ce cluster update --type ENHANCED_CLUSTER`")
		return c, p
	}
	c.CompartmentID = cmp.Or(c.Spec.CompartmentID, c.Cluster.CompartmentID)
	c.Node.BootVolumeGB, c.Node.VCNNative, c.Node.Flannel = c.Spec.BootVolume.SizeGB(), c.Cluster.VCNNative, c.Cluster.Flannel

	c.Network, p.Network = r.network(ctx, c)
	c.Node.HugePages, c.Node.VNICAddresses = c.Spec.HugePages, lo.Map(c.PodVNICs, func(v PodVNIC, _ int) int { return v.Addresses })
	if c.Images, p.Images = r.images(ctx, c); p.Images == nil {
		var doubts []string
		doubts, p.Images = r.checkImages(ctx, c)
		p.Images, c.ImageWarnings = cmp.Or(p.Images, c.checkShieldedImages()), append(c.ImageWarnings, doubts...)
		for _, unreadable := range c.UnreadableImages {
			c.ImageWarnings = append(c.ImageWarnings, unreadable.warning())
		}
	}
	if c.Shapes, c.Skipped, p.Shapes = r.shapes(ctx, c); p.Shapes != nil {
		return c, p
	}
	c.PreferenceWarnings = checkPreference(c)
	if c.Reservations, c.ReservationsErr = r.reservations(ctx, c); c.ReservationsErr != nil {
		c.keepReservations(nodeClass.Status.CapacityReservations)
	}
	p.Spec = errors.Join(p.Spec, checkFlex(nodeClass.Spec.Flex, c))
	if p.Images == nil && !c.anyImageFits() {
		p.Images = errors.New("no selected image runs on any shape on offer: check the images' compatible shapes in OCI")
		if c.Spec.Platform.Confidential {
			p.Images = errors.New("no selected image runs on a confidential shape on offer: from E5 on, they need image.osVersion 9, or Ubuntu 24.04")
		}
		if len(c.UnreadableImages) > 0 {
			p.Images = c.UnreadableImages[0].Err
		}
	}
	return c, p
}

// share returns a recent answer under the key, or else gets one and keeps it.
func share[V any](r *Resolver, key string, get func() (V, error)) (V, error) {
	found, _ := r.shared.Get(key)
	if value, ok := found.(V); ok {
		return value, nil
	}
	value, err := get()
	if err == nil {
		r.shared.SetDefault(key, value)
	}
	return value, err
}
