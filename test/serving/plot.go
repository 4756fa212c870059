package serving

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	plotColumns = 60
	plotMaxRows = 7
	// A character cell can be filled in eighths.
	stepsPerRow = 8
)

var cellFills = []rune(" ▁▂▃▄▅▆▇█")

// Plot draws the timeline for a terminal of 80 columns, and sums it up in a last line. Each column shows the fewest
// replicas that served during its slice of time, so that even the briefest dip is visible.
func (t Timeline) Plot() string {
	rows := max(min(t.Replicas, plotMaxRows), 1)
	var heights [plotColumns]int
	for column := range time.Duration(plotColumns) {
		fewest := t.fewestBetween(t.Length*column/plotColumns, t.Length*(column+1)/plotColumns)
		heights[column] = barHeight(fewest, t.Replicas, rows*stepsPerRow)
	}

	var out strings.Builder
	out.WriteString(t.Workload.String() + ", serving replicas:\n")
	margin := len(strconv.Itoa(t.Replicas)) + 2
	for row := rows - 1; row >= 0; row-- {
		// A row is labelled with the count at its upper edge, if that is a whole number.
		line := strings.Repeat(" ", margin) + " │"
		if scaled := t.Replicas * (row + 1); scaled%rows == 0 {
			line = fmt.Sprintf("%*d ┤", margin, scaled/rows)
		}
		for _, height := range heights {
			line += string(cellFills[min(max(height-row*stepsPerRow, 0), stepsPerRow)])
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	fmt.Fprintf(&out, "%*d └%s\n", margin, 0, strings.Repeat("─", plotColumns))
	fmt.Fprintf(&out, "%*s  %-*s%*s\n", margin, "", plotColumns/2, "0s", plotColumns/2, fmt.Sprintf("%.0fs", t.Length.Seconds()))
	fmt.Fprintf(&out, "  Fewest serving: %d of %d. Pod-seconds lost: %.1f.", t.Fewest(), t.Replicas, t.PodSecondsLost())
	if down := t.Downtime(); down > 0 {
		fmt.Fprintf(&out, " None served for %.1fs.", down.Seconds())
	}
	return out.String() + "\n"
}

// barHeight rounds down, so that one missing replica among many shows, but never down to nothing while any serves.
func barHeight(serving, replicas, full int) int {
	if serving == 0 {
		return 0
	}
	return max(serving*full/replicas, 1)
}
