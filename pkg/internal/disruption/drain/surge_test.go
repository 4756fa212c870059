package drain

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// rolling adds the Deployment "app", with the default strategy and all of its pods on "a-old", and room for them.
func rolling(t *testing.T, replicas int, edits ...func(*corev1.Pod)) *fixture {
	f := newFixture(t)
	f.nodes("a-old", "a-new", "b-new", "c-new")
	f.deploy(replicas, "a-old", edits...)
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "app", Namespace: "default"}, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(replicas)), Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("25%"))}},
	}}
	f.create(deployment)
	edit(f, &appsv1.ReplicaSet{}, func(set *appsv1.ReplicaSet) {
		set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(deployment, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
	})
	return f
}

// edit changes the object of a kind that is named "app".
func edit[T client.Object](f *fixture, object T, change func(T)) {
	f.must(f.Kube.Get(f.ctx, client.ObjectKey{Namespace: "default", Name: "app"}, object))
	change(object)
	f.must(f.Kube.Update(f.ctx, object))
}

func (f *fixture) drift() { f.begin("a-old", Record{Reason: "Drifted", ByCore: true}) }

func (f *fixture) expectReleased(want int) {
	f.t.Helper()
	var pods corev1.PodList
	f.must(f.Kube.List(f.ctx, &pods))
	got := lo.CountBy(pods.Items, func(pod corev1.Pod) bool { return pod.Labels[hashLabel] == "" })
	if ofNode := lo.CountBy(pods.Items, func(pod corev1.Pod) bool { return podutils.IsOwnedByNode(&pod) }); got != want || ofNode != want {
		f.t.Fatalf("%d pods lack their hash and %d are owned by their Node, want %d", got, ofNode, want)
	}
}

func starting(pod *corev1.Pod) { pod.Status.Conditions = nil }

func TestPodServesUntilItsSuccessorIsReadyAlsoAcrossARestart(t *testing.T) {
	f := rolling(t, 1)
	f.drift()
	f.after(0, 1)
	f.expectReleased(1)
	f.expectEvent("Surging", "Drifted")
	f.serve(1, "a-new", starting)
	f.Mover, f.releases = New(f.Core), NewReleases(f.Core)
	f.after(60, 1)
	f.check(f.claim("a-old").DeletionTimestamp == nil, "the node goes while its pod is needed")

	f.serve(1, "a-new")
	f.after(0, 0)
	f.check(f.claim("a-old").DeletionTimestamp != nil, "the claim of the empty node should be deleted")
}

func TestReplicaSetIsLeftToDisownAPodAndOwnsItOnceWhenItIsPutBack(t *testing.T) {
	for _, disowned := range []bool{false, true} {
		f := rolling(t, 1)
		onlyPod := func() *corev1.Pod {
			var pods corev1.PodList
			f.must(f.Kube.List(f.ctx, &pods))
			return &pods.Items[0]
		}
		f.drift()
		f.after(0, 1)
		pod := onlyPod()
		f.check(isReleased(pod) && metav1.GetControllerOf(pod) != nil, "a ReplicaSet that is deleting the pod just now would not see it go")
		if disowned {
			pod.OwnerReferences = lo.Filter(pod.OwnerReferences, func(owner metav1.OwnerReference, _ int) bool { return owner.Kind == "Node" })
			f.must(f.Kube.Update(f.ctx, pod))
		}
		f.must(putBack(f.ctx, f.Kube, pod, ""))
		f.check(len(onlyPod().OwnerReferences) == 1 && metav1.GetControllerOf(onlyPod()) != nil, "the ReplicaSet should be the pod's only owner again")
	}
}

func TestCorePlansNoRoomForAReleasedPod(t *testing.T) {
	f := rolling(t, 4)
	f.drift()
	f.after(0, 4)
	planned := lo.Must(f.Cluster.DeepCopyNodes().Deleting().CurrentlyReschedulablePods(f.ctx, f.Kube, f.Clock, nil))
	f.check(len(planned) == 3, "core would buy a node for the released pod beside its successor")
}

func TestNoMoreThanMaxSurgeAreReleasedUntilTheLastWave(t *testing.T) {
	f := rolling(t, 14)
	f.notice("a-old")
	f.after(0, 14)
	f.after(1, 14)
	f.expectReleased(4)
	f.serve(3, "a-new")
	f.after(1, 11)
	f.expectReleased(4)
	f.after(81, 11)
	f.expectReleased(11)
	f.after(4, 0)
}

func TestASingleReplicaGetsScarceRoomAheadOfTheLastWave(t *testing.T) {
	f := rolling(t, 1)
	takes := func(cpu string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.OwnerReferences, pod.Labels = nil, map[string]string{hashLabel: "other"}
			pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse(cpu)
		}
	}
	f.serve(1, "a-new", takes("18"))
	f.serve(1, "b-new", takes("20"))
	f.serve(1, "c-new", takes("20"))
	// Core gives the room that is left to this larger pod, and the single replica a node that is still booting.
	f.serve(1, "a-old", takes("2"), func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "db", UID: "db", Controller: new(true)}}
	})
	f.booting("a-late", nil)
	// The eviction deadline is 7 s away, which is urgent only for a single replica.
	f.begin("a-old", Record{Reason: "Preempted", Deadline: f.clock.Now().Add(40 * time.Second)})
	f.after(0, 2)
	f.expectReleased(1)
}

func TestReplicaThatWasDownAnywayIsNotWaitedFor(t *testing.T) {
	f := rolling(t, 1)
	edit(f, &appsv1.ReplicaSet{}, func(set *appsv1.ReplicaSet) { set.Spec.Replicas = new(int32(2)) })
	f.serve(1, "b-new", starting)
	f.drift()
	f.after(0, 1)
	f.serve(1, "a-new")
	f.after(1, 0)
}

func TestReleasedPodWaitsForMinReadySeconds(t *testing.T) {
	f := rolling(t, 1)
	edit(f, &appsv1.ReplicaSet{}, func(set *appsv1.ReplicaSet) { set.Spec.MinReadySeconds = 30 })
	f.drift()
	f.after(0, 1)
	f.serve(1, "a-new", func(pod *corev1.Pod) { pod.Status.Conditions[0].LastTransitionTime = metav1.NewTime(f.clock.Now()) })
	f.after(29, 1)
	f.after(1, 0)
}

func TestReleasedPodGoesWhenItsReplicaSetNoLongerWantsIt(t *testing.T) {
	for name, change := range map[string]func(*fixture){
		"scaled down or rolled": func(f *fixture) {
			edit(f, &appsv1.ReplicaSet{}, func(set *appsv1.ReplicaSet) { set.Spec.Replicas = new(int32(0)) })
		},
		"deleted": func(f *fixture) {
			f.must(f.Kube.Delete(f.ctx, &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: "app", Namespace: "default"}}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := rolling(t, 1)
			f.drift()
			f.after(0, 1)
			change(f)
			// A budget that expects no pod allows no eviction.
			f.releases.Kube = interceptor.NewClient(f.Kube.(client.WithWatch), interceptor.Funcs{
				SubResourceCreate: func(context.Context, client.Client, string, client.Object, client.Object, ...client.SubResourceCreateOption) error {
					return apierrors.NewTooManyRequests("the budget", 0)
				},
			})
			f.after(1, 1)
			f.after(10, 0)
		})
	}
}

func TestSuccessorThatIsNeverReadyCancelsTheMoveAndThePodIsPutBack(t *testing.T) {
	f := rolling(t, 1)
	f.drift()
	f.after(0, 1)
	f.serve(1, "a-new", starting)
	f.after(601, 1)
	f.after(0, 1)
	f.expectReleased(0)
	f.expectEvent("EvacuationCalledOff", "not Ready after 10m")
	f.check(!f.marked("a-old"), "core still takes the node for going")
	f.check(IsResting(f.claim("a-old"), f.clock.Now()) && !IsResting(f.claim("a-old"), f.clock.Now().Add(time.Hour)), "the next attempt should wait, for a while")
}

func TestPodWhoseSuccessorAQuotaRefusesIsPutBackAndEvicted(t *testing.T) {
	f := rolling(t, 1)
	f.drift()
	f.after(0, 1)
	f.refuseSuccessors("exceeded quota")
	f.after(1, 0)
	f.expectEvent("Evicting", "exceeded quota")
}

func TestBudgetSetsThePaceOfASurgeAndAClosedOneStopsIt(t *testing.T) {
	for _, allowed := range []int32{0, 1} {
		f := rolling(t, 14)
		f.budget(allowed)
		f.drift()
		// The budget's status does not change, since it takes a released pod for healthy.
		f.after(0, 14)
		f.after(60, 14)
		f.expectReleased(int(allowed))
	}
}

func TestPodsThatMustNotRunTwiceAreEvicted(t *testing.T) {
	named, self := metav1.ObjectMeta{Name: "app", Namespace: "default"}, metav1.SetAsLabelSelector(map[string]string{"app": "app"})
	byHash := map[string]string{"app": "app", hashLabel: "hash"}
	for why, c := range map[string]struct {
		pod     func(*corev1.Pod)
		cluster func(*fixture)
	}{
		"settings.surge is off": {cluster: func(f *fixture) { f.Surge = false }},
		"allows no extra pod": {cluster: func(f *fixture) {
			edit(f, &appsv1.Deployment{}, func(d *appsv1.Deployment) {
				d.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
			})
		}},
		"does not belong to a Deployment": {pod: func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "StatefulSet" }},
		"its annotation":                  {pod: func(pod *corev1.Pod) { pod.Annotations = map[string]string{v1alpha1.AnnotationSurge: " False"} }},
		"Service app selects it": {cluster: func(f *fixture) {
			f.create(&corev1.Service{ObjectMeta: named, Spec: corev1.ServiceSpec{Selector: byHash}})
		}},
		"NetworkPolicy app selects it": {cluster: func(f *fixture) {
			f.create(&networkingv1.NetworkPolicy{ObjectMeta: named, Spec: networkingv1.NetworkPolicySpec{Ingress: []networkingv1.NetworkPolicyIngressRule{{
				From: []networkingv1.NetworkPolicyPeer{{PodSelector: metav1.SetAsLabelSelector(byHash)}},
			}}}})
		}},
		"its volume app is ReadWriteOnce": {
			pod: func(pod *corev1.Pod) {
				pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "app"}}}}
			},
			cluster: func(f *fixture) {
				f.create(&corev1.PersistentVolumeClaim{ObjectMeta: named, Spec: corev1.PersistentVolumeClaimSpec{AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}}})
			},
		},
		"its anti-affinity": {pod: func(pod *corev1.Pod) {
			pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: v1alpha1.LabelSpreadGroup, LabelSelector: self}},
			}}
		}},
		"matchLabelKeys": {pod: func(pod *corev1.Pod) {
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{TopologyKey: v1alpha1.LabelSpreadGroup, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: self}}
		}},
	} {
		t.Run(why, func(t *testing.T) {
			f := rolling(t, 1, lo.Ternary(c.pod != nil, []func(*corev1.Pod){c.pod}, nil)...)
			if c.cluster != nil {
				c.cluster(f)
			}
			f.drift()
			f.after(0, 0)
			f.expectEvent("Evicting", why)
		})
	}
}

func TestSpreadingSurgesToo(t *testing.T) {
	f := rolling(t, 2)
	f.SetRoutes([]Route{{Pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "app-1", UID: "app-1"}}, To: "b-new", Cause: CauseSpreading}})
	for range 3 {
		f.after(1, 2)
		f.showNodesToCore()
	}
	f.expectReleased(1)
	f.serve(1, "b-new")
	f.after(1, 1)
}

// refuseSuccessors gives the ReplicaSet the condition that it gets when the API server refuses its new pods.
func (f *fixture) refuseSuccessors(message string) {
	set := &appsv1.ReplicaSet{}
	edit(f, set, func(*appsv1.ReplicaSet) {})
	set.Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Message: message}}
	f.must(f.Kube.Status().Update(f.ctx, set))
}

func TestPodKeepsServingIfEvictingItWouldNotLetItsSuccessorBeMade(t *testing.T) {
	f := rolling(t, 1)
	f.drift()
	f.after(0, 1)
	f.refuseSuccessors("failed calling webhook")
	f.after(1, 1)
	f.after(1, 1)
}

func TestPodWhoseProbeOnceFlappedIsNotHurriedPastItsBudget(t *testing.T) {
	f := rolling(t, 1, func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Unix(1, 0)},
			{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Unix(5*24*3600, 0)},
		}
	})
	f.budget(0)
	f.begin("a-old", Record{Reason: "MaintenanceDue", Deadline: f.clock.Now().Add(30 * time.Minute)})
	f.after(0, 1)
	f.expectReleased(0)
}

func TestPodIsEvictedIfAdmissionRefusesItsRelease(t *testing.T) {
	f := rolling(t, 1)
	f.drift()
	f.Kube = interceptor.NewClient(f.Kube.(client.WithWatch), interceptor.Funcs{
		Patch: func(ctx context.Context, kube client.WithWatch, object client.Object, patch client.Patch, opts ...client.PatchOption) error {
			if _, isPod := object.(*corev1.Pod); isPod {
				return apierrors.NewForbidden(corev1.Resource("pods"), object.GetName(), errors.New("labels are fixed"))
			}
			return kube.Patch(ctx, object, patch, opts...)
		},
	})
	f.check(f.Round(f.ctx) != nil, "the refusal is not reported")
	f.after(1, 0)
	f.expectEvent("Evicting", "labels are fixed")
}

func TestPodUnderTwoBudgetsIsNotReleased(t *testing.T) {
	f := rolling(t, 1)
	f.budget(1)
	f.create(&policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: "other", Namespace: "default"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}}})
	f.drift()
	f.after(0, 1)
	f.expectReleased(0)
}

func TestSuccessorIsNotCountedTwiceBesideItsReleasedPod(t *testing.T) {
	f := rolling(t, 2)
	edit(f, &appsv1.ReplicaSet{}, func(set *appsv1.ReplicaSet) { set.Spec.Replicas = new(int32(3)) })
	f.drift()
	f.after(0, 2)
	f.serve(1, "a-new")
	edit(f, &appsv1.Deployment{}, func(d *appsv1.Deployment) { d.Spec.Strategy.RollingUpdate.MaxSurge = new(intstr.FromInt(2)) })
	f.must(f.Round(f.ctx))
	f.expectReleased(2)
	f.serve(1, "b-new")
	f.after(1, 0)
}

func TestPodThatWasJustPutBackIsNotTakenForItsOwnSuccessor(t *testing.T) {
	f := rolling(t, 1)
	f.drift()
	f.after(0, 1)
	stale := &corev1.Pod{}
	f.must(f.Kube.Get(f.ctx, client.ObjectKey{Namespace: "default", Name: "app-1"}, stale))
	f.must(putBack(f.ctx, f.Kube, stale, ""))
	unneeded, err := f.releases.review(f.ctx, []*corev1.Pod{stale}, newWorkloads(f.Kube))
	f.check(err == nil && len(unneeded) == 0, "the only replica would be evicted")
}

func TestPodsThatMustShareANodeAreEvictedTogether(t *testing.T) {
	f := rolling(t, 4, func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey: corev1.LabelHostname, LabelSelector: metav1.SetAsLabelSelector(map[string]string{"app": "app"}),
		}}}}
	})
	f.drift()
	f.after(0, 0)
	f.expectEvent("Evicting", "pod affinity")
}
