package coreadapter

import (
	"context"
	"fmt"
	"slices"

	"github.com/awslabs/operatorpkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	nodeclaimdisruption "sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
)

type contextEdit = func(context.Context) context.Context

// WithContext returns the controller with its context edited. Core's scheduler reads its default spread constraints
// from the context, and the manager makes a new context for each controller from the command line.
func WithContext(c controller.Controller, edit func(context.Context) context.Context) controller.Controller {
	return editingController{c, edit}
}

// AskedByOverlays reports whether the context is that of core's controller which works out NodeOverlays.
func AskedByOverlays(ctx context.Context) bool {
	return injection.GetControllerName(ctx) == new(nodeoverlay.Controller).Name()
}

// AskedByDriftCheck reports whether the context is that of core's controller which marks claims as drifted.
func AskedByDriftCheck(ctx context.Context) bool {
	return injection.GetControllerName(ctx) == new(nodeclaimdisruption.Controller).Name()
}

// AskedByScheduler reports whether the context is one in which core's scheduler runs: that of the provisioner, of the
// disruption loop or of a [Simulator].
func AskedByScheduler(ctx context.Context) bool {
	return slices.Contains([]string{new(provisioning.Provisioner).Name(), new(disruption.Controller).Name(), simulatorName}, injection.GetControllerName(ctx))
}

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
