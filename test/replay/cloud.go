package replay

import (
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// cloud performs the steps that act on the simulator.
type cloud struct {
	sim    *ocisim.Sim
	speed  Speed
	random *rand.Rand
	// shortages are the steps whose shortage has not ended.
	shortages []Step
}

// perform returns how many instances the step has struck.
func (c *cloud) perform(step Step) (struck int, err error) {
	notice := c.speed.real(step.Notice)
	switch step.Do {
	case NewImage:
		// The step is the moment at which the image is old enough for a NodeClass with the default minAge.
		c.sim.PublishImages(v1alpha1.DefaultImageMinAge)
		return 0, nil
	case Shortage:
		return 0, c.startShortage(step)
	case Storm:
		shortageErr := c.startShortage(step)
		ids, err := c.sim.Preempt(ocisim.Preemption{Shape: step.Pool.Shape, AD: step.Pool.AD, Notice: notice})
		return len(ids), errors.Join(shortageErr, err)
	}
	for _, id := range c.pick(step) {
		if step.Do == Preempt {
			_, err = c.sim.Preempt(ocisim.Preemption{InstanceID: id, Notice: notice})
		} else {
			window := time.Now().Add(notice)
			_, err = c.sim.ScheduleMaintenance(ocisim.Maintenance{InstanceID: id, Start: window, HardDue: window})
		}
		switch {
		case err == nil:
			struck++
		case !errors.Is(err, ocisim.ErrNoInstance): // Karpenter may have removed it since it was picked.
			return struck, err
		}
	}
	return struck, nil
}

// pick draws the step's count of running instances from its pool.
func (c *cloud) pick(step Step) []string {
	pool := step.Pool
	ids := lo.FilterMap(c.sim.State().Live(), func(in ocisim.Instance, _ int) (string, bool) {
		return in.ID, in.State == ocisim.Running && in.PreemptAt.IsZero() && (pool.AD == 0 || pool.AD == in.AD) &&
			(pool.Shape == "" || strings.EqualFold(pool.Shape, in.Shape)) && (pool.CapacityType == "" || pool.CapacityType == in.CapacityType)
	})
	c.random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids[:min(step.Count, len(ids))]
}

func (c *cloud) startShortage(step Step) error {
	c.shortages = append(c.shortages, step)
	return c.sim.SetCapacity(step.Pool, 0)
}

// endShortages gives back the capacity of those that are over, apart from what another still covers.
func (c *cloud) endShortages(now time.Duration) error {
	over, lasting := lo.FilterReject(c.shortages, func(step Step, _ int) bool { return step.At+step.For <= now })
	if len(over) == 0 {
		return nil
	}
	c.shortages = lasting
	var errs []error
	for _, step := range over {
		errs = append(errs, c.sim.SetCapacity(step.Pool, ocisim.Unlimited))
	}
	for _, step := range lasting {
		errs = append(errs, c.sim.SetCapacity(step.Pool, 0))
	}
	return errors.Join(errs...)
}
