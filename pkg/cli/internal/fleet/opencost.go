package fleet

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
)

// WriteOpenCost writes the price of each priced node in the format of OpenCost's CSV provider.
//
// The region is left empty. Given one, OpenCost would price each node by the average for its region and instance type,
// and so mix spot with on-demand.
func WriteOpenCost(w io.Writer, nodes []Node) error {
	rows := [][]string{{"EndTimestamp", "InstanceID", "Region", "AssetClass", "InstanceIDField", "InstanceType", "MarketPriceHourly", "Version"}}
	for _, n := range nodes {
		if n.Price != nil {
			rows = append(rows, []string{"", asText(n.ProviderID), "", "node", "spec.providerID", asText(n.InstanceType), strconv.FormatFloat(*n.Price, 'f', -1, 64), ""})
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// asText keeps a spreadsheet from running a name as a formula. No name that OCI or the provider gives is changed.
func asText(name string) string {
	if strings.IndexAny(strings.TrimLeft(name, " "), "=+-@\t\r\n") == 0 {
		return "'" + name
	}
	return name
}
