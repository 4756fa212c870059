// Package loop runs the provider's periodic and parallel work. A panic in that work becomes an error: its cause is
// usually in a stored object, so a restart of the process would only meet it again.
package loop

import (
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

const (
	// repeatErrorAfter keeps an error that does not change from filling the log.
	repeatErrorAfter = time.Minute
	workers          = 50
)

// Add runs work again and again once the manager leads, with a fixed pause. Unlike a reconciler it does not back off
// after an error: these loops find dead instances, and must be prompt again as soon as OCI is.
func Add(m manager.Manager, name string, pause time.Duration, work func(context.Context) error) error {
	return m.Add(manager.RunnableFunc(func(ctx context.Context) error {
		logger := m.GetLogger().WithValues("controller", name)
		var logged string
		var at time.Time
		wait.UntilWithContext(log.IntoContext(ctx, logger), func(ctx context.Context) {
			err := recovering(func() error { return work(ctx) })
			if err != nil && ctx.Err() == nil && (err.Error() != logged || time.Since(at) > repeatErrorAfter) {
				logger.Error(nil, withAdvice(err))
				logged, at = err.Error(), time.Now()
			}
		}, pause)
		return nil
	}))
}

// withAdvice adds what to do about an error that knows it, as those of OCI do.
func withAdvice(err error) string {
	var advisable interface{ Advice() string }
	if errors.As(err, &advisable) {
		return err.Error() + advisable.Advice()
	}
	return err.Error()
}

// InParallel makes one call for each item, each with its own time limit, and returns the errors in the items' order.
func InParallel[T any](ctx context.Context, limit time.Duration, items []T, call func(context.Context, T) error) []error {
	errs := make([]error, len(items))
	// The queue would skip the remaining items once ctx has ended, which would look like their success.
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), workers, len(items), func(i int) {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		errs[i] = recovering(func() error { return call(ctx, items[i]) })
	})
	return errs
}

func recovering(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("recovered from a panic, which is a bug to report: %v, in %s", cause, callers())
		}
	}()
	return call()
}

// callers names the lines that led to a panic. Unlike a stack trace it has no addresses, so a panic that recurs gives
// the same error and is not logged each time.
func callers() string {
	const framesOfRecovery = 3
	var lines []string
	for skip := framesOfRecovery; len(lines) < 8; skip++ {
		_, file, line, ok := runtime.Caller(skip)
		if !ok {
			break
		}
		lines = append(lines, fmt.Sprintf("%s:%d", path.Join(path.Base(path.Dir(file)), path.Base(file)), line))
	}
	return strings.Join(lines, " < ")
}
