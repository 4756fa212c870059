package catalog

import (
	"maps"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

const (
	mebibyte = 1 << 20
	// podsPerVNIC is how many VCN-native pods each VNIC but the first can address.
	podsPerVNIC = 31
)

// FlannelAddresses is how many pods get an address on a node with OKE's flannel. The node has a /25, of which the
// network, the bridge and the broadcast address take one each.
const FlannelAddresses = 125

// NodeConfig is what, beside the machine, decides a node's resources.
type NodeConfig struct {
	Kubelet      Kubelet
	BootVolumeGB int64
	// Layout depends on the image, so it may differ among the machines of a NodeClass.
	Layout    DiskLayout
	VCNNative bool
	// Flannel is true only for OKE's own flannel. Other overlays may have any number of addresses.
	Flannel bool
	// VNICAddresses has the number of pod addresses of each VNIC in podNetwork.vnics. It is empty if OKE chooses the VNICs.
	VNICAddresses []int
	Storage       Storage
	HugePages     v1alpha1.HugePages
}

// leastOrdinaryMemory is what huge pages must leave for pods. OKE's own DaemonSets take about half of it.
const leastOrdinaryMemory = 256 * mebibyte

// RulesOutSizes reports whether LargeEnough can be false.
func (c NodeConfig) RulesOutSizes() bool {
	return len(c.VNICAddresses) > 0 || len(c.Storage.Volumes) > 0 || c.HugePages != v1alpha1.HugePages{}
}

// LargeEnough reports whether the machine has room for the VNICs, volumes and huge pages.
func (c NodeConfig) LargeEnough(m Machine) bool {
	if len(c.VNICAddresses) > 0 && m.VNICs() <= len(c.VNICAddresses) || c.VolumeLimit(m) < 0 {
		return false
	}
	if c.HugePages == (v1alpha1.HugePages{}) {
		return true
	}
	// A running kernel has left pages that it cannot move all over its memory, so not every free GiB is in one piece.
	if pages := int(c.HugePages.Pages1Gi); pages > 0 && pages > m.MemoryGB*9/10-4 {
		return false
	}
	allocatable := c.Allocatable(m)
	return allocatable.Memory().Value() >= leastOrdinaryMemory
}

// VolumeLimit is how many volumes the machine can attach for pods.
func (c NodeConfig) VolumeLimit(m Machine) int { return m.VolumeLimit() - len(c.Storage.Volumes) }

// GuestMemory predicts the bytes of memory that the kernel reports. If the prediction were too high, a pod could stay
// pending while core launched one useless node after another for it, so it errs low. For each architecture, the formula
// subtracts slightly more than the overhead that users have published.
func (m Machine) GuestMemory() int64 {
	lostMiB := 540 + 19*int64(m.MemoryGB)
	if m.Shape.Arch == karpv1.ArchitectureArm64 {
		lostMiB = 405 + (39*int64(m.MemoryGB)+1)/2
	}
	return (int64(m.MemoryGB)*1024 - lostMiB) * mebibyte
}

// MaxPods is the most pods that the machine takes.
func (c NodeConfig) MaxPods(m Machine) int {
	pods := int(lo.FromPtrOr(c.Kubelet.MaxPods, 110))
	if addresses := lo.Sum(c.VNICAddresses); addresses > 0 {
		pods = min(addresses, int(lo.FromPtrOr(c.Kubelet.MaxPods, int32(addresses))))
	} else if c.VCNNative {
		pods = min(pods, max(m.VNICs()-1, 0)*podsPerVNIC)
	}
	if c.Flannel {
		pods = min(pods, FlannelAddresses)
	}
	if perCore := int(lo.FromPtr(c.Kubelet.PodsPerCore)); perCore > 0 {
		pods = min(pods, perCore*m.VCPUs())
	}
	return pods
}

// PodAddresses is how many addresses OKE takes from the pod subnet for a VCN-native node as it starts: one for each pod
// that the node may run, and two for each VNIC that carries them.
func PodAddresses(maxPods int) int { return maxPods + 2*((maxPods+podsPerVNIC-1)/podsPerVNIC) }

// VNICAddresses is the same for one entry of podNetwork.vnics: a block for the pods, and the VNIC's own address.
func VNICAddresses(ipCount int) int { return ipCount + 1 }

// Capacity predicts the capacity of a node of the machine.
func (c NodeConfig) Capacity(m Machine) corev1.ResourceList {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(int64(m.VCPUs()), resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(m.GuestMemory(), resource.BinarySI),
		corev1.ResourceEphemeralStorage: mebibytes(c.ephemeralMiB(m)),
		corev1.ResourcePods:             *resource.NewQuantity(int64(c.MaxPods(m)), resource.DecimalSI),
	}
	if m.Shape.GPUs > 0 {
		capacity[corev1.ResourceName(m.Shape.GPUVendor.Resource())] = *resource.NewQuantity(int64(m.Shape.GPUs), resource.DecimalSI)
	}
	// Core takes these off the allocatable memory, as the kubelet does.
	if pages := int64(c.HugePages.Pages2Mi); pages > 0 {
		capacity[corev1.ResourceHugePagesPrefix+"2Mi"] = mebibytes(2 * pages)
	}
	if pages := int64(c.HugePages.Pages1Gi); pages > 0 {
		capacity[corev1.ResourceHugePagesPrefix+"1Gi"] = mebibytes(1024 * pages)
	}
	return capacity
}

// Overhead is what the kubelet holds back from a capacity. The bootstrap passes these same reservations to it.
func (c NodeConfig) Overhead(m Machine, capacity corev1.ResourceList) *cloudprovider.InstanceTypeOverhead {
	hard := c.Kubelet.HardEviction()
	return &cloudprovider.InstanceTypeOverhead{
		KubeReserved:   c.KubeReserved(m),
		SystemReserved: c.SystemReserved(),
		EvictionThreshold: corev1.ResourceList{
			corev1.ResourceMemory:           threshold(hard["memory.available"], capacity.Memory()),
			corev1.ResourceEphemeralStorage: threshold(hard["nodefs.available"], capacity.StorageEphemeral()),
		},
	}
}

// Allocatable predicts what a node of the machine has for pods.
func (c NodeConfig) Allocatable(m Machine) corev1.ResourceList {
	capacity := c.Capacity(m)
	return (&cloudprovider.InstanceType{Capacity: capacity, Overhead: c.Overhead(m, capacity)}).Allocatable()
}

// KubeReserved is OKE's reservation for the size, with the user's laid over it.
func (c NodeConfig) KubeReserved(m Machine) corev1.ResourceList {
	reserved := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(reservedMilliCPU(m.VCPUs()), resource.DecimalSI),
		corev1.ResourceMemory: mebibytes(reservedMiB(m.MemoryGB)),
	}
	maps.Copy(reserved, c.Kubelet.kubeReserved)
	return reserved
}

// SystemReserved is OKE's reservation, with the user's laid over it.
func (c NodeConfig) SystemReserved() corev1.ResourceList {
	reserved := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(100, resource.DecimalSI),
		corev1.ResourceMemory: mebibytes(100),
	}
	maps.Copy(reserved, c.Kubelet.systemReserved)
	return reserved
}

func reservedMilliCPU(vcpus int) int64 {
	if first := []int64{60, 70, 80, 85, 90}; vcpus <= len(first) {
		return first[vcpus-1]
	}
	return 90 + (int64(vcpus-5)*5+1)/2
}

func reservedMiB(memoryGB int) int64 {
	var hundredths, from int
	for _, band := range []struct{ toGB, percent int }{{4, 25}, {8, 20}, {16, 10}, {128, 6}, {memoryGB, 2}} {
		hundredths += max(min(memoryGB, band.toGB)-from, 0) * 1024 * band.percent
		from = band.toGB
	}
	return int64(hundredths+99) / 100
}

func mebibytes(n int64) resource.Quantity {
	return *resource.NewQuantity(n*mebibyte, resource.BinarySI)
}
