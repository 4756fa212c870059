package catalog

import "regexp"

// part is an item of Oracle's price list, and its price in USD an hour as of November 2026.
type part struct {
	number string
	usd    float64
}

// series is the shapes that are billed by the same parts. A part that is missing is included in the others.
type series struct {
	shapes                    *regexp.Regexp
	preemptible               bool
	ocpu, memory, nvmeTB, gpu part
}

func named(pattern string) *regexp.Regexp { return regexp.MustCompile("^" + pattern + "$") }

// standard matches a series' flexible VM and its bare metal, which share unit prices.
func standard(name string) *regexp.Regexp { return named(`(VM|BM)\.` + name + `\.(Flex|\d+)`) }

// allSeries links shapes to parts. The price list cannot: its items carry no shape names.
var allSeries = []series{
	{shapes: standard(`Standard\.E2`), preemptible: true, ocpu: part{"B90425", 0.03}},
	{shapes: standard(`Standard\.E3`), preemptible: true, ocpu: part{"B92306", 0.025}, memory: part{"B92307", 0.0015}},
	{shapes: standard(`Standard\.E4`), preemptible: true, ocpu: part{"B93113", 0.025}, memory: part{"B93114", 0.0015}},
	{shapes: standard(`Standard\.E5`), preemptible: true, ocpu: part{"B97384", 0.03}, memory: part{"B97385", 0.002}},
	{shapes: standard(`Standard\.E6`), preemptible: true, ocpu: part{"B111129", 0.03}, memory: part{"B111130", 0.002}},
	{shapes: standard(`Standard\.E6\.Ax`), ocpu: part{"B112530", 0.0138}, memory: part{"B112531", 0.0108}},

	{shapes: named(`VM\.Standard1\.\d+`), preemptible: true, ocpu: part{"B88317", 0.0638}},
	{shapes: named(`BM\.Standard1\.\d+`), ocpu: part{"B88315", 0.0638}},
	{shapes: named(`VM\.Standard2\.\d+`), preemptible: true, ocpu: part{"B88514", 0.0638}},
	{shapes: named(`BM\.Standard2\.\d+`), ocpu: part{"B88513", 0.0638}},
	{shapes: standard(`Standard3`), preemptible: true, ocpu: part{"B94176", 0.04}, memory: part{"B94177", 0.0015}},
	{shapes: standard(`Standard4\.Ax`), ocpu: part{"B112141", 0.0119}, memory: part{"B112142", 0.0114}},
	{shapes: standard(`Optimized3`), preemptible: true, ocpu: part{"B93311", 0.054}, memory: part{"B93312", 0.0015}},

	{shapes: standard(`Standard\.A1`), preemptible: true, ocpu: part{"B93297", 0.01}, memory: part{"B93298", 0.0015}},
	{shapes: standard(`Standard\.A2`), ocpu: part{"B109529", 0.014}, memory: part{"B109530", 0.002}},
	{shapes: standard(`Standard\.A4`), preemptible: true, ocpu: part{"B112145", 0.0138}, memory: part{"B112146", 0.0027}},
	{shapes: standard(`Standard\.A4\.Ax`), ocpu: part{"B112532", 0.019}, memory: part{"B112533", 0.0084}},

	{shapes: named(`VM\.DenseIO2\.\d+`), preemptible: true, ocpu: part{"B88516", 0.1275}},
	{shapes: named(`BM\.DenseIO2\.\d+`), ocpu: part{"B88515", 0.1275}},
	{shapes: standard(`DenseIO\.E4`), ocpu: part{"B93121", 0.025}, memory: part{"B93122", 0.0015}, nvmeTB: part{"B93123", 0.0612}},
	{shapes: standard(`DenseIO\.E5`), ocpu: part{"B98202", 0.03}, memory: part{"B98203", 0.002}, nvmeTB: part{"B98204", 0.0612}},

	{shapes: standard(`HPC2`), ocpu: part{"B90398", 0.075}},
	{shapes: standard(`HPC\.E5`), ocpu: part{"B96531", 0.044}},

	{shapes: named(`VM\.GPU2\.\d+`), preemptible: true, gpu: part{"B88518", 1.275}},
	{shapes: named(`BM\.GPU2\.\d+`), gpu: part{"B88517", 1.275}},
	{shapes: standard(`GPU3`), preemptible: true, gpu: part{"B89734", 2.95}},
	{shapes: standard(`GPU4`), gpu: part{"B92740", 3.05}},
	{shapes: standard(`GPU\.A10`), gpu: part{"B95909", 2}},
	{shapes: standard(`GPU\.A100-v2`), gpu: part{"B95907", 4}},
	{shapes: standard(`GPU\.L40S`), gpu: part{"B109479", 3.5}},
	{shapes: standard(`GPU\.H100`), gpu: part{"B98415", 10}},
	{shapes: standard(`GPU\.H200`), gpu: part{"B110519", 10}},
	{shapes: standard(`GPU\.B200`), gpu: part{"B110978", 14}},
	{shapes: standard(`GPU\.GB200`), gpu: part{"B110979", 16}},
	{shapes: standard(`GPU\.GB300`), gpu: part{"B112140", 18}},
	{shapes: standard(`GPU\.MI300X`), gpu: part{"B109485", 6}},
	{shapes: standard(`GPU\.MI355X`), gpu: part{"B111758", 8.6}},
}

func seriesOf(shape string) *series {
	for i := range allSeries {
		if allSeries[i].shapes.MatchString(shape) {
			return &allSeries[i]
		}
	}
	return nil
}
