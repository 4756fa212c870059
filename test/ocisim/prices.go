package ocisim

import "slices"

const priceListPath = "/pls/apex/cetools/api/v1/products/"

// price is one item of Oracle's price list.
type price struct {
	Part, Name, Metric string
	USD                float64
	// FreeUnits puts a first tier that costs nothing before the real price.
	FreeUnits float64
}

func defaultPrices() []price {
	const ocpu, memory, nvme, gpu = "OCPU Per Hour", "Gigabyte Per Hour", "NVMe Terabyte Per Hour", "GPU Per Hour"
	return []price{
		{"B92306", "Compute - Standard - E3 - OCPU", ocpu, 0.025, 0}, {"B92307", "Compute - Standard - E3 - Memory", memory, 0.0015, 0},
		{"B93113", "Compute - Standard - E4 - OCPU", ocpu, 0.025, 0}, {"B93114", "Compute - Standard - E4  - Memory", memory, 0.0015, 0},
		{"B97384", "Compute - Standard - E5 - OCPU", ocpu, 0.03, 0}, {"B97385", "Compute - Standard - E5 - Memory", memory, 0.002, 0},
		{"B111129", "OCI - Compute - Standard - E6 - OCPU", ocpu, 0.03, 0}, {"B111130", "OCI - Compute - Standard - E6 - Memory", memory, 0.002, 0},
		{"B94176", "Compute - Standard - X9 - OCPU", ocpu, 0.04, 0}, {"B94177", "Compute - Standard - X9 - Memory", memory, 0.0015, 0},
		{"B93311", "Compute - Optimized - X9 - OCPU", ocpu, 0.054, 0}, {"B93312", "Compute - Optimized - X9 - Memory", memory, 0.0015, 0},
		{"B93297", "Compute - Standard - A1 - OCPU", ocpu, 0.01, 3000}, {"B93298", "Compute - Standard - A1 - Memory", memory, 0.0015, 18000},
		{"B109529", "Compute - Standard - A2 OCPU", ocpu, 0.014, 0}, {"B109530", "Compute - Standard - A2 Memory", memory, 0.002, 0},
		{"B112145", "Compute - Standard - A4 - OCPU", ocpu, 0.0138, 0}, {"B112146", "Compute - Standard - A4 - Memory", memory, 0.0027, 0},
		{"B93121", "Compute - Dense I/O - E4 - OCPU", ocpu, 0.025, 0}, {"B93122", "Compute - Dense I/O - E4 - Memory", memory, 0.0015, 0},
		{"B98202", "Compute - Dense I/O - E5 OCPU", ocpu, 0.03, 0}, {"B98203", "Compute - Dense I/O - E5 Memory", memory, 0.002, 0},
		{"B93123", "Compute - Dense I/O - E4 - NVMe", nvme, 0.0612, 0}, {"B98204", "Compute - Dense I/O - E5 NVMe", nvme, 0.0612, 0},
		{"B88514", "Compute - Virtual Machine Standard - X7", ocpu, 0.0638, 0}, {"B88516", "Compute - Virtual Machine Dense I/O - X7", ocpu, 0.1275, 0},
		{"B90425", "Compute - Standard - E2", ocpu, 0.03, 0}, {"B91444", "Compute - Standard - E2 Micro - Free", ocpu, 0, 0},
		{"B88518", "Compute - Virtual Machine GPU Standard - X7", gpu, 1.275, 0}, {"B89734", "Compute - GPU Standard - V2", gpu, 2.95, 0},
		{"B95909", "Compute - GPU - A10", gpu, 2, 0}, {"B92740", "Compute - GPU - E3", gpu, 3.05, 0},
		{"B98415", "Compute - GPU - H100", gpu, 10, 0}, {"B109485", "Compute - GPU - MI300X", gpu, 6, 0},
		{"B91961", "Storage - Block Volume - Storage", "Gigabyte Storage Capacity Per Month", 0.0255, 0},
		{"B91962", "Storage - Block Volume - Performance Units", "Performance Units Per Gigabyte Per Month", 0.0017, 0},
	}
}

// PriceListURL returns the address of the price list in Oracle's format.
func (s *Sim) PriceListURL() string { return s.URL + priceListPath + "?currencyCode=USD" }

// SetPrice changes the price of a part, or adds the part.
func (s *Sim) SetPrice(part string, usd float64) {
	defer s.lock()()
	if i := slices.IndexFunc(s.prices, func(p price) bool { return p.Part == part }); i >= 0 {
		s.prices[i].USD = usd
		return
	}
	s.prices = append(s.prices, price{Part: part, Name: "Compute", Metric: "OCPU Per Hour", USD: usd})
}

// SetPriceListBody serves these bytes in place of the price list. Nil restores it.
func (s *Sim) SetPriceListBody(body []byte) {
	defer s.lock()()
	s.priceListBody = slices.Clone(body)
}

func (s *Sim) getPriceList(c *call) reply {
	if s.priceListBody != nil {
		return ok(s.priceListBody)
	}
	items := []object{}
	for _, p := range s.prices {
		if !c.wants("partNumber", p.Part) {
			continue
		}
		localizations := []object{p.in("USD", 1)}
		if !c.query.Has("currencyCode") {
			localizations = []object{p.in("JPY", 155), p.in("USD", 1)}
		}
		items = append(items, object{
			"partNumber": p.Part, "displayName": p.Name, "metricName": p.Metric,
			"serviceCategory": "Compute - Virtual Machine", "currencyCodeLocalizations": localizations,
		})
	}
	return ok(object{"items": items})
}

func (p price) in(currency string, perUSD float64) object {
	const model = "PAY_AS_YOU_GO"
	tiers := []object{{"model": model, "value": p.USD * perUSD}}
	if p.FreeUnits > 0 {
		tiers = []object{
			{"model": model, "value": 0, "rangeMin": 0, "rangeMax": p.FreeUnits},
			{"model": model, "value": p.USD * perUSD, "rangeMin": p.FreeUnits, "rangeMax": 999999999999999},
		}
	}
	return object{"currencyCode": currency, "prices": tiers}
}
