package launch

import (
	"testing"
	"time"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

func TestWhenAThrottledPoolIsUnavailable(t *testing.T) {
	type call struct {
		second      int
		shape, zone string
		answered    bool
	}
	e4 := func(second int) call { return call{second: second, shape: "E4", zone: "1"} }
	for name, c := range map[string]struct {
		calls []call
		want  bool
	}{
		"a quick run of 429s":               {[]call{e4(0), e4(1), e4(2), e4(4)}, false},
		"two that are far apart":            {[]call{e4(0), e4(20)}, false},
		"a lasting run":                     {[]call{e4(0), e4(2), e4(5)}, true},
		"a run that an answer broke":        {[]call{e4(0), e4(2), {3, "E4", "1", true}, e4(5)}, false},
		"a run while another zone works":    {[]call{e4(0), e4(2), {3, "E4", "2", true}, e4(5)}, true},
		"the next pool of a shape":          {[]call{e4(0), e4(2), e4(5), {5, "E4", "2", false}}, true},
		"a run that is long past":           {[]call{e4(0), e4(2), e4(5), e4(1000)}, false},
		"a run that may be the tenancy's":   {[]call{e4(0), {1, "E5", "1", false}, e4(2), e4(14)}, false},
		"the same for half the launch time": {[]call{e4(0), {1, "E5", "1", false}, e4(2), e4(15)}, true},
		"two shapes while a third works":    {[]call{e4(0), {1, "E5", "1", false}, {2, "E6", "1", true}, e4(3), e4(5)}, true},
	} {
		throttles, start, got := newThrottles(settings.Defaults().Timing), time.Now(), false
		for _, call := range c.calls {
			pool, at := unavailable.NewKey(call.shape, call.zone, "spot"), start.Add(time.Duration(call.second)*time.Second)
			if call.answered {
				throttles.answered(call.shape, pool, at)
			} else {
				got = throttles.throttled(call.shape, pool, at)
			}
		}
		if got != c.want {
			t.Errorf("%s: unavailable is %t", name, got)
		}
	}
}
