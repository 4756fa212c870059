package csi

import (
	"context"
	"errors"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// provision makes a volume for each claim that waits for one. Kubernetes then binds the two.
func (d *driver) provision(ctx context.Context) error {
	var errs []error
	for _, claim := range all(d.claims.List) {
		class, err := d.classes.Get(lo.FromPtr(claim.Spec.StorageClassName))
		if err != nil || claim.Spec.VolumeName != "" || claim.Annotations[volume.AnnStorageProvisioner] != driverName {
			continue
		}
		if zone := d.zoneFor(claim, class); zone != "" {
			_, err := d.kube.CoreV1().PersistentVolumes().Create(ctx, newVolume(claim, class, zone), metav1.CreateOptions{})
			errs = append(errs, client.IgnoreAlreadyExists(err))
		}
	}
	return errors.Join(errs...)
}

// zoneFor returns "" while the zone is not known.
func (d *driver) zoneFor(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) string {
	if lo.FromPtr(class.VolumeBindingMode) == storagev1.VolumeBindingImmediate {
		return ocisim.Zone(1)
	}
	node, err := d.nodes.Get(claim.Annotations[volume.AnnSelectedNode])
	if err != nil {
		return ""
	}
	return node.Labels[corev1.LabelTopologyZone]
}

func newVolume(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, zone string) *corev1.PersistentVolume {
	name := "csi-" + string(claim.UID)
	// As with OKE's driver, the two labels are alternatives.
	terms := lo.Map([]string{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone}, func(key string, _ int) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}}}
	})
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{volume.AnnDynamicallyProvisioned: driverName}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode,
			StorageClassName: class.Name, PersistentVolumeReclaimPolicy: lo.FromPtr(class.ReclaimPolicy),
			ClaimRef:               &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			NodeAffinity:           &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driverName, VolumeHandle: name}},
		},
	}
}

// reclaim deletes the volumes whose claims have gone, unless they are to be retained.
func (d *driver) reclaim(ctx context.Context) error {
	var errs []error
	for _, v := range all(d.volumes.List) {
		if ours(v) && v.Status.Phase == corev1.VolumeReleased && v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete && d.attachments[v.Name] == nil {
			errs = append(errs, client.IgnoreNotFound(d.kube.CoreV1().PersistentVolumes().Delete(ctx, v.Name, metav1.DeleteOptions{})))
		}
	}
	return errors.Join(errs...)
}
