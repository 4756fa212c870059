package e2e

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

func (s *scenario) apply(manifests string) {
	s.t.Helper()
	s.must(s.Apply(s.ctx, manifests))
}

// example applies a file of examples/.
func (s *scenario) example(name string) {
	s.t.Helper()
	s.must(s.ApplyFile(s.ctx, filepath.Join("..", "..", "examples", name)))
}

// nodeClassYAML has the subnet "workers" unless the fields, each a line of flow-style YAML, select another.
func nodeClassYAML(name string, fields ...string) string {
	if !lo.SomeBy(fields, func(field string) bool { return strings.HasPrefix(field, "subnetSelectorTerms:") }) {
		fields = append(fields, "subnetSelectorTerms: [{name: workers}]")
	}
	return fmt.Sprintf("apiVersion: karpenter.k8s.oci/v1alpha1\nkind: OCINodeClass\nmetadata: {name: %s}\nspec:\n  %s\n", name, strings.Join(fields, "\n  "))
}

// nodeClass applies a NodeClass and waits until it is ready.
func (s *scenario) nodeClass(name string, fields ...string) {
	s.t.Helper()
	s.apply(nodeClassYAML(name, fields...))
	s.awaitCondition(name, "Ready", metav1.ConditionTrue)
}

// pool describes a NodePool. The zero value is "default": spot or on-demand E4, E5 and E6, never consolidated.
type pool struct {
	name, class string
	// shapes is left open if it holds only "*".
	shapes, capacityTypes []string
	requirements          []karpv1.NodeSelectorRequirementWithMinValues
	taints                []corev1.Taint
	weight                int32
	limits                karpv1.Limits
	consolidateAfter      string
	// budget defaults to 100%, and expireAfter to 720h.
	budget, expireAfter string
}

func in(key string, values ...string) karpv1.NodeSelectorRequirementWithMinValues {
	return karpv1.NodeSelectorRequirementWithMinValues{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

var (
	spotOnly     = []string{karpv1.CapacityTypeSpot}
	onDemandOnly = []string{karpv1.CapacityTypeOnDemand}
	anyShape     = []string{"*"}
)

// nodePool creates a NodePool and waits until core will use it.
func (s *scenario) nodePool(p pool) {
	s.t.Helper()
	s.awaitNodePool(s.createNodePool(p))
}

func (s *scenario) awaitNodePool(created *karpv1.NodePool) {
	s.t.Helper()
	s.eventually(func() error {
		s.must(s.Client.Get(s.ctx, client.ObjectKeyFromObject(created), created))
		return expect(created.StatusConditions().Root().IsTrue(), "NodePool %s is not ready: %v", created.Name, created.Status.Conditions)
	})
}

func (s *scenario) createNodePool(p pool) *karpv1.NodePool {
	s.t.Helper()
	requirements := append(p.requirements, in(karpv1.CapacityTypeLabelKey, lo.CoalesceSliceOrEmpty(p.capacityTypes, []string{"spot", "on-demand"})...))
	if shapes := lo.CoalesceSliceOrEmpty(p.shapes, []string{e4, e5, e6}); shapes[0] != "*" {
		requirements = append(requirements, in(v1alpha1.LabelInstanceShape, shapes...))
	}
	created := &karpv1.NodePool{
		ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(p.name, "default")},
		Spec: karpv1.NodePoolSpec{
			Weight: lo.EmptyableToPtr(p.weight), Limits: p.limits,
			Template: karpv1.NodeClaimTemplate{Spec: karpv1.NodeClaimTemplateSpec{
				NodeClassRef: &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: "OCINodeClass", Name: cmp.Or(p.class, "default")},
				Requirements: requirements, Taints: p.taints, ExpireAfter: karpv1.MustParseNillableDuration(cmp.Or(p.expireAfter, "720h")),
			}},
			Disruption: karpv1.Disruption{
				ConsolidateAfter: karpv1.MustParseNillableDuration(cmp.Or(p.consolidateAfter, "Never")),
				Budgets:          []karpv1.Budget{{Nodes: cmp.Or(p.budget, "100%")}},
			},
		},
	}
	s.must(s.Client.Create(s.ctx, created))
	return created
}

// workload describes a Deployment. The zero value is "app": one pod of half a CPU.
type workload struct {
	name        string
	replicas    int32
	cpu, memory string
	extended    corev1.ResourceList
	// packed lets the pods share nodes. Otherwise each needs its own.
	packed   bool
	selector map[string]string
	edit     func(*corev1.PodTemplateSpec)
}

func (s *scenario) deploy(w workload) {
	s.t.Helper()
	name := cmp.Or(w.name, "app")
	labels := map[string]string{"app": name}
	container := corev1.Container{Name: "main", Image: "pause", Resources: corev1.ResourceRequirements{
		Limits: w.extended,
		Requests: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse(cmp.Or(w.cpu, "500m")), corev1.ResourceMemory: resource.MustParse(cmp.Or(w.memory, "256Mi")),
		},
	}}
	if !w.packed {
		port := int32(10000 + crc32.ChecksumIEEE([]byte(name))%50000)
		container.Ports = []corev1.ContainerPort{{ContainerPort: port, HostPort: port}}
	}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{container}, NodeSelector: w.selector},
	}
	if w.edit != nil {
		w.edit(&template)
	}
	s.must(s.Client.Create(s.ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault},
		Spec:       appsv1.DeploymentSpec{Replicas: new(cmp.Or(w.replicas, 1)), Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template},
	}))
}

// run deploys a workload and returns its nodes once all its pods are ready.
func (s *scenario) run(w workload) []corev1.Node {
	s.t.Helper()
	s.deploy(w)
	return s.awaitPods(cmp.Or(w.name, "app"), int(cmp.Or(w.replicas, 1)))
}

// runInOneBatch is run for a test that depends on how the pods are packed. Core plans for the pods that are pending
// when its batch closes, and on a busy machine that can be before the last is made. No node may have room for them.
func (s *scenario) runInOneBatch(w workload) []corev1.Node {
	s.t.Helper()
	s.StopControllers()
	s.deploy(w)
	s.awaitUnschedulable(cmp.Or(w.name, "app"), int(w.replicas))
	s.restart()
	return s.awaitPods(cmp.Or(w.name, "app"), int(w.replicas))
}

func deploymentNamed(name string) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}
}

// rollOut gives a Deployment's pods a new template.
func (s *scenario) rollOut(name, version string) {
	s.t.Helper()
	s.patch(deploymentNamed(name), `{"spec": {"template": {"metadata": {"labels": {"version": "`+version+`"}}}}}`)
}

func (s *scenario) scale(name string, replicas int) {
	s.t.Helper()
	s.patch(deploymentNamed(name), fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))
}

func (s *scenario) patch(object client.Object, merge string) {
	s.t.Helper()
	s.must(s.Client.Patch(s.ctx, object, client.RawPatch(types.MergePatchType, []byte(merge))))
}
