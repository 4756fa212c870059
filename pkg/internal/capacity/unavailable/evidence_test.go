package unavailable

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

var (
	class      = NodeClass("class", 1)
	fourShapes = Offered{RegionZones: []string{"1", "2", "3"}, ClassZones: 3, Limits: map[string][]string{"a": nil, "b": nil, "c": nil, "d": nil}}
)

// launches reads words such as "a1", which is shape a on demand in zone 1, and "a1s", which is the same as spot.
func launches(text string) []Request {
	var all []Request
	for word := range strings.FieldsSeq(text) {
		capacityType := map[string]string{"": "on-demand", "s": "spot"}[word[2:]]
		all = append(all, Request{Key: NewKey(word[:1], word[1:2], capacityType), Size: Size{2, 8}, NodeClass: class})
	}
	return all
}

func TestEveryCauseHasACompleteRow(t *testing.T) {
	for cause, r := range rules {
		if r.cooldown {
			continue
		}
		c, _ := newTestCache()
		reason := c.Report(Failure{Cause: cause, Err: &oci.Error{Message: "no"}, Request: launches("a1")[0], Offered: fourShapes})
		if marked := !c.View().Expires().IsZero(); marked != (r.scope != nil) || !strings.Contains(reason.Message, "no") {
			t.Errorf("%s: marked is %t, and the reason is %v", cause, marked, reason)
		}
		for _, answer := range r.answers {
			if got := CauseOf(answer); got != cause {
				t.Errorf("%s is listed under both %s and %s", answer, cause, got)
			}
		}
	}
}

func TestANodeClassIsBlamedOnlyWhenNothingNarrowerExplainsItsFailures(t *testing.T) {
	tiny := Offered{ClassZones: 1, Limits: map[string][]string{"a": nil}}
	for name, c := range map[string]struct {
		cause          Cause
		worked, failed string
		offered        Offered
		want           bool
	}{
		"one shape everywhere":           {NotJoining, "", "a1 a2 a3", fourShapes, false},
		"every shape in one zone":        {NotJoining, "", "a1 b1 c1 d1", fourShapes, false},
		"two shapes":                     {NotJoining, "", "a1 b2", fourShapes, false},
		"three shapes in two zones":      {NotJoining, "", "a1s b2s c1s", fourShapes, true},
		"beside a shape that works":      {NotJoining, "d1", "a1 b2 c1", fourShapes, false},
		"beside a zone that works":       {NotJoining, "a3", "a1 b2 c1", fourShapes, false},
		"and all that used to work":      {NotJoining, "a1 b2", "a1 b2 c1", fourShapes, true},
		"all that the NodeClass has":     {NotJoining, "", "a1", tiny, true},
		"rejections of spot alone":       {LaunchRejected, "", "a1s b2s c1s", fourShapes, false},
		"rejections of on-demand":        {LaunchRejected, "", "a1 b2 c1", fourShapes, true},
		"rejections beside a good shape": {LaunchRejected, "d1", "a1 b2 c1", fourShapes, false},
	} {
		cache, clk := newTestCache()
		for _, r := range launches(c.worked) {
			cache.Succeeded(r, clk.Now())
		}
		clk.Step(time.Minute)
		for _, r := range launches(c.failed) {
			cache.Report(Failure{Cause: c.cause, Err: errors.New("no"), Request: r, Offered: c.offered})
		}
		_, widened := cache.Widen(class, c.cause, c.offered)
		if _, blocked := cache.View().ResourceObstacle(class); widened != c.want || blocked != c.want {
			t.Errorf("%s: widened is %t and blocked is %t", name, widened, blocked)
		}
	}
}

func TestOldAndDisprovedFailuresAreNoEvidence(t *testing.T) {
	for _, disproved := range []bool{false, true} {
		cache, clk := newTestCache()
		for i, r := range launches("a1 b2 c1") {
			cache.Report(Failure{Cause: NotJoining, Err: errors.New("no"), Request: r})
			if clk.Step(time.Minute); i == 0 && disproved {
				cache.Succeeded(r, clk.Now())
			} else if i == 0 {
				clk.Step(2 * time.Hour)
			}
			if i == 0 && cache.View().DidNotJoin(class, r.Key) {
				t.Errorf("disproved is %t, and the pool is still in doubt", disproved)
			}
		}
		if _, widened := cache.Widen(class, NotJoining, fourShapes); widened {
			t.Errorf("disproved is %t, and the NodeClass was blamed", disproved)
		}
	}
}
