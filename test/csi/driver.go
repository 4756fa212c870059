// Package csi stands in for OKE's block volume driver in a lab: it gives claims zonal volumes, attaches each to one
// node at a time, and lets a pod start once its volumes are attached.
package csi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
)

const (
	driverName = "blockvolume.csi.oraclecloud.com"
	interval   = 200 * time.Millisecond
)

// driver keeps its attachments in memory, since it lives as long as the cluster's contents do.
type driver struct {
	kube kubernetes.Interface
	// delay is how long a volume takes to attach, and again to detach.
	delay   time.Duration
	claims  corelisters.PersistentVolumeClaimLister
	volumes corelisters.PersistentVolumeLister
	classes storagelisters.StorageClassLister
	pods    corelisters.PodLister
	nodes   corelisters.NodeLister
	// attachments are by the name of the PersistentVolume.
	attachments map[string]*attachment
}

// Start creates OKE's default StorageClass, oci-bv, and runs the driver until stop is called.
func Start(ctx context.Context, kube kubernetes.Interface, delay time.Duration, log *slog.Logger) (stop func(), err error) {
	_, err = kube.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: "oci-bv", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}},
		Provisioner: driverName, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("creating the default StorageClass: %w", err)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running wait.Group
	running.Start(func() { (&driver{kube: kube, delay: delay, attachments: map[string]*attachment{}}).run(ctx, log) })
	return func() {
		cancel()
		running.Wait()
	}, nil
}

func (d *driver) run(ctx context.Context, log *slog.Logger) {
	factory := informers.NewSharedInformerFactory(d.kube, 0)
	core := factory.Core().V1()
	d.claims = core.PersistentVolumeClaims().Lister()
	factory.Start(ctx.Done())
	// Most labs never have a claim, and should not pay for watching every pod and node.
	if wait.PollUntilContextCancel(ctx, interval, true, func(context.Context) (bool, error) { return len(all(d.claims.List)) > 0, nil }) != nil {
		return
	}
	d.volumes, d.pods, d.nodes, d.classes = core.PersistentVolumes().Lister(), core.Pods().Lister(), core.Nodes().Lister(), factory.Storage().V1().StorageClasses().Lister()
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := errors.Join(d.provision(ctx), d.attachAndMount(ctx), d.reclaim(ctx)); err != nil && ctx.Err() == nil {
			log.Error("syncing volumes", "error", err)
		}
	}, interval)
}

// all lists a cache, which cannot fail.
func all[T any](list func(labels.Selector) ([]T, error)) []T {
	items, _ := list(labels.Everything())
	return items
}

func ours(volume *corev1.PersistentVolume) bool {
	return volume.Spec.CSI != nil && volume.Spec.CSI.Driver == driverName
}
