package launch_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestAfterACrashAnEditedLaunchIsRepeatedOnlyIfItIsTheSame(t *testing.T) {
	for _, changes := range []bool{false, true} {
		calls := 0
		// With this lag, only the retry token can find the instance again.
		f := testbed.NewWithHooks(t, ocisim.Options{Behaviours: ocisim.Behaviours{ListLag: time.Hour}}, hooks.Hooks{
			EditLaunch: func(_ context.Context, _ *karpv1.NodeClaim, _ hooks.Offering, l *hooks.Launch) error {
				if changes {
					calls++
				}
				l.FreeformTags["call"] = fmt.Sprint(calls)
				return nil
			},
		})
		f.Ready()
		claim := f.Claim("1")
		// The launch is recorded on the claim, and the process ends before core stores its result.
		_, err := f.Provider.Create(t.Context(), claim.DeepCopy())
		f.Must(err)
		f.Restart()

		err = f.Create(t.Context(), claim)
		if instances := len(f.Sim.State().Instances); instances != 1 || core.IsInsufficientCapacityError(err) != changes || !changes && err != nil {
			t.Errorf("with a hook that changes its mind (%t), there are %d instances and Create gave %v", changes, instances, err)
		}
	}
}
