package why

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
	pscheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	volumeutils "sigs.k8s.io/karpenter/pkg/utils/volume"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/launchable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/moves"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/exactfit"
)

// PodNamed explains a pod, or what became of it if it has been replaced.
func (e *Explainer) PodNamed(ctx context.Context, key client.ObjectKey) ([]Answer, error) {
	pod := &corev1.Pod{}
	switch err := e.in.Kube.Get(ctx, key, pod); {
	case err == nil:
		return e.Pod(ctx, pod)
	case !apierrors.IsNotFound(err):
		return nil, fmt.Errorf("reading the pod: %w", err)
	}
	var pods corev1.PodList
	if err := e.in.Kube.List(ctx, &pods, client.InNamespace(key.Namespace)); err != nil {
		return nil, fmt.Errorf("there is no pod %s, and its successor cannot be looked for: %w", key, err)
	}
	for _, successor := range lo.ToSlicePtr(pods.Items) {
		if m, _ := moves.Of(successor); m.Pod == key.Name {
			return []Answer{whyGone(successor, clock.RealClock{}.Now())}, nil
		}
	}
	return nil, fmt.Errorf("namespace %s has no pod %s: check the name, and give its namespace with -n", key.Namespace, key.Name)
}

// Pod says why a pod is pending, or else why it is moving and why it last moved.
func (e *Explainer) Pod(ctx context.Context, pod *corev1.Pod) ([]Answer, error) {
	if !podutils.IsScheduled(pod) {
		p, err := e.readPending(ctx, pod)
		if err != nil {
			return nil, err
		}
		return []Answer{p.whyPending()}, nil
	}
	var answers []Answer
	// Whoever may read only the pod still learns why it last moved.
	claims, _ := e.claims()
	if claim, found := lo.Find(claims, func(c *karpv1.NodeClaim) bool { return c.Status.NodeName == pod.Spec.NodeName }); found && moves.ReasonOf(claim) != "" {
		answers = append(answers, whyLeaving(pod, moves.ReasonOf(claim)))
	}
	if pod.Status.Phase == corev1.PodPending {
		node := &corev1.Node{}
		err := e.in.Kube.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, node)
		answers = append(answers, whyNotStarted(pod, lo.Ternary(err == nil, node, nil)))
	}
	if last := whyMoved(pod, clock.RealClock{}.Now()); last.Cause != NotRecorded || len(answers) == 0 {
		answers = append(answers, last)
	}
	return answers, nil
}

// NoNodeFor says why no NodePool could launch a node for a pod, if that were pending, in words that can follow "because".
// It returns "" if one could, were there no other pods, or if it cannot tell.
func (e *Explainer) NoNodeFor(ctx context.Context, pod *corev1.Pod) string {
	p, err := e.readPending(ctx, pod)
	if err != nil {
		return ""
	}
	best := lo.FirstOrEmpty(p.verdicts())
	return lo.Ternary(best.stage < uncheckedStage, best.text, "")
}

func (e *Explainer) readPending(ctx context.Context, pod *corev1.Pod) (p pendingPod, err error) {
	p = pendingPod{Pod: pod, now: clock.RealClock{}.Now(), events: e.readEvents(ctx, pod), overlaid: e.overlaid()}
	if p.pools, err = e.pools(); err != nil {
		return p, err
	}
	if p.claims, err = e.claims(); err != nil {
		return p, err
	}
	if p.volumes = e.readVolumes(ctx, pod); apierrors.IsForbidden(p.volumes.err) {
		return p, fmt.Errorf("reading the pod's volumes: %w", p.volumes.err)
	}
	return p, nil
}

func (e *Explainer) readVolumes(ctx context.Context, pod *corev1.Pod) (v volumes) {
	ctx = logr.NewContext(ctx, logr.Discard())
	topology := pscheduling.NewVolumeTopology(e.in.Kube)
	if v.err = topology.ValidatePersistentVolumeClaims(ctx, pod); v.err != nil {
		return v
	}
	v.alternatives, v.err = topology.GetRequirements(ctx, pod)
	for _, volume := range pod.Spec.Volumes {
		alone := &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: corev1.PodSpec{Volumes: []corev1.Volume{volume}}}
		// These reads have just succeeded, and give only a name.
		if ties, _ := topology.GetRequirements(ctx, alone); len(ties) > 0 {
			claim, _ := volumeutils.GetPersistentVolumeClaim(ctx, e.in.Kube, pod, volume)
			v.names = append(v.names, lo.FromPtr(claim).Name)
		}
	}
	return v
}

// readOverlaid returns none if NodeOverlays cannot be listed, as when they are not in use.
func (e *Explainer) readOverlaid(ctx context.Context) []corev1.ResourceName {
	var list karpv1alpha1.NodeOverlayList
	_ = e.in.Kube.List(ctx, &list)
	return lo.FlatMap(list.Items, func(o karpv1alpha1.NodeOverlay, _ int) []corev1.ResourceName { return lo.Keys(o.Spec.Capacity) })
}

func (e *Explainer) readPools(ctx context.Context) ([]nodePool, error) {
	var pools karpv1.NodePoolList
	var classes v1alpha1.OCINodeClassList
	if err := cmp.Or(e.in.Kube.List(ctx, &pools), e.in.Kube.List(ctx, &classes)); err != nil {
		return nil, fmt.Errorf("listing NodePools and OCINodeClasses, which needs the chart to be installed: %w", err)
	}
	ours := lo.Filter(lo.ToSlicePtr(pools.Items), func(p *karpv1.NodePool, _ int) bool { return p.Spec.Template.Spec.NodeClassRef.Group == v1alpha1.Group })
	nodepoolutils.OrderByWeight(ours)
	byName := lo.KeyBy(lo.ToSlicePtr(classes.Items), (*v1alpha1.OCINodeClass).GetName)
	return lo.MapErr(ours, func(object *karpv1.NodePool, _ int) (p nodePool, err error) {
		p = nodePool{NodePool: object, class: byName[object.Spec.Template.Spec.NodeClassRef.Name]}
		if _, broken := p.notReady(); broken || object.Spec.Replicas != nil {
			return p, nil
		}
		p.snapshot, p.lookupErr = e.lookUp(ctx, p)
		template := pscheduling.NewNodeClaimTemplate(object)
		p.daemons, err = (&exactfit.Sizer{Kube: e.in.Kube}).DaemonsOf(ctx, template.Requirements, template.Spec.Taints)
		return p, err
	})
}

func (e *Explainer) lookUp(ctx context.Context, p nodePool) (*instancetype.Snapshot, error) {
	cloud, err := e.connect()
	if err != nil {
		return nil, errors.Join(err, e.in.DeploymentErr)
	}
	class, problems := cloud.Resolver.Resolve(ctx, p.class)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	return launchable.Snapshot(cloud.Offerings, class, p.NodePool), nil
}
