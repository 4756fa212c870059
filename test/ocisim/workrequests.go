package ocisim

import (
	"maps"
	"slices"
	"time"
)

type workRequest struct {
	id, operation, status string
	instance              *instance
	accepted, finished    time.Time
	errors                []object
}

func (s *Sim) newWorkRequest(operation string, in *instance) *workRequest {
	w := &workRequest{id: s.newID("coreservicesworkrequest"), operation: operation, status: "IN_PROGRESS", instance: in, accepted: time.Now()}
	s.workRequests[w.id] = w
	return w
}

func (w *workRequest) finish(status string) { w.status, w.finished = status, time.Now() }

func (w *workRequest) fail(r reply) {
	w.finish("FAILED")
	e, _ := r.body.(apiError)
	w.errors = []object{{"code": e.Code, "message": e.Message, "timestamp": stamp(w.finished)}}
}

func (w *workRequest) summary() object {
	percent := 100
	if w.finished.IsZero() {
		percent = 0
	}
	return object{
		"id": w.id, "operationType": w.operation, "status": w.status, "compartmentId": w.instance.CompartmentID,
		"percentComplete": percent, "timeAccepted": stamp(w.accepted), "timeStarted": stamp(w.accepted), "timeFinished": stamp(w.finished),
	}
}

func (s *Sim) getWorkRequest(c *call) reply {
	w := s.workRequests[c.id]
	if w == nil {
		return notFound()
	}
	action := "IN_PROGRESS"
	if w.status == "SUCCEEDED" {
		action = "CREATED"
	}
	o := w.summary()
	o["resources"] = []object{{"entityType": "instance", "actionType": action, "identifier": w.instance.ID, "entityUri": "/instances/" + w.instance.ID}}
	return ok(o)
}

func (s *Sim) listWorkRequests(c *call) reply {
	var items []object
	for _, id := range slices.Sorted(maps.Keys(s.workRequests)) {
		if w := s.workRequests[id]; c.wants("compartmentId", w.instance.CompartmentID) && c.wants("resourceId", w.instance.ID) {
			items = append(items, w.summary())
		}
	}
	return list(s, c, items)
}

func (s *Sim) listWorkRequestErrors(c *call) reply {
	w := s.workRequests[c.id]
	if w == nil {
		return notFound()
	}
	return page(s, c, w.errors)
}
