package e2e

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// blindSpot is how long the controller may be unaware of a change that it did not make.
const blindSpot = 5 * time.Second

// tooLateToWait is less than the time that a group allows for replacing one member.
const tooLateToWait = 30 * time.Second

// ledger has every change to the claims, and to the nodes of a group that allows one disruption at a time.
type ledger struct {
	claims  *history
	members *recording[*corev1.Node]
	// lines is the timeline, in no order.
	lines []string
}

func (s *scenario) keepLedger(group string) *ledger {
	s.t.Helper()
	return &ledger{claims: s.watchClaims(), members: recordAll[*corev1.Node](s, &corev1.NodeList{}, group+","+karpv1.NodeInitializedLabelKey)}
}

func (l *ledger) note(at time.Time, format string, args ...any) {
	l.lines = append(l.lines, at.UTC().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (l *ledger) timeline() string {
	return strings.Join(slices.Sorted(slices.Values(l.lines)), "\n")
}

// deletions returns, for each claim that was deleted, its first version in which it was going.
func (l *ledger) deletions() []*karpv1.NodeClaim {
	going := lo.Filter(l.claims.changes(), func(c change[*karpv1.NodeClaim], _ int) bool { return c.gone || c.object.DeletionTimestamp != nil })
	first := lo.UniqBy(going, func(c change[*karpv1.NodeClaim]) string { return string(c.object.UID) })
	return lo.Map(first, func(c change[*karpv1.NodeClaim], _ int) *karpv1.NodeClaim {
		l.note(c.seen, "claim %s is deleted", c.object.Name)
		return c.object
	})
}

type outage struct {
	since     time.Time
	voluntary bool
}

// disruptions counts the voluntary disruptions of the group's members, and describes those that began while another
// member was down. A taint on a node that is neither deleted nor preempted is taken for the start of one.
// A node that is about to have maintenance may go without a slot.
func (l *ledger) disruptions(maintenance []ocisim.Maintenance) (count int, overlaps []string) {
	down := map[string]outage{}
	for _, c := range l.members.changes() {
		node := c.object
		deleting := node.DeletionTimestamp != nil || lo.ContainsBy(node.Spec.Taints, func(t corev1.Taint) bool { return t.Value == "Preempted" })
		voluntary := draining(*node) && !deleting
		last, wasDown := down[node.Name]
		switch {
		case c.gone || !voluntary && !deleting && nodeutils.GetCondition(node, corev1.NodeReady).Status == corev1.ConditionTrue:
			delete(down, node.Name)
		case voluntary && !last.voluntary:
			count++
			l.note(c.seen, "voluntary disruption of %s", node.Name)
			due := slices.ContainsFunc(maintenance, func(m ocisim.Maintenance) bool {
				return m.InstanceID == node.Spec.ProviderID && m.Start.Sub(c.seen) < tooLateToWait
			})
			for name, other := range down {
				if name != node.Name && !due && (other.voluntary || c.seen.Sub(other.since) > blindSpot) {
					overlaps = append(overlaps, fmt.Sprintf("the disruption of %s began while %s was down: %+v", node.Name, name, other))
				}
			}
			down[node.Name] = outage{c.seen, true}
		case !wasDown:
			l.note(c.seen, "outage of %s", node.Name)
			down[node.Name] = outage{since: c.seen}
		}
	}
	return count, overlaps
}
