package instancetype_test

import (
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	small = "VM.Standard.E4.Flex-2-16"
	// alike has the vCPUs and the memory of small, and larger has more of both.
	alike, larger = "VM.Standard.E5.Flex-2-16", "VM.Standard.E4.Flex-4-32"
	arm, twoGPUs  = "VM.Standard.A1.Flex-4-16", "VM.GPU.A10.2"

	cpu, memory, disk, pods, gpus = corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods, corev1.ResourceName("nvidia.com/gpu")
)

func ready(t *testing.T) *testbed.Fixture {
	t.Parallel()
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes("VM.Standard.E4.Flex", "VM.Standard.E5.Flex", "VM.Standard.A1.Flex", twoGPUs)})
	f.Ready()
	return f
}

// joins launches a type, and shows the provider its node, which has what was predicted unless edit says otherwise.
func joins(t *testing.T, f *testbed.Fixture, instanceType string, edit func(corev1.NodeStatus)) *corev1.Node {
	claim, _ := f.Launch("1", testbed.In(corev1.LabelInstanceTypeStable, instanceType))
	joined := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: claim.Name}, Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID},
		Status: corev1.NodeStatus{Capacity: claim.Status.Capacity.DeepCopy(), Allocatable: claim.Status.Allocatable.DeepCopy()},
	}
	edit(joined.Status)
	reconcile(t, f, joined)
	return joined
}

func reconcile(t *testing.T, f *testbed.Fixture, node *corev1.Node) {
	lo.Must(f.NewNodeController(testbed.NothingPlanned).Reconcile(t.Context(), node.DeepCopy()))
}

func TestAShortfallSparesAnImageThatHasShownBetter(t *testing.T) {
	f := ready(t)
	joins(t, f, arm, func(corev1.NodeStatus) {})
	want := f.Types()[arm].Allocatable()[disk]
	joins(t, f, small, func(status corev1.NodeStatus) { status.Allocatable[disk] = resource.MustParse("1Gi") })
	if got := f.Types()["VM.Standard.A1.Flex-4-32"].Allocatable()[disk]; got.Cmp(want) != 0 {
		t.Errorf("another Arm type promises %s, want %s", &got, &want)
	}
}

func TestPredictionsFollowTheFirstNode(t *testing.T) {
	for name, c := range map[string]struct {
		launched string
		resource corev1.ResourceName
		// capacity and allocatable are the node's. An empty capacity is as predicted.
		capacity, allocatable string
		// corrected types must then promise just that allocatable, and unchanged ones what they did before.
		corrected, unchanged []string
	}{
		"a smaller disk":          {small, disk, "30Gi", "26Gi", []string{small, alike, larger, arm, twoGPUs}, nil},
		"disk that is held back":  {small, disk, "", "20Gi", []string{small, alike, larger, arm, twoGPUs}, nil},
		"less memory":             {small, memory, "14Gi", "11Gi", []string{small, alike}, []string{larger}},
		"huge pages":              {small, memory, "", "8Gi", []string{small, alike}, []string{larger}},
		"CPU that is held back":   {small, cpu, "", "3", []string{small, alike}, []string{larger}},
		"fewer pods":              {small, pods, "30", "30", []string{small, alike, larger, arm, twoGPUs}, nil},
		"fewer GPUs":              {twoGPUs, gpus, "1", "1", []string{twoGPUs}, nil},
		"a GPU that has failed":   {twoGPUs, gpus, "2", "1", nil, []string{twoGPUs}},
		"no device plugin yet":    {twoGPUs, gpus, "0", "0", nil, []string{twoGPUs}},
		"a disk not measured yet": {small, disk, "0", "0", nil, []string{small}},
		"a larger disk":           {small, disk, "900Gi", "800Gi", nil, []string{small, alike}},
	} {
		t.Run(name, func(t *testing.T) {
			f := ready(t)
			before := f.Types()
			joins(t, f, c.launched, func(status corev1.NodeStatus) {
				if status.Allocatable[c.resource] = resource.MustParse(c.allocatable); c.capacity != "" {
					status.Capacity[c.resource] = resource.MustParse(c.capacity)
				}
			})

			after := f.Types()
			check := func(name string, want resource.Quantity) {
				if got := after[name].Allocatable()[c.resource]; got.Cmp(want) != 0 {
					t.Errorf("%s promises %s, want %s", name, &got, &want)
				}
			}
			for _, name := range c.corrected {
				check(name, resource.MustParse(c.allocatable))
			}
			for _, name := range c.unchanged {
				check(name, before[name].Allocatable()[c.resource])
			}
			f.Ready("userData: '#!/bin/sh'")
			after = f.Types()
			check(c.launched, before[c.launched].Allocatable()[c.resource])
		})
	}
}
