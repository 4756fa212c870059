// Package resolve looks up what an OCINodeClass refers to, and keeps the result in memory so that scheduling,
// launching and drift need no call to OCI.
package resolve

import (
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// Class is one generation of an OCINodeClass with everything looked up. It never changes once it is in a Store.
type Class struct {
	Name       string
	UID        types.UID
	Generation int64
	Hash       string
	// Spec has its defaults filled in.
	Spec *v1alpha1.OCINodeClassSpec
	// Read is when the lookups began.
	Read time.Time

	Cluster       *cluster.Info
	CompartmentID string
	Node          catalog.NodeConfig
	MaxPrice      catalog.MaxPrice
	Network
	Images []Image
	// ImageWarnings give the reasons to doubt that selected images make working nodes.
	ImageWarnings []string
	// UnreadableImages would be used if OCI had described them.
	UnreadableImages []UnreadableImage
	// YoungImages would be used but for image.minAge. A node that has one already is not taken back to an older.
	YoungImages []string
	// imagesInUse are those that the NodeClass launched until now, by its status.
	imagesInUse []string
	// toleratedImages are not launched, and a node that has one does not drift.
	toleratedImages []string
	Shapes          []Shape
	// Skipped are the shapes that OCI lists and the provider does not offer.
	Skipped []Skipped
	// PreferenceWarnings name the parts of shapePreference that have no effect.
	PreferenceWarnings []string
	Reservations       []Reservation
	// ReservationsErr is set if some reservations could not be read. Those are then neither used nor seen as gone.
	ReservationsErr error
}

// Resource names the class in the cache of what is unavailable.
func (c *Class) Resource() unavailable.Resource { return unavailable.NodeClass(c.UID, c.Generation) }

// IDs returns the OCIDs of resources.
func IDs[R identified](resources []R) []string {
	return lo.Map(resources, func(r R, _ int) string { return r.Identity().ID })
}

// distinct joins the lists, and keeps the first resource with each OCID.
func distinct[R identified](lists ...[]R) []R {
	return lo.UniqBy(lo.Flatten(lists), func(r R) string { return r.Identity().ID })
}

type identified interface{ Identity() oci.Resource }
