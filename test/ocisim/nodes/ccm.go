package nodes

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// shutdown is on the Node of a stopped instance, which the cloud controller manager keeps.
var shutdown = corev1.Taint{Key: "node.cloudprovider.kubernetes.io/shutdown", Effect: corev1.TaintEffectNoSchedule}

// cloudController does what OCI's cloud controller manager does to the instance's Node.
func (r *Runner) cloudController(ctx context.Context, g ocisim.Guest) error {
	stored, _, _ := r.nodes.GetByKey(g.PrivateIP) // An informer's store never fails.
	node, found := stored.(*corev1.Node)
	if !found || node.Spec.ProviderID != g.ID {
		return nil
	}
	b := r.sim.Behaviours()
	beta := node.Labels[corev1.LabelInstanceType]
	switch {
	case !g.Alive():
		if b.CCMDeletesNodes && g.State == ocisim.Terminated && node.DeletionTimestamp == nil {
			return client.IgnoreNotFound(r.kube.CoreV1().Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{}))
		}
		return nil
	case (g.State == ocisim.Stopped) != hasTaint(node.Spec.Taints, shutdown):
		node = node.DeepCopy()
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&shutdown) })
		if g.State == ocisim.Stopped {
			node.Spec.Taints = append(node.Spec.Taints, shutdown)
		}
	case hasTaint(node.Spec.Taints, uninitialized):
		node = node.DeepCopy()
		initialize(node, g, b.CCMKeepsInstanceType)
	case !b.CCMKeepsInstanceType && beta != "" && beta != node.Labels[corev1.LabelInstanceTypeStable]:
		node = node.DeepCopy()
		node.Labels[corev1.LabelInstanceTypeStable] = beta
	default:
		return nil
	}
	_, err := r.kube.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return client.IgnoreNotFound(err)
}

func initialize(node *corev1.Node, g ocisim.Guest, keepInstanceType bool) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&uninitialized) })
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, "oci.oraclecloud.com/compartment-id", g.CompartmentID)
	maps.Copy(node.Labels, map[string]string{
		corev1.LabelTopologyZone: ocisim.Zone(g.AD), corev1.LabelFailureDomainBetaZone: ocisim.Zone(g.AD),
		corev1.LabelTopologyRegion: "phx", corev1.LabelFailureDomainBetaRegion: "phx",
		"oci.oraclecloud.com/fault-domain": ocisim.FaultDomainName(g.FaultDomain),
	})
	for _, key := range []string{corev1.LabelInstanceType, corev1.LabelInstanceTypeStable} {
		if !keepInstanceType || node.Labels[key] == "" {
			node.Labels[key] = g.Shape
		}
	}
}
