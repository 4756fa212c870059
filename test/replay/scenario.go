package replay

import (
	"time"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// The limits of a scenario, beside those that package manifest puts on any file.
const (
	maxSteps    = 10_000
	maxLength   = 31 * 24 * time.Hour
	maxReplicas = 10_000
)

// MaxSpeed is the highest speed of a scenario.
const MaxSpeed = 60

// Scenario is a timeline. All of its durations are in scenario time, which passes Speed times faster than real time.
type Scenario struct {
	Length time.Duration
	Speed  Speed
	// Boot and Start are the times until the node of a launched instance, and of a started one, joins.
	Boot, Start time.Duration
	// Seed picks the instances that a step strikes.
	Seed int
	// Steps are in order of time.
	Steps []Step
}

// Action is what a step does.
type Action string

// The actions.
const (
	Scale       Action = "scale"
	Load        Action = "load"
	Rollout     Action = "rollout"
	RunJob      Action = "job"
	Shortage    Action = "shortage"
	Preempt     Action = "preempt"
	Storm       Action = "storm"
	NewImage    Action = "image"
	Maintenance Action = "maintenance"
)

// Step is one event of a scenario. Its action decides which of the other fields it uses.
type Step struct {
	// Line is where the step stands in its file.
	Line int
	At   time.Duration
	Do   Action
	// Name is that of a workload or a Job in the manifests, with or without "namespace/".
	Name     string
	Replicas int
	// CPU is how many cores all replicas of an autoscaled workload use together.
	CPU float64
	// Count is a number of Jobs or instances.
	Count int
	// Pool is where capacity runs out or instances are struck.
	Pool ocisim.Pool
	// For is how long a shortage lasts, and Notice how long ahead a preemption or maintenance is announced.
	For, Notice time.Duration
}

// stepKeys has, for each action, the keys that a step needs and those that it may have, beside "at" and "do".
var stepKeys = map[Action]struct{ required, optional []string }{
	Scale:       {required: []string{"name", "replicas"}},
	Load:        {required: []string{"name", "cpu"}},
	Rollout:     {required: []string{"name"}},
	RunJob:      {required: []string{"name"}, optional: []string{"count"}},
	Shortage:    {required: []string{"for"}, optional: []string{"capacityType", "shape", "ad"}},
	Preempt:     {optional: []string{"count", "notice", "shape", "ad"}},
	Storm:       {required: []string{"for"}, optional: []string{"notice", "shape", "ad"}},
	NewImage:    {},
	Maintenance: {required: []string{"notice"}, optional: []string{"count", "shape", "ad"}},
}

// lasts is how long after its time a step goes on changing the cloud.
func (s Step) lasts() time.Duration {
	if s.Do == Preempt || s.Do == Storm || s.Do == Maintenance {
		return max(s.For, s.Notice)
	}
	return s.For
}
