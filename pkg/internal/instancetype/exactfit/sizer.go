// Package exactfit launches the smallest size of a flexible shape that holds a claim's pods, for a NodeClass with
// flex.fit: Exact. Core plans on the grid, and the size is reduced at the launch.
//
// Start at [Sizer]. [Sizer.Listed] says which sizes core is shown, and [Sizer.Fit] which can be launched in place of
// those that core chose. What is cached with a catalog, such as its coarse grid, is in package instancetype.
package exactfit

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

// Sizer is safe for concurrent use once its fields are set.
type Sizer struct {
	// Kube reads from a cache that has SelectsSizeIndex.
	Kube client.Reader
	// Overlay applies a NodePool's NodeOverlays to the type of an entry.
	Overlay func(nodePool string, snapshot *instancetype.Snapshot, e *instancetype.Entry, t *cloudprovider.InstanceType) *cloudprovider.InstanceType
	// DaemonPods is nil until core's cluster state exists.
	DaemonPods DaemonPods
}
