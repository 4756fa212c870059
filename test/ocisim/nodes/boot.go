// Package nodes plays the kubelet and OCI's cloud controller manager for the instances of a simulator.
//
// User data is parsed, never run. A node joins only if that user data would make a real one join.
package nodes

import (
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	betaOS         = "beta.kubernetes.io/os"
	betaArch       = "beta.kubernetes.io/arch"
	preemptibleKey = "oci.oraclecloud.com/oke-is-preemptible"
	selfManagedKey = "oci.oraclecloud.com/node.info.byon"
	defaultMaxPods = 110
)

var uninitialized = corev1.Taint{Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: corev1.TaintEffectNoSchedule}

// Boot returns the Node that an instance's kubelet would register, or the reason why it would not.
// It needs no cluster and does not wait for the boot time.
func Boot(sim *ocisim.Sim, instanceID string) (*corev1.Node, error) {
	g, found := sim.Guest(instanceID)
	cluster := sim.Cluster()
	switch {
	case !found || g.Foreign:
		return nil, fmt.Errorf("the simulator launched no instance %q", instanceID)
	case g.CutOff:
		return nil, errors.New("the instance cannot reach the cluster (fault no-join)")
	case g.NodePoolID != "":
		return bootManaged(g, sim.Behaviours())
	case cluster.Type != ocisim.EnhancedCluster:
		return nil, errors.New("only an enhanced cluster admits self-managed nodes")
	case g.Image.KubernetesVersion() == "":
		return nil, fmt.Errorf("the image %s is no OKE image, so it has no installer", g.Image.Name)
	case strings.HasSuffix(g.Image.Name, "-878"):
		return nil, fmt.Errorf("OKE rules out the image %s for self-managed nodes", g.Image.Name)
	case g.Image.OracleLinux() >= 9 && sim.Behaviours().OracleLinux9CannotJoin:
		return nil, errors.New("self-managed nodes must run Oracle Linux 7 or 8")
	}
	in, err := install(g, sim.Behaviours())
	if err != nil {
		return nil, err
	}
	if err := in.reaches(cluster); err != nil {
		return nil, err
	}
	node, err := register(g, in, sim.Behaviours())
	if err != nil {
		return nil, fmt.Errorf("the kubelet exits: %w", err)
	}
	return node, nil
}

func register(g ocisim.Guest, in installation, b ocisim.Behaviours) (*corev1.Node, error) {
	flags, err := parseKubeletFlags(in.kubeletArgs)
	if err != nil {
		return nil, err
	}
	cpus := max(g.VCPUs, 1)
	labels, labelErr := flags.labels()
	taints, taintErr := flags.taints()
	pods, podErr := podLimit(g, flags, cpus)
	if err := errors.Join(labelErr, taintErr, podErr, flags.checkConsistency()); err != nil {
		return nil, err
	}
	arch := g.Hardware.Arch()
	maps.Copy(labels, map[string]string{
		corev1.LabelHostname: g.PrivateIP, corev1.LabelOSStable: "linux", betaOS: "linux", corev1.LabelArchStable: arch, betaArch: arch,
		selfManagedKey: "true", proxymuxKey: "true",
	})
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: g.PrivateIP, Labels: labels},
		Spec:       corev1.NodeSpec{ProviderID: g.ID, Taints: append(taints, uninitialized)},
		Status: corev1.NodeStatus{
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: g.PrivateIP}},
			NodeInfo:  systemInfo(g),
			Capacity: corev1.ResourceList{
				corev1.ResourceCPU: count(cpus), corev1.ResourceMemory: bytesOf(guestMemory(g, b.GuestMemoryLoss)),
				corev1.ResourceEphemeralStorage: bytesOf(in.ephemeralBytes(g)), corev1.ResourcePods: count(pods),
			},
		},
	}
	for name, bytes := range in.system.HugePages {
		node.Status.Capacity[name] = bytesOf(bytes)
	}
	if vendor := g.Hardware.GPUVendor(); vendor != "" && vendor == g.Image.GPUVendor() {
		name := string(vendor) + ".com/gpu"
		node.Status.Capacity[corev1.ResourceName(name)] = count(g.Hardware.GPUs)
		addTaint(node, name)
	}
	if g.CapacityType == ocisim.Spot && (b.TaintEveryPreemptible || g.Metadata["oke-is-preemptible"] == "true") {
		labels[preemptibleKey] = "true"
		addTaint(node, preemptibleKey)
	}
	node.Status.Allocatable, err = allocatable(node.Status.Capacity, flags, g.MemoryGB)
	return node, err
}

func addTaint(node *corev1.Node, key string) {
	if taint := (corev1.Taint{Key: key, Value: "present", Effect: corev1.TaintEffectNoSchedule}); !hasTaint(node.Spec.Taints, taint) {
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
}

func podLimit(g ocisim.Guest, flags kubeletFlags, cpus int) (int, error) {
	pods, maxErr := flags.number("max-pods", networkedPods(g))
	perCore, perCoreErr := flags.number("pods-per-core", 0)
	if perCore > 0 {
		pods = min(pods, perCore*cpus)
	}
	return pods, errors.Join(maxErr, perCoreErr)
}

// networkedPods is the number of pods for which the node prepares addresses.
func networkedPods(g ocisim.Guest) int {
	if n, err := strconv.Atoi(g.Metadata["oke-max-pods"]); err == nil && n > 0 {
		return n
	}
	return defaultMaxPods
}

func systemInfo(g ocisim.Guest) corev1.NodeSystemInfo {
	os := fmt.Sprint("Oracle Linux Server ", g.Image.OracleLinux())
	if g.Image.Ubuntu() {
		os = "Ubuntu 24.04 LTS"
	}
	return corev1.NodeSystemInfo{
		Architecture: g.Hardware.Arch(), OperatingSystem: "linux", OSImage: os, BootID: fmt.Sprintf("%s-boot-%d", g.PrivateIP, g.Boots),
		KubeletVersion: "v" + g.Image.KubernetesVersion(), ContainerRuntimeVersion: "cri-o://" + g.Image.KubernetesVersion(),
	}
}
