package drift

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/backoff"
)

const (
	// firstProbeAfter gives core the time to launch a replacement for a canary, which makes a probe node needless.
	firstProbeAfter = 30 * time.Second
	// longestPause is where the pause between failed probe nodes stops doubling.
	longestPause = 30 * time.Minute
	// launchPatience is how long a claim may take to become a working node before it is no longer waited for.
	launchPatience = 20 * time.Minute
)

// ProbeNodes launches a node just to prove a change. A rollout needs one when its canaries lead to no launch: they may be
// protected or only cordoned, or their pods may fit on other nodes. It is safe for concurrent use.
type ProbeNodes struct {
	kube     client.Client
	clock    clock.PassiveClock
	recorder events.Recorder

	mu sync.Mutex
	// pauses has, by NodeClass and then by the name of the probe node's claim, the wait for each probe node.
	pauses map[string]map[string]pause
}

type pause struct {
	since    time.Time
	launches int
}

// NewProbeNodes returns ProbeNodes that remember nothing.
func NewProbeNodes(kube client.Client, clk clock.PassiveClock, recorder events.Recorder) *ProbeNodes {
	return &ProbeNodes{kube: kube, clock: clk, recorder: recorder, pauses: map[string]map[string]pause{}}
}

// Run launches the probe nodes that are due, and deletes those that have served. The rollouts must have been stored, since
// the proof goes with a probe node's claim. The claims are all those of the NodeClass.
func (n *ProbeNodes) Run(ctx context.Context, nodeClass *v1alpha1.OCINodeClass, rollouts []Rollout, claims []*karpv1.NodeClaim) error {
	n.mu.Lock()
	before := n.pauses[nodeClass.Name]
	n.mu.Unlock()

	var errs []error
	now, pauses := n.clock.Now(), map[string]pause{}
	recent := func(claim *karpv1.NodeClaim) bool { return now.Sub(claim.CreationTimestamp.Time) < launchPatience }
	for _, r := range rollouts {
		if len(r.Waiting) == 0 || !nodeClass.DeletionTimestamp.IsZero() {
			continue
		}
		name := probeName(nodeClass, r)
		p := cmp.Or(before[name], pause{since: now})
		switch {
		case slices.ContainsFunc(claims, func(claim *karpv1.NodeClaim) bool { return claim.Name == name }):
			// The pause begins when the last probe node has gone, however long that one took to fail.
			p.since = now
		case now.Sub(p.since) >= backoff.After(p.launches+1, firstProbeAfter, longestPause) && nodeClass.StatusConditions().Root().IsTrue() && !slices.ContainsFunc(r.Launching, recent):
			errs = append(errs, n.launch(ctx, nodeClass, r, name))
			p = pause{since: now, launches: p.launches + 1}
		}
		pauses[name] = p
	}
	for _, claim := range claims {
		if _, wanted := pauses[claim.Name]; isProbe(claim) && claim.DeletionTimestamp.IsZero() && (!wanted || !recent(claim)) {
			if err := n.kube.Delete(ctx, claim.DeepCopy(), client.Preconditions{UID: &claim.UID}); client.IgnoreNotFound(err) != nil {
				errs = append(errs, fmt.Errorf("deleting the probe node's NodeClaim %s: %w", claim.Name, err))
			}
		}
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	n.pauses[nodeClass.Name] = pauses
	return errors.Join(errs...)
}

// Forget drops what is known of a NodeClass that was deleted.
func (n *ProbeNodes) Forget(className string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.pauses, className)
}

// launch makes a claim that belongs to no NodePool, so that it upsets neither limits nor a static NodePool's count.
// It may be any machine that the NodePool of the cheapest waiting node allows.
func (n *ProbeNodes) launch(ctx context.Context, nodeClass *v1alpha1.OCINodeClass, r Rollout, name string) error {
	model := lo.MinBy(r.Waiting, func(a, b *karpv1.NodeClaim) bool { return hourlyPrice(a) < hourlyPrice(b) })
	pool := &karpv1.NodePool{}
	if err := n.kube.Get(ctx, client.ObjectKey{Name: model.Labels[karpv1.NodePoolLabelKey]}, pool); err != nil {
		return fmt.Errorf("reading the NodePool of NodeClaim %s for a probe node: %w", model.Name, err)
	}
	probe := &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{v1alpha1.LabelNodeClass: nodeClass.Name},
			Annotations: map[string]string{v1alpha1.AnnotationTrialFor: pool.Name},
		},
		Spec: karpv1.NodeClaimSpec{
			NodeClassRef: model.Spec.NodeClassRef.DeepCopy(), Requirements: probeRequirements(pool, r.hardware),
			Taints: []corev1.Taint{{Key: v1alpha1.TaintTrial, Effect: corev1.TaintEffectNoSchedule}},
		},
	}
	if err := n.kube.Create(ctx, probe); err != nil {
		return client.IgnoreAlreadyExists(fmt.Errorf("making the probe node's NodeClaim %s: %w", name, err))
	}
	n.recorder.Publish(events.Event{
		InvolvedObject: nodeClass, Type: corev1.EventTypeNormal, Reason: "TrialLaunched", DedupeValues: []string{name},
		Message: fmt.Sprintf("%d nodes wait for proof that the changed NodeClass makes a working node. NodeClaim %s tries it, and is then deleted.", len(r.Waiting), name),
	})
	return nil
}

func probeRequirements(pool *karpv1.NodePool, h hardware) []karpv1.NodeSelectorRequirementWithMinValues {
	requirements := lo.FilterMap(pool.Spec.Template.Spec.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues, _ int) (karpv1.NodeSelectorRequirementWithMinValues, bool) {
		r.MinValues = nil
		return r, karpv1.WellKnownLabels.Has(r.Key)
	})
	return append(requirements, h.requirements...)
}

// probeName is the same for each probe node of a rollout, so that a cache which lags cannot lead to two at once.
func probeName(nodeClass *v1alpha1.OCINodeClass, r Rollout) string {
	sum := sha256.Sum256([]byte(nodeClass.Name + " " + r.Revision + " " + r.Hardware))
	return fmt.Sprintf("trial-%x", sum[:5])
}

func isProbe(claim *karpv1.NodeClaim) bool {
	return claim.Labels[karpv1.NodePoolLabelKey] == "" &&
		slices.ContainsFunc(claim.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == v1alpha1.TaintTrial })
}

func hourlyPrice(claim *karpv1.NodeClaim) float64 {
	price, err := strconv.ParseFloat(claim.Annotations[v1alpha1.AnnotationHourlyPrice], 64)
	return lo.Ternary(err == nil, price, math.Inf(1))
}
