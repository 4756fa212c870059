package catalog

import (
	"strings"

	"github.com/samber/lo"
)

// LaunchLimits returns the names of the service limits that a launch of the shape counts against. OCI lists others
// beside them, such as those for reservations.
func (s *Shape) LaunchLimits() []string {
	return lo.Filter(s.LimitNames, func(name string, _ int) bool {
		return strings.HasSuffix(name, "-count") && !strings.Contains(name, "-reserv")
	})
}

// Takes returns how much of one of its shape's limits the machine uses. Limits count OCPUs, GB, GPUs or instances.
func (m Machine) Takes(limitName string) float64 {
	switch {
	case strings.Contains(limitName, "-memory-"):
		return float64(m.MemoryGB)
	case strings.Contains(limitName, "-core-"):
		return float64(m.OCPUs) * m.ocpuShare()
	default:
		return float64(max(m.Shape.GPUs, 1))
	}
}
