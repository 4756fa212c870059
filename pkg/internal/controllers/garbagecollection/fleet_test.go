package garbagecollection_test

import (
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/uuid"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// fleet is a provider with a stored NodePool, for tests that take away what its nodes depend on.
type fleet struct {
	*testbed.Fixture
	t    *testing.T
	pool *karpv1.NodePool
}

func newFleet(t *testing.T, classFields ...string) *fleet {
	t.Helper()
	f := &fleet{t: t, pool: testbed.NodePool()}
	f.Fixture = testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes("VM.Standard.E4.Flex"), Behaviours: ocisim.Behaviours{ListLag: ocisim.None}})
	f.Ready(classFields...)
	f.pool.UID = "pool"
	f.Must(f.Kube.Create(t.Context(), f.pool))
	return f
}

// addOrphans returns instances of the cluster that have neither a claim nor a Node.
func (f *fleet) addOrphans(n int) []string {
	return lo.Times(n, func(int) string {
		origin := bootstrap.Origin{Claim: uuid.NewUUID(), Cluster: testbed.ClusterUID, Time: time.Now().Add(-time.Hour).UTC()}
		return f.Sim.Inject(ocisim.Instance{FreeformTags: bootstrap.Tags(f.Classes.Get("default"), "default", origin), Created: origin.Time})
	})
}

// valueOf reads a counter or a gauge that has no labels.
func valueOf(metric prometheus.Collector) float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(metric)
	sample := lo.Must(registry.Gather())[0].GetMetric()[0]
	return sample.GetCounter().GetValue() + sample.GetGauge().GetValue()
}
