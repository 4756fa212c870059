package e2e

import (
	"encoding/json"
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

// staysAsItIs waits for long enough that consolidation could have acted, and checks that the fleet is still the n claims
// that were recorded, and that none of them has drifted or begun to go.
func (s *scenario) staysAsItIs(claims *history, n int) {
	s.t.Helper()
	s.consistently(consolidationPass, claims.still(n))
	s.check(!claims.ever(func(c *karpv1.NodeClaim) bool {
		return c.Annotations[v1alpha1.AnnotationEvacuation] != "" || c.StatusConditions().IsTrue(karpv1.ConditionTypeDrifted)
	}), "a node drifted, or its evacuation began")
}

func TestDearerShapeIsLaunchedAndKeptAndTheNextServesInItsShortage(t *testing.T) {
	s := start(t, lab.Config{})
	s.nodeClass("default", `shapePreference: {order: [VM.Standard.E9.Flex, " vm.standard.e5.flex ", `+e6+`]}`)
	s.awaitCondition("default", "Ready", metav1.ConditionTrue, `"VM.Standard.E9.Flex"`, "correct or remove it")
	s.nodePool(pool{capacityTypes: onDemandOnly, consolidateAfter: "0s"})
	s.doctor().passes().names("warning shapes OCINodeClass default", "VM.Standard.E9.Flex")
	claims := s.watchClaims()
	s.allHave(s.run(workload{}), v1alpha1.LabelInstanceShape, e5)

	// E4 is the cheapest of the NodePool's shapes, and is available throughout.
	s.exhaust(ocisim.Pool{Shape: e5})
	s.scale("app", 2)
	shapes := countBy(s.awaitPods("app", 2), v1alpha1.LabelInstanceShape)
	s.check(shapes[e5] == 1 && shapes[e6] == 1 && len(s.Sim.State().Failed()) == 3, "want E6 after a refusal of E5 in each zone, got %v after %d", shapes, len(s.Sim.State().Failed()))
	s.staysAsItIs(claims, 2)
	s.check(len(s.events("NoCompatibleInstanceTypes")) == 0, "the NodePool was reported as unable to launch anything")

	s.replenish(ocisim.Pool{Shape: e5})
	s.nodeClass("default", "shapePreference: {order: ["+e6+", "+e5+"]}")
	s.restart()
	s.scale("app", 3)
	shapes = countBy(s.awaitPods("app", 3), v1alpha1.LabelInstanceShape)
	s.check(shapes[e6] == 2, "the edited order was not followed: %v", shapes)
	s.staysAsItIs(claims, 3)
}

func TestNodesMoveBackToThePreferredShapeAndEvictNothingUntilThen(t *testing.T) {
	const firstPause = 12 * time.Second
	s := start(t, lab.Config{ADs: 1, Env: []string{"UNAVAILABLE_TTL=" + firstPause.String(), "UNAVAILABLE_MAX_TTL=" + (2 * firstPause).String()}})
	s.exhaust(ocisim.Pool{Shape: e5})
	s.example("shape-order.yaml")
	s.awaitNodePool(&karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}})
	s.consolidateAfter("0s")
	claims, going := s.watchClaims(), s.tallyAgainstBudget()
	pods := recordAll[*corev1.Pod](s, &corev1.PodList{}, "app=app")
	s.allHave(s.run(workload{}), v1alpha1.LabelInstanceShape, e4)
	fallback := s.claims()[0].Name

	// attempts returns when each move back of the E4 node began.
	attempts := func() []time.Time {
		return lo.Uniq(lo.FilterMap(claims.changes(), func(c change[*karpv1.NodeClaim], _ int) (time.Time, bool) {
			var record struct{ Since time.Time }
			err := json.Unmarshal([]byte(c.object.Annotations[v1alpha1.AnnotationEvacuation]), &record)
			return record.Since, err == nil && c.object.Name == fallback
		}))
	}
	// The first failure is the E4 node's own launch, and each later one is an attempt.
	s.eventually(func() error { return expect(len(s.Sim.State().Failed()) >= 3, "attempts so far: %v", attempts()) })
	s.eventually(func() error {
		return expect(slices.ContainsFunc(s.claims(), func(c karpv1.NodeClaim) bool {
			return c.Name == fallback && c.Annotations[v1alpha1.AnnotationEvacuation] == ""
		}), "the attempt has not been called off")
	})
	s.check(!pods.ever(func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }), "a failed attempt evicted a pod")
	failed := len(attempts())

	// The new process knows of no shortage, and still waits. The annotation that it goes by is rounded to seconds.
	s.replenish(ocisim.Pool{Shape: e5})
	s.restart()
	s.eventually(func() error { return expect(len(attempts()) > failed, "no further attempt") })
	began := attempts()
	s.check(began[failed].Sub(began[failed-1]) >= 2*firstPause-time.Second, "the pause should have doubled, but attempts began at %v", began)

	// This one is killed in the middle of the move.
	s.eventually(func() error { return expect(len(s.Sim.State().Instances) >= 2, "no replacement was launched") })
	s.restart()
	s.eventually(func() error {
		shapes := countBy(s.workingNodes("app"), v1alpha1.LabelInstanceShape)
		return expect(shapes[e5] == 1 && len(s.claims()) == 1, "the pod is on %v, with %d claims", shapes, len(s.claims()))
	})
	eviction, _ := lo.Find(pods.changes(), func(c change[*corev1.Pod]) bool { return c.gone || c.object.DeletionTimestamp != nil })
	s.check(claims.ever(func(c *karpv1.NodeClaim) bool {
		return c.Labels[v1alpha1.LabelInstanceShape] == e5 && c.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized) && resourceVersion(c) < resourceVersion(eviction.object)
	}), "the pod was evicted before its new node was ready")
	s.check(going().most == 1 && len(s.Sim.State().Instances) == 2, "want one replacement for the one node, got %d instances", len(s.Sim.State().Instances))
	s.staysAsItIs(s.watchClaims(), 1)
}
