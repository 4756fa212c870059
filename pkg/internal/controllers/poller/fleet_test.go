package poller_test

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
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

// addNode returns a working node that the node controller has seen.
func (f *fleet) addNode() (*karpv1.NodeClaim, *corev1.Node) {
	claim, _ := f.Launch("1")
	node := f.Join(claim)
	f.ReconcileNode(node)
	return claim, node
}

// addOrphans returns instances of the cluster that have neither a claim nor a Node.
func (f *fleet) addOrphans(n int) []string {
	return lo.Times(n, func(int) string {
		origin := bootstrap.Origin{Claim: uuid.NewUUID(), Cluster: testbed.ClusterUID, Time: time.Now().Add(-time.Hour).UTC()}
		return f.Sim.Inject(ocisim.Instance{FreeformTags: bootstrap.Tags(f.Classes.Get("default"), "default", origin), Created: origin.Time})
	})
}

func (f *fleet) remove(objects ...client.Object) {
	for _, object := range objects {
		f.Must(f.Kube.Delete(f.t.Context(), object.DeepCopyObject().(client.Object)))
	}
}

func (f *fleet) edit(object client.Object, change func()) {
	f.Must(f.Kube.Get(f.t.Context(), client.ObjectKeyFromObject(object), object))
	change()
	f.Must(f.Kube.Update(f.t.Context(), object))
}

// poll makes a round after each of a number of pauses, of which each outlasts the lag of OCI's lists.
func (f *fleet) poll(rounds int) {
	f.t.Helper()
	for range rounds {
		f.Must(f.tryPoll())
	}
}

func (f *fleet) tryPoll() error {
	f.Time.Skip(f.Timing.ListLag + f.Timing.PollInterval)
	return f.Poller.Poll(f.t.Context())
}

func (f *fleet) draining(node *corev1.Node) bool {
	f.Must(f.Kube.Get(f.t.Context(), client.ObjectKeyFromObject(node), node))
	return node.DeletionTimestamp != nil
}

// finishDrain removes a Node as core does once its pods have gone.
func (f *fleet) finishDrain(node *corev1.Node) {
	f.edit(node, func() { controllerutil.RemoveFinalizer(node, karpv1.TerminationFinalizer) })
}

func (f *fleet) wantTerminations(want int) {
	f.t.Helper()
	if got := lo.CountBy(f.Sim.State().Instances, func(i ocisim.Instance) bool { return i.TerminatedBy == ocisim.ByAPI }); got != want {
		f.t.Fatalf("%d instances were terminated, want %d", got, want)
	}
}

func (f *fleet) wantEvent(reason, words string) {
	f.t.Helper()
	if messages := f.Events(reason); !strings.Contains(strings.Join(messages, "\n"), words) {
		f.t.Errorf("no %s event says %q among %q", reason, words, messages)
	}
}

// valueOf reads a counter or a gauge that has no labels.
func valueOf(metric prometheus.Collector) float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(metric)
	sample := lo.Must(registry.Gather())[0].GetMetric()[0]
	return sample.GetCounter().GetValue() + sample.GetGauge().GetValue()
}
