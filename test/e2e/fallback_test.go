package e2e

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

var allSpot = ocisim.Pool{CapacityType: ocisim.Spot}

func TestSpotIsLaunchedAndFallsBackToOnDemand(t *testing.T) {
	s := start(t, lab.Config{})
	s.example("spot-with-fallback.yaml")
	claims := s.watchClaims()
	s.allHave(s.run(workload{name: "first"}), karpv1.CapacityTypeLabelKey, "spot")

	s.exhaust(allSpot)
	nodes := s.run(workload{replicas: 8, cpu: "1500m"})
	s.allHave(nodes, karpv1.CapacityTypeLabelKey, "on-demand")
	s.allHave(nodes, v1alpha1.LabelInstanceShape, e4)
	s.must(errors.Join(claims.still(9)(), s.oneInstancePerClaim()))
	for _, o := range s.awaitUnavailable("OutOfCapacity") {
		s.check(o.CapacityType == "spot", "only spot failed, but this is set aside: %+v", o)
	}
	for _, node := range nodes {
		// E4 with 1 OCPU and 2 GB: 0.025 + 2 x 0.0015.
		s.check(node.Annotations[v1alpha1.AnnotationHourlyPrice] == "0.028", "node %s is priced %q", node.Name, node.Annotations[v1alpha1.AnnotationHourlyPrice])
	}
	s.eventually(func() error {
		told := lo.Filter(s.events("FellBack"), func(e corev1.Event, _ int) bool {
			return e.InvolvedObject.Kind == "NodeClaim" && containsAll(e.Message, "Launched on-demand", "spot VM.Standard", "Out of host capacity")
		})
		return expect(len(told) == 8, "%d of 8 claims say what was tried", len(told))
	})
	scrape := s.metrics()
	s.check(scrape.Sum("karpenter_oci_fallback_nodes") == 8, "the metric counts %v nodes on fallback", scrape.Sum("karpenter_oci_fallback_nodes"))
	extra := scrape.Sum("karpenter_oci_fallback_extra_hourly_cost_dollars")
	s.check(extra > 0.1119 && extra < 0.1121, "want an extra cost of 8 x 0.014, got %v", extra)
}

func TestHundredClaimsProbeEachExhaustedPoolOnce(t *testing.T) {
	onlyAtFullSize(t)
	s := start(t, lab.Config{})
	s.exhaust(allSpot)
	s.nodeClass("default")
	s.deploy(workload{replicas: 100})
	s.eventually(func() error { return expect(len(s.pods("app")) == 100, "the pods are not all there") })
	claims := s.watchClaims()
	s.nodePool(pool{})

	s.allHave(s.awaitPods("app", 100), karpv1.CapacityTypeLabelKey, "on-demand")
	s.must(errors.Join(claims.still(100)(), s.oneInstancePerClaim()))
	failed := len(s.Sim.State().Failed())
	t.Logf("%d failed launch calls", failed)
	s.check(failed >= 9 && failed <= 18, "want 9 to 18 failed launch calls, got %d", failed)
}

func TestPinnedClaimsNeverLeaveTheirZoneOrSpot(t *testing.T) {
	s := start(t, lab.Config{Env: []string{"UNAVAILABLE_TTL=5s", "UNAVAILABLE_MAX_TTL=5s"}})
	s.nodeClass("default")
	s.nodePool(pool{})
	s.exhaust(ocisim.Pool{AD: 2})
	s.exhaust(allSpot)
	s.deploy(workload{name: "zonal", selector: map[string]string{corev1.LabelTopologyZone: ocisim.Zone(2), karpv1.CapacityTypeLabelKey: "on-demand"}})
	s.deploy(workload{name: "spot", selector: map[string]string{karpv1.CapacityTypeLabelKey: "spot"}})
	s.eventually(func() error {
		return expect(len(lo.UniqBy(s.events("InsufficientCapacityError"), func(e corev1.Event) string { return e.InvolvedObject.Name })) >= 4, "both pods and their claims should be told")
	})
	s.check(len(s.Sim.State().Live()) == 0, "something was launched outside its requirements: %v", s.Sim.State().Live())

	s.replenish(ocisim.Pool{})
	s.allHave(s.awaitPods("zonal", 1), corev1.LabelTopologyZone, ocisim.Zone(2))
	s.allHave(s.awaitPods("spot", 1), karpv1.CapacityTypeLabelKey, "spot")
	for _, launch := range s.Sim.State().Launches {
		s.check(launch.CapacityType == ocisim.Spot || launch.AD == 2, "neither pod allows %+v", launch)
	}
}

func TestWeightedNodePoolsGiveAPreferredShape(t *testing.T) {
	s := start(t, lab.Config{})
	s.nodeClass("default")
	s.nodePool(pool{name: "preferred", weight: 100, shapes: []string{e5}})
	s.nodePool(pool{name: "cheaper", weight: 50, shapes: []string{e4}})
	s.nodePool(pool{name: "dearer", weight: 10, shapes: []string{"VM.Standard3.Flex"}})
	s.allHave(s.run(workload{}), v1alpha1.LabelInstanceShape, e5)

	for i, step := range []struct{ exhausted, next string }{{e5, e4}, {e4, "VM.Standard3.Flex"}} {
		s.exhaust(ocisim.Pool{Shape: step.exhausted})
		s.Sim.ResetCounts()
		claims := s.watchClaims()
		s.scale("app", i+2)
		s.check(countBy(s.awaitPods("app", i+2), v1alpha1.LabelInstanceShape)[step.next] == 1, "no node is a %s", step.next)
		// The lighter NodePool is reached in the very next round, and each of the six pools costs one call.
		_, deleted := claims.counts()
		s.check(deleted == 1 && len(s.Sim.State().Failed()) == 6, "%d claims and %d calls failed", deleted, len(s.Sim.State().Failed()))
	}
}

func TestNodeOverlayPricesGiveAPreferredShape(t *testing.T) {
	s := start(t, lab.Config{Set: []string{"settings.featureGates.nodeOverlay=true"}})
	s.example("preferred-shape.yaml")
	s.awaitCondition("default", "Ready", metav1.ConditionTrue)
	// The overlay must reach sizes that are added later, however long their lookup takes.
	s.fault(ocisim.Fault{Kind: ocisim.Slow, Operation: ocisim.ListSubnets, Delay: 2 * time.Second})
	s.nodeClass("default", "flex: {ocpus: [5]}")
	s.allHave(s.run(workload{}), v1alpha1.LabelInstanceShape, e5)
	for i, step := range []struct{ exhausted, next string }{{e5, e4}, {e4, "VM.Standard3.Flex"}} {
		s.exhaust(ocisim.Pool{Shape: step.exhausted})
		s.scale("app", i+2)
		s.check(countBy(s.awaitPods("app", i+2), v1alpha1.LabelInstanceShape)[step.next] == 1, "no node is a %s", step.next)
	}
}

func TestNothingAvailableStallsNothingAndRecovers(t *testing.T) {
	s := start(t, lab.Config{Env: []string{"UNAVAILABLE_TTL=35s"}})
	s.nodeClass("default")
	s.nodePool(pool{shapes: []string{e4}})
	s.nodePool(pool{name: "other", shapes: []string{e5}})
	s.exhaust(ocisim.Pool{Shape: e4})
	claims := s.watchClaims()
	s.deploy(workload{selector: map[string]string{karpv1.NodePoolLabelKey: "default"}})
	s.awaitEvent("InsufficientCapacityError", "Out of host capacity")
	listed := s.awaitUnavailable("OutOfCapacity")
	firstExpiry := slices.MinFunc(listed, func(a, b v1alpha1.UnavailableOffering) int { return a.Until.Compare(b.Until.Time) }).Until.Time

	s.run(workload{name: "other", selector: map[string]string{karpv1.NodePoolLabelKey: "other"}})
	s.replenish(ocisim.Pool{})
	s.consistently(time.Until(firstExpiry)-time.Second, func() error {
		created, _ := claims.counts()
		return errors.Join(
			expect(created == 2 || time.Now().After(firstExpiry), "%d claims were made while everything was marked", created),
			expect(s.class("default").StatusConditions().Root().IsTrue(), "the NodeClass is not ready"),
		)
	})
	s.check(len(s.Sim.State().Failed()) == 6, "want one call for each of six pools, got %d", len(s.Sim.State().Failed()))
	s.allHave(s.awaitPods("app", 1), v1alpha1.LabelInstanceShape, e4)
}

func TestRefusalsEndOnAWorkingNode(t *testing.T) {
	for _, c := range []struct {
		kind ocisim.FaultKind
		// event is the reason of the event that must give the cause.
		event, cause string
	}{
		{ocisim.Limit, "FellBack", "ServiceLimit"},
		{ocisim.LateCapacity, "LaunchFailed", "OutOfCapacity"},
	} {
		t.Run(string(c.kind), func(t *testing.T) {
			s := start(t, lab.Config{ADs: 1})
			// A controller that may read the limits would avoid the refusal.
			s.fault(ocisim.Fault{Kind: ocisim.Denied, Operation: ocisim.GetResourceAvailability})
			s.nodeClass("default")
			s.nodePool(pool{shapes: []string{e4, e5}})
			s.fault(ocisim.Fault{Kind: c.kind, Shape: e4})

			nodes := s.run(workload{})
			s.allHave(nodes, v1alpha1.LabelInstanceShape, e5)
			s.allHave(nodes, karpv1.CapacityTypeLabelKey, "spot")
			s.awaitEvent(c.event, e4, c.cause)
			s.awaitUnavailable(c.cause)
			s.eventually(s.oneInstancePerClaim)
			s.check(len(s.Sim.State().Failed()) <= 2, "too many failed calls: %v", s.Sim.State().Failed())
		})
	}
}

func TestUnpricedShapeLaunchesOnlyWhenNamedAndRanksLast(t *testing.T) {
	const e9 = "VM.Standard.E9.Flex"
	shapes := ocisim.DefaultShapes(e4, e5)
	novel := shapes[0]
	novel.Name = e9
	s := start(t, lab.Config{ADs: 1, Shapes: append(shapes, novel)})
	s.nodeClass("default")
	s.nodePool(pool{name: "open", shapes: anyShape, weight: 10, capacityTypes: onDemandOnly})
	s.nodePool(pool{name: "named", shapes: []string{e4, e9}, capacityTypes: onDemandOnly})
	s.allHave(s.run(workload{name: "named", cpu: "1500m", selector: map[string]string{karpv1.NodePoolLabelKey: "named"}}), v1alpha1.LabelInstanceShape, e4)

	s.exhaust(ocisim.Pool{Shape: e4})
	s.exhaust(ocisim.Pool{Shape: e5})
	nodes := s.run(workload{})
	s.allHave(nodes, v1alpha1.LabelInstanceShape, e9)
	s.allHave(nodes, karpv1.NodePoolLabelKey, "named")
	s.awaitEvent("PriceUnknown", e9)
}
