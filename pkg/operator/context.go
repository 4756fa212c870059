package operator

import (
	"context"
	"fmt"

	"github.com/awslabs/operatorpkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Core's scheduler reads its default spread constraints from the context, and the manager makes a new context for
// each controller from the command line. These wrappers edit that context, and so spare the provider from changing
// core's global list of options.

type contextEdit func(context.Context) context.Context

// editingController runs a controller with an edited context.
type editingController struct {
	controller.Controller
	edit contextEdit
}

func (c editingController) Register(ctx context.Context, m manager.Manager) error {
	if err := c.Controller.Register(c.edit(ctx), editingManager{m, c.edit}); err != nil {
		return fmt.Errorf("registering %T: %w", c.Controller, err)
	}
	return nil
}

type editingManager struct {
	manager.Manager
	edit contextEdit
}

func (m editingManager) Add(r manager.Runnable) error {
	return m.Manager.Add(editingRunnable{r, m.edit})
}

// editingRunnable passes on the optional methods by which the manager decides when to start a Runnable.
type editingRunnable struct {
	manager.Runnable
	edit contextEdit
}

func (r editingRunnable) Start(ctx context.Context) error { return r.Runnable.Start(r.edit(ctx)) }

func (r editingRunnable) NeedLeaderElection() bool {
	elected, ok := r.Runnable.(manager.LeaderElectionRunnable)
	return !ok || elected.NeedLeaderElection()
}

func (r editingRunnable) Warmup(ctx context.Context) error {
	if w, ok := r.Runnable.(interface{ Warmup(context.Context) error }); ok {
		return w.Warmup(r.edit(ctx))
	}
	return nil
}
