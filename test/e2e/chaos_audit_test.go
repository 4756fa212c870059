package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// blindSpot is how long the controller may be unaware of a change that it did not make.
const blindSpot = 5 * time.Second

// ledger follows every change to the claims, and to the nodes of a group that allows one disruption at a time.
type ledger struct {
	mu    sync.Mutex
	lines []string
	// claims has each claim's latest version, and deleted the first in which it was going. Both are by UID.
	claims, deleted map[string]*karpv1.NodeClaim
	// down has the group's members that are down.
	down       map[string]outage
	voluntary  int
	violations []string
}

type outage struct {
	since     time.Time
	voluntary bool
}

func (s *scenario) keepLedger(group string) *ledger {
	s.t.Helper()
	l := &ledger{claims: map[string]*karpv1.NodeClaim{}, deleted: map[string]*karpv1.NodeClaim{}, down: map[string]outage{}}
	watcher, err := client.NewWithWatch(s.REST, client.Options{})
	s.must(err)
	claims, err := watcher.Watch(s.ctx, &karpv1.NodeClaimList{})
	s.must(err)
	nodes, err := s.Kube.CoreV1().Nodes().Watch(s.ctx, metav1.ListOptions{LabelSelector: group + "," + karpv1.NodeInitializedLabelKey})
	s.must(err)
	for _, w := range []watch.Interface{claims, nodes} {
		s.t.Cleanup(w.Stop)
		go l.follow(w)
	}
	return l
}

func (l *ledger) follow(w watch.Interface) {
	for event := range w.ResultChan() {
		l.mu.Lock()
		switch object := event.Object.(type) {
		case *karpv1.NodeClaim:
			l.claimChanged(object, event.Type == watch.Deleted)
		case *corev1.Node:
			l.memberChanged(object, event.Type == watch.Deleted)
		}
		l.mu.Unlock()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.violations = append(l.violations, "a watch ended early")
}

func (l *ledger) claimChanged(claim *karpv1.NodeClaim, gone bool) {
	uid := string(claim.UID)
	l.claims[uid] = claim
	if l.deleted[uid] == nil && (gone || claim.DeletionTimestamp != nil) {
		l.deleted[uid] = claim
		l.write("claim %s is deleted", claim.Name)
	}
}

// memberChanged takes a taint on a node that is neither deleted nor preempted for the start of a voluntary disruption.
func (l *ledger) memberChanged(node *corev1.Node, gone bool) {
	deleting := node.DeletionTimestamp != nil || lo.ContainsBy(node.Spec.Taints, func(t corev1.Taint) bool { return t.Value == "Preempted" })
	voluntary := draining(*node) && !deleting
	last, wasDown := l.down[node.Name]
	switch {
	case gone || !voluntary && !deleting && nodeutils.GetCondition(node, corev1.NodeReady).Status == corev1.ConditionTrue:
		delete(l.down, node.Name)
	case voluntary && !last.voluntary:
		l.voluntary++
		l.write("voluntary disruption of %s", node.Name)
		for name, other := range l.down {
			if name != node.Name && (other.voluntary || time.Since(other.since) > blindSpot) {
				l.violations = append(l.violations, fmt.Sprintf("the disruption of %s began while %s was down: %+v", node.Name, name, other))
			}
		}
		l.down[node.Name] = outage{time.Now(), true}
	case !wasDown:
		l.write("outage of %s", node.Name)
		l.down[node.Name] = outage{since: time.Now()}
	}
}

func (l *ledger) write(format string, args ...any) {
	l.lines = append(l.lines, time.Now().UTC().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (l *ledger) note(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.write(format, args...)
}

func (l *ledger) timeline() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.lines, "\n")
}

func (l *ledger) voluntaryStarts() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.voluntary
}

// agreesWith reports whether the ledger has seen the launch of just these claims, and the deletion of all others.
func (l *ledger) agreesWith(claims []karpv1.NodeClaim) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.claims)-len(l.deleted) == len(claims) && lo.EveryBy(claims, func(claim karpv1.NodeClaim) bool {
		seen := l.claims[string(claim.UID)]
		return seen != nil && seen.Status.ProviderID == claim.Status.ProviderID
	})
}

// audit judges what was done to the cloud by the cloud's own record, and not by the controller's account of it.
func (c *chaos) audit(cloud ocisim.State) {
	l := c.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, violation := range l.violations {
		c.t.Error(violation)
	}
	for _, before := range c.foreign {
		now := lo.Must(c.Sim.Instance(before.ID))
		postponed := slices.ContainsFunc(cloud.Maintenance, func(m ocisim.Maintenance) bool { return m.InstanceID == now.ID && m.Postponed > 0 })
		c.check(now.TerminateCalls == 0 && len(now.Actions) == 0 && maps.Equal(now.FreeformTags, before.FreeformTags) && !postponed,
			"a foreign instance was touched: %+v", now)
	}
	latest := map[string]ocisim.Instance{}
	for _, instance := range lo.Reject(cloud.Instances, func(i ocisim.Instance, _ int) bool { return i.Foreign }) {
		uid := instance.FreeformTags[v1alpha1.TagNodeClaim]
		if earlier, seen := latest[uid]; seen {
			ended := earlier.TerminatedBy == ocisim.ByLaunchFailure || !earlier.Alive() && earlier.TerminatedAt.Before(instance.Created)
			c.check(ended, "claim %s had two instances at once: %s and %s", instance.Name, earlier.ID, instance.ID)
		}
		latest[uid] = instance
		if instance.TerminatedBy == ocisim.ByAPI {
			c.check(hadCause(instance, l.deleted[uid], cloud), "instance %s of claim %s was terminated without cause", instance.ID, instance.Name)
		}
	}
}

// hadCause judges a termination by the instance's claim, as that was when it was deleted.
func hadCause(instance ocisim.Instance, claim *karpv1.NodeClaim, cloud ocisim.State) bool {
	if claim == nil || claim.DeletionTimestamp != nil && claim.DeletionTimestamp.After(instance.TerminatedAt) {
		return false
	}
	conditions := claim.StatusConditions()
	elastic := claim.Labels[karpv1.NodePoolLabelKey] == "default"
	switch disruption := conditions.Get(karpv1.ConditionTypeDisruptionReason); {
	case claim.Status.ProviderID == "":
		// The claim was given up before OCI's answer arrived.
		return true
	case !instance.PreemptAt.IsZero(), slices.ContainsFunc(cloud.Maintenance, func(m ocisim.Maintenance) bool { return m.InstanceID == instance.ID }):
		return true
	case !disruption.IsTrue():
		registered := conditions.Get(karpv1.ConditionTypeRegistered)
		joined := registered.IsTrue() && (claim.DeletionTimestamp == nil || claim.DeletionTimestamp.Sub(registered.LastTransitionTime.Time) > blindSpot)
		return !joined && instance.TerminatedAt.Sub(instance.Created) >= chaosJoinTimeout
	case disruption.Reason == string(karpv1.DisruptionReasonDrifted):
		// Only the tier is rolled, and only once.
		return !elastic && lo.FromPtr(instance.Request.SourceDetails.BootVolumeSizeInGBs) != 60
	default:
		return elastic
	}
}
