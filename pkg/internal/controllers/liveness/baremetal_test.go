package liveness_test

import (
	"context"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"
	"sigs.k8s.io/karpenter/pkg/state/nodepoolhealth"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// sleepless spares the test the second for which core sleeps after each write.
type sleepless struct{ *testbed.Clock }

func (sleepless) Sleep(time.Duration) {}

// minutesKept launches a shape whose node never comes, and returns for how many minutes both the liveness controller and core's
// lifecycle controller keep its claim.
func minutesKept(t *testing.T, shape string, cloud ocisim.Options) int {
	cloud.Shapes, cloud.Behaviours.ListLag = ocisim.DefaultShapes(shape), ocisim.None
	f := testbed.New(t, cloud)
	f.Ready()
	// The fixture's claims have no status subresource.
	kube := interceptor.NewClient(f.Kube.(client.WithWatch), interceptor.Funcs{
		SubResourcePatch: func(ctx context.Context, c client.Client, _ string, o client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
			return c.Patch(ctx, o, patch)
		},
	})
	f.Liveness.Kube = kube
	core := lifecycle.NewController(sleepless{f.Time}, kube, f.Provider, f, nil, nodepoolhealth.NewState(), nil)

	claim, _ := f.Launch("1", testbed.In(v1alpha1.LabelInstanceShape, shape))
	claim.StatusConditions().SetTrue(karpv1.ConditionTypeLaunched)
	// Core then needs no NodePool to give the claim up.
	delete(claim.Labels, karpv1.NodePoolLabelKey)
	f.Must(f.Kube.Update(t.Context(), claim))
	if cloud.Boot+cloud.Behaviours.BareMetalDelay == 0 {
		awaitState(f, claim, ocisim.Running)
	}
	for minutes := range 100 {
		_, err := core.Reconcile(t.Context(), f.StoredClaims()[0])
		f.Must(err)
		f.Must(f.Liveness.Poll(t.Context()))
		if !f.StoredClaims()[0].DeletionTimestamp.IsZero() {
			if len(f.Events("NotJoining")) != 1 {
				t.Errorf("%s was given up without a cause", shape)
			}
			return minutes
		}
		f.Time.Skip(time.Minute)
	}
	t.Fatalf("%s was never given up", shape)
	return 0
}

func TestBareMetalHasLongerToStartThanAVM(t *testing.T) {
	const vm, metal = "VM.Standard.E4.Flex", "BM.Standard.E4.128"
	for _, test := range []struct {
		shape, state string
		cloud        ocisim.Options
		want         int
	}{
		{vm, "running", ocisim.Options{}, 10},
		{vm, "provisioning", ocisim.Options{Boot: 24 * time.Hour}, 14},
		{metal, "running", ocisim.Options{}, 20},
		{metal, "provisioning", ocisim.Options{Behaviours: ocisim.Behaviours{BareMetalDelay: 24 * time.Hour}}, 60},
	} {
		if got := minutesKept(t, test.shape, test.cloud); got != test.want {
			t.Errorf("%s was kept %s for %d minutes, want %d", test.shape, test.state, got, test.want)
		}
	}
}
