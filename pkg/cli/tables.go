package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/launchable"
)

func offeringsTables(reports []launchable.Report, limit int) string {
	var parts []string
	for _, r := range reports {
		parts = append(parts, fmt.Sprintf("NodePool %s (OCINodeClass %s)\n", r.NodePool, r.NodeClass))
		open, blocked := lo.FilterReject(r.Offerings, func(o launchable.Offering, _ int) bool { return o.Blocked == nil })
		switch {
		case r.Error != "":
			parts = append(parts, "Nothing can be listed: "+r.Error+"\n")
		case len(r.Offerings) == 0:
			parts = append(parts, "No instance type meets all of its requirements.\n")
		}
		parts = append(parts, openTable(open, limit), blockedTable(blocked), spreadTable(r.SpotPools))
	}
	return strings.Join(lo.Compact(parts), "\n")
}

func openTable(open []launchable.Offering, limit int) string {
	byType := lo.PartitionBy(open, func(o launchable.Offering) [2]string { return [2]string{o.InstanceType, o.CapacityType} })
	rows := lo.Map(byType, func(alike []launchable.Offering, _ int) string {
		o, price := alike[0], "unknown"
		if o.HourlyPrice != nil {
			price = fmt.Sprintf("%.4f", *o.HourlyPrice)
		}
		zones := lo.Map(alike, func(o launchable.Offering, _ int) string { return o.Zone })
		return fmt.Sprintf("%s\t%s\t%d\t%d\t%s\t%s", o.InstanceType, o.CapacityType, o.VCPUs, o.MemoryGB, price, strings.Join(zones, ","))
	})
	var more string
	if limit > 0 && len(rows) > limit {
		rows, more = rows[:limit], fmt.Sprintf("and %d dearer ones, which --limit 0 shows\n", len(rows)-limit)
	}
	return table("INSTANCE TYPE\tCAPACITY\tVCPUS\tGB\tUSD/HOUR\tZONES", rows) + more
}

// blockedTable has one row for the sizes of a shape that share an obstacle.
func blockedTable(blocked []launchable.Offering) string {
	type row struct {
		shape, zone, capacityType string
		launchable.Block
	}
	groups := lo.PartitionBy(blocked, func(o launchable.Offering) row { return row{o.Shape, o.Zone, o.CapacityType, *o.Blocked} })
	return table("BLOCKED SHAPE\tZONE\tCAPACITY\tSIZES\tUNTIL\tWHY", lo.Map(groups, func(alike []launchable.Offering, _ int) string {
		o, until := alike[0], "-"
		if !o.Blocked.Until.IsZero() {
			until = fmt.Sprintf("%s (%s)", o.Blocked.Until.Format("15:04:05Z"), duration.HumanDuration(max(time.Until(o.Blocked.Until), 0)))
		}
		return fmt.Sprintf("%s\t%s\t%s\t%d, from %d vCPUs and %d GB\t%s\t%s: %s", o.Shape, o.Zone, o.CapacityType, len(alike), o.VCPUs, o.MemoryGB, until, o.Blocked.Cause, o.Blocked.Message)
	}))
}

func spreadTable(pools []launchable.SpotPool) string {
	return table("SPOT FLEET\tZONE\tNODES\tVCPUS\tSHARE", lo.Map(pools, func(p launchable.SpotPool, _ int) string {
		return fmt.Sprintf("%s\t%s\t%d\t%d\t%.0f%%", p.Shape, p.Zone, p.Nodes, p.VCPUs, 100*p.Share)
	}))
}

// table aligns rows whose cells are separated by tabs. Without rows it is empty.
func table(header string, rows []string) string {
	if len(rows) == 0 {
		return ""
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	lo.Must(fmt.Fprintf(w, "%s\n%s\n", header, strings.Join(rows, "\n")))
	lo.Must0(w.Flush())
	return text.String()
}
