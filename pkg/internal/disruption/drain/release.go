package drain

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// release is what a pod remembers of its ReplicaSet, in an annotation. Users' clusters hold it, so fields can only be added.
type release struct {
	ReplicaSet string    `json:"replicaSet"`
	UID        types.UID `json:"uid"`
	Hash       string    `json:"hash"`
	Since      time.Time `json:"since"`
	Cause      string    `json:"cause"`
	// Serving is how many of the ReplicaSet's pods served then. A replica that was down anyway is not waited for.
	Serving int `json:"serving"`
}

// ReleasedIndex names the index of the released pods. The cache must have it, with IndexReleased as its function.
const ReleasedIndex = "karpenter.k8s.oci/released"

// IndexReleased is the function of ReleasedIndex.
func IndexReleased(object client.Object) []string {
	pod, ok := object.(*corev1.Pod)
	return lo.Ternary(ok && isReleased(pod), []string{"true"}, nil)
}

// releaseOf disregards the annotation on a pod that its Node does not own, such as a copy of a released pod.
func releaseOf(pod *corev1.Pod) (release, bool) {
	var r release
	stored := pod.Annotations[v1alpha1.AnnotationReleased]
	released := stored != "" && podutils.IsOwnedByNode(pod) && json.Unmarshal([]byte(stored), &r) == nil
	return r, released
}

func isReleased(pod *corev1.Pod) bool {
	_, released := releaseOf(pod)
	return released
}

func (r release) owner() metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "ReplicaSet", Name: r.ReplicaSet, UID: r.UID, Controller: new(true), BlockOwnerDeletion: new(true),
	}
}

// controllerOf returns the pod's controller, or the one that it was released from, or nil.
func controllerOf(pod *corev1.Pod) *metav1.OwnerReference {
	if r, released := releaseOf(pod); released {
		return new(r.owner())
	}
	return metav1.GetControllerOfNoCopy(pod)
}

// release takes the pod out of its ReplicaSet, which then makes another. The pod keeps its other labels, and so its
// Services. Its Node becomes its owner: core then plans no room for it, and Kubernetes deletes it if the Node goes.
// It is all one write, so a crash leaves nothing half done.
//
// The ReplicaSet is left to remove its own owner reference. It may be deleting this very pod in a scale-down, and if the
// pod were no longer its own, it would miss the deletion and make or delete no other pod for five minutes.
func (e *Mover) release(ctx context.Context, m move) error {
	node := &corev1.Node{}
	if err := e.Kube.Get(ctx, client.ObjectKey{Name: m.pod.Spec.NodeName}, node, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	pod, set := m.pod.DeepCopy(), controllerOf(m.pod)
	r := release{ReplicaSet: set.Name, UID: set.UID, Hash: pod.Labels[hashLabel], Since: e.Clock.Now().UTC(), Cause: m.cause(), Serving: m.serving}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationReleased, string(lo.Must(json.Marshal(r))))
	delete(pod.Labels, hashLabel)
	pod.OwnerReferences = append(pod.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID})
	return e.Kube.Patch(ctx, pod, client.MergeFromWithOptions(m.pod, client.MergeFromWithOptimisticLock{}))
}

// putBack undoes a release. The ReplicaSet then removes a pod if it has too many, and picks one that is not Ready.
// The refusal, if there is one, keeps the pod from being released again.
func putBack(ctx context.Context, kube client.Client, stored *corev1.Pod, refusal string) error {
	r, _ := releaseOf(stored)
	pod := stored.DeepCopy()
	delete(pod.Annotations, v1alpha1.AnnotationReleased)
	if refusal != "" {
		pod.Annotations[v1alpha1.AnnotationSurgeRefused] = refusal
	}
	metav1.SetMetaDataLabel(&pod.ObjectMeta, hashLabel, r.Hash)
	pod.OwnerReferences = append(slices.DeleteFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == "Node" || owner.UID == r.UID
	}), r.owner())
	return kube.Patch(ctx, pod, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
}
