package doctor

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/remote"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread/exposure/exposuretest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
)

func waitingFindings(t *testing.T, objects ...client.Object) []*Finding {
	kube := fake.NewClientBuilder().WithObjects(objects...).
		WithIndex(&corev1.Pod{}, "spec.nodeName", func(o client.Object) []string { return []string{o.(*corev1.Pod).Spec.NodeName} }).Build()
	d := &doctor{in: &remote.Installation{Kube: kube}}
	d.checkWaiting(t.Context(), false)
	return d.findings
}

func TestEachPendingWorkloadIsNamedOnceAndTheOldestComeFirst(t *testing.T) {
	var pods []client.Object
	const workloads = mostExplained + 1
	for i := range 2 * workloads {
		pod := testbed.Pod(fmt.Sprintf("web-%02d-%d", i/2, i%2), "1", "1Gi")
		pod.CreationTimestamp = metav1.Unix(int64(1000-i/2), 0)
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", UID: pod.UID[:len("web-00")], Controller: new(true)}}
		pods = append(pods, pod)
	}
	want := lo.Times(mostExplained, func(i int) []string {
		return []string{"warning pending-pods", "no NodePool", "has 2 pending pods", fmt.Sprintf("why -n default pod/web-%02d-0", workloads-1-i)}
	})
	wantFindings(t, waitingFindings(t, pods...), append(want, []string{"unchecked pending-pods", "default/web-00-0"}, []string{"ok drains"})...)
}

func TestADrainIsStalledIfItsPodsAreProtectedOrItTakesLong(t *testing.T) {
	draining := func(name string, age time.Duration, podAnnotations map[string]string) []client.Object {
		claim, pod := exposuretest.Claim(name, "VM.Standard.E4.Flex", "AD-1", "spot"), testbed.Pod(name, "1", "1Gi")
		claim.Annotations = map[string]string{v1alpha1.AnnotationEvacuation: fmt.Sprintf(`{"reason":"Drifted","since":%q}`, time.Now().Add(-age).Format(time.RFC3339))}
		claim.Status.ProviderID, pod.Spec.NodeName, pod.Annotations = name, name, podAnnotations
		return []client.Object{claim, pod, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: name}}}
	}
	objects := lo.Concat(draining("moving", 0, nil), draining("slow", 2*slowDrain, nil), draining("protected", 0, map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}))
	wantFindings(t, waitingFindings(t, objects...), []string{"ok pending-pods"},
		[]string{"warning drains", "keeps pod default/slow", "why node/slow"}, []string{"warning drains", karpv1.DoNotDisruptAnnotationKey, "why node/protected"})
}
