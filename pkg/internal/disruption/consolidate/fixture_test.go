package consolidate_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	ocicloud "github.com/karpenter-oci/karpenter-provider-oci/pkg/cloudprovider"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/disruptiontest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// E4 is the cheapest of these.
const (
	e4        = "VM.Standard.E4.Flex"
	e5        = "VM.Standard.E5.Flex"
	e6        = "VM.Standard.E6.Flex"
	standard3 = "VM.Standard3.Flex"
)

// shapeLoop is the loop with the real provider's instance types.
type shapeLoop struct {
	*disruptiontest.Loop
	cloud *testbed.Fixture
}

func newLoopOn(t *testing.T, cloud ocisim.Options, classFields ...string) shapeLoop {
	l := shapeLoop{disruptiontest.New(t), testbed.New(t, cloud)}
	options.FromContext(l.Ctx).FeatureGates.SpotToSpotConsolidation = true
	class := l.cloud.Ready(classFields...)
	class.ResourceVersion = ""
	l.Create(class)
	l.Provider.CloudProvider = l.cloud.Provider
	l.Deps.Resizer, l.Deps.Unavailable = placement.Resizer{Chooser: l.cloud.Chooser, Classes: l.cloud.Classes}, l.cloud.Unavailable
	l.restart()
	return l
}

func (l shapeLoop) restart() { l.All = lo.Must(l.Deps.Controllers(l.Ctx, l.Core)) }

// newShapeLoop has one zone, and no spot at first.
func newShapeLoop(t *testing.T, preference v1alpha1.ShapePreference) shapeLoop {
	l := newLoopOn(t, ocisim.Options{ADs: 1, Shapes: ocisim.DefaultShapes(e4, e5, standard3)},
		"flex: {ocpus: [1, 2, 4], memoryPerVCPU: [2]}", fmt.Sprintf("shapePreference: {order: [%s], moveBack: %t}", strings.Join(preference.Order, ", "), preference.MoveBack))
	l.exhaust(karpv1.CapacityTypeSpot, e4, e5, standard3)
	return l
}

func (l shapeLoop) exhaust(capacityType string, shapes ...string) {
	l.markFor(time.Hour, capacityType, shapes)
}

func (l shapeLoop) replenish(capacityType string, shapes ...string) {
	l.markFor(0, capacityType, shapes)
}

func (l shapeLoop) markFor(d time.Duration, capacityType string, shapes []string) {
	for _, shape := range shapes {
		l.cloud.Must(l.cloud.Provider.UnavailableOfferings().Mark(ocicloud.Pool{Shape: shape, Zone: ocisim.Zone(1), CapacityType: capacityType}, "exhausted", d))
	}
	l.Deps.Cluster.MarkUnconsolidated()
}

// addShaped adds a node that is priced as the shape with that many OCPUs. Its one pod fills it, unless it is "large".
func (l shapeLoop) addShaped(shape string, ocpus int, n disruptiontest.Node) {
	n.Labels = lo.Assign(map[string]string{
		corev1.LabelInstanceTypeStable: fmt.Sprintf("%s-%d-%d", shape, ocpus, 4*ocpus), corev1.LabelTopologyZone: ocisim.Zone(1),
		v1alpha1.LabelInstanceShape: shape, v1alpha1.LabelInstanceCPU: fmt.Sprint(2 * ocpus),
	}, n.Labels)
	edit := n.EditPod
	n.EditPod = func(pod *corev1.Pod) {
		disruptiontest.OfAReplicaSet(pod)
		if edit != nil {
			edit(pod)
		}
	}
	l.Add(n)
	// Core's loop fills in a claim's missing conditions, and here no informer would tell the cluster state of that write.
	l.writeClaim(n.Name, func(claim *karpv1.NodeClaim) error {
		claim.StatusConditions().SetTrue(karpv1.ConditionTypeInitialized)
		return l.Kube.Status().Update(l.Ctx, claim)
	})
}

func (l shapeLoop) writeClaim(name string, write func(*karpv1.NodeClaim) error) {
	claim := &karpv1.NodeClaim{}
	lo.Must0(l.Kube.Get(l.Ctx, client.ObjectKey{Name: name}, claim))
	lo.Must0(write(claim))
	l.Deps.Cluster.UpdateNodeClaim(claim)
}

// expectOnlyReplacement checks that one node was asked for, and which capacity type and shapes it may be launched as.
func (l shapeLoop) expectOnlyReplacement(capacityType string, shapes ...string) {
	l.T.Helper()
	got := lo.Map(l.Replacements(), func(claim karpv1.NodeClaim, _ int) string {
		requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
		allowed := lo.Uniq(lo.Map(requirements.Get(corev1.LabelInstanceTypeStable).Values(), func(name string, _ int) string {
			shape, _, _ := strings.Cut(name, "-")
			return shape
		}))
		slices.SortFunc(allowed, cmp.Compare)
		return fmt.Sprint(requirements.Get(karpv1.CapacityTypeLabelKey).Values(), allowed)
	})
	if want := []string{fmt.Sprint([]string{capacityType}, shapes)}; !slices.Equal(got, want) {
		l.T.Errorf("the replacements are %v, want %v", got, want)
	}
}

// cancel ends a node's evacuation as the Mover does when the replacement cannot be launched.
func (l shapeLoop) cancel(name string) {
	for _, replacement := range l.Replacements() {
		lo.Must0(l.Kube.Delete(l.Ctx, &replacement))
		l.Deps.Cluster.DeleteNodeClaim(replacement.Name)
	}
	l.writeClaim(name, func(claim *karpv1.NodeClaim) error {
		delete(claim.Annotations, v1alpha1.AnnotationEvacuation)
		return l.Kube.Update(l.Ctx, claim)
	})
	l.Deps.Cluster.MarkUnconsolidated()
}
