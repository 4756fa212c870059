package disruptiontest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
)

// AddLike adds a copy of the node under each name.
func (l *Loop) AddLike(node Node, names ...string) {
	for _, node.Name = range names {
		l.Add(node)
	}
}

// ExpectCount is for methods whose choice among equal nodes is arbitrary.
func (l *Loop) ExpectCount(want int) []string {
	l.T.Helper()
	going := l.Run()
	if len(going) != want {
		l.T.Fatalf("nodes going: %v, want %d", going, want)
	}
	return going
}

// DueIn returns a node whose maintenance window opens after d.
// The fixture's nodes show no boot, so 37.5 s is allowed for a replacement. Their pods must have moved 33 s before the window.
func (l *Loop) DueIn(d time.Duration) Node {
	return Node{Drifted: "MaintenanceDue", Annotations: l.MaintenanceIn(d)}
}

// ClosedBudget sets a NodePool's disruption budget to zero.
func ClosedBudget(pool *karpv1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = "0" }

// AnyPool lets a pod run in any NodePool.
func AnyPool(pod *corev1.Pod) { pod.Spec.NodeSelector = nil }

// ExpectReplacement checks the capacity type and the instance types of the first replacement.
func (l *Loop) ExpectReplacement(capacityType string, instanceTypes ...string) {
	l.T.Helper()
	requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(l.Replacements()[0].Spec.Requirements...)
	for key, want := range map[string][]string{karpv1.CapacityTypeLabelKey: {capacityType}, corev1.LabelInstanceTypeStable: instanceTypes} {
		if got := slices.Sorted(slices.Values(requirements.Get(key).Values())); !slices.Equal(got, want) {
			l.T.Errorf("the replacement's %s is %v, want %v", key, got, want)
		}
	}
}

// NewSpreading spreads workloads, and sells a large type for more than three small ones.
func NewSpreading(t *testing.T) *Loop {
	l := New(t)
	l.Ctx, l.Provider.LargePrice = spread.ByDefault(l.Ctx), 4
	return l
}

// AddSkewed adds a large node with all three pods of a ReplicaSet.
func (l *Loop) AddSkewed(n Node) {
	n.InstanceType, n.Consolidatable, n.Empty = "large", true, true
	labels := map[string]string{"app": n.Name}
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Namespace: "default"},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(3)), Selector: &metav1.LabelSelector{MatchLabels: labels}},
	}
	l.Create(set)
	for i := range 3 {
		n.EditPod = func(pod *corev1.Pod) {
			pod.Name, pod.Labels = fmt.Sprint(n.Name, i), labels
			pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
		}
		l.AddPod(n)
	}
	l.Add(n)
}

// NodeForEachMethod has a node that each of core's methods would take. Multi-node consolidation has a test of its own.
var NodeForEachMethod = map[string]Node{
	"drift":         {Drifted: "NodePoolDrifted"},
	"static drift":  {Drifted: "NodePoolDrifted", Static: true},
	"emptiness":     {Empty: true, Consolidatable: true},
	"consolidation": {InstanceType: "large", Consolidatable: true},
	"repair":        {NotReady: true},
}
