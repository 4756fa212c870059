package nodes

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30

	ungrownRootBytes = 37177616 * kib
)

func bytesOf(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.BinarySI) }

func count(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }

// guestMemory follows published nodes: A1 guests lacked 535 MiB of 8 GB and 2,780 MiB of 128 GB,
// and the smallest x86 guest of 32 GB had 30.89 GiB.
func guestMemory(g ocisim.Guest, furtherLoss float64) int64 {
	lostMiB := 530 + 19*g.MemoryGB
	if g.Hardware.Arch() == "arm64" {
		lostMiB = 400 + 19*g.MemoryGB
	}
	return int64((g.MemoryGB*1024-lostMiB)*(1-furtherLoss)*1024) * kib
}

// rootBytes follows published machines. Oracle Linux 9 keeps 6 GiB more than 8 for /var/oled and /boot. Ubuntu 24.04 keeps
// 1 GiB for booting, and its ext4 takes 3.2% of the rest: df shows 96G of 100 and 387G of 400.
func rootBytes(g ocisim.Guest, grown bool) int64 {
	disk := int64(g.Image.SizeMB) * mib
	if size := g.Request.SourceDetails.BootVolumeSizeInGBs; grown && size != nil {
		disk = int64(*size) * gib
	}
	root := ungrownRootBytes + disk - int64(g.Image.SizeMB)*mib
	switch {
	case g.Image.Ubuntu():
		return ext4Bytes(disk - gib)
	case g.Image.OracleLinux() >= 9:
		return root - 6*gib
	}
	return root
}

func ext4Bytes(disk int64) int64 { return disk / 1000 * 968 }

// okeReserved is what OKE reserves for a kubelet that is not told otherwise.
func okeReserved(cpus int, memoryGB float64) corev1.ResourceList {
	milli := []int64{60, 70, 80, 85, 90}[min(cpus, 5)-1] + int64(2.5*float64(max(cpus-5, 0)))
	reservedGB := 0.0
	for _, tier := range []struct{ size, share float64 }{{4, 0.25}, {4, 0.2}, {8, 0.1}, {112, 0.06}, {memoryGB, 0.02}} {
		part := min(memoryGB, tier.size)
		reservedGB, memoryGB = reservedGB+part*tier.share, memoryGB-part
	}
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(milli, resource.DecimalSI), corev1.ResourceMemory: bytesOf(int64(reservedGB*1024) * mib)}
}

func allocatable(capacity corev1.ResourceList, flags kubeletFlags, memoryGB float64) (corev1.ResourceList, error) {
	if flags["eviction-hard"] == nil {
		flags["eviction-hard"] = []string{"memory.available<100Mi,nodefs.available<10%"}
	}
	kube, kubeErr := flags.reserved("kube-reserved", okeReserved(int(capacity.Cpu().Value()), memoryGB))
	system, systemErr := flags.reserved("system-reserved", corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: bytesOf(100 * mib)})
	eviction, evictionErr := flags.thresholds("eviction-hard", capacity)
	if err := errors.Join(kubeErr, systemErr, evictionErr); err != nil {
		return nil, err
	}
	left := capacity.DeepCopy()
	for name, q := range left {
		for _, held := range []corev1.ResourceList{kube, system, eviction} {
			q.Sub(held[name])
		}
		if name == corev1.ResourceMemory {
			q.Sub(capacity["hugepages-2Mi"])
			q.Sub(capacity["hugepages-1Gi"])
		}
		if q.Sign() < 0 {
			return nil, fmt.Errorf("more %s is reserved than the machine has", name)
		}
		left[name] = q
	}
	return left, nil
}
