package oci

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestALimitIsReadInFractionsAndAMissingFigureIsNotZero(t *testing.T) {
	s := against(ocisim.Start(t, ocisim.Options{}))
	for body, want := range map[string]*LimitUsage{
		`{"used": 4, "available": 0, "fractionalUsage": 3.5, "fractionalAvailability": 0.5}`: {Used: 3.5, Available: 0.5},
		`{"used": 4, "available": 2}`: {Used: 4, Available: 2},
		`{}`:                          nil,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
		t.Cleanup(server.Close)
		s.Endpoint = server.URL
		got, err := lo.Must(New(s, time.Minute)).LimitUsage(t.Context(), ocisim.CompartmentID, "standard-e4-core-count", "AD-1")
		if got != lo.FromPtr(want) || Is(err, NotFound) != (want == nil) {
			t.Errorf("%s gave %+v and %v", body, got, err)
		}
	}
}

func TestAThrottledReadOfALimitSlowsNoOtherCall(t *testing.T) {
	s := against(ocisim.Start(t, ocisim.Options{}))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }))
	t.Cleanup(server.Close)
	s.Endpoint = server.URL
	client := lo.Must(New(s, time.Minute))
	before := client.others.limiter.Limit()
	_, err := client.LimitUsage(t.Context(), ocisim.CompartmentID, "standard-e4-core-count", "AD-1")
	if after := client.others.limiter.Limit(); !Is(err, Throttled) || after != before {
		t.Errorf("after %v, the rate of other calls went from %v to %v", err, before, after)
	}
}
