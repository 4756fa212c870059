package replay

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (p *player) perform(ctx context.Context, step Step) error {
	p.recorder.changed(step.lasts())
	switch step.Do {
	case Scale, Load, Rollout:
		return p.changeWorkload(ctx, step)
	case RunJob:
		return p.runJobs(ctx, step)
	}
	struck, err := p.cloud.perform(step)
	if struck == 0 && step.Do != Shortage && step.Do != NewImage {
		p.notes = append(p.notes, fmt.Sprintf("The step %s on line %d found no instance to strike.", step.Do, step.Line))
	}
	return err
}

func (p *player) changeWorkload(ctx context.Context, step Step) error {
	w, err := p.plan.workloadOf(step)
	switch {
	case err != nil:
		return err
	case step.Do == Scale:
		return p.scale(ctx, w, step.Replicas)
	case step.Do == Rollout:
		return p.patch(ctx, w, fmt.Sprintf(`{"spec": {"template": {"metadata": {"annotations": {"ocilab/rollout": %q}}}}}`, step.At))
	}
	if p.autoscalers[w] == nil {
		p.autoscalers[w] = &autoscaler{workload: w}
	}
	p.autoscalers[w].load = step.CPU
	return nil
}

func (p *player) autoscale(ctx context.Context, now time.Duration) error {
	if now < p.nextAutoscale {
		return nil
	}
	p.nextAutoscale = now + autoscaleEvery
	for w, a := range p.autoscalers {
		current := p.recorder.wanted(w)
		if replicas := a.decide(now, current); replicas != current {
			if err := p.scale(ctx, w, replicas); err != nil {
				return err
			}
		}
	}
	return nil
}

// scale tells the recorder first, or it would take the pods of a scale-down for lost.
func (p *player) scale(ctx context.Context, w *workload, replicas int) error {
	p.recorder.want(w, replicas)
	return p.patch(ctx, w, fmt.Sprintf(`{"spec": {"replicas": %d}}`, replicas))
}

func (p *player) patch(ctx context.Context, w *workload, patch string) error {
	object := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apps/v1", "kind": string(w.Kind), "metadata": map[string]any{"namespace": w.Namespace, "name": w.Name},
	}}
	if err := p.lab.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(patch))); err != nil {
		return fmt.Errorf("changing %s: %w", w, err)
	}
	return nil
}

func (p *player) runJobs(ctx context.Context, step Step) error {
	pattern, err := p.plan.jobOf(step)
	if err != nil {
		return err
	}
	if err := p.lab.EnsureNamespace(ctx, namespaceOf(pattern)); err != nil {
		return err
	}
	for range step.Count {
		job := p.plan.Scenario.Speed.scaled(pattern)
		job.Object["metadata"] = map[string]any{"namespace": namespaceOf(pattern), "generateName": jobName(pattern) + "-"}
		if err := p.lab.Client.Create(ctx, job); err != nil {
			return fmt.Errorf("creating Job %s: %w", jobName(pattern), err)
		}
	}
	return nil
}
