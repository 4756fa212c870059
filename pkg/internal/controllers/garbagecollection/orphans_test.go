package garbagecollection_test

import (
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestANodeThatCannotBeAdoptedIsDrainedBeforeItIsTerminated(t *testing.T) {
	for why, damage := range map[string]func(*fleet, *corev1.Node){
		"its NodePool default is gone": func(f *fleet, _ *corev1.Node) { f.Remove(f.pool) },
		"no record of its launch": func(f *fleet, node *corev1.Node) {
			f.Edit(node, func() { node.Annotations, node.Labels, node.Finalizers = nil, nil, nil })
		},
		"OCI is reclaiming it": func(f *fleet, node *corev1.Node) {
			f.Edit(node, func() { node.Spec.Taints = []corev1.Taint{{Key: v1alpha1.TaintEvacuating, Value: "Preempted"}} })
		},
	} {
		t.Run(why, func(t *testing.T) {
			f := newFleet(t)
			claim, node := f.AddNode()
			damage(f, node)
			f.Remove(claim)
			f.Poll(4)
			f.WantEvent("NotAdopted", why)
			// Core drains only a Node that has a NodeClass's label.
			if !f.Draining(node) || node.Labels[v1alpha1.LabelNodeClass] == "" {
				t.Fatalf("core would not drain %+v", node.ObjectMeta)
			}
			f.WantTerminations(0)
			f.FinishDrain(node)
			f.Poll(1)
			f.WantTerminations(1)
		})
	}
}

func TestANodeIsAdoptedIfItsNodePoolIsRestoredSoonAfterTheLoss(t *testing.T) {
	f := newFleet(t)
	claim, node := f.AddNode()
	f.Remove(claim, f.pool)
	f.Poll(1)
	f.pool.UID, f.pool.ResourceVersion = "restored", ""
	f.Must(f.Kube.Create(t.Context(), f.pool))
	f.Poll(1)
	if len(f.StoredClaims()) != 1 || f.Draining(node) {
		t.Errorf("there are %d claims, and draining is %t: want the node adopted", len(f.StoredClaims()), f.Draining(node))
	}
}

func TestADoNotDisruptNodeIsNotDrained(t *testing.T) {
	f := newFleet(t)
	claim, node := f.AddNode()
	f.Edit(node, func() { node.Annotations[karpv1.DoNotDisruptAnnotationKey] = "true" })
	f.Remove(claim, f.pool)
	f.Poll(3)
	f.WantEvent("NotAdopted", "do-not-disrupt")
	if f.Draining(node) {
		t.Error("it is being drained")
	}
}

// The controller may have restarted since these had claims, so it cannot know that they are not in use.
func TestAFewOrphansAreTerminatedOnceARestoreHasHadItsTime(t *testing.T) {
	f := newFleet(t)
	f.addOrphans(4)
	f.Poll(1)
	f.WantTerminations(0)
	f.Poll(1)
	f.WantTerminations(4)
}

func TestOrphansAreKeptWhileSomeMayBeUncounted(t *testing.T) {
	f := newFleet(t)
	claim, _ := f.AddNode()
	f.Edit(claim, func() {
		record, _ := placement.RecordOf(claim)
		claim.Annotations[v1alpha1.AnnotationLaunch] = strings.ReplaceAll(claim.Annotations[v1alpha1.AnnotationLaunch], record.CompartmentID, "ocid1.compartment.oc1..unreadable")
	})
	f.addOrphans(3)
	for range 3 {
		if f.TryPoll() == nil {
			t.Fatal("the listing did not fail")
		}
	}
	f.WantTerminations(0)
}

func TestOrphansOverTheDeletionThresholdAreKeptUntilReleased(t *testing.T) {
	f := newFleet(t)
	claim, node := f.AddNode()
	first, _ := f.Launch("1")
	f.Poll(1)
	// The orphans are found in two rounds, and neither finds enough by itself.
	f.Remove(claim, first, f.pool)
	f.Poll(1)
	orphans := f.addOrphans(4)
	f.Poll(3)
	f.WantEvent("OrphansHeld", "6 instances")
	wantHeld := func(want float64) {
		t.Helper()
		if got := valueOf(metrics.OrphansHeld); got != want || f.Draining(node) != (want == 0) {
			t.Fatalf("%v are held, want %v, and draining is %t", got, want, f.Draining(node))
		}
	}
	wantHeld(6)

	// Neither a failed listing nor a smaller number releases it.
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Denied}))
	if f.TryPoll() == nil {
		t.Fatal("the listing did not fail")
	}
	wantHeld(6)
	f.Sim.ClearFaults()
	f.Must(f.Sim.Kill(orphans[0]))
	f.Must(f.Sim.Kill(orphans[1]))
	f.Poll(3)
	wantHeld(4)
	f.WantTerminations(0)

	system := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}}
	f.Edit(system, func() {
		system.Annotations = map[string]string{v1alpha1.AnnotationRemoveOrphansUntil: f.Time.Now().Add(time.Hour).Format(time.RFC3339)}
	})
	f.Poll(1)
	wantHeld(0)
	f.WantTerminations(3)
}

// After an outage of OCI, many launches whose answers were lost can join at once.
func TestTheDeletionThresholdDoesNotKeepNodesThatNeverRegistered(t *testing.T) {
	f := newFleet(t)
	nodes := lo.Map(f.addOrphans(6), func(id string, _ int) *corev1.Node {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: id}, Spec: corev1.NodeSpec{ProviderID: id, Taints: []corev1.Taint{karpv1.UnregisteredNoExecuteTaint}}}
		f.Must(f.Kube.Create(t.Context(), node))
		return node
	})
	f.Poll(1)
	for _, node := range nodes {
		f.FinishDrain(node)
	}
	f.Poll(1)
	f.WantTerminations(6)
}

func TestADeniedTerminationIsReported(t *testing.T) {
	f := newFleet(t)
	claim, _ := f.AddNode()
	orphan := f.addOrphans(1)[0]
	f.Poll(1)
	before := valueOf(metrics.TerminationsDenied)
	for _, step := range []struct {
		kind   ocisim.FaultKind
		denied float64
	}{{ocisim.Throttle, 0}, {ocisim.Denied, 2}} {
		f.Sim.ClearFaults()
		f.Must(f.Sim.AddFault(ocisim.Fault{Kind: step.kind, Operation: ocisim.TerminateInstance}))
		if f.TryPoll() == nil || f.Provider.Delete(t.Context(), claim) == nil {
			t.Fatal("a termination did not fail")
		}
		if got := valueOf(metrics.TerminationsDenied) - before; got != step.denied {
			t.Errorf("%s: %v denials were counted, want %v", step.kind, got, step.denied)
		}
	}
	for _, words := range []string{claim.Status.ProviderID, orphan, "manage instance-family"} {
		f.WantEvent("TerminationDenied", words)
	}
}
