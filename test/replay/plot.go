package replay

import (
	"fmt"
	"strings"

	"github.com/samber/lo"
)

// The plot's measures, in pixels.
const (
	plotWidth, leftMargin, rightMargin = 900, 60, 30
	panelHeight, titleHeight           = 130, 34
	axisHeight, timeTicks              = 30, 6
)

var lineColours = []string{"#0072b2", "#d55e00"}

// line is one series of the timeline.
type line struct {
	name  string
	value func(Sample) float64
}

func count(name string, value func(Sample) int) line {
	return line{name, func(s Sample) float64 { return float64(value(s)) }}
}

// panels are drawn one below the other. The lines of one share a scale.
var panels = [][]line{
	{{"Bill, USD an hour", func(s Sample) float64 { return s.HourlyCost }}, {"Floor", func(s Sample) float64 { return s.HourlyFloor }}},
	{count("Replicas wanted", func(s Sample) int { return s.Wanted }), count("Serving", func(s Sample) int { return s.Serving })},
	{count("Pods waiting for a node", func(s Sample) int { return s.Pending }), count("Replicas lost", func(s Sample) int { return s.Missing })},
	{count("Nodes", func(s Sample) int { return s.Nodes }), count("Launched so far", func(s Sample) int { return s.NodesLaunched })},
	{count("Pods moved so far", func(s Sample) int { return s.PodsMoved })},
	{count("OCI calls so far", func(s Sample) int { return s.OCICalls })},
}

// SVG plots the timeline.
func (r Report) SVG() []byte {
	var out strings.Builder
	height := len(panels)*panelHeight + axisHeight
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">`+"\n", plotWidth, height)
	out.WriteString("<title>A replay in a simulated cloud</title>\n" + `<rect width="100%" height="100%" fill="white"/>` + "\n")
	for i := range timeTicks + 1 {
		at := r.Seconds * float64(i) / timeTicks
		fmt.Fprintf(&out, `<text x="%.1f" y="%d" text-anchor="middle">%s</text>`+"\n", r.x(at), height-axisHeight/3, seconds(at))
	}
	for i, lines := range panels {
		r.drawPanel(&out, i*panelHeight+titleHeight, (i+1)*panelHeight, lines)
	}
	return []byte(out.String() + "</svg>\n")
}

func (r Report) x(at float64) float64 {
	return leftMargin + min(at/r.Seconds, 1)*(plotWidth-leftMargin-rightMargin)
}

func (r Report) drawPanel(out *strings.Builder, top, bottom int, lines []line) {
	highest := 0.0
	for _, l := range lines {
		highest = max(highest, lo.Max(lo.Map(r.Timeline, func(s Sample, _ int) float64 { return l.value(s) })))
	}
	highest = lo.CoalesceOrEmpty(highest, 1)
	fmt.Fprintf(out, `<path d="M%d %dV%dH%d" fill="none" stroke="#999"/>`+"\n", leftMargin, top, bottom, plotWidth-rightMargin)
	fmt.Fprintf(out, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", leftMargin-6, top+4, strings.TrimSuffix(fmt.Sprintf("%.2f", highest), ".00"))
	fmt.Fprintf(out, `<text x="%d" y="%d" text-anchor="end">0</text>`+"\n", leftMargin-6, bottom)
	for i, l := range lines {
		points := lo.Map(r.Timeline, func(s Sample, _ int) string {
			return fmt.Sprintf("%.1f,%.1f", r.x(s.Seconds), float64(bottom)-l.value(s)/highest*float64(bottom-top))
		})
		fmt.Fprintf(out, `<text x="%d" y="%d" fill="%s" font-weight="bold">%s</text>`+"\n", leftMargin+i*200, top-10, lineColours[i], l.name)
		fmt.Fprintf(out, `<polyline fill="none" stroke="%s" stroke-width="1.5" points="%s"/>`+"\n", lineColours[i], strings.Join(points, " "))
	}
}
