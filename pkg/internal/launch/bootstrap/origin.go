package bootstrap

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// Origin is the launch that an instance's tags tell of. Anyone can copy tags, so by itself it proves nothing.
type Origin struct {
	Claim types.UID
	// Cluster is the UID of the Namespace kube-system, and Time is when the launch was first asked for, in UTC. The
	// instances of the first releases have neither.
	Cluster types.UID
	Time    time.Time
}

// addTo puts the origin into an instance's other tags. A NodeClass may use every tag that the first releases left
// free. Then there is no room for TagOrigin, and its value follows the claim's UID instead.
func (o Origin) addTo(tags map[string]string) {
	tags[v1alpha1.TagNodeClaim] = string(o.Claim)
	switch value := string(o.Cluster) + "/" + o.Time.Format(time.RFC3339Nano); {
	case o.Cluster == "":
	case len(tags) < maxFreeformTags:
		tags[v1alpha1.TagOrigin] = value
	default:
		tags[v1alpha1.TagNodeClaim] += "/" + value
	}
}

// OriginOf reads an instance's tags. What they lack, or have in another form, is left zero.
func OriginOf(tags map[string]string) Origin {
	claim, suffix, _ := strings.Cut(tags[v1alpha1.TagNodeClaim], "/")
	cluster, timestamp, _ := strings.Cut(cmp.Or(tags[v1alpha1.TagOrigin], suffix), "/")
	asked, _ := time.Parse(time.RFC3339Nano, timestamp)
	return Origin{Claim: types.UID(claim), Cluster: types.UID(cluster), Time: asked.UTC()}
}
