package ocisim

import (
	"slices"
	"strings"
)

const (
	naples   = "2.0 GHz AMD EPYC™ 7551 (Naples)"
	rome     = "2.25 GHz AMD EPYC™ 7742 (Rome)"
	milan    = "2.55 GHz AMD EPYC™ 7J13 (Milan)"
	genoa    = "2.3 GHz AMD EPYC™ 9J14 (Genoa)"
	turin    = "2.7 GHz AMD EPYC™ 9J45 (Turin)"
	skylake  = "2.0 GHz Intel® Xeon® Platinum 8167M (Skylake)"
	iceLake  = "2.6 GHz Intel® Xeon® Platinum 8358 (Ice Lake)"
	sapphire = "Intel Sapphire Rapids 8480+"
	altra    = "3.0 GHz Ampere® Altra™"
)

// DefaultShapes returns the built-in catalog, or only the named shapes of it.
func DefaultShapes(names ...string) []Shape {
	a1Limits := append(seriesLimits("standard-a1"), "standard-a1-core-regional-count", "standard-a1-memory-regional-count")
	a2Limits := append(seriesLimits("standard-a2"), "standard-a2-core-regional-count", "standard-a2-memory-regional-count")
	e3Limits := []string{"standard-e3-core-ad-count", "standard-e3-memory-count"}
	shapes := []Shape{
		flex("VM.Standard.E5.Flex", genoa, 126, 2098, 12, seriesLimits("standard-e5")).socket(94, 1049).burstable().platform("AMD_VM"),
		flex("VM.Standard.E3.Flex", rome, 114, 1776, 16, e3Limits).socket(64, 1024).burstable().platform("AMD_VM"),
		flex("VM.Standard.E4.Flex", milan, 114, 1760, 16, seriesLimits("standard-e4")).socket(64, 1024).burstable().platform("AMD_VM"),
		flex("VM.Standard.E6.Flex", turin, 126, 1454, 11, seriesLimits("standard-e6")).burstable().network(1, 1, 99.6).platform("AMD_VM"),
		flex("VM.Standard3.Flex", iceLake, 56, 896, 16, seriesLimits("standard3")).socket(32, 512).burstable().platform("INTEL_VM"),
		flex("VM.Optimized3.Flex", "3.0 GHz Intel® Xeon® Gold 6354 (Ice Lake)", 18, 256, 14, seriesLimits("optimized3")).network(2, 4, 40).platform("INTEL_VM"),
		flex("VM.Standard.A1.Flex", altra, 80, 512, 6, a1Limits).billed("LIMITED_FREE"),
		flex("VM.Standard.A2.Flex", "3.0 GHz Ampere® AmpereOne™ (Siryn™)", 78, 946, 6, a2Limits).network(1, 1, 78).nominal(0.5),
		flex("VM.Standard.A4.Flex", "3.6 GHz Ampere® AmpereOne-M™ (Banshee 12™)", 45, 700, 0, seriesLimits("standard-a4")).network(1, 1, 100).nominal(0),
		flex("VM.DenseIO.E4.Flex", milan, 64, 1024, 16, seriesLimits("dense-io-e4")).disks(1, 6800).network(1, 1, 49.6).platform("AMD_VM"),
		flex("VM.DenseIO.E5.Flex", genoa, 48, 576, 16, seriesLimits("dense-io-e5")).disks(1, 6800).network(1, 1, 48).ratio(48),
		flex("VM.Standard.x86.Generic", "Either an Intel or an AMD processor", 32, 512, 0, seriesLimits("standard-x86-generic")),
		fixed("VM.Standard.E2.1.Micro", naples, 1, 1, 1, 0.48, "standard-e2-micro-core-count").billed("ALWAYS_FREE"),
		fixed("VM.Standard.E2.2", naples, 2, 16, 2, 1.4, "standard-e2-core-count"),
		fixed("VM.Standard.E2.8", naples, 8, 64, 8, 5.6, "standard-e2-core-count"),
		fixed("VM.Standard2.1", skylake, 1, 15, 2, 1, "standard2-core-count").platform("INTEL_VM"),
		fixed("VM.Standard2.4", skylake, 4, 60, 4, 4.1, "standard2-core-count").platform("INTEL_VM"),
		fixed("VM.Standard2.8", skylake, 8, 120, 8, 8.2, "standard2-core-count").platform("INTEL_VM"),
		fixed("VM.DenseIO2.8", skylake, 8, 120, 8, 8.2, "dense-io2-core-count").disks(1, 6400),
		fixed("VM.GPU2.1", skylake, 12, 72, 12, 8, "gpu2-count", "default-shape").gpus(1, "NVIDIA® Tesla® P100"),
		fixed("VM.GPU3.1", skylake, 6, 90, 6, 4, "gpu3-count").gpus(1, "NVIDIA® Tesla® V100"),
		fixed("VM.GPU.A10.1", iceLake, 15, 240, 15, 24, "gpu-a10-count").gpus(1, "NVIDIA® A10"),
		fixed("VM.GPU.A10.2", iceLake, 30, 480, 24, 48, "gpu-a10-count").gpus(2, "NVIDIA® A10"),
		fixed("BM.GPU.H100.8", sapphire, 112, 2048, 256, 100, "gpu-h100-count").gpus(8, "NVIDIA® H100").disks(16, 61440),
		fixed("BM.GPU.MI300X.8", sapphire, 112, 2048, 256, 100, "gpu-mi300x-count").gpus(8, "AMD MI300X").disks(8, 30720),
		fixed("BM.Standard.E4.128", milan, 128, 2048, 256, 100, seriesLimits("standard-e4")...).platform("AMD_MILAN_BM"),
		fixed("BM.Standard.E5.192", genoa, 192, 2304, 512, 100, seriesLimits("standard-e5")...).platform("GENERIC_BM"),
		fixed("BM.Standard3.64", iceLake, 64, 1024, 256, 100, seriesLimits("standard3")...).platform("INTEL_ICELAKE_BM"),
		fixed("BM.Standard.A1.160", altra, 160, 1024, 256, 100, a1Limits...),
		fixed("BM.DenseIO.E4.128", milan, 128, 2048, 256, 100, seriesLimits("dense-io-e4")...).disks(8, 54400).platform("AMD_MILAN_BM"),
	}
	return slices.DeleteFunc(shapes, func(sh Shape) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, sh.Name) })
	})
}

func seriesLimits(series string) []string {
	return []string{series + "-core-count", series + "-memory-count"}
}

func fixed(name, processor string, ocpus, memoryGB float64, vnics int, gbps float64, limits ...string) Shape {
	return Shape{
		Name: name, Processor: processor, OCPUs: ocpus, MemoryGB: memoryGB, MaxVNICs: vnics,
		BandwidthGbps: gbps, BillingType: "PAID", QuotaNames: limits,
	}
}

func flex(name, processor string, maxOCPUs, maxGB, defaultGB float64, limits []string) Shape {
	sh := fixed(name, processor, 1, defaultGB, 2, 1, limits...)
	sh.Flexible = true
	sh.OCPUOptions = &OCPUOptions{Min: 1, Max: maxOCPUs}
	sh.MemoryOptions = &MemoryOptions{Min: 1, Max: maxGB, DefaultPerOCPU: defaultGB, MinPerOCPU: 1, MaxPerOCPU: 64}
	return sh.socket(maxOCPUs, maxGB).network(1, 1, 40)
}

func (sh Shape) socket(ocpus, memoryGB float64) Shape {
	sh.OCPUOptions.MaxPerSocket, sh.MemoryOptions.MaxPerSocket = ocpus, memoryGB
	return sh
}

func (sh Shape) network(vnicsPerOCPU, gbpsPerOCPU, maxGbps float64) Shape {
	sh.BandwidthGbps = gbpsPerOCPU
	sh.VNICOptions = &VNICOptions{Min: 2, Max: 24, PerOCPU: vnicsPerOCPU}
	sh.BandwidthOptions = &BandwidthOptions{Min: gbpsPerOCPU, Max: maxGbps, PerOCPU: gbpsPerOCPU}
	return sh
}

func (sh Shape) ratio(maxGBPerOCPU float64) Shape {
	sh.MemoryOptions.MaxPerOCPU = maxGBPerOCPU
	return sh
}

func (sh Shape) burstable() Shape {
	sh.Baselines = []string{"BASELINE_1_8", "BASELINE_1_2", fullBaseline}
	return sh
}

// nominal sets the top-level OCPU count, which real answers give as 0.5 or null for some flexible shapes.
func (sh Shape) nominal(ocpus float64) Shape {
	sh.OCPUs = ocpus
	return sh
}

func (sh Shape) billed(billingType string) Shape {
	sh.BillingType = billingType
	return sh
}

func (sh Shape) disks(count int, totalGB float64) Shape {
	sh.LocalDisks, sh.LocalDisksGB, sh.LocalDiskKind = count, totalGB, "NVMe SSD Storage"
	return sh
}

func (sh Shape) gpus(count int, description string) Shape {
	sh.GPUs, sh.GPUDescription = count, description
	return sh
}
