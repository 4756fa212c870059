package consolidate_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/disruptiontest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// newSizedLoop is the loop with the real provider's E4 and E5 in one zone, and no spot at first.
func newSizedLoop(t *testing.T, classFields ...string) shapeLoop {
	l := newLoopOn(t, ocisim.Options{ADs: 1, Shapes: ocisim.DefaultShapes(e4, e5)}, classFields...)
	l.exhaust(karpv1.CapacityTypeSpot, e4, e5)
	return l
}

// sizedNode is a node that the provider launched for a pod that needed much, and that now has a pod which needs as much or less.
type sizedNode struct {
	name, nodePool, shape, capacityType string
	// launchedFor and needs are CPU and memory.
	launchedFor, needs [2]string
	onDemandOnly       bool
}

func (l shapeLoop) addSized(n sizedNode) {
	requirements := []testbed.Requirement{
		testbed.In(v1alpha1.LabelInstanceShape, cmp.Or(n.shape, e4)), testbed.In(karpv1.CapacityTypeLabelKey, cmp.Or(n.capacityType, karpv1.CapacityTypeOnDemand)),
	}
	pool := testbed.NodePool(requirements...)
	pool.Name = "launcher-of-" + n.name
	launched := l.cloud.Provision(pool, testbed.Pod(n.name, n.launchedFor[0], n.launchedFor[1]))
	needs := cmp.Or(n.needs, n.launchedFor)
	l.Add(disruptiontest.Node{
		Name: n.name, NodePool: n.nodePool, Consolidatable: true, Labels: lo.OmitByKeys(launched.Labels, []string{karpv1.NodePoolLabelKey, v1alpha1.LabelSpreadGroup}),
		Annotations: lo.PickByKeys(launched.Annotations, []string{v1alpha1.AnnotationHourlyPrice}),
		EditPod: func(pod *corev1.Pod) {
			disruptiontest.OfAReplicaSet(pod)
			pod.Spec.Containers = testbed.Pod("", needs[0], needs[1]).Spec.Containers
		},
		EditPool: func(pool *karpv1.NodePool) {
			if n.onDemandOnly {
				pool.Spec.Template.Spec.Requirements = requirements[1:]
			}
			// The provider has an API of its own.
			l.cloud.Store(pool.DeepCopy())
		},
	})
	node := &corev1.Node{}
	lo.Must0(l.Kube.Get(l.Ctx, client.ObjectKey{Name: n.name}, node))
	node.Status.Capacity, node.Status.Allocatable = launched.Status.Capacity, launched.Status.Allocatable
	lo.Must0(l.Kube.Status().Update(l.Ctx, node))
	lo.Must0(l.Deps.Cluster.UpdateNode(l.Ctx, node))
	l.writeClaim(n.name, func(claim *karpv1.NodeClaim) error {
		claim.StatusConditions().SetTrue(karpv1.ConditionTypeInitialized)
		return l.Kube.Status().Update(l.Ctx, claim)
	})
}

// expectLaunched has the provider launch the replacements that the loop asked for.
func (l shapeLoop) expectLaunched(want ...string) {
	l.T.Helper()
	got := lo.Map(l.Replacements(), func(claim karpv1.NodeClaim, i int) string {
		claim.ResourceVersion, claim.UID, claim.Status = "", "replacement", karpv1.NodeClaimStatus{}
		l.cloud.Store(&claim)
		l.cloud.Must(l.cloud.Create(l.Ctx, &claim))
		return fmt.Sprint(claim.Labels[karpv1.CapacityTypeLabelKey], " ", claim.Labels[corev1.LabelInstanceTypeStable])
	})
	if !slices.Equal(got, want) {
		l.T.Errorf("launched %s, want %s", strings.Join(got, ", "), strings.Join(want, ", "))
	}
}

const exactFit = "flex: {fit: Exact}"

// These need 7 and 5 OCPUs. The grid has 8 and 6.
var sevenOCPUs, fiveOCPUs = [2]string{"13", "8Gi"}, [2]string{"9", "8Gi"}

func TestAnExactNodeIsNotConsolidatedAway(t *testing.T) {
	for _, capacityType := range []string{karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeSpot} {
		l := newSizedLoop(t, exactFit)
		if capacityType == karpv1.CapacityTypeSpot {
			l.replenish(karpv1.CapacityTypeSpot, e4, e5)
		}
		l.addSized(sizedNode{name: "a", capacityType: capacityType, launchedFor: fiveOCPUs})
		l.ExpectGoing()
	}
}

// No size of the grid that holds the pod is cheaper than the node, so core alone would keep it.
func TestAnExactNodeShrinksWhenItsPodsDo(t *testing.T) {
	for _, capacityType := range []string{karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeSpot} {
		l := newSizedLoop(t, exactFit)
		if capacityType == karpv1.CapacityTypeSpot {
			l.replenish(karpv1.CapacityTypeSpot, e4)
		}
		l.addSized(sizedNode{name: "a", capacityType: capacityType, launchedFor: [2]string{"21", "8Gi"}, needs: [2]string{"17", "8Gi"}})
		l.ExpectGoing("a")
		l.expectLaunched(capacityType + " " + e4 + "-9-12")
	}
}

func TestAnExactNodeIsNotReplacedToSaveAGigabyte(t *testing.T) {
	l := newSizedLoop(t, exactFit)
	l.addSized(sizedNode{name: "a", launchedFor: fiveOCPUs, needs: [2]string{"9", "6Gi"}})
	l.ExpectGoing()
}

func TestANodeIsNotMovedToAShapeWhoseLimitIsUsedUp(t *testing.T) {
	for _, preference := range []string{"", "shapePreference: {order: [" + e4 + "], moveBack: true}"} {
		l := newSizedLoop(t, exactFit, preference)
		l.addSized(sizedNode{name: "a", shape: e5, launchedFor: fiveOCPUs})
		l.cloud.Must(l.cloud.Sim.SetLimit("standard-e4-core-count", 0, 0))
		l.cloud.Must(l.cloud.NewLimitsController().Refresh(l.Ctx))
		l.ExpectGoing()
	}
}

// Create keeps such a node's replacement on the grid too, so the move would save nothing.
func TestANodeThatAnotherPodKeptOnTheGridIsNotShrunk(t *testing.T) {
	l, other := newSizedLoop(t, exactFit), testbed.Pod("other", "100m", "100Mi")
	other.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: corev1.LabelInstanceTypeStable}}
	l.cloud.Store(other)
	l.addSized(sizedNode{name: "a", launchedFor: [2]string{"17", "8Gi"}})
	l.ExpectGoing()
}

// As spot, the coarse grid's next size costs more than this node does on demand.
func TestAnExactNodeGoesBackToSpot(t *testing.T) {
	l := newSizedLoop(t, exactFit)
	l.addSized(sizedNode{name: "a", launchedFor: [2]string{"17", "8Gi"}})
	l.ExpectGoing()
	l.replenish(karpv1.CapacityTypeSpot, e4)
	l.ExpectGoing("a")
	l.expectLaunched("spot " + e4 + "-9-12")
}

func TestAnExactNodeShrinksWithinItsPreferredShape(t *testing.T) {
	l := newSizedLoop(t, exactFit, "shapePreference: {order: ["+e5+"]}")
	l.addSized(sizedNode{name: "a", shape: e5, launchedFor: fiveOCPUs})
	l.ExpectGoing()
	l.addSized(sizedNode{name: "b", shape: e5, launchedFor: sevenOCPUs, needs: fiveOCPUs})
	l.ExpectGoing("b")
	l.expectLaunched("on-demand " + e5 + "-5-12")
}

func TestAnExactNodeMovesBackInAnExactSize(t *testing.T) {
	l := newSizedLoop(t, exactFit, "shapePreference: {order: ["+e5+"], moveBack: true}")
	l.addSized(sizedNode{name: "a", launchedFor: fiveOCPUs})
	l.ExpectGoing("a")
	l.expectLaunched("on-demand " + e5 + "-5-12")
}

// Each of the nodes has nearly an OCPU to spare. The grid's size for both pods has 8 OCPUs, as they do together.
func TestExactNodesAreMergedWhereOnlyAnExactSizeSaves(t *testing.T) {
	l := newSizedLoop(t, exactFit)
	for _, n := range []sizedNode{{name: "a"}, {name: "b", nodePool: "a"}} {
		n.launchedFor, n.onDemandOnly = [2]string{"6100m", "2Gi"}, true
		l.addSized(n)
	}
	l.ExpectGoing("a", "b")
	l.expectLaunched("on-demand " + e4 + "-7-7")
}

func TestAnExactNodeThatCanHoldAllPodsIsKeptAndNotMerged(t *testing.T) {
	l := newSizedLoop(t, exactFit)
	l.addSized(sizedNode{name: "a", launchedFor: sevenOCPUs, onDemandOnly: true})
	l.addSized(sizedNode{name: "b", nodePool: "a", launchedFor: fiveOCPUs, needs: [2]string{"100m", "10Mi"}})
	l.ExpectGoing("b")
	l.expectLaunched()
}
