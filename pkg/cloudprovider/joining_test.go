package cloudprovider_test

import (
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

func TestNodesJoinAStrictInstallerThatFailsAtFirst(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Behaviours: ocisim.Behaviours{FirstJoinFails: true, UbuntuNeedsFiles: true}})
	for _, family := range []string{"OracleLinux", "Ubuntu"} {
		t.Run(family, func(t *testing.T) {
			f.Ready("image: {family: " + family + "}")
			claim, instance := f.Launch("1", testbed.Shape(e4))
			expect.JoinsAsPredicted(t, f, claim, instance)
		})
	}
}

func TestOKEsDaemonSetsSelectTheInstanceTypesAndTheirNodes(t *testing.T) {
	t.Parallel()
	for _, cni := range []ocisim.CNI{ocisim.Flannel, ocisim.VCNNative} {
		f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4), Cluster: ocisim.Cluster{CNI: cni}})
		f.Ready("podNetwork: {subnetSelectorTerms: [{name: pods}]}")
		claim, instance := f.Launch("1")
		node, instanceType := expect.JoinsAsPredicted(t, f, claim, instance), f.Types()[claim.Labels[corev1.LabelInstanceTypeStable]]
		for _, daemonSet := range nodes.DaemonSets(cni) {
			pod := &corev1.Pod{Spec: daemonSet.Spec.Template.Spec}
			wants := scheduling.NewStrictPodRequirements(pod)
			// Core asks this of a NodePool before it counts a DaemonSet's pod.
			expect.Equal(t, daemonSet.Name+" fits a NodePool without labels", scheduling.NewRequirements().IsCompatible(wants, scheduling.AllowUndefinedWellKnownLabels), true)
			expect.Equal(t, daemonSet.Name+" fits the type", instanceType.Requirements.IsCompatible(wants), true)
			expect.Equal(t, daemonSet.Name+" runs on the node", labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(labels.Set(node.Labels)), true)

			// Core asks this of a claim that is an hour old, and drifts it otherwise.
			older := scheduling.NewLabelRequirements(lo.OmitByKeys(claim.Labels, lo.Keys(pod.Spec.NodeSelector)))
			expect.Equal(t, "a claim without the label has an offering", instanceType.Offerings.HasCompatible(older), true)
		}
	}
}

func TestNodesOutsideOKEHaveNoLabelsForItsDaemonSets(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{}, func(s *settings.Settings) {
		s.Cluster.ID, s.Cluster.CompartmentID, s.Cluster.Endpoint, s.Cluster.Version = "own", ocisim.CompartmentID, "10.0.0.10", "v1.34.1"
	})
	for _, key := range []string{"node.info.ds_proxymux_client", "oci.oraclecloud.com/vcn-native-ip-cni"} {
		expect.Equal(t, key, f.Types()[e4+"-1-4"].Requirements.Get(key).Has("true"), false)
	}
}

func TestFlannelNodePoolMayLabelItsNodesAsNotVCNNative(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	notNative := testbed.In("oci.oraclecloud.com/vcn-native-ip-cni", "false")
	expect.Equal(t, "a type fits", f.Types(notNative)[e4+"-1-4"].Requirements.Intersects(scheduling.NewNodeSelectorRequirementsWithMinValues(notNative)), nil)
	f.Launch("1", notNative)
}
