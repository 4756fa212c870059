package notice

import (
	"strings"
	"testing"
	"time"
)

const sampleEvent = `{"eventType":"com.oraclecloud.computeapi.InstancePreemptionAction","eventTime":"2026-03-01T12:00:00.123Z","data":{"resourceId":"ocid1.instance.oc1.phx.a"}}`

func TestAPreemptionEndsTwoMinutesAfterItWasSent(t *testing.T) {
	sent := time.Date(2026, 3, 1, 12, 0, 0, 123e6, time.UTC)
	for name, c := range map[string]struct {
		message   string
		now, want time.Time
	}{
		"delayed":            {sampleEvent, sent.Add(time.Minute), sent.Add(2 * time.Minute)},
		"from a fast clock":  {sampleEvent, sent.Add(-time.Hour), sent.Add(-58 * time.Minute)},
		"with a broken time": {strings.Replace(sampleEvent, "2026", "soon", 1), sent.Add(time.Hour), sent.Add(62 * time.Minute)},
	} {
		p, ok, err := ParsePreemption([]byte(c.message))
		if got := p.Deadline(c.now, 2*time.Minute); !ok || err != nil || !got.Equal(c.want) {
			t.Errorf("%s: got %v, %v, %v", name, got, ok, err)
		}
	}
}

func FuzzParsePreemption(f *testing.F) {
	for _, seed := range []string{sampleEvent, "null", `{"eventType":"other","data":[]}`, strings.Replace(sampleEvent, "ocid1.instance.", "ocid1.volume.", 1)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		p, ok, err := ParsePreemption(message)
		now := time.Now()
		if ok && (err != nil || !strings.HasPrefix(p.InstanceID, "ocid1.instance.") || p.Deadline(now, time.Minute).After(now.Add(time.Minute))) {
			t.Errorf("got %+v and %v", p, err)
		}
	})
}
