package cloudprovider_test

import (
	"testing"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"
	nodeclaimdisruption "sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestANodeClassThatIsNotReadyDoesNotDelayConsolidateAfter(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	pool := testbed.NodePool()
	pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration("1m")
	f.Must(f.Kube.Create(t.Context(), pool))
	claim, _ := f.Launch("1")
	f.Join(claim)
	f.Apply("subnetSelectorTerms: [{name: deleted}]")
	f.Restart()
	_, err := f.Provider.GetInstanceTypes(t.Context(), pool)
	expect.Equal(t, "the disruption loop can tell why there are no types", core.IsNodeClassNotReadyError(err), true)

	// Core asks for the instance types only once a claim is an hour old.
	for _, age := range []time.Duration{0, 2 * time.Hour} {
		claim.CreationTimestamp = metav1.NewTime(f.Time.Now().Add(-age))
		result, err := nodeclaimdisruption.NewController(f.Time, f.Kube, f.Provider).Reconcile(t.Context(), claim.DeepCopy())
		if err != nil || result.RequeueAfter != lo.Clamp(result.RequeueAfter, time.Nanosecond, time.Minute) {
			t.Errorf("at the age of %s core looks again after %s, with the error %v", age, result.RequeueAfter, err)
		}
	}
}
