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
	// firstTrialAfter gives core the time to launch a replacement for a canary, which makes a trial needless.
	firstTrialAfter = 30 * time.Second
	// longestPause is where the pause between failed trials stops doubling.
	longestPause = 30 * time.Minute
	// launchPatience is how long a claim may take to become a working node before it is no longer waited for.
	launchPatience = 20 * time.Minute
)

// Trials launches a node just to prove a change. A rollout needs one when its canaries lead to no launch: they may be
// protected or only cordoned, or their pods may fit on other nodes. It is safe for concurrent use.
type Trials struct {
	kube     client.Client
	clock    clock.PassiveClock
	recorder events.Recorder

	mu sync.Mutex
	// pauses has, by NodeClass and then by the name of the trial's claim, the wait for each trial.
	pauses map[string]map[string]pause
}

type pause struct {
	since    time.Time
	launches int
}

// NewTrials returns a Trials.
func NewTrials(kube client.Client, clk clock.PassiveClock, recorder events.Recorder) *Trials {
	return &Trials{kube: kube, clock: clk, recorder: recorder, pauses: map[string]map[string]pause{}}
}

// Run launches the trials that are due, and deletes those that have served. The rollouts must have been stored, since
// the proof goes with a trial's claim. The claims are all those of the NodeClass.
func (t *Trials) Run(ctx context.Context, nodeClass *v1alpha1.OCINodeClass, rollouts []Rollout, claims []*karpv1.NodeClaim) error {
	t.mu.Lock()
	before := t.pauses[nodeClass.Name]
	t.mu.Unlock()

	var errs []error
	now, pauses := t.clock.Now(), map[string]pause{}
	recent := func(claim *karpv1.NodeClaim) bool { return now.Sub(claim.CreationTimestamp.Time) < launchPatience }
	for _, r := range rollouts {
		if len(r.Waiting) == 0 || !nodeClass.DeletionTimestamp.IsZero() {
			continue
		}
		name := trialName(nodeClass, r)
		p := cmp.Or(before[name], pause{since: now})
		switch {
		case slices.ContainsFunc(claims, func(claim *karpv1.NodeClaim) bool { return claim.Name == name }):
			// The pause begins when the last trial has gone, however long that one took to fail.
			p.since = now
		case now.Sub(p.since) >= backoff.After(p.launches+1, firstTrialAfter, longestPause) && nodeClass.StatusConditions().Root().IsTrue() && !slices.ContainsFunc(r.Launching, recent):
			errs = append(errs, t.launch(ctx, nodeClass, r, name))
			p = pause{since: now, launches: p.launches + 1}
		}
		pauses[name] = p
	}
	for _, claim := range claims {
		if _, wanted := pauses[claim.Name]; isTrial(claim) && claim.DeletionTimestamp.IsZero() && (!wanted || !recent(claim)) {
			if err := t.kube.Delete(ctx, claim.DeepCopy(), client.Preconditions{UID: &claim.UID}); client.IgnoreNotFound(err) != nil {
				errs = append(errs, fmt.Errorf("deleting the trial NodeClaim %s: %w", claim.Name, err))
			}
		}
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	t.pauses[nodeClass.Name] = pauses
	return errors.Join(errs...)
}

// Forget drops what is known of a NodeClass that was deleted.
func (t *Trials) Forget(className string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.pauses, className)
}

// launch makes a claim that belongs to no NodePool, so that it upsets neither limits nor a static NodePool's count.
// It may be any machine that the NodePool of the cheapest waiting node allows.
func (t *Trials) launch(ctx context.Context, nodeClass *v1alpha1.OCINodeClass, r Rollout, name string) error {
	model := lo.MinBy(r.Waiting, func(a, b *karpv1.NodeClaim) bool { return hourlyPrice(a) < hourlyPrice(b) })
	pool := &karpv1.NodePool{}
	if err := t.kube.Get(ctx, client.ObjectKey{Name: model.Labels[karpv1.NodePoolLabelKey]}, pool); err != nil {
		return fmt.Errorf("reading the NodePool of NodeClaim %s for a trial: %w", model.Name, err)
	}
	trial := &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{v1alpha1.LabelNodeClass: nodeClass.Name},
			Annotations: map[string]string{v1alpha1.AnnotationTrialFor: pool.Name},
		},
		Spec: karpv1.NodeClaimSpec{
			NodeClassRef: model.Spec.NodeClassRef.DeepCopy(), Requirements: trialRequirements(pool, r.hardware),
			Taints: []corev1.Taint{{Key: v1alpha1.TaintTrial, Effect: corev1.TaintEffectNoSchedule}},
		},
	}
	if err := t.kube.Create(ctx, trial); err != nil {
		return client.IgnoreAlreadyExists(fmt.Errorf("making the trial NodeClaim %s: %w", name, err))
	}
	t.recorder.Publish(events.Event{
		InvolvedObject: nodeClass, Type: corev1.EventTypeNormal, Reason: "TrialLaunched", DedupeValues: []string{name},
		Message: fmt.Sprintf("%d nodes wait for proof that the changed NodeClass makes a working node. NodeClaim %s tries it, and is then deleted.", len(r.Waiting), name),
	})
	return nil
}

func trialRequirements(pool *karpv1.NodePool, h hardware) []karpv1.NodeSelectorRequirementWithMinValues {
	requirements := lo.FilterMap(pool.Spec.Template.Spec.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues, _ int) (karpv1.NodeSelectorRequirementWithMinValues, bool) {
		r.MinValues = nil
		return r, karpv1.WellKnownLabels.Has(r.Key)
	})
	return append(requirements, h.requirements...)
}

// trialName is the same for each trial of a rollout, so that a cache which lags cannot lead to two at once.
func trialName(nodeClass *v1alpha1.OCINodeClass, r Rollout) string {
	sum := sha256.Sum256([]byte(nodeClass.Name + " " + r.Revision + " " + r.Hardware))
	return fmt.Sprintf("trial-%x", sum[:5])
}

func isTrial(claim *karpv1.NodeClaim) bool {
	return claim.Labels[karpv1.NodePoolLabelKey] == "" &&
		slices.ContainsFunc(claim.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == v1alpha1.TaintTrial })
}

func hourlyPrice(claim *karpv1.NodeClaim) float64 {
	price, err := strconv.ParseFloat(claim.Annotations[v1alpha1.AnnotationHourlyPrice], 64)
	return lo.Ternary(err == nil, price, math.Inf(1))
}
