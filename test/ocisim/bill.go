package ocisim

import (
	"regexp"
	"strings"

	"github.com/samber/lo"
)

const (
	// hoursPerMonth is how Oracle turns the monthly price of storage into an hourly one.
	hoursPerMonth         = 744
	defaultBootGB         = 47
	storagePart, vpusPart = "B91961", "B91962"
	// spotShare is the part of the list price that a preemptible instance pays.
	spotShare = 0.5
)

// billedParts has the parts of the price list by which a series is billed. The first whose name is in the shape's applies.
var billedParts = []struct{ series, ocpu, memory, nvme, gpu string }{
	{series: "Standard.E2.1.Micro"},
	{series: "Standard.E2.", ocpu: "B90425"},
	{series: "Standard.E3.", ocpu: "B92306", memory: "B92307"},
	{series: "Standard.E4.", ocpu: "B93113", memory: "B93114"},
	{series: "Standard.E5.", ocpu: "B97384", memory: "B97385"},
	{series: "Standard.E6.", ocpu: "B111129", memory: "B111130"},
	{series: "Standard.A1.", ocpu: "B93297", memory: "B93298"},
	{series: "Standard.A2.", ocpu: "B109529", memory: "B109530"},
	{series: "Standard.A4.", ocpu: "B112145", memory: "B112146"},
	{series: "Standard2.", ocpu: "B88514"},
	{series: "Standard3.", ocpu: "B94176", memory: "B94177"},
	{series: "Optimized3.", ocpu: "B93311", memory: "B93312"},
	{series: "DenseIO2.", ocpu: "B88516"},
	{series: "DenseIO.E4.", ocpu: "B93121", memory: "B93122", nvme: "B93123"},
	{series: "DenseIO.E5.", ocpu: "B98202", memory: "B98203", nvme: "B98204"},
	{series: "GPU2.", gpu: "B88518"},
	{series: "GPU3.", gpu: "B89734"},
	{series: "GPU4.", gpu: "B92740"},
	{series: "GPU.A10.", gpu: "B95909"},
	{series: "GPU.H100.", gpu: "B98415"},
	{series: "GPU.MI300X.", gpu: "B109485"},
}

var freeWhileStopped = regexp.MustCompile(`^(VM|BM)\.Standard|^VM\.Optimized|^VM\.GPU\.A10\.`)

// hourlyCost is the list price of an instance and its boot volume. A series that billedParts lacks costs only the volume.
func (s *Sim) hourlyCost(in *instance) float64 {
	if in.State == Terminated {
		return 0
	}
	source := in.Request.SourceDetails
	perGB := s.priceOf(storagePart) + float64(lo.FromPtrOr(source.BootVolumeVpusPerGB, 10))*s.priceOf(vpusPart)
	volume := float64(lo.FromPtrOr(source.BootVolumeSizeInGBs, defaultBootGB)) * perGB / hoursPerMonth
	if in.State == Stopped && freeWhileStopped.MatchString(in.Shape) {
		return volume
	}
	for _, parts := range billedParts {
		if strings.Contains(in.Shape, parts.series) {
			compute := in.OCPUs*baselineShares[in.Request.baseline()]*s.priceOf(parts.ocpu) + in.MemoryGB*s.priceOf(parts.memory) +
				in.hardware().LocalDisksGB/1000*s.priceOf(parts.nvme) + float64(in.shape.GPUs)*s.priceOf(parts.gpu)
			return volume + compute*lo.Ternary(in.CapacityType == Spot, spotShare, 1)
		}
	}
	return volume
}

func (s *Sim) priceOf(part string) float64 {
	found, _ := lo.Find(s.prices, func(p price) bool { return p.Part == part })
	return found.USD
}
