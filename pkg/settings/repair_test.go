package settings

import (
	"strings"
	"testing"
)

func TestABadRepairPolicyNamesItsFix(t *testing.T) {
	for value, want := range map[string]string{
		"GpuUnhealthy":                                 "use a list such as",
		"[{conditionType: A, afer: 2m}]":               `unknown field "afer"`,
		"[{conditionType: A}, {after: 2m}]":            "in entry 2, conditionType must be",
		"[{conditionType: A, conditionStatus: maybe}]": "True, False or Unknown",
		"[{conditionType: A, after: 5}]":               "with its unit",
		"[{conditionType: A, action: Drain}]":          "Replace or Reboot",
		"[{conditionType: Ready}]":                     "what a healthy node reports",
	} {
		var policies *[]RepairPolicy
		if err := repairPolicies(&policies)(value); err == nil || !strings.Contains(err.Error(), want) || policies != nil {
			t.Errorf("%s: want an error with %q, got %v", value, want, err)
		}
	}
}
