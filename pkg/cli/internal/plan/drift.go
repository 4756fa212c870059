package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
)

// verdicts has the reason for each claim that drifts, by its name.
type verdicts map[string]cloudprovider.DriftReason

// aDayLater makes every claim old enough for core to check that its instance type is still offered.
type aDayLater struct{ clock.RealClock }

func (aDayLater) Since(t time.Time) time.Duration { return time.Since(t) + 24*time.Hour }

// judge runs core's drift controller on the claims.
func (p *planner) judge(ctx context.Context, o objects, claims []*karpv1.NodeClaim) (verdicts, error) {
	s, drifted := p.newSandbox(ctx, o), verdicts{}
	controller := disruption.NewController(aDayLater{}, s.kube, s.provider)
	for _, claim := range claims {
		claim = claim.DeepCopy()
		if _, err := controller.Reconcile(ctx, claim); err != nil {
			return nil, fmt.Errorf("checking NodeClaim %s for drift: %w", claim.Name, err)
		}
		if reason := advisory.DriftReason(claim); reason != "" {
			drifted[claim.Name] = reason
		}
	}
	return drifted, nil
}

// staying returns the claims of the provider's NodePools that have an instance, and are not on their way out.
func (o objects) staying() []*karpv1.NodeClaim {
	return lo.Filter(lo.ToSlicePtr(o.claims), func(claim *karpv1.NodeClaim, _ int) bool {
		return instance.IsOurs(claim) && claim.Status.ProviderID != "" && poolOf(claim) != "" && !drain.IsLeaving(claim)
	})
}

func poolOf(claim *karpv1.NodeClaim) string { return claim.Labels[karpv1.NodePoolLabelKey] }

// driftedNodes compares the verdicts with and without the edits. A claim's own condition would not do for the latter,
// since it lacks a drift that waits for canaries.
func (p *planner) driftedNodes(ctx context.Context) ([]Node, error) {
	claims := p.live.staying()
	before, err := p.judge(ctx, p.live, claims)
	if err != nil {
		return nil, err
	}
	after, err := p.judge(ctx, p.edited, claims)
	if err != nil {
		return nil, err
	}
	causes, err := p.causes(ctx, lo.Filter(claims, func(c *karpv1.NodeClaim, _ int) bool { return before[c.Name] == "" && after[c.Name] != "" }))
	if err != nil {
		return nil, err
	}
	nodes := lo.FilterMap(claims, func(claim *karpv1.NodeClaim, _ int) (Node, bool) {
		n := Node{Name: claim.Status.NodeName, NodeClaim: claim.Name, NodePool: poolOf(claim), Action: Replace, Reason: string(after[claim.Name]), Causes: causes[claim.Name]}
		if n.Reason == "" {
			n.Action = Keep
		} else if lo.FromPtr(p.edited.classes[claim.Spec.NodeClassRef.Name]).Spec.Disruption.Drift == v1alpha1.PolicyCordon {
			n.Action = Cordon
		}
		return n, before[claim.Name] != "" || n.Reason != ""
	})
	slices.SortFunc(nodes, func(a, b Node) int {
		return cmp.Or(cmp.Compare(a.NodePool, b.NodePool), cmp.Compare(a.NodeClaim, b.NodeClaim))
	})
	return nodes, nil
}

// causes tries each edited field by itself, and gives each claim those that drift it. A claim that no field drifts alone
// gets all that were edited in its NodePool and NodeClass.
func (p *planner) causes(ctx context.Context, claims []*karpv1.NodeClaim) (map[string][]Cause, error) {
	alone, together := map[string][]Cause{}, map[string][]Cause{}
	for _, e := range p.edits {
		kind, name := e.after.GetKind(), e.after.GetName()
		own := lo.Filter(claims, func(c *karpv1.NodeClaim, _ int) bool {
			return name == lo.Ternary(kind == poolKind, poolOf(c), c.Spec.NodeClassRef.Name)
		})
		for _, f := range lo.Ternary(len(own) > 0, e.fields, nil) {
			drifted, err := p.judgeField(ctx, e, f, own)
			if err != nil {
				return nil, err
			}
			for _, claim := range own {
				cause := Cause{Kind: kind, Name: name, Field: f.String()}
				together[claim.Name] = append(together[claim.Name], cause)
				if drifted[claim.Name] == disruption.RequirementsDrifted {
					cause.Field += fmt.Sprint(unmetKeys(p.edited.pools[name], claim))
				}
				if drifted[claim.Name] != "" {
					alone[claim.Name] = append(alone[claim.Name], cause)
				}
			}
		}
	}
	return lo.Assign(together, alone), nil
}

func (p *planner) judgeField(ctx context.Context, e edit, f field, claims []*karpv1.NodeClaim) (verdicts, error) {
	object, err := e.only(f)
	if err != nil {
		return nil, fmt.Errorf("trying %s by itself: %w", f, err)
	}
	o, err := p.live.with(object)
	if err != nil {
		return nil, err
	}
	return p.judge(ctx, o, claims)
}

// unmetKeys returns the keys of the NodePool's requirements that the claim does not meet.
func unmetKeys(pool *karpv1.NodePool, claim *karpv1.NodeClaim) []string {
	has, wanted := scheduling.NewLabelRequirements(claim.Labels), scheduling.NewNodeSelectorRequirementsWithMinValues(pool.Spec.Template.Spec.Requirements...)
	return lo.Reject(slices.Sorted(maps.Keys(wanted)), func(key string, _ int) bool { return has.IsCompatible(scheduling.NewRequirements(wanted[key])) })
}
