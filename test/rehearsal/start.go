package rehearsal

import (
	"context"
	"time"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

// Start does what comes before a rehearsal's event: it applies the manifests, and waits until every replica serves and
// any standby nodes are stopped. It returns notes on what was skipped or assumed.
func Start(ctx context.Context, l *lab.Lab, manifests Manifests, timeout time.Duration, progress func(line string)) (notes []string, err error) {
	r := &run{lab: l, plan: Plan{Manifests: manifests, Timeout: timeout}, progress: progress}
	if r.replicas, err = manifests.Workloads(); err != nil {
		return nil, err
	}
	workloads, others := manifests.splitWorkloads()
	if err := r.prepare(ctx, others); err != nil {
		return nil, err
	}
	// A controller that runs faster than real time would see the pods trickle in, and buy a few small nodes for each handful.
	l.StopControllers()
	progress("Starting the workloads")
	if err := r.apply(ctx, workloads); err != nil {
		return nil, err
	}
	if _, err := l.StartController(ctx); err != nil {
		return nil, err
	}
	if _, err := r.awaitServing(ctx); err != nil {
		return nil, err
	}
	err = r.awaitStandby(ctx)
	return r.notes, err
}
