package ocisim

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
)

// defaultLimit is high enough never to bind.
const defaultLimit = 1_000_000

type limitKey struct {
	name string
	ad   int
}

func regional(limit string) bool { return strings.Contains(limit, "-regional-") }

// SetLimit sets a service limit, named as in a shape's quotaNames, in one availability domain or,
// with ad 0, in each. Launches count against it, and GetResourceAvailability reports it.
func (s *Sim) SetLimit(name string, ad int, value float64) error {
	defer s.lock()()
	if !s.limitExists(name) {
		return fmt.Errorf("no shape has a limit named %q: take the name from a shape's quotaNames", name)
	}
	if err := s.checkPool(Pool{AD: ad}); err != nil {
		return err
	}
	for a := 1; a <= s.ads; a++ {
		if admits(ad, a) {
			s.limits[keyOfLimit(name, a)] = value
		}
	}
	return nil
}

func keyOfLimit(name string, ad int) limitKey {
	if regional(name) {
		ad = 0
	}
	return limitKey{name, ad}
}

func (s *Sim) limitExists(name string) bool {
	return slices.ContainsFunc(s.shapes, func(sh Shape) bool { return slices.Contains(sh.QuotaNames, name) })
}

// usage is what the instance counts against a limit.
func (in *instance) usage(key limitKey) float64 {
	switch {
	case !in.Alive() || !admits(key.ad, in.AD) || !slices.Contains(in.shape.QuotaNames, key.name):
		return 0
	case strings.Contains(key.name, "-memory-"):
		return in.MemoryGB
	case strings.Contains(key.name, "-core-"):
		return in.OCPUs * baselineShares[in.Request.baseline()]
	}
	return float64(in.shape.GPUs)
}

func (s *Sim) limitUsed(key limitKey) (used float64) {
	for _, in := range s.instances {
		used += in.usage(key)
	}
	return used
}

func (s *Sim) checkLimits(in *instance) reply {
	var exceeded []string
	for _, name := range in.shape.QuotaNames {
		key := keyOfLimit(name, in.AD)
		if value, set := s.limits[key]; set && s.limitUsed(key)+in.usage(key) > value {
			exceeded = append(exceeded, name)
		}
	}
	if len(exceeded) > 0 {
		return limitExceeded(strings.Join(exceeded, ", "))
	}
	return pass
}

func limitExceeded(names string) reply {
	return refuse(http.StatusBadRequest, "LimitExceeded",
		"The following service limits were exceeded: %s. Request a service limit increase from the service limits page in the console. ", names)
}

func quotaExceeded(name string, by float64) reply {
	return refuse(http.StatusBadRequest, "QuotaExceeded",
		"The following compartment quotas were exceeded: %s in policy 'ocid1.quota.oc1..aaaaaaaasimquota' by %g", name, by)
}

func (s *Sim) getResourceAvailability(c *call) reply {
	if r := checkCompartment(c.query.Get("compartmentId")); r.refused() {
		return r
	}
	if !s.limitExists(c.id) {
		return notFound()
	}
	key := limitKey{c.id, s.adNumber(c.query.Get("availabilityDomain"))}
	if regional(key.name) && c.query.Has("availabilityDomain") || !regional(key.name) && key.ad == 0 {
		return invalid("availabilityDomain must be given exactly when the scope type of limit %s is AD", key.name)
	}
	used := s.limitUsed(key)
	value, set := s.limits[key]
	if !set {
		value = defaultLimit
	}
	var quota *float64
	for _, f := range s.faults {
		if s.exhausts(f, key) {
			value = used
			if f.Kind == Quota {
				quota = &used
			}
		}
	}
	free := max(value-used, 0)
	return ok(object{
		"used": int64(math.Ceil(used)), "available": int64(free),
		"fractionalUsage": used, "fractionalAvailability": free, "effectiveQuotaValue": quota,
	})
}

// exhausts reports whether a fault pretends that the limit is used up.
func (s *Sim) exhausts(f *Fault, key limitKey) bool {
	return slices.Contains([]FaultKind{Limit, ZeroLimit, Quota}, f.Kind) && admits(f.AD, key.ad) &&
		slices.ContainsFunc(s.shapes, func(sh Shape) bool {
			return Pool{Shape: f.Shape}.covers(Pool{Shape: sh.Name}) && f.limitName(sh) == key.name
		})
}
