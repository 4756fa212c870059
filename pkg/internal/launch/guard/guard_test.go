package guard_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	clocktesting "k8s.io/utils/clock/testing"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/guard"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// decorator has one instance type and the given Create. Its other methods panic, as it decorates nothing.
type decorator struct {
	core.CloudProvider
	create func(context.Context) (*karpv1.NodeClaim, error)
}

func (d *decorator) Create(ctx context.Context, _ *karpv1.NodeClaim) (*karpv1.NodeClaim, error) {
	return d.create(ctx)
}

func (d *decorator) GetInstanceTypes(_ context.Context, pool *karpv1.NodePool) ([]*core.InstanceType, error) {
	if pool.Name == "broken" {
		panic("a bug")
	}
	return []*core.InstanceType{{Offerings: core.Offerings{{Available: true}}}}, nil
}

func guarded(d *decorator, timing settings.Timing) (*guard.Provider, *clocktesting.FakeClock) {
	clk := clocktesting.NewFakeClock(time.Now())
	return guard.Decorate(d, unavailable.NewCache(clk, timing), clk, timing), clk
}

func newClaim() *karpv1.NodeClaim {
	return &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{UID: uuid.NewUUID(), Labels: map[string]string{karpv1.NodePoolLabelKey: "web"}}}
}

func pool(name string) *karpv1.NodePool {
	return &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func panics(context.Context) (*karpv1.NodeClaim, error) { panic("a bug") }

func fails(err error) func(context.Context) (*karpv1.NodeClaim, error) {
	return func(context.Context) (*karpv1.NodeClaim, error) { return nil, err }
}

func TestAClaimThatKeepsFailingIsGivenUp(t *testing.T) {
	waiting := core.NewCreateError(errors.New("slow"), launch.ReasonWaiting, "slow")
	for name, c := range map[string]struct {
		create func(context.Context) (*karpv1.NodeClaim, error)
		// tries is how many calls, five seconds apart, the claim gets. Zero means that it is kept.
		tries int
	}{
		"a panic":                  {panics, 1},
		"an error":                 {fails(errors.New("no cost center")), 3},
		"an error with its reason": {fails(core.NewCreateError(errors.New("no"), "Policy", "no")), 3},
		"no result at all":         {fails(nil), 3},
		"a wait for OCI":           {fails(fmt.Errorf("wrapped: %w", waiting)), 0},
	} {
		provider, clk := guarded(&decorator{create: c.create}, settings.Defaults().Timing)
		claim, tries := newClaim(), 0
		for try := 1; try <= 10 && tries == 0; try++ {
			if _, err := provider.Create(t.Context(), claim); core.IsInsufficientCapacityError(err) {
				tries = try
			}
			clk.Step(5 * time.Second)
		}
		if tries != c.tries {
			t.Errorf("%s: given up at call %d, want %d", name, tries, c.tries)
		}
	}
}

func TestADecoratorThatWaitsIsCutShort(t *testing.T) {
	provider, _ := guarded(&decorator{create: func(ctx context.Context) (*karpv1.NodeClaim, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}}, settings.Timing{})
	if _, err := provider.Create(t.Context(), newClaim()); !core.IsInsufficientCapacityError(err) {
		t.Errorf("got %v", err)
	}
}

func TestANodePoolPausesAfterLosingTwoClaimsInARow(t *testing.T) {
	d := &decorator{}
	provider, clk := guarded(d, settings.Defaults().Timing)
	open := func(name string) bool {
		return lo.Must(provider.GetInstanceTypes(t.Context(), pool(name)))[0].Offerings[0].Available
	}
	works := func(context.Context) (*karpv1.NodeClaim, error) {
		return &karpv1.NodeClaim{Status: karpv1.NodeClaimStatus{ProviderID: "instance"}}, nil
	}
	for i, create := range []func(context.Context) (*karpv1.NodeClaim, error){panics, works, panics, panics} {
		d.create = create
		_, _ = provider.Create(t.Context(), newClaim())
		if open("web") != (i < 3) || !open("other") {
			t.Fatalf("after claim %d, its NodePool is open: %t, and another: %t", i+1, open("web"), open("other"))
		}
	}
	if clk.Step(time.Minute); !open("web") {
		t.Error("the pause does not end")
	}
}

func TestAPanicInAnotherMethodIsAnErrorThatDeletesNothing(t *testing.T) {
	provider, _ := guarded(&decorator{}, settings.Defaults().Timing)
	ctx, claim := t.Context(), newClaim()
	for method, err := range map[string]error{
		"GetInstanceTypes": lo.T2(provider.GetInstanceTypes(ctx, pool("broken"))).B,
		"Get":              lo.T2(provider.Get(ctx, "instance")).B,
		"List":             lo.T2(provider.List(ctx)).B,
		"IsDrifted":        lo.T2(provider.IsDrifted(ctx, claim)).B,
		"Delete":           provider.Delete(ctx, claim),
		"Reboot":           provider.Reboot(ctx, claim, "operation"),
	} {
		if err == nil || core.IsNodeClaimNotFoundError(err) {
			t.Errorf("%s: got %v", method, err)
		}
	}
}
