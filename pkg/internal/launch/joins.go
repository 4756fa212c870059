package launch

import (
	"fmt"
	"slices"
	"sync"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/unavailable"
)

// Joins notices when a NodeClass's instances keep failing to become nodes. None of the causes makes the launch call
// fail, so without it the provider would buy useless instances for ever.
type Joins struct {
	marker *Marker

	mu      sync.Mutex
	streaks map[string]streak
}

type streak struct {
	class    unavailable.Resource
	failures int
	why      string
}

// keepsFailing is how many failures in a row are no longer put down to one bad pool.
const keepsFailing = 2

// NewJoins returns a Joins.
func NewJoins(cache *unavailable.Cache) *Joins {
	return &Joins{marker: NewMarker(cache), streaks: map[string]streak{}}
}

// Failed sets the launch's pool aside for this class, whose fault it may be. If failures keep coming it sets the
// whole class aside, for longer each time. A launch from before the class was edited says nothing about it now.
func (j *Joins) Failed(class *resolve.Class, record placement.Record, why string) {
	if record.ClassHash != class.Hash || !slices.Contains(resolve.IDs(class.Nodes.Subnets), record.SubnetID) {
		return
	}
	j.marker.markPools(record.Shape, []string{record.Zone}, []string{karpv1.CapacityTypeReserved, karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand},
		unavailable.Scope{NodeClass: class.Resource()}, unavailable.Reason{Cause: unavailable.NotJoining, Message: why})
	j.mu.Lock()
	s := j.streaks[class.Name]
	if s.class != class.Resource() {
		s = streak{class: class.Resource()}
	}
	s.failures, s.why = s.failures+1, why
	j.streaks[class.Name] = s
	j.mu.Unlock()
	if message, failing := j.Failing(class); failing {
		j.marker.cache.Block(class.Resource(), unavailable.Reason{Cause: unavailable.NotJoining, Message: message})
	}
}

// Joined ends a class's streak of failures.
func (j *Joins) Joined(className string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.streaks, className)
}

// Failing reports whether the class's instances keep failing to join, and why.
func (j *Joins) Failing(class *resolve.Class) (string, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.streaks[class.Name]
	return fmt.Sprintf("%d instances in a row did not become nodes, so launches are slowed. %s", s.failures, s.why),
		s.class == class.Resource() && s.failures >= keepsFailing
}
