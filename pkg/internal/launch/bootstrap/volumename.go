package bootstrap

import (
	"crypto/sha256"
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/types"
)

// VolumeOwner is the launch that made a block volume. A launch cannot tag its volumes, so their names say this.
type VolumeOwner struct {
	// Cluster is from ClusterDigest.
	Cluster   string
	NodeClass string
	// Claim is the UID in the instance's tags.
	Claim types.UID
}

// Neither the name of a NodeClass nor a UID can contain an underscore. Users' tenancies hold these names, so the format
// must not change.
var volumeName = regexp.MustCompile(`^karpenter-oci_([0-9a-f]{32})_([^_ ]+)_([^_ ]+)_[0-9]$`)

// VolumeName returns the display name of one of the launch's volumes.
func (o VolumeOwner) VolumeName(index int) string {
	return fmt.Sprintf("karpenter-oci_%s_%s_%s_%d", o.Cluster, o.NodeClass, o.Claim, index)
}

// OwnerOfVolume reads a display name. It reports false unless that is exactly one that a launch gives.
func OwnerOfVolume(name string) (VolumeOwner, bool) {
	parts := volumeName.FindStringSubmatch(name)
	if parts == nil {
		return VolumeOwner{}, false
	}
	return VolumeOwner{Cluster: parts[1], NodeClass: parts[2], Claim: types.UID(parts[3])}, true
}

// ClusterDigest stands for the cluster's ID, which alone can be as long as a display name, and the UID of its
// kube-system. The first releases gave no UID.
func ClusterDigest(clusterID string, clusterUID types.UID) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(clusterID+string(clusterUID))))
}
