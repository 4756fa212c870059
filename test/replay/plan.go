package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/rehearsal"
	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

// Plan is a scenario together with the manifests that it acts on.
type Plan struct {
	Scenario  Scenario
	manifests rehearsal.Manifests
	workloads []*workload
}

// workload is a Deployment or a StatefulSet as its manifest has it.
type workload struct {
	serving.Workload
	replicas int
	// requests are those of one replica.
	requests requests
	// autoscaler is nil unless a HorizontalPodAutoscaler names the workload.
	autoscaler *autoscalingv2.HorizontalPodAutoscalerSpec
}

// NewPlan reads what a replay needs from the manifests. If they have no NodePool, it adds that of [rehearsal.Example].
// The caller sets the plan's Scenario, and then calls [Plan.Check].
func NewPlan(manifests rehearsal.Manifests) (*Plan, error) {
	if _, err := manifests.Workloads(); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(manifests, func(o *unstructured.Unstructured) bool { return o.GetKind() == "NodePool" }) {
		example, err := rehearsal.ReadExample(rehearsal.Example)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w; give a NodePool and an OCINodeClass with -f", rehearsal.Example, err)
		}
		// An OCINodeClass of the same name is applied later, and so wins.
		manifests = slices.Concat(example, manifests)
	}
	p := &Plan{manifests: manifests}
	for _, object := range manifests {
		if err := p.addWorkload(object); err != nil {
			return nil, fmt.Errorf("reading %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	for _, object := range manifests {
		if err := p.addAutoscaler(object); err != nil {
			return nil, fmt.Errorf("reading %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return p, nil
}

func (p *Plan) addWorkload(object *unstructured.Unstructured) error {
	name, isWorkload := rehearsal.WorkloadOf(object)
	if !isWorkload {
		return nil
	}
	var spec struct {
		Replicas *int                   `json:"replicas"`
		Template corev1.PodTemplateSpec `json:"template"`
	}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(mapAt(object.Object, "spec"), &spec)
	p.workloads = slices.DeleteFunc(p.workloads, func(w *workload) bool { return w.Workload == name })
	p.workloads = append(p.workloads, &workload{Workload: name, replicas: lo.FromPtrOr(spec.Replicas, 1), requests: requestsOf(&corev1.Pod{Spec: spec.Template.Spec})})
	return err
}

func (p *Plan) addAutoscaler(object *unstructured.Unstructured) error {
	if object.GetKind() != "HorizontalPodAutoscaler" {
		return nil
	}
	spec, err := readAutoscaler(object)
	target := serving.Workload{Kind: serving.Kind(spec.ScaleTargetRef.Kind), Namespace: namespaceOf(object), Name: spec.ScaleTargetRef.Name}
	if w, found := lo.Find(p.workloads, func(w *workload) bool { return w.Workload == target }); found {
		w.autoscaler = spec
	}
	return err
}

func namespaceOf(object *unstructured.Unstructured) string {
	return cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
}

func (s Step) names(namespace, name string) bool {
	return s.Name == name || s.Name == namespace+"/"+name
}

// only returns the one object that a step names.
func only[T any](step Step, what string, matches []T) (T, error) {
	switch len(matches) {
	case 0:
		return lo.Empty[T](), errorAt(step.Line, "the manifests have no %s named %.80q: correct the name, or add it with -f", what, step.Name)
	case 1:
		return matches[0], nil
	}
	return lo.Empty[T](), errorAt(step.Line, "more than one %s is named %q: write namespace/name, or rename one", what, step.Name)
}

func (p *Plan) workloadOf(step Step) (*workload, error) {
	return only(step, "Deployment or StatefulSet", lo.Filter(p.workloads, func(w *workload, _ int) bool { return step.names(w.Namespace, w.Name) }))
}

func (s Step) runs(object *unstructured.Unstructured) bool {
	return s.Do == RunJob && object.GetKind() == "Job" && s.names(namespaceOf(object), jobName(object))
}

func jobName(job *unstructured.Unstructured) string {
	return cmp.Or(job.GetName(), strings.TrimSuffix(job.GetGenerateName(), "-"))
}

func (p *Plan) jobOf(step Step) (*unstructured.Unstructured, error) {
	return only(step, "Job", lo.Filter(p.manifests, func(o *unstructured.Unstructured, _ int) bool { return step.runs(o) }))
}

// atStart returns the manifests at the scenario's speed. It leaves out the Jobs that steps run, which are only patterns.
func (p *Plan) atStart() rehearsal.Manifests {
	return lo.FilterMap(p.manifests, func(o *unstructured.Unstructured, _ int) (*unstructured.Unstructured, bool) {
		return p.Scenario.Speed.scaled(o), !slices.ContainsFunc(p.Scenario.Steps, func(step Step) bool { return step.runs(o) })
	})
}

// Check finds a step that names what the manifests or such a lab lack, so that it shows before the lab starts.
func (p *Plan) Check(config lab.Config) error {
	for _, step := range p.Scenario.Steps {
		if err := cmp.Or(p.checkName(step), checkPool(step, config)); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) checkName(step Step) error {
	if step.Name == "" {
		return nil
	}
	if step.Do == RunJob {
		_, err := p.jobOf(step)
		return err
	}
	switch w, err := p.workloadOf(step); {
	case err != nil:
		return err
	case step.Do == Scale && w.autoscaler != nil && coresPerReplica(w) > 0:
		return errorAt(step.Line, "a HorizontalPodAutoscaler scales %s: give it a load, with do: load and cpu", w)
	case step.Do == Load && (w.autoscaler == nil || coresPerReplica(w) == 0):
		return errorAt(step.Line, "a load does nothing to %s: give it a CPU request and a HorizontalPodAutoscaler with a CPU target, or use do: scale", w)
	}
	return nil
}

func checkPool(step Step, config lab.Config) error {
	if step.Pool.AD > cmp.Or(config.ADs, 3) {
		return errorAt(step.Line, "the lab has no availability domain %d: use 1, or leave --ads out", step.Pool.AD)
	}
	if step.Pool.Shape == "" {
		return nil
	}
	shapes := config.Shapes
	if len(shapes) == 0 {
		shapes = ocisim.DefaultShapes()
	}
	if !slices.ContainsFunc(shapes, func(shape ocisim.Shape) bool { return strings.EqualFold(shape.Name, step.Pool.Shape) }) {
		return errorAt(step.Line, "the lab has no shape %.80q: name one without its size, such as %s", step.Pool.Shape, shapes[0].Name)
	}
	return nil
}

// Configure returns the configuration of a lab whose cloud and controller run at the scenario's speed.
func (p *Plan) Configure(config lab.Config) (lab.Config, error) {
	speed := p.Scenario.Speed
	env, err := speed.controllerEnv(config.Set)
	config.Boot, config.Start, config.Env = speed.real(p.Scenario.Boot), speed.real(p.Scenario.Start), slices.Concat(env, config.Env)
	return config, err
}
