package providertest_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/providertest"
)

const (
	e4 = "VM.Standard.E4.Flex"
	e5 = "VM.Standard.E5.Flex"
)

var (
	onDemand = providertest.In(karpv1.CapacityTypeLabelKey, "on-demand")
	onSpot   = providertest.In(karpv1.CapacityTypeLabelKey, "spot")
)

// twoShapes returns an Env whose NodePool allows E4 and the dearer E5.
func twoShapes(t *testing.T, o providertest.Options) *providertest.Env {
	o.NodeClass.Flex = v1alpha1.Flex{OCPUs: []int32{1, 2}, MemoryPerVCPU: []int32{2}}
	o.Requirements = append(o.Requirements, providertest.In(v1alpha1.LabelInstanceShape, e4, e5))
	return providertest.New(t, o)
}

func lastRequest(env *providertest.Env) providertest.Request { return lo.LastOrEmpty(env.Requests()) }

func TestPriceHookDecidesTheShapeOfItsOwnProviderOnly(t *testing.T) {
	discounted := twoShapes(t, providertest.Options{Hooks: hooks.Hooks{Price: func(o hooks.Offering) (float64, error) {
		return lo.Ternary(o.Shape == e5, o.Price/2, o.Price), nil
	}}})
	plain := twoShapes(t, providertest.Options{})
	for env, want := range map[*providertest.Env]string{discounted: e5 + " 0.019", plain: e4 + " 0.031"} {
		claim := lo.Must(env.Launch("1", onDemand))
		if got := lastRequest(env).Shape + " " + claim.Annotations[v1alpha1.AnnotationHourlyPrice]; got != want || len(env.Requests()) != 1 {
			t.Errorf("want one launch of %s, got %s in %d", want, got, len(env.Requests()))
		}
	}
}

func TestPriceHookThatFailsLeavesTheListPrice(t *testing.T) {
	for name, hook := range map[string]func(hooks.Offering) (float64, error){
		"an error":     func(hooks.Offering) (float64, error) { return 5, errors.New("no contract") },
		"a panic":      func(hooks.Offering) (float64, error) { panic("no contract") },
		"zero":         func(hooks.Offering) (float64, error) { return 0, nil },
		"not a number": func(hooks.Offering) (float64, error) { return math.NaN(), nil },
	} {
		claim := lo.Must(twoShapes(t, providertest.Options{Hooks: hooks.Hooks{Price: hook}}).Launch("1", onDemand))
		if got := claim.Annotations[v1alpha1.AnnotationHourlyPrice]; got != "0.031" {
			t.Errorf("after %s the price is %s", name, got)
		}
	}
}

func TestRankHookOrdersTheLaunchesAndFallbackGoesOn(t *testing.T) {
	env := twoShapes(t, providertest.Options{Hooks: hooks.Hooks{Rank: func(_ context.Context, _ *karpv1.NodeClaim, o hooks.Offering) (int, error) {
		return lo.Ternary(o.Shape == e5 && o.Zone == "PHX-AD-3", 0, 1), nil
	}}})
	env.SetCapacity(providertest.Pools{Shape: e5, Zone: "PHX-AD-3"}, 0)
	claim := lo.Must(env.Launch("1"))
	got := lo.Map(env.Requests(), func(r providertest.Request, _ int) string { return r.CapacityType + " " + r.Shape })
	if want := []string{"spot " + e5, "on-demand " + e5, "spot " + e4}; fmt.Sprint(got) != fmt.Sprint(want) || claim.Labels[karpv1.CapacityTypeLabelKey] != "spot" {
		t.Errorf("want the launches %v, got %v and the labels %v", want, got, claim.Labels)
	}
}

func TestEditLaunchHookAddsTagsAndUserDataToOneLaunch(t *testing.T) {
	env := twoShapes(t, providertest.Options{
		NodeClass: v1alpha1.OCINodeClassSpec{FreeformTags: map[string]string{"team": "web"}},
		Hooks: hooks.Hooks{EditLaunch: func(_ context.Context, claim *karpv1.NodeClaim, o hooks.Offering, l *hooks.Launch) error {
			l.FreeformTags[claim.Name] = o.CapacityType
			l.DefinedTags["finance"] = map[string]string{"center": "7"}
			l.UserData = "#!/bin/sh\necho " + o.InstanceType
			claim.Labels[karpv1.CapacityTypeLabelKey], claim.UID = "on-demand", "another"
			return nil
		}},
	})
	env.AddTagNamespace("finance", "center")
	first, second := lo.Must(env.Launch("1")), lo.Must(env.Launch("1"))
	r := lastRequest(env)
	if r.FreeformTags[second.Name] != "spot" || r.FreeformTags["team"] != "web" || r.FreeformTags[first.Name] != "" || r.DefinedTags["finance"]["center"] != "7" {
		t.Errorf("the tags are %v and %v", r.FreeformTags, r.DefinedTags)
	}
	if !strings.Contains(r.UserData, "echo "+second.Labels[corev1.LabelInstanceTypeStable]) || !strings.Contains(r.UserData, karpv1.UnregisteredTaintKey) {
		t.Error("the user data should have the hook's script and the steps that join the node")
	}
	if r.CapacityType != "spot" || second.Labels[karpv1.CapacityTypeLabelKey] != "spot" || r.FreeformTags[v1alpha1.TagNodeClaim] != string(second.UID) {
		t.Errorf("the hook's edits of the claim reached the launch: %v and %v", second.Labels, r.FreeformTags)
	}
	if reason, err := env.CloudProvider.IsDrifted(t.Context(), second); reason != "" || err != nil {
		t.Errorf("the node has drifted: %q, %v", reason, err)
	}
}

func TestHookThatFailsCostsOneClaim(t *testing.T) {
	edit := func(fail func(*hooks.Launch) error) hooks.Hooks {
		return hooks.Hooks{EditLaunch: func(_ context.Context, claim *karpv1.NodeClaim, _ hooks.Offering, l *hooks.Launch) error {
			if claim.Name == "claim-1" {
				return fail(l)
			}
			return nil
		}}
	}
	rank := func(fail func() error) hooks.Hooks {
		return hooks.Hooks{Rank: func(_ context.Context, claim *karpv1.NodeClaim, _ hooks.Offering) (int, error) {
			if claim.Name == "claim-1" {
				return 0, fail()
			}
			return 0, nil
		}}
	}
	for says, h := range map[string]hooks.Hooks{
		"Rank: no score":             rank(func() error { return errors.New("no score") }),
		"Rank panicked":              rank(func() error { panic("no score") }),
		"EditLaunch: no cost center": edit(func(*hooks.Launch) error { return errors.New("no cost center") }),
		"EditLaunch panicked":        edit(func(*hooks.Launch) error { panic("no cost center") }),
		"which the provider sets": edit(func(l *hooks.Launch) error {
			l.FreeformTags[strings.ToUpper(v1alpha1.TagCluster)] = "theirs"
			return nil
		}),
		"userData must begin with": edit(func(l *hooks.Launch) error { l.UserData = "echo hello"; return nil }),
	} {
		env := twoShapes(t, providertest.Options{Hooks: h})
		// Core deletes a claim for this kind of error, and would keep it for minutes after any other.
		if _, err := env.Launch("1"); !core.IsInsufficientCapacityError(err) || !strings.Contains(err.Error(), says) || len(env.Requests()) > 0 {
			t.Errorf("want the claim given up for %q before any call, got %v after %d", says, err, len(env.Requests()))
		}
		if _, err := env.Launch("1"); err != nil || lastRequest(env).Shape != e4 || lastRequest(env).CapacityType != "spot" {
			t.Errorf("after %q, the next claim got %v and %+v", says, err, lastRequest(env).Shape)
		}
	}
}

func TestEditedLaunchIsRepeatedUnchangedAfterALostReply(t *testing.T) {
	calls := 0
	env := twoShapes(t, providertest.Options{
		Hooks: hooks.Hooks{EditLaunch: func(_ context.Context, _ *karpv1.NodeClaim, _ hooks.Offering, l *hooks.Launch) error {
			calls++
			l.FreeformTags["call"] = fmt.Sprint(calls)
			return nil
		}},
	})
	env.Fail(providertest.Pools{}, providertest.LostReply, 1)
	lo.Must(env.Launch("1", onSpot))
	if r := env.Requests(); len(r) != 2 || r[0].InstanceID != r[1].InstanceID {
		t.Errorf("want a repeat that finds the same instance, got %d calls", len(r))
	}
}
