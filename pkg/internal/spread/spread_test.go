package spread

import (
	"testing"

	"sigs.k8s.io/karpenter/pkg/operator/options"
)

func TestSpreadingYieldsToCoresOwnOptions(t *testing.T) {
	for name, c := range map[string]struct {
		options.Options
		want bool
	}{
		"no options":                  {options.Options{}, true},
		"a scheduler configuration":   {options.Options{SchedulerConfig: &options.SchedulerConfiguration{}}, false},
		"preferences are ignored too": {options.Options{PreferencePolicy: options.PreferencePolicyIgnore}, false},
	} {
		given := c.SchedulerConfig
		if got := Enabled(ByDefault(c.ToContext(t.Context()))); got != c.want || c.SchedulerConfig != given {
			t.Errorf("%s: enabled is %v, and the shared options have %v", name, got, c.SchedulerConfig)
		}
	}
}
