package oci

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/backoff"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
)

const (
	// readAttempts bounds the tries of a call that is safe to repeat.
	readAttempts = 4
	// maxPages stops a list if the server keeps returning a next page.
	maxPages = 10_000
)

// limiter spaces calls out, and is told how each one was answered.
type limiter interface {
	wait(context.Context) error
	throttled(sent time.Time)
	answered()
}

// once makes one call. If it was never sent, the error's class is Throttled.
func once[Req, Resp any](ctx context.Context, c *Client, l limiter, sdk func(context.Context, Req) (Resp, error), req Req) (Resp, error) {
	var none Resp
	// The SDK names the type of each request after its operation.
	op := strings.TrimSuffix(reflect.TypeFor[Req]().Name(), "Request")
	queued := time.Now()
	err := l.wait(ctx)
	metrics.APIWait.WithLabelValues(op).Add(time.Since(queued).Seconds())
	if err != nil {
		return none, &Error{Op: op, Class: Throttled, Message: "no time left to wait for the rate limit", cause: err}
	}

	sent := time.Now()
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	type result struct {
		resp Resp
		err  error
	}
	// The SDK has a data race when its context is cancelled, and ignores the context while it renews a token. So it
	// runs in a goroutine with a context that is never cancelled. The real context travels as a value, and cancellable
	// attaches it to the HTTP request.
	done := make(chan result, 1)
	go func() {
		// The SDK calls a distribution's own credentials here, where a panic would end the process.
		defer func() {
			if cause := recover(); cause != nil {
				done <- result{err: fmt.Errorf("the call panicked: %v", cause)}
			}
		}()
		resp, err := sdk(context.WithValue(context.WithoutCancel(ctx), realContext{}, ctx), req)
		done <- result{resp, err}
	}()
	var r result
	select {
	case r = <-done:
	case <-ctx.Done():
		r.err = ctx.Err()
	}

	if r.err == nil {
		l.answered()
		metrics.APICalls.WithLabelValues(op, "ok").Inc()
		return r.resp, nil
	}
	failure := wrap(op, r.err)
	outcome := "refused"
	switch failure.Class {
	case Throttled:
		l.throttled(sent)
		outcome = "throttled"
	case Uncertain:
		outcome = "failed"
	default:
		l.answered()
	}
	metrics.APICalls.WithLabelValues(op, outcome).Inc()
	return none, failure
}

// call makes a call that is safe to repeat, and retries it a few times after a transient failure.
func call[Req, Resp any](ctx context.Context, c *Client, sdk func(context.Context, Req) (Resp, error), req Req) (Resp, error) {
	return callLimited(ctx, c, c.others, sdk, req)
}

func callLimited[Req, Resp any](ctx context.Context, c *Client, l limiter, sdk func(context.Context, Req) (Resp, error), req Req) (Resp, error) {
	for attempt := 1; ; attempt++ {
		resp, err := once(ctx, c, l, sdk, req)
		if err == nil || !IsTransient(err) || attempt == readAttempts || !Pause(ctx, attempt) {
			return resp, err
		}
	}
}

// list gathers every page, or fails: it never returns part of a list.
func list[Item any](page func(token *string) (items []Item, next *string, err error)) ([]Item, error) {
	var all []Item
	var token *string
	for range maxPages {
		items, next, err := page(token)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		if next == nil || *next == "" {
			return all, nil
		}
		token = next
	}
	return nil, fmt.Errorf("the list has more than %d pages", maxPages)
}

// Pause waits before the try that follows the given one, for longer each time. It reports false if ctx ended first.
func Pause(ctx context.Context, attempt int) bool {
	select {
	case <-time.After(wait.Jitter(backoff.After(attempt+1, 100*time.Millisecond, 3200*time.Millisecond), 0.5)):
		return true
	case <-ctx.Done():
		return false
	}
}

type realContext struct{}

type cancellable struct{ next common.HTTPRequestDispatcher }

func (d cancellable) Do(req *http.Request) (*http.Response, error) {
	if ctx, ok := req.Context().Value(realContext{}).(context.Context); ok {
		req = req.WithContext(ctx)
	}
	return d.next.Do(req)
}
