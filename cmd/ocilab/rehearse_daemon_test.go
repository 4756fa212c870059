package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// eagerCommand acts on each message as soon as the daemon flushes it, before the handler goes on.
type eagerCommand struct {
	*httptest.ResponseRecorder
	onMessage func()
}

func (c eagerCommand) Flush() { c.onMessage() }

func TestLabIsFreeOnceARehearsalHasAnswered(t *testing.T) {
	// An empty plan is refused before the lab is used, so that refusal is the only message.
	handler := rehearsalHandler(nil)
	rehearse := func(w http.ResponseWriter) {
		handler(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/rehearse", strings.NewReader("{}")))
	}
	next := httptest.NewRecorder()
	rehearse(eagerCommand{httptest.NewRecorder(), func() { rehearse(next) }})
	if got := next.Body.String(); !strings.Contains(got, "no workload") {
		t.Errorf("want the next rehearsal to start and find no workload, got %q", got)
	}
}
