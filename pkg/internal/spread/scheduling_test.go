package spread_test

import (
	"fmt"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestCoreSpreadsOverOrdinaryHostsAndPacksGPUAndBareMetalOnes(t *testing.T) {
	f := testbed.New(t, ocisim.Options{})
	f.Ready("flex: {ocpus: [4], memoryPerVCPU: [4]}")
	ctx := spread.ByDefault(new(options.Options).ToContext(t.Context()))
	want := map[string]int{"VM.Standard.E4.Flex": 3, "VM.GPU.A10.2": 1, "BM.Standard.E4.128": 1}
	pools := []*karpv1.NodePool{testbed.NodePool(testbed.In(v1alpha1.LabelInstanceShape, lo.Keys(want)...))}
	offered := map[string][]*core.InstanceType{"default": lo.Must(f.Provider.GetInstanceTypes(ctx, pools[0]))}
	cluster := state.NewCluster(f.Time, f.Kube, f.Provider)

	for shape, nodes := range want {
		// Core chooses at random among groups that are equally empty, so one round would prove little.
		for range 40 {
			pods := lo.Times(6, func(i int) *corev1.Pod { return spreadPod(fmt.Sprint(i), shape) })
			topology := lo.Must(scheduling.NewTopology(ctx, f.Kube, cluster, nil, pools, offered, pods))
			results := lo.Must(scheduling.NewScheduler(ctx, f.Kube, pools, cluster, nil, topology, offered, nil, f, f.Time, nil, nil).Solve(ctx, pods))
			if len(results.NewNodeClaims) != nodes || len(results.PodErrors) > 0 {
				t.Fatalf("want %d nodes of %s, got %d and the errors %v", nodes, shape, len(results.NewNodeClaims), lo.Values(results.PodErrors))
			}
		}
	}
}

// spreadPod has the constraint that core gives a ReplicaSet's pod by default.
func spreadPod(name, shape string) *corev1.Pod {
	app := map[string]string{"app": "web"}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault, UID: types.UID(name), Labels: app},
		Spec: corev1.PodSpec{
			NodeSelector: map[string]string{v1alpha1.LabelInstanceShape: shape},
			Containers:   []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m")}}}},
			TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
				TopologyKey: v1alpha1.LabelSpreadGroup, MaxSkew: 1, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: &metav1.LabelSelector{MatchLabels: app},
			}},
		},
	}
}
