package lab_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

func TestAClaimGetsAZonalVolumeThatOneNodeHasAtATime(t *testing.T) {
	l := acquire(t, lab.Config{})
	mount := func(name, node string) {
		must(t, l.Apply(t.Context(), fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {nodeSelector: {kubernetes.io/hostname: %s},
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], containers: [{name: app, image: app}]}}`, name, node)))
	}
	attachedTo := func(node string) bool {
		list, err := l.Kube.StorageV1().VolumeAttachments().List(t.Context(), metav1.ListOptions{})
		return err == nil && len(list.Items) == 1 && list.Items[0].Spec.NodeName == node && list.Items[0].Status.Attached
	}
	volumes := func() []corev1.PersistentVolume {
		var list corev1.PersistentVolumeList
		must(t, l.Client.List(t.Context(), &list))
		return list.Items
	}
	a, b := node(t, l, launch(t, l, nil)), node(t, l, launch(t, l, nil))
	must(t, l.Apply(t.Context(), `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}}`))
	mount("first", a.Labels[corev1.LabelHostname])
	eventually(t, "the first pod running", func() bool { return podReady(pod(t, l, "first")) })
	if terms := volumes()[0].Spec.NodeAffinity.Required.NodeSelectorTerms; len(terms) != 2 || terms[0].MatchExpressions[0].Values[0] != "PHX-AD-1" || !attachedTo(a.Name) {
		t.Errorf("the volume is not attached to the first node, or its affinity %v is not for that zone", terms)
	}

	mount("second", b.Labels[corev1.LabelHostname])
	eventually(t, "the second pod scheduled", func() bool { return pod(t, l, "second").Spec.NodeName == b.Name })
	// A later pod shows that the second has had its chance to start.
	runPod(t, l, "later", lab.StartAfter+": 1s", 0)
	if podReady(pod(t, l, "second")) {
		t.Error("a pod runs while its volume is attached to another node")
	}
	must(t, l.Client.Delete(t.Context(), pod(t, l, "first")))
	eventually(t, "the volume moved", func() bool { return podReady(pod(t, l, "second")) && attachedTo(b.Name) })

	must(t, l.Client.Delete(t.Context(), pod(t, l, "second")))
	must(t, l.Kube.CoreV1().PersistentVolumeClaims("default").Delete(t.Context(), "data", metav1.DeleteOptions{}))
	eventually(t, "the volume deleted", func() bool { return len(volumes()) == 0 })
}
