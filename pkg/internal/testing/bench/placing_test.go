package bench

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// cachedClaims lists NodeClaims as the informers' cache does, with a shallow copy of each. The fake client would encode
// and decode them all.
type cachedClaims struct {
	client.Reader
	claims []karpv1.NodeClaim
	lists  atomic.Int64
}

func (c *cachedClaims) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	claims, ok := list.(*karpv1.NodeClaimList)
	if !ok {
		return c.Reader.List(ctx, list, opts...)
	}
	c.lists.Add(1)
	claims.Items = slices.Clone(c.claims)
	return nil
}

// newBurst returns a new Chooser, and n claims that are waiting for it.
func newBurst(f *testbed.Fixture, n int) (*placement.Chooser, *cachedClaims) {
	model := f.Claim("1", threeShapes)
	cache := &cachedClaims{Reader: f.Kube, claims: lo.Times(n, func(i int) karpv1.NodeClaim {
		claim := model.DeepCopy()
		claim.UID = types.UID(fmt.Sprint(i))
		return *claim
	})}
	return placement.NewChooser(cache, f.Offerings, f.Overlays, f.ServiceLimits), cache
}

func TestLaunchesThatBeginTogetherShareOneListOfClaimsAndStillSpread(t *testing.T) {
	f := ready(t, ocisim.Behaviours{})
	chooser, cache := newBurst(f, 90)
	plans := lo.Map(cache.claims, func(claim karpv1.NodeClaim, _ int) *placement.Plan {
		return lo.Must(chooser.Plan(t.Context(), &claim, f.Classes.Get("default")))
	})
	pools := lo.CountValuesBy(plans, func(plan *placement.Plan) string {
		chosen, _, err := plan.Next(t.Context(), false)
		f.Must(err)
		return chosen.Location.Key.String()
	})
	if lists := cache.lists.Load(); lists != 1 || len(pools) != 9 || lo.Max(lo.Values(pools)) != 10 {
		t.Errorf("%d lists gave %v", lists, pools)
	}
}

// BenchmarkPlacingConcurrentClaims chooses an offering for each claim, and launches none. The smaller burst is placed ten
// times over, so that both pay for garbage collection.
func BenchmarkPlacingConcurrentClaims(b *testing.B) {
	f := ready(b, ocisim.Behaviours{})
	place := func(n int) time.Duration {
		bursts := lo.Times(1000/n, func(int) lo.Tuple2[*placement.Chooser, *cachedClaims] { return lo.T2(newBurst(f, n)) })
		return timed(func() {
			for _, burst := range bursts {
				chooser, cache := burst.Unpack()
				var wg sync.WaitGroup
				for i := range cache.claims {
					wg.Go(func() {
						if _, found, err := lo.Must(chooser.Plan(b.Context(), &cache.claims[i], f.Classes.Get("default"))).Next(b.Context(), false); !found {
							b.Errorf("a claim has no placement: %v", err)
						}
					})
				}
				wg.Wait()
			}
		}) / time.Duration(len(bursts))
	}
	compare(b, "1000", "100", func() time.Duration { return place(1000) }, func() time.Duration { return place(100) })
}
