package csi

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// mountedAnnotation has a pod's own UID once its volumes are ready. KWOK starts a pod with a claim only then.
const mountedAnnotation = "ocilab/mounted"

type phase int

const (
	attaching phase = iota
	attached
	detaching
)

// attachment ties a volume to a node. Its VolumeAttachment has the volume's name.
type attachment struct {
	node  string
	phase phase
	// doneAt is when attaching or detaching ends.
	doneAt time.Time
}

func (d *driver) attachAndMount(ctx context.Context) error {
	var errs []error
	inUse := sets.New[string]()
	for _, pod := range all(d.pods.List) {
		if pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		volumes, ready := d.volumesOf(pod)
		for _, name := range volumes {
			if d.attachments[name] == nil {
				errs = append(errs, d.beginAttach(ctx, name, pod.Spec.NodeName))
			}
			a := d.attachments[name]
			here := a != nil && a.node == pod.Spec.NodeName
			if here {
				inUse.Insert(name)
			}
			ready = ready && here && a.phase == attached
		}
		if ready && pod.Annotations[mountedAnnotation] != string(pod.UID) {
			patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, mountedAnnotation, pod.UID)
			_, err := d.kube.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			errs = append(errs, client.IgnoreNotFound(err))
		}
	}
	for name, a := range d.attachments {
		errs = append(errs, d.advance(ctx, name, a, inUse.Has(name)))
	}
	return errors.Join(errs...)
}

// volumesOf returns the names of the pod's block volumes. Bound says that it has claims, and that each has a volume.
func (d *driver) volumesOf(pod *corev1.Pod) (names []string, bound bool) {
	for _, source := range pod.Spec.Volumes {
		if source.PersistentVolumeClaim == nil {
			continue
		}
		claim, err := d.claims.PersistentVolumeClaims(pod.Namespace).Get(source.PersistentVolumeClaim.ClaimName)
		if err != nil {
			return names, false
		}
		volume, err := d.volumes.Get(claim.Spec.VolumeName)
		if err != nil {
			return names, false
		}
		if bound = true; ours(volume) {
			names = append(names, volume.Name)
		}
	}
	return names, bound
}

func (d *driver) beginAttach(ctx context.Context, volume, node string) error {
	if !d.exists(node) {
		return nil
	}
	_, err := d.kube.StorageV1().VolumeAttachments().Create(ctx, &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: volume},
		Spec:       storagev1.VolumeAttachmentSpec{Attacher: driverName, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume}},
	}, metav1.CreateOptions{})
	if err == nil {
		d.attachments[volume] = &attachment{node: node, phase: attaching, doneAt: time.Now().Add(d.delay)}
	}
	return err
}

func (d *driver) exists(node string) bool {
	_, err := d.nodes.Get(node)
	return err == nil
}

func (d *driver) advance(ctx context.Context, volume string, a *attachment, inUse bool) (err error) {
	objects, done := d.kube.StorageV1().VolumeAttachments(), time.Now().After(a.doneAt)
	switch {
	// Once the Node is gone, OKE's driver reports a detach as done without calling OCI.
	case a.phase == detaching && done || !inUse && !d.exists(a.node):
		if err = client.IgnoreNotFound(objects.Delete(ctx, volume, metav1.DeleteOptions{})); err == nil {
			delete(d.attachments, volume)
		}
	case a.phase == attaching && done:
		_, err = objects.Patch(ctx, volume, types.MergePatchType, []byte(`{"status": {"attached": true}}`), metav1.PatchOptions{}, "status")
		if err = client.IgnoreNotFound(err); err == nil {
			a.phase = attached
		}
	case a.phase == attached && !inUse:
		a.phase, a.doneAt = detaching, time.Now().Add(d.delay)
	}
	return err
}
