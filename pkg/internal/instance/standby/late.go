package standby

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// Overtakes reports whether a booting claim is too late for the pods of a preempted one, and their NodePool has a standby
// node that would be ready sooner. A static NodePool replaces the preempted node whatever else is booting.
func Overtakes(ctx context.Context, kube client.Reader, now time.Time, booting, preempted *karpv1.NodeClaim) bool {
	class, pool := &v1alpha1.OCINodeClass{}, &karpv1.NodePool{}
	read := func(name string, into client.Object) bool {
		return kube.Get(ctx, client.ObjectKey{Name: name}, into, client.UnsafeDisableDeepCopy) == nil
	}
	if !isPreempted(preempted) || !read(preempted.Spec.NodeClassRef.Name, class) || !read(preempted.Labels[karpv1.NodePoolLabelKey], pool) {
		return false
	}
	if pool.Spec.Replicas != nil || !slices.ContainsFunc(class.Status.StandbyNodes, func(node v1alpha1.StandbyNode) bool {
		return node.State == v1alpha1.StandbyStopped && node.NodePool == pool.Name
	}) {
		return false
	}
	launch, _ := placement.RecordOf(booting)
	// A claim that was made after the notice may be for these very pods, and a further one would fare no better.
	// A creation time is in whole seconds, so within the second of the notice only the launch shows which came first.
	notice, _ := drain.Of(preempted)
	if earlier := booting.CreationTimestamp.Time.Before(notice.Since.Truncate(time.Second)) || launch.Time.Before(notice.Since); !earlier {
		return false
	}
	measured := lo.FromPtr(class.Status.Storm)
	ready := launch.Time.Add(seconds(measured.BootSeconds))
	return !launch.Started && isTooLateFor(preempted, ready) && now.Add(seconds(measured.StartSeconds)).Before(ready)
}

func isPreempted(claim *karpv1.NodeClaim) bool {
	return claim.Annotations[v1alpha1.AnnotationPreempted] != ""
}

// isTooLateFor reports whether a node that is ready at that time leaves the preempted claim's pods too little time to move.
// A node that ended without a notice has no deadline, which counts as one that has passed.
func isTooLateFor(preempted *karpv1.NodeClaim, ready time.Time) bool {
	evacuation, _ := drain.Of(preempted)
	return ready.Add(timeToMove).After(evacuation.Deadline)
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }
