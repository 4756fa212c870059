// Package periodic runs work on the leader again and again, with a fixed pause.
package periodic

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// repeatErrorAfter keeps an error that does not change from filling the log.
const repeatErrorAfter = time.Minute

// Add runs work once the manager leads. Unlike a reconciler it does not back off after an error: these loops find
// dead instances, and must be prompt again as soon as OCI is.
func Add(m manager.Manager, name string, pause time.Duration, work func(context.Context) error) error {
	return m.Add(manager.RunnableFunc(func(ctx context.Context) error {
		logger := m.GetLogger().WithValues("controller", name)
		var logged string
		var at time.Time
		wait.UntilWithContext(log.IntoContext(ctx, logger), func(ctx context.Context) {
			if err := work(ctx); err != nil && ctx.Err() == nil && (err.Error() != logged || time.Since(at) > repeatErrorAfter) {
				logger.Error(nil, oci.Explain(err))
				logged, at = err.Error(), time.Now()
			}
		}, pause)
		return nil
	}))
}
