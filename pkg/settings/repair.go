package settings

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

// RepairPolicy has a node repaired once it has had a condition for some time.
type RepairPolicy struct {
	ConditionType   corev1.NodeConditionType
	ConditionStatus corev1.ConditionStatus
	// After is how long the condition is tolerated. If it is zero, that is Timing.RepairAfter.
	After time.Duration
	// Reboot resets the instance, where otherwise the node is replaced.
	Reboot bool
}

// writtenPolicy is a RepairPolicy as users write it.
type writtenPolicy struct {
	ConditionType   string `json:"conditionType"`
	ConditionStatus string `json:"conditionStatus"`
	After           string `json:"after"`
	Action          string `json:"action"`
}

func repairPolicies(field **[]RepairPolicy) func(string) error {
	return func(value string) error {
		var written []writtenPolicy
		if err := yaml.UnmarshalStrict([]byte(value), &written); err != nil {
			return fmt.Errorf("use a list such as [{conditionType: GpuUnhealthy, after: 2m}]: %w", err)
		}
		var policies []RepairPolicy
		for i, w := range written {
			policy, err := w.parse()
			if err != nil {
				return fmt.Errorf("in entry %d, %w", i+1, err)
			}
			policies = append(policies, policy)
		}
		*field = lo.Ternary(len(policies) > 0, &policies, nil)
		return nil
	}
}

func (w writtenPolicy) parse() (RepairPolicy, error) {
	policy := RepairPolicy{ConditionType: corev1.NodeConditionType(strings.TrimSpace(w.ConditionType))}
	var status, action string
	if len(validation.IsQualifiedName(string(policy.ConditionType))) > 0 {
		return policy, errors.New("conditionType must be the type of a node condition, such as GpuUnhealthy")
	}
	if choice(&status, "true", "false", "unknown")(cmp.Or(w.ConditionStatus, "true")) != nil {
		return policy, errors.New("conditionStatus must be True, False or Unknown")
	}
	if choice(&action, "replace", "reboot")(cmp.Or(w.Action, "replace")) != nil {
		return policy, errors.New("action must be Replace or Reboot")
	}
	if w.After != "" && duration(&policy.After)(w.After) != nil {
		return policy, errors.New("after must be a positive duration with its unit, such as 2m")
	}
	policy.ConditionStatus, policy.Reboot = corev1.ConditionStatus(lo.Capitalize(status)), action == "reboot"
	return policy, policy.checkMeansFault()
}

// checkMeansFault refuses a condition that every healthy node has, which would have the whole cluster replaced.
func (p RepairPolicy) checkMeansFault() error {
	healthy := map[corev1.NodeConditionType]corev1.ConditionStatus{
		corev1.NodeReady: corev1.ConditionTrue, corev1.NodeMemoryPressure: corev1.ConditionFalse, corev1.NodeDiskPressure: corev1.ConditionFalse,
		corev1.NodePIDPressure: corev1.ConditionFalse, corev1.NodeNetworkUnavailable: corev1.ConditionFalse,
	}
	if healthy[p.ConditionType] == p.ConditionStatus {
		return fmt.Errorf("%s=%s is what a healthy node reports: give the conditionStatus of the fault", p.ConditionType, p.ConditionStatus)
	}
	return nil
}
