package window

import (
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

func spec(schedule string, hours time.Duration, zone string) v1alpha1.DrainWindow {
	return v1alpha1.DrainWindow{Schedule: schedule, Duration: metav1.Duration{Duration: hours * time.Hour}, TimeZone: zone}
}

func utc(text string) time.Time { return lo.Must(time.Parse("2006-01-02 15:04", text)) }

// Berlin's summer time began on Sunday 29 March 2026 at 01:00 UTC, and ended on Sunday 25 October at 01:00 UTC.
func TestWindowIsOpenFromItsLocalStartForItsDuration(t *testing.T) {
	for name, c := range map[string]struct {
		spec          v1alpha1.DrainWindow
		opens, closes string
	}{
		"across midnight, into a day that is not listed": {spec("0 22 * * 1-5", 6, "Europe/Berlin"), "2026-01-09 21:00", "2026-01-10 03:00"},
		"the night on which summer time begins":          {spec("0 22 * * *", 6, "Europe/Berlin"), "2026-03-28 21:00", "2026-03-29 03:00"},
		"the night after":                                {spec("0 22 * * *", 6, "Europe/Berlin"), "2026-03-29 20:00", "2026-03-30 02:00"},
		"the night on which summer time ends":            {spec("0 22 * * *", 6, "Europe/Berlin"), "2026-10-24 20:00", "2026-10-25 02:00"},
		"a start that the clock shows twice":             {spec("30 2 * * *", 2, "Europe/Berlin"), "2026-10-25 00:30", "2026-10-25 03:30"},
		"no time zone":                                   {spec("@daily", 1, ""), "2026-07-01 00:00", "2026-07-01 01:00"},
		"stray spaces and capitals":                      {spec(" 0  22 * * Fri\r\n", 1, " Asia/Kolkata "), "2026-01-09 16:30", "2026-01-09 17:30"},
	} {
		set, opens, closes := lo.Must(Parse([]v1alpha1.DrainWindow{c.spec})), utc(c.opens), utc(c.closes)
		for now := opens.Add(-10 * time.Hour); now.Before(closes.Add(10 * time.Hour)); now = now.Add(30 * time.Second) {
			if want := !now.Before(opens) && now.Before(closes); set.Open(now) != want {
				t.Fatalf("%s: at %s, open should be %t", name, now, want)
			}
		}
		if next := set.Next(opens.Add(-time.Hour)); !next.Equal(opens) {
			t.Errorf("%s: the next window is at %s", name, next)
		}
	}
}

func TestStartThatSummerTimeSkipsOpensNoWindow(t *testing.T) {
	set := lo.Must(Parse([]v1alpha1.DrainWindow{spec("30 2 * * *", 2, "Europe/Berlin")}))
	if next := set.Next(utc("2026-03-28 12:00")); !next.Equal(utc("2026-03-30 00:30")) || set.Open(utc("2026-03-29 01:45")) {
		t.Errorf("the next window is at %s", next)
	}
}

func TestAnyOneWindowWillDo(t *testing.T) {
	set := lo.Must(Parse([]v1alpha1.DrainWindow{spec("0 22 * * *", 1, ""), spec("0 6 * * *", 1, "")}))
	if !set.Open(utc("2026-01-01 06:30")) || set.Open(utc("2026-01-01 05:00")) || !set.Next(utc("2026-01-01 05:00")).Equal(utc("2026-01-01 06:00")) {
		t.Error("the second window is disregarded")
	}
}

func TestMistakeIsNamedWithItsFix(t *testing.T) {
	for bad, want := range map[v1alpha1.DrainWindow]string{
		spec("0 25 * * *", 1, ""):              "five cron fields",
		spec("0 0 22 * * *", 1, ""):            "five cron fields",
		spec("", 1, ""):                        "five cron fields",
		spec("0 0 30 2 *", 1, ""):              "never comes",
		spec("@every 1h", 1, ""):               "no time of day",
		spec("TZ=UTC", 1, ""):                  "give that in timeZone",
		spec("CRON_TZ=UTC 0 22 * * *", 1, ""):  "give that in timeZone",
		spec("0 22 * * *", 0, ""):              "such as 6h",
		spec("0 22 * * *", 1, "Europe/Berlim"): "such as Europe/Berlin",
		spec("0 22 * * *", 1, "Local"):         "such as Europe/Berlin",
	} {
		_, err := Parse([]v1alpha1.DrainWindow{spec("@daily", 1, ""), bad})
		if err == nil || !strings.HasPrefix(err.Error(), "windows[1].") || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", bad, err, want)
		}
	}
}
