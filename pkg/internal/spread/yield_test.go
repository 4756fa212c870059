package spread

import (
	"context"
	"fmt"
	"maps"
	"testing"

	"github.com/awslabs/operatorpkg/status"
	"github.com/go-logr/logr"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	coresimulation "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
)

// catalog sells sizes of 2 to 64 CPUs. They are bare metal in the NodePool "metal", and sold out in "exhausted".
type catalog struct{ cloudprovider.CloudProvider }

func (catalog) GetSupportedNodeClasses() []status.Object {
	return []status.Object{&v1alpha1.OCINodeClass{}}
}

func (catalog) GetInstanceTypes(_ context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	where := scheduling.NewLabelRequirements(map[string]string{karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeOnDemand, corev1.LabelTopologyZone: "z"})
	return lo.Map([]int64{2, 4, 8, 16, 32, 64}, func(cpus int64, _ int) *cloudprovider.InstanceType {
		return &cloudprovider.InstanceType{
			Name: fmt.Sprint("size-", cpus), Overhead: &cloudprovider.InstanceTypeOverhead{},
			Capacity:     corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(cpus, resource.DecimalSI), corev1.ResourcePods: resource.MustParse("100")},
			Requirements: scheduling.NewRequirements(Offered(map[string]string{v1alpha1.LabelInstanceBareMetal: fmt.Sprint(pool.Name == "metal")})),
			Offerings:    cloudprovider.Offerings{{Requirements: where, Price: float64(cpus), Available: pool.Name != "exhausted"}},
		}
	}), nil
}

func nodePool(name string, weight int32, cpuLimit string) *karpv1.NodePool {
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: karpv1.NodePoolSpec{Weight: &weight}}
	pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: "OCINodeClass", Name: "default"}
	if cpuLimit != "" {
		pool.Spec.Limits = karpv1.Limits{corev1.ResourceCPU: resource.MustParse(cpuLimit)}
	}
	pool.StatusConditions().SetTrue(status.ConditionReady)
	return pool
}

// plan runs core's provisioner for six replicas behind a Service, and counts the new nodes by NodePool.
func plan(t *testing.T, cpu string, affinity *corev1.Affinity, objects ...client.Object) map[string]int {
	ctx := ByDefault(options.ToContext(log.IntoContext(t.Context(), logr.Discard()), &options.Options{IgnoreDRARequests: true, CPURequests: 1000}))
	labels := map[string]string{"app": "app"}
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: "app", Namespace: "default", UID: "app"}, Spec: appsv1.ReplicaSetSpec{Selector: metav1.SetAsLabelSelector(labels)},
	}
	objects = append(objects, set, &corev1.Service{ObjectMeta: set.ObjectMeta, Spec: corev1.ServiceSpec{Selector: labels}})
	for i := range 6 {
		objects = append(objects, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprint("app-", i), Namespace: "default", UID: types.UID(fmt.Sprint(i)), Labels: labels,
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))},
			},
			Spec: corev1.PodSpec{Affinity: affinity, Containers: []corev1.Container{{
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
			}}},
			Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}},
		})
	}
	kube := fake.NewClientBuilder().WithObjects(objects...).
		WithIndex(&corev1.Pod{}, "spec.nodeName", func(o client.Object) []string { return []string{o.(*corev1.Pod).Spec.NodeName} }).Build()
	cluster := state.NewCluster(clock.RealClock{}, kube, catalog{})
	provider := WithinLimits{CloudProvider: catalog{}, Kube: kube, Cluster: cluster}
	yielding := Yielding{Kube: kube, Provider: provider, Cluster: cluster, Consolidating: func(context.Context) bool { return false }}
	results, err := provisioning.NewProvisioner(coreadapter.WithoutSelectors{Client: kube, Hides: yielding.Exempts}, events.NewRecorder(&record.FakeRecorder{}), provider, cluster, clock.RealClock{}, nil, nil).Schedule(ctx)
	if err != nil || len(results.PodErrors) > 0 {
		t.Fatal(err, results.PodErrors)
	}
	return lo.CountValuesBy(results.NewNodeClaims, func(claim *coresimulation.NodeClaim) string { return claim.NodePoolName })
}

func inNodePool(name string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: karpv1.NodePoolLabelKey, Operator: corev1.NodeSelectorOpIn, Values: []string{name}}}}
}

func prefers(name string) *corev1.Affinity {
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: inNodePool(name)}},
	}}
}

func TestWhatTheUserWroteWinsOverSpreading(t *testing.T) {
	together := &corev1.Affinity{PodAffinity: &corev1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
		Weight: 1, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: metav1.SetAsLabelSelector(map[string]string{"app": "app"})},
	}}}}
	metalOrElse := &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{inNodePool("metal"), inNodePool("light")}},
	}}
	for name, c := range map[string]struct {
		other    *karpv1.NodePool
		cpu      string
		affinity *corev1.Affinity
		want     map[string]int
	}{
		"a heavier NodePool far inside its limit":      {nodePool("heavy", 9, "64"), "500m", nil, map[string]int{"heavy": 3}},
		"a heavier NodePool with room for one node":    {nodePool("heavy", 9, "4"), "500m", nil, map[string]int{"heavy": 1}},
		"pods too large for a third of the limit":      {nodePool("heavy", 9, "16"), "5", nil, map[string]int{"heavy": 1, "light": 1}},
		"a heavier NodePool of bare metal":             {nodePool("metal", 9, ""), "500m", nil, map[string]int{"metal": 1}},
		"a heavier NodePool that is full":              {nodePool("heavy", 9, "1"), "500m", nil, map[string]int{"light": 3}},
		"a heavier NodePool that is sold out":          {nodePool("exhausted", 9, ""), "500m", nil, map[string]int{"light": 3}},
		"pods that prefer to share a node":             {nodePool("heavy", 9, ""), "500m", together, map[string]int{"heavy": 1}},
		"the first of two selector terms":              {nodePool("metal", 0, ""), "500m", metalOrElse, map[string]int{"metal": 1}},
		"a preference that rules spreading out":        {nodePool("metal", 0, ""), "500m", prefers("metal"), map[string]int{"metal": 1}},
		"a preference within which pods can be spread": {nodePool("wanted", 0, "64"), "500m", prefers("wanted"), map[string]int{"wanted": 3}},
		"a preference that cannot be met":              {nodePool("exhausted", 0, ""), "500m", prefers("exhausted"), map[string]int{"light": 3}},
	} {
		t.Run(name, func(t *testing.T) {
			if got := plan(t, c.cpu, c.affinity, c.other, nodePool("light", 1, "")); !maps.Equal(got, c.want) {
				t.Errorf("got the nodes %v, want %v", got, c.want)
			}
		})
	}
}

func TestServiceIsExemptIfAnyWorkloadBehindItIs(t *testing.T) {
	pod := func(name string, affinity *corev1.Affinity) client.Object {
		return &corev1.Pod{Spec: corev1.PodSpec{Affinity: affinity}, ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: "default", OwnerReferences: []metav1.OwnerReference{{UID: types.UID(name), Controller: new(true)}},
		}}
	}
	kube := fake.NewClientBuilder().WithObjects(pod("canary", nil), pod("stable", &corev1.Affinity{PodAffinity: &corev1.PodAffinity{}})).Build()
	if !(Yielding{Kube: kube, Cluster: state.NewCluster(clock.RealClock{}, kube, catalog{})}).Exempts(ByDefault(options.ToContext(t.Context(), &options.Options{})), "default", &metav1.LabelSelector{}) {
		t.Error("core would spread the second workload by the Service's selector")
	}
}
