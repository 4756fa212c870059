package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/rehearsal"
)

// rehearsalUpdate is one message of the daemon's answer: any number with Progress, and then one with Report or Error.
type rehearsalUpdate struct {
	Progress string            `json:",omitempty"`
	Report   *rehearsal.Report `json:",omitempty"`
	Error    string            `json:",omitempty"`
}

// rehearsalHandler runs rehearsals in the daemon, because only that process can see the simulator's instances from
// one moment to the next. A rehearsal ends early if the command that asked for it has gone.
func rehearsalHandler(l *lab.Lab) http.HandlerFunc {
	var rehearsing sync.Mutex
	// The lab is free again before the last message is sent, because a script may start the next rehearsal at once.
	runAlone := func(ctx context.Context, plan rehearsal.Plan, progress func(line string)) (rehearsal.Report, error) {
		if !rehearsing.TryLock() {
			return rehearsal.Report{}, errors.New("another rehearsal is running in this lab: wait for it, or choose another --dir")
		}
		defer rehearsing.Unlock()
		return rehearsal.Run(ctx, l, plan, progress)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		var plan rehearsal.Plan
		if err := json.NewDecoder(r.Body).Decode(&plan); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		send := func(update rehearsalUpdate) {
			// A failed write means that the command has gone, which also cancels the request's context.
			_, _ = json.NewEncoder(w).Encode(update), http.NewResponseController(w).Flush()
		}
		report, err := runAlone(r.Context(), plan, func(line string) { send(rehearsalUpdate{Progress: line}) })
		switch {
		case r.Context().Err() != nil:
			send(rehearsalUpdate{Error: "the lab was stopped during the rehearsal"})
		case err != nil:
			send(rehearsalUpdate{Error: err.Error()})
		default:
			send(rehearsalUpdate{Report: &report})
		}
	}
}

func (f *folder) rehearseInDaemon(ctx context.Context, plan rehearsal.Plan, progress func(line string)) (rehearsal.Report, error) {
	answer, err := f.send(ctx, "rehearse", plan)
	if err != nil {
		return rehearsal.Report{}, err
	}
	defer func() { _ = answer.Close() }()
	for decoder := json.NewDecoder(answer); ; {
		var update rehearsalUpdate
		switch err := decoder.Decode(&update); {
		case err != nil:
			return rehearsal.Report{}, fmt.Errorf("the lab in %s stopped answering: %w", f.dir, err)
		case update.Error != "":
			return rehearsal.Report{}, errors.New(update.Error)
		case update.Report != nil:
			return *update.Report, nil
		}
		progress(update.Progress)
	}
}
