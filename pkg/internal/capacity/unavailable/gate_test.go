package unavailable

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
)

// queue sends waiters of the given sizes to a gate, and collects those that get in.
type queue struct {
	admitted chan admission
}

type admission struct {
	ocpus  int
	permit *Permit
}

func enqueue(ctx context.Context, g *Gate, key Key, ocpus ...int) queue {
	q := queue{make(chan admission, len(ocpus))}
	for _, n := range ocpus {
		go func() {
			if permit, err := g.Enter(ctx, key, Size{OCPUs: n}); err == nil {
				q.admitted <- admission{n, permit}
			}
		}()
		synctest.Wait()
	}
	return q
}

func (q queue) inside(t *testing.T, want int) []admission {
	t.Helper()
	synctest.Wait()
	var all []admission
	for len(q.admitted) > 0 {
		all = append(all, <-q.admitted)
	}
	if len(all) != want {
		t.Fatalf("%d got in, want %d", len(all), want)
	}
	return all
}

func TestGateProbesOneAtATimeSmallestFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Gate
		q := enqueue(t.Context(), &g, poolA, 32, 64, 2, 8)
		enqueue(t.Context(), &g, poolB, 1).inside(t, 1)
		var order []int
		for range 4 {
			probe := q.inside(t, 1)[0]
			order = append(order, probe.ocpus)
			probe.permit.Refused()
			probe.permit.Accepted()
		}
		if !slices.Equal(order, []int{32, 2, 8, 64}) {
			t.Errorf("the order was %v", order)
		}
	})
}

func TestGateWidensAfterASuccessAndNarrowsAfterAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Gate
		ctx, cancel := context.WithCancel(t.Context())
		q := enqueue(ctx, &g, poolA, slices.Repeat([]int{1}, 20)...)
		q.inside(t, 1)[0].permit.Accepted()
		for _, a := range q.inside(t, 8) {
			a.permit.Refused()
		}
		last := q.inside(t, 1)[0]
		cancel()
		synctest.Wait()
		last.permit.Accepted()
		enqueue(t.Context(), &g, poolA, 1, 1).inside(t, 1)
	})
}
