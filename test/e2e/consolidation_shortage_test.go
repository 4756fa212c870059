package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const consolidateAtOnce = `{"spec": {"disruption": {"consolidateAfter": "0s"}}}`

func TestOversizedNodeIsShrunkWhileSpotIsExhausted(t *testing.T) {
	d := newDrainLab(t, "SPREAD_WORKLOADS=false")
	d.exhaust(ocisim.Pool{CapacityType: ocisim.Spot})
	d.addTenants(tenant{name: "web", spot: true, replicas: 6})
	large := d.hosts("web", 6)[0]
	d.scale("web", 1)
	d.patch(&karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "web"}}, consolidateAtOnce)

	// The first move learns that small spot is exhausted too, and the next follows at once.
	d.await("the large node is replaced", func() bool { return d.deleted(large) })
	d.await("the pod has moved", func() bool { return d.host("web").Name != large.Name })
	describe := func(c karpv1.NodeClaim) string {
		return c.Labels[karpv1.CapacityTypeLabelKey] + " " + c.Labels[corev1.LabelInstanceTypeStable]
	}
	got := describe(large) + " to " + describe(d.host("web"))
	t.Logf("%s, with %d failed launches", got, len(d.Sim.State().Failed()))
	if want := "on-demand VM.Standard.E4.Flex-8-64 to on-demand VM.Standard.E4.Flex-1-8"; got != want {
		t.Errorf("want %s", want)
	}
}

func TestUnevenFleetIsNotRebalancedWhenItsZoneRecovers(t *testing.T) {
	d := newDrainLab(t, "UNAVAILABLE_TTL=2s", "UNAVAILABLE_MAX_TTL=2s")
	d.exhaust(ocisim.Pool{AD: 1})
	d.addTenants(tenant{name: "fleet", spot: true, replicas: 4, apart: true})
	fleet := d.hosts("fleet", 4)
	d.patch(&karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "fleet"}}, consolidateAtOnce)
	inFirstAD := func(c karpv1.NodeClaim) bool { return c.Labels[corev1.LabelTopologyZone] == ocisim.Zone(1) }
	if len(fleet) != 4 || slices.ContainsFunc(fleet, inFirstAD) {
		t.Fatalf("want four nodes outside the first AD, got %v", fleet)
	}

	d.replenish(ocisim.Pool{AD: 1})
	time.Sleep(3 * time.Second)
	d.scale("fleet", 5)
	if !slices.ContainsFunc(d.hosts("fleet", 5), inFirstAD) {
		t.Fatal("the controller does not use the recovered AD, so the rest would show nothing")
	}
	d.throughout(consolidationPass+loopPass, "the fleet stays as it is", func() bool {
		return lo.EveryBy(fleet, func(c karpv1.NodeClaim) bool { return d.untouched(c) && d.driftReason(c) == "" })
	})
	for _, object := range []status.Object{&karpv1.NodePool{}, &v1alpha1.OCINodeClass{}} {
		d.must(d.Client.Get(d.ctx, client.ObjectKey{Name: "fleet"}, object))
		for _, condition := range object.GetConditions() {
			// An edit resets this one, and core does not set it again if its one write at the next registration conflicts.
			if !condition.IsTrue() && (condition.IsFalse() || condition.Type != karpv1.ConditionTypeNodeRegistrationHealthy) {
				t.Errorf("%T reports %+v", object, condition)
			}
		}
	}
}
