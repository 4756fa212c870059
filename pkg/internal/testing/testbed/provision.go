package testbed

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/utils/daemonset"
)

// Pod returns a pod that kube-scheduler has found no node for. It is not stored.
func Pod(name, cpu, memory string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault, UID: types.UID(name)},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)},
		}}}},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}},
	}
}

// Store stores objects, unless they exist already.
func (f *Fixture) Store(objects ...client.Object) {
	f.t.Helper()
	for _, object := range objects {
		if object.GetResourceVersion() == "" {
			f.Must(f.Kube.Create(f.t.Context(), object))
		}
	}
}

// Schedule runs core's scheduler for the pods on an empty cluster with the stored DaemonSets, and returns the claims that
// it plans. It stores the NodePool and the pods.
func (f *Fixture) Schedule(pool *karpv1.NodePool, pods ...*corev1.Pod) []*scheduling.NodeClaim {
	f.t.Helper()
	f.Store(pool)
	for _, pod := range pods {
		f.Store(pod)
	}
	offered, err := f.Provider.GetInstanceTypes(f.t.Context(), pool)
	f.Must(err)
	var sets appsv1.DaemonSetList
	f.Must(f.Kube.List(f.t.Context(), &sets))
	daemons := lo.Map(sets.Items, func(set appsv1.DaemonSet, _ int) *corev1.Pod { return daemonset.PodForDaemonSet(&set) })
	return f.ScheduleOn(options.ToContext(f.t.Context(), &options.Options{FeatureGates: options.DefaultFeatureGates()}), pool, offered, daemons, pods).NewNodeClaims
}

// ScheduleOn is one round of core's scheduler, with its set-up, on an empty cluster. The context has core's options.
func (f *Fixture) ScheduleOn(ctx context.Context, pool *karpv1.NodePool, offered []*core.InstanceType, daemons, pods []*corev1.Pod) scheduling.Results {
	f.t.Helper()
	pools, byPool := []*karpv1.NodePool{pool}, map[string][]*core.InstanceType{pool.Name: offered}
	cluster := state.NewCluster(f.Time, f.Kube, f.Provider)
	topology, err := scheduling.NewTopology(ctx, f.Kube, cluster, nil, pools, byPool, pods)
	f.Must(err)
	recorder := events.NewRecorder(&record.FakeRecorder{})
	results, err := scheduling.NewScheduler(ctx, f.Kube, pools, cluster, nil, topology, byPool, daemons, recorder, f.Time, nil, nil).Solve(ctx, pods)
	f.Must(err)
	return results
}

// StorePlanned stores a claim that core's scheduler has planned.
func (f *Fixture) StorePlanned(planned *scheduling.NodeClaim) *karpv1.NodeClaim {
	f.t.Helper()
	claim := planned.ToNodeClaim()
	claim.Name = fmt.Sprint("claim-", f.claims.Add(1))
	claim.UID, claim.CreationTimestamp = types.UID("uid-"+claim.Name), metav1.NewTime(f.Time.Now())
	f.Store(claim)
	return claim
}

// Provision schedules pods that must share one node, launches it, and returns its claim.
func (f *Fixture) Provision(pool *karpv1.NodePool, pods ...*corev1.Pod) *karpv1.NodeClaim {
	f.t.Helper()
	planned := f.Schedule(pool, pods...)
	if len(planned) != 1 {
		f.t.Fatalf("core planned %d nodes, want 1", len(planned))
	}
	claim := f.StorePlanned(planned[0])
	f.Must(f.Create(f.t.Context(), claim))
	return claim
}
