package lab

import (
	"context"
	"slices"
	"strconv"
	"strings"
)

// Metrics is one scrape in Prometheus's text format.
type Metrics string

// Metrics scrapes the replica.
func (c *Controller) Metrics(ctx context.Context) (Metrics, error) {
	var text strings.Builder
	err := fetch(ctx, c.MetricsURL+"/metrics", &text)
	return Metrics(text.String()), err
}

// Values returns the values of the series with that name and those labels, each written as outcome="accepted".
func (m Metrics) Values(name string, labels ...string) []float64 {
	var values []float64
	for line := range strings.Lines(string(m)) {
		if !strings.HasPrefix(line, name+" ") && !strings.HasPrefix(line, name+"{") {
			continue
		}
		lacks := func(label string) bool {
			return !strings.Contains(line, "{"+label) && !strings.Contains(line, ","+label)
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		if err == nil && !slices.ContainsFunc(labels, lacks) {
			values = append(values, value)
		}
	}
	return values
}

// Sum adds up [Metrics.Values].
func (m Metrics) Sum(name string, labels ...string) (sum float64) {
	for _, v := range m.Values(name, labels...) {
		sum += v
	}
	return sum
}
