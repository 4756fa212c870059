package nodes

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	proxymuxKey  = "node.info.ds_proxymux_client"
	vcnNativeKey = "oci.oraclecloud.com/vcn-native-ip-cni"
)

// DaemonSets returns those that OKE runs on every node of a cluster, with the selectors and requests that users have
// published. A test that needs them creates them. Each pod has the label app with the name of its DaemonSet.
func DaemonSets(cni ocisim.CNI) []*appsv1.DaemonSet {
	requests := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
	}
	network := daemonSet("kube-flannel-ds", nil, nil)
	if cni == ocisim.VCNNative {
		// The real selector is not known. This label is the one that its nodes carry.
		network = daemonSet("vcn-native-ip-cni", map[string]string{vcnNativeKey: "true"}, nil)
	}
	return []*appsv1.DaemonSet{
		daemonSet("proxymux-client", map[string]string{proxymuxKey: "true"}, requests("50m", "64Mi")),
		daemonSet("csi-oci-node", nil, requests("30m", "70Mi")),
		daemonSet("kube-proxy", map[string]string{betaOS: "linux"}, nil),
		network,
	}
}

func daemonSet(name string, selector map[string]string, requests corev1.ResourceList) *appsv1.DaemonSet {
	labels := map[string]string{"app": name}
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceSystem},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
				NodeSelector: selector, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
				Containers: []corev1.Container{{Name: name, Image: "pause", Resources: corev1.ResourceRequirements{Requests: requests}}},
			}},
		},
	}
}
