package launch

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// Joins notices when a NodeClass's instances keep failing to become nodes. None of the causes makes the launch call
// fail, so without it the provider would buy useless instances for ever.
type Joins struct {
	cache *unavailable.Cache

	mu      sync.Mutex
	streaks map[string]streak
}

type streak struct {
	class    unavailable.Resource
	failures int
	why      string
}

// keepsFailing is how many failures in a row are reported in the NodeClass's status.
const keepsFailing = 2

// NewJoins returns a Joins.
func NewJoins(cache *unavailable.Cache) *Joins {
	return &Joins{cache: cache, streaks: map[string]streak{}}
}

// Failed rules out the launch's shape and zone for this class, whose fault it may be, and the whole class once the
// failures show that it is. A launch from before the class was edited says nothing about it now.
func (j *Joins) Failed(class *resolve.Class, record placement.Record, why string) {
	if record.ClassHash != class.Hash || !slices.Contains(resolve.IDs(class.Nodes.Subnets), record.SubnetID) {
		return
	}
	failure := failureOf(class, record, unavailable.NotJoining, errors.New(why))
	j.cache.Report(failure)
	j.cache.Widen(class.Resource(), unavailable.NotJoining, failure.Offered)

	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.streaks[class.Name]
	if s.class != class.Resource() {
		s = streak{class: class.Resource()}
	}
	s.failures, s.why = s.failures+1, why
	j.streaks[class.Name] = s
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
