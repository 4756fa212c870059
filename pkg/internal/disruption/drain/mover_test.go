package drain

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

func TestPodsWaitForEveryReplacementAndThenMoveAQuarterAtATime(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-old")
	f.deploy(8, "a-old")
	f.notice("a-old")
	f.after(0, 8)
	f.check(f.marked("a-old") && len(f.node("a-old").Spec.Taints) == 1, "the node should be tainted, and core told that it is going")

	f.nodes("a-new", "b-new")
	f.booting("c-new", nil)
	f.after(60, 8)
	f.check(f.Cluster.IsNodeNominated("a-new"), "core would remove the replacement that is still empty")
	f.join("c-new")
	f.after(1, 6)
	f.after(1, 6)

	// A new process knows no more than the record and the pods say.
	f.Mover = New(f.Core)
	f.after(1, 6)
	for left := 4; left >= 0; left -= 2 {
		f.serve(2, "a-new")
		f.after(1, left)
	}
	f.after(0, 0)
	f.check(f.claim("a-old").DeletionTimestamp != nil, "the claim of the empty node should be deleted")
}

func TestPodsTakeTheRoomThatThereIsOnceTimeIsShort(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-old", "b-other")
	f.deploy(8, "a-old")
	f.notice("a-old")
	f.after(78, 8)
	f.after(1, 6)
}

func TestWithoutRoomEachPodServesUntilItsOwnLastMoment(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-old")
	f.deploy(4, "a-old")
	f.serve(1, "a-old", func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(5)) })
	f.notice("a-old")
	f.after(86, 5)
	f.after(1, 1)
	f.check(f.node("a-old").Labels[corev1.LabelNodeExcludeBalancers] == "", "the node left the load balancers early")
	f.after(3, 1)
	f.check(f.node("a-old").Labels[corev1.LabelNodeExcludeBalancers] != "", "load balancers would use the node until it ends")
	f.after(22, 0)
}

func (f *fixture) budget(allowed int32) {
	f.create(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "app", Namespace: "default"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	})
}

func TestBudgetSetsThePaceUntilTheLastMoment(t *testing.T) {
	for _, allowed := range []int32{0, 1, 5} {
		f := newFixture(t)
		f.nodes("a-old", "a-new", "b-new", "c-new")
		f.deploy(8, "a-old")
		f.budget(allowed)
		f.notice("a-old")
		f.after(86, 8-int(allowed))
		f.after(1, 0)
	}
}

func TestProtectedPodsGetTheirRoomAtOnceAndStayUntilTheLastMoment(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-old")
	f.deploy(3, "a-old", protected)
	f.notice("a-old")
	f.after(0, 3)
	f.check(f.launched() == 3, "core launches nothing for protected pods, so the evacuation has to")
	f.nodes("a-new", "b-new", "c-new")
	f.after(86, 3)
	f.after(1, 0)
	f.check(f.launched() == 3, "nodes were launched twice")
}

func TestPodsDoNotCountOnABootingNodeThatAStandbyNodeWouldOvertake(t *testing.T) {
	for name, c := range map[string]struct {
		booting  string
		selector map[string]string
		launches int
	}{
		"in time":                            {booting: "a-soon"},
		"too late":                           {booting: "a-late", launches: 1},
		"too late for a pod that needs spot": {booting: "a-late", selector: map[string]string{karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeSpot}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.nodes("a-old")
			f.deploy(1, "a-old", func(pod *corev1.Pod) { pod.Spec.NodeSelector = c.selector })
			f.booting(c.booting, nil)
			f.notice("a-old")
			f.after(0, 1)
			f.check(f.launched() == c.launches, fmt.Sprintf("%d claims were made, want %d", f.launched(), c.launches))
		})
	}
}

func TestJobsAndBarePodsRunUntilTheLastMoment(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-old", "a-new")
	f.serve(1, "a-old", func(pod *corev1.Pod) { pod.OwnerReferences = nil })
	f.serve(1, "a-old", func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "Job" })
	f.notice("a-old")
	f.after(86, 2)
	f.after(1, 0)
}

func TestPodThatToleratesEveryTaintGoesOnceAndGetsItsGracePeriod(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-old", "a-new")
	tolerant := func(pod *corev1.Pod) {
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		pod.CreationTimestamp, pod.Finalizers = metav1.NewTime(f.clock.Now()), []string{"example.com/slow-to-stop"}
	}
	first := &corev1.Pod{}
	stopping := func(name string) bool {
		f.must(f.Kube.Get(f.ctx, client.ObjectKey{Namespace: "default", Name: name}, first))
		return first.DeletionTimestamp != nil
	}
	f.deploy(1, "a-old", tolerant)
	f.notice("a-old")
	f.after(86, 1)
	f.check(!stopping("app-1"), "the pod went early, and its successor could have landed on the same node")
	f.after(1, 1)
	f.serve(1, "a-old", tolerant)
	f.after(5, 2)
	f.check(!stopping("app-2"), "the successor was deleted too")
	f.check(stopping("app-1") && f.claim("a-old").DeletionTimestamp == nil, "the pod does not get its grace period")

	first.Finalizers = nil
	f.must(f.Kube.Update(f.ctx, first))
	f.after(1, 1)
	f.check(f.claim("a-old").DeletionTimestamp != nil, "the successor holds the node")
}

func TestLaterNoticeDoesNotPutADeadlineOff(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-old")
	f.deploy(1, "a-old")
	f.notice("a-old")
	f.after(60, 1)
	f.notice("a-old")
	f.begin("a-old", Record{Reason: "Underutilized"})
	f.after(27, 0)
}

// voluntary begins to replace a node of eight pods with two that are still booting.
func voluntary(t *testing.T) *fixture {
	f := newFixture(t)
	f.nodes("a-old")
	f.deploy(8, "a-old")
	f.begin("a-old", Record{Reason: "Underutilized", Replacements: 2, ID: "move"})
	for _, name := range []string{"a-new", "b-new"} {
		f.booting(name, map[string]string{v1alpha1.AnnotationReplacementFor: "move"})
	}
	return f
}

func TestVoluntaryEvacuationWaitsForAllItsReplacementsAndForcesNothing(t *testing.T) {
	f := voluntary(t)
	f.join("a-new")
	f.after(600, 8)
	f.check(!f.marked("a-old"), "core would launch for the pods at any price if the second replacement failed")
	f.check(f.Cluster.IsNodeNominated("a-new"), "core would remove the replacement that is still empty")
	f.join("b-new")
	f.after(1, 6)
	f.after(600, 6)
	f.check(!f.marked("a-old"), "core would launch nodes that were not planned, to keep the pods spread")
}

func TestVoluntaryEvacuationIsCancelled(t *testing.T) {
	for name, obstacle := range map[string]func(*fixture){
		"a replacement is lost":      func(f *fixture) { f.must(f.Kube.Delete(f.ctx, f.claim("b-new"))) },
		"a replacement is preempted": func(f *fixture) { f.notice("b-new") },
		"the pods never recover":     func(f *fixture) { f.clock.Step(16 * time.Minute) },
		"a protected pod arrives": func(f *fixture) {
			var pods corev1.PodList
			f.must(f.Kube.List(f.ctx, &pods, client.MatchingFields{"spec.nodeName": "a-old"}))
			protected(&pods.Items[0])
			f.must(f.Kube.Update(f.ctx, &pods.Items[0]))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := voluntary(t)
			f.join("a-new")
			f.join("b-new")
			f.after(10, 6)
			obstacle(f)
			f.after(1, 6)
			f.after(1, 6)
			_, evacuating := Of(f.claim("a-old"))
			f.check(!evacuating && !f.marked("a-old") && f.claim("a-old").DeletionTimestamp == nil, "the node should stay, as it was")
		})
	}
}

func TestVoluntaryEvacuationWhoseRoomIsTakenIsCancelledAndBuysNothing(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-old")
	f.deploy(4, "a-old")
	// A rollout or a scale-up often takes the room, and a new plan then succeeds. If it does not, nor will a third.
	for try, rests := range []bool{false, true} {
		f.begin("a-old", Record{Reason: "Underutilized", Since: f.Clock.Now(), ID: fmt.Sprint(try)})
		for _, seconds := range []time.Duration{0, 11, 1} {
			f.after(seconds, 4)
		}
		f.check(!IsLeaving(f.claim("a-old")) && IsResting(f.claim("a-old"), f.Clock.Now()) == rests, "the node should stay, and be left alone only the second time")
	}
	f.check(!f.marked("a-old") && f.launched() == 0, "a node was asked for")
	f.expectEvent("EvacuationCalledOff", "taken the room")
}

func TestEvictionWithNoAnswerCountsAsOneThatWorked(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-old", "a-new", "b-new", "c-new")
	f.deploy(8, "a-old")
	f.notice("a-old")
	var asked sync.Map
	answering := f.Kube
	f.Kube = interceptor.NewClient(answering.(client.WithWatch), interceptor.Funcs{
		SubResourceCreate: func(_ context.Context, _ client.Client, _ string, pod, _ client.Object, _ ...client.SubResourceCreateOption) error {
			asked.Store(pod.GetName(), true)
			return context.DeadlineExceeded
		},
	})
	for range 8 {
		f.clock.Step(Interval)
		_ = f.Round(f.ctx) // It reports the timeouts.
	}
	n := 0
	for range asked.Range {
		n++
	}
	f.check(n == 2, "want evictions asked for a quarter of the pods, and no more")

	f.Kube = answering
	f.after(1, 6)
}

func TestPodWithALongGracePeriodIsNotForcedOffBeforeItsReplacementHadTime(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-old")
	f.deploy(1, "a-old", func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(3600)) })
	f.begin("a-old", Record{Reason: "MaintenanceDue", Deadline: f.clock.Now().Add(20 * time.Minute), ForceFrom: f.clock.Now().Add(time.Minute)})
	f.after(59, 1)
	f.after(1, 0)
}

func TestCoreGetsItsOwnCopyOfAClaimThatIsReplaced(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-old")
	claim := f.claim("a-old")
	lo.Must(f.Replace(f.ctx, []*karpv1.NodeClaim{claim}, nil))
	claim.Annotations["written"] = "afterwards"
	f.check(f.Cluster.DeepCopyNodes()[0].NodeClaim.Annotations["written"] == "", "core's goroutines read the claim that the caller writes to")
}

func TestVoluntaryEvacuationWaitsForAReplacementThatTakesAnHourToJoin(t *testing.T) {
	f := voluntary(t)
	f.join("a-new")
	for range 6 {
		f.after(590, 8)
	}
	f.join("b-new")
	f.after(1, 6)
}

// Core evicts whatever is left at the expiry all at once.
func TestExpiryIsPacedToFinishByTheExpiryAndForcesNothing(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-old", "b-other")
	f.deploy(8, "a-old")
	f.serve(1, "a-old", func(pod *corev1.Pod) { pod.OwnerReferences = nil })
	expiry := f.clock.Now().Add(2 * time.Minute)
	f.begin("a-old", Record{Reason: "ExpiryDue", Deadline: expiry, ForceFrom: expiry.Add(time.Hour)})

	// The replacements never come, so the pods take the room that there is once their four waves only just fit.
	f.after(100, 9)
	for left := 7; left >= 1; left -= 2 {
		f.after(lo.Ternary[time.Duration](left == 7, 9, 2), left)
		f.serve(2, "b-other")
	}
	f.after(60, 1)
}

func TestWaitingCostsFewSimulations(t *testing.T) {
	for name, wait := range map[string]func(*fixture){
		"for room": func(f *fixture) {
			f.booting("a-new", nil)
			f.deploy(1, "a-old")
			f.moving[workload{"app", "ReplicaSet", "default", "app"}] = &progress{begun: true}
		},
		"for a Job": func(f *fixture) {
			f.nodes("a-new")
			f.serve(1, "a-old", func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "Job" })
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.nodes("a-old", "b-full")
			f.serve(20, "b-full", func(pod *corev1.Pod) { pod.OwnerReferences = nil })
			wait(f)
			f.begin("a-old", Record{Reason: "MaintenanceDue", Deadline: f.clock.Now().Add(time.Hour)})
			// Every simulation lists the pending pods.
			simulations := 0
			f.Kube = interceptor.NewClient(f.Kube.(client.WithWatch), interceptor.Funcs{
				List: func(ctx context.Context, kube client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
					if fields := new(client.ListOptions).ApplyOptions(opts).FieldSelector; fields != nil && fields.String() == "spec.nodeName=" {
						simulations++
					}
					return kube.List(ctx, list, opts...)
				},
			})
			for range 2 * time.Minute / Interval {
				f.clock.Step(Interval)
				f.must(f.Round(f.ctx))
			}
			if simulations > 50 {
				t.Errorf("%d simulations in two minutes in which nothing changed", simulations)
			}
			f.check(f.Cluster.IsNodeNominated("a-new"), "core would remove the replacement that is still empty")
		})
	}
}

func TestPanicForOneNodeDoesNotKeepTheOthersFromBeingEvacuated(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-broken", "b-old", "a-new", "b-new", "c-new")
	f.deploy(8, "b-old")
	f.notice("a-broken")
	f.notice("b-old")
	f.Kube = interceptor.NewClient(f.Kube.(client.WithWatch), interceptor.Funcs{
		Get: func(ctx context.Context, kube client.WithWatch, key client.ObjectKey, object client.Object, opts ...client.GetOption) error {
			if key.Name == "a-broken" {
				panic("a bug")
			}
			return kube.Get(ctx, key, object, opts...)
		},
	})
	f.check(f.Round(f.ctx) != nil, "the panic is not reported")
	f.check(f.marked("b-old"), "the other node was not evacuated")
}

func TestPodsAreForcedOffInTimeWhileASimulationHangs(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-first", "b-later")
	f.deploy(2, "a-first")
	f.serve(2, "b-later")
	f.notice("a-first")
	hanging, release, done := make(chan struct{}), make(chan struct{}), make(chan error)
	f.onSimulation = func(context.Context) {
		f.onSimulation = nil
		close(hanging)
		<-release
	}
	go func() { done <- f.Round(f.ctx) }()
	<-hanging

	f.notice("b-later")
	f.must(f.enforcer.Round(f.ctx))
	f.check(len(f.node("b-later").Spec.Taints) == 1, "the taint waits for the simulation")
	f.clock.Step(87 * time.Second)
	f.must(f.enforcer.Round(f.ctx))
	var pods corev1.PodList
	f.must(f.Kube.List(f.ctx, &pods))
	f.check(len(pods.Items) == 0, "pods are left after their eviction deadline")
	close(release)
	f.must(<-done)
}

func TestNodeThatPodsWouldRatherAvoidHasRoomForThem(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-old", "a-new")
	node := f.node("a-new")
	node.Spec.Taints = []corev1.Taint{{Key: "example.com/busy", Effect: corev1.TaintEffectPreferNoSchedule}}
	f.must(f.Cluster.UpdateNode(f.ctx, node))
	f.deploy(1, "a-old")
	f.drift()
	f.after(0, 0)
}

func TestCriticalPodsGoAfterTheOthersUnlessTheNodesEndIsAnnounced(t *testing.T) {
	for left, begin := range []func(*fixture){func(f *fixture) { f.notice("a-old") }, (*fixture).drift} {
		f := newFixture(t)
		f.nodes("a-old", "a-new")
		f.deploy(1, "a-old")
		f.serve(1, "a-old", func(pod *corev1.Pod) {
			pod.Spec.PriorityClassName, pod.OwnerReferences[0].Name, pod.OwnerReferences[0].UID = "system-cluster-critical", "dns", "dns"
		})
		begin(f)
		f.after(0, left)
		f.after(1, 0)
	}
}
