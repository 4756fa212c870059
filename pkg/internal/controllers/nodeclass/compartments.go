package nodeclass

import (
	"cmp"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// trackCompartments keeps in the status each compartment that may hold an instance of the NodeClass, apart from the
// cluster's own, which is always listed. One that the NodeClass no longer launches into stays until a listing has shown
// it to be empty. It reports whether there is such a one.
func (c *Controller) trackCompartments(nodeClass *v1alpha1.OCINodeClass) bool {
	listing, class := c.Inventory.Last(), c.Classes.Get(nodeClass.Name)
	occupied := sets.New[string]()
	for _, found := range listing.Instances {
		if !found.State.Ended() && found.Tags[v1alpha1.TagNodeClass] == nodeClass.Name {
			occupied.Insert(found.CompartmentID)
		}
	}
	tracked := sets.New(nodeClass.Status.CompartmentIDs...)
	// A compartment is added only after a good reading, so that a mistyped one is not listed for ever.
	if class != nil {
		tracked = tracked.Union(occupied)
		if nodeClass.DeletionTimestamp.IsZero() {
			tracked.Insert(class.CompartmentID)
		}
		tracked.Delete(class.Cluster.CompartmentID)
	}

	// The volumes controller takes a compartment off this list once it has seen the last volume go.
	if class != nil && len(class.Spec.BlockVolumes) > 0 && nodeClass.DeletionTimestamp.IsZero() {
		nodeClass.Status.VolumeCompartmentIDs = lo.Union(nodeClass.Status.VolumeCompartmentIDs, []string{class.CompartmentID})
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	left := map[string]time.Time{}
	for id := range tracked {
		if nodeClass.DeletionTimestamp.IsZero() && (id == nodeClass.Spec.CompartmentID || class != nil && id == class.CompartmentID) {
			continue
		}
		// A launch that was under way when the NodeClass left the compartment takes a while to show in a listing.
		since := cmp.Or(c.leftCompartments[nodeClass.Name][id], c.Clock.Now())
		if listing.Covers(id) && listing.Began.Sub(since) > c.Timing.LaunchTimeout+c.Timing.ListLag && !occupied.Has(id) {
			tracked.Delete(id)
		} else {
			left[id] = since
		}
	}
	c.leftCompartments[nodeClass.Name], nodeClass.Status.CompartmentIDs = left, sets.List(tracked)
	return len(left) > 0
}
