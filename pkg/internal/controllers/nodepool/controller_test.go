package nodepool_test

import (
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/nodepool"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
)

func TestAMistakeInTheTemplateIsReportedUntilItIsCorrected(t *testing.T) {
	pool := testbed.NodePool()
	pool.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "team", Value: "not a valid value", Effect: corev1.TaintEffectNoSchedule}}
	kube := fake.NewClientBuilder().WithObjects(pool).WithStatusSubresource(pool).Build()
	controller := &nodepool.Controller{Kube: kube, Recorder: events.NewRecorder(&record.FakeRecorder{})}
	reported := func() bool {
		lo.Must(controller.Reconcile(t.Context(), pool))
		lo.Must0(kube.Get(t.Context(), client.ObjectKeyFromObject(pool), pool))
		return pool.StatusConditions().Get(v1alpha1.ConditionTemplateValid).IsFalse()
	}
	expect.Equal(t, "reported", reported(), true)
	pool.Spec.Template.Spec.Taints = nil
	lo.Must0(kube.Update(t.Context(), pool))
	expect.Equal(t, "reported after the correction", reported(), false)
}
