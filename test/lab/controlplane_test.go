package lab_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

func TestServicesGetEndpointsAndQuotasAreEnforced(t *testing.T) {
	l := acquire(t, lab.Config{})
	launch(t, l, nil)
	must(t, l.Apply(t.Context(), `---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: web}}, spec: {containers: [{name: app, image: app}]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: one}, spec: {hard: {pods: "1"}}}`))
	eventually(t, "a ready endpoint", func() bool {
		var list discoveryv1.EndpointSliceList
		must(t, l.Client.List(t.Context(), &list, client.MatchingLabels{discoveryv1.LabelServiceName: "web"}))
		return len(list.Items) == 1 && len(list.Items[0].Endpoints) == 1 && *list.Items[0].Endpoints[0].Conditions.Ready
	})
	eventually(t, "a second pod refused", func() bool {
		second := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}}
		second.Namespace, second.Name = "default", "second"
		err := l.Client.Create(t.Context(), second, client.DryRunAll)
		return err != nil && strings.Contains(err.Error(), "exceeded quota")
	})
}
