package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const leaseName = "karpenter-leader-election"

// Controller is one replica of the controller.
type Controller struct {
	// MetricsURL and HealthURL are the bases of its two HTTP servers.
	MetricsURL, HealthURL string

	process *process
	ports   ports
	// elects is false if leader election is switched off.
	elects bool
}

// StartController starts the only replica, and waits until it is ready and leads. It does not wait out the
// lease of an earlier one. A controller that exits instead gives an [*ExitError] with its message.
func (l *Lab) StartController(ctx context.Context) (*Controller, error) {
	if l.Controller() != nil {
		return nil, errors.New("a controller is running: use RestartController or StartReplica")
	}
	leases := l.Kube.CoordinationV1().Leases(Namespace)
	if err := client.IgnoreNotFound(leases.Delete(ctx, leaseName, metav1.DeleteOptions{})); err != nil {
		return nil, fmt.Errorf("deleting the old lease: %w", err)
	}
	c, err := l.StartReplica(ctx)
	if err != nil || !c.elects {
		return c, err
	}
	// The lease comes into being with its first holder.
	return c, c.process.waitUntil(ctx, func(ctx context.Context) error {
		_, err := leases.Get(ctx, leaseName, metav1.GetOptions{})
		return err
	})
}

// StartReplica starts one more replica and waits until it is ready. It leaves the lease alone,
// so killing the leader afterwards gives a true hand-over.
func (l *Lab) StartReplica(ctx context.Context) (_ *Controller, err error) {
	binary := l.config.Controller
	if binary == "" {
		if binary, err = buildControllerOnce(); err != nil {
			return nil, err
		}
	}
	c, err := l.spawnController(ctx, binary)
	if err != nil {
		return nil, err
	}
	if err := c.process.waitUntil(ctx, func(ctx context.Context) error { return fetch(ctx, c.HealthURL+"/readyz", io.Discard) }); err != nil {
		c.Kill()
		return nil, err
	}
	return c, nil
}

func (l *Lab) spawnController(ctx context.Context, binary string) (*Controller, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	container, err := l.prepareContainer(ctx, Release+"-"+strconv.Itoa(len(l.controllers)))
	if err != nil {
		return nil, err
	}
	c := &Controller{}
	metricsPort, metricsErr := c.ports.take()
	healthPort, healthErr := c.ports.take()
	if err := errors.Join(metricsErr, healthErr); err != nil {
		c.ports.release()
		return nil, err
	}
	c.MetricsURL, c.HealthURL = "http://"+loopback(metricsPort), "http://"+loopback(healthPort)
	container.env["METRICS_PORT"], container.env["HEALTH_PROBE_PORT"] = strconv.Itoa(metricsPort), strconv.Itoa(healthPort)
	// Whatever the auth mode, the SDK must not dial this machine's metadata service or Oracle.
	container.env["OCI_METADATA_BASE_URL"], container.env["OCI_SDK_AUTH_CLIENT_REGION_URL"] = l.Sim.URL+"/opc/v2", l.Sim.URL
	var env []string
	for name, value := range container.env {
		env = append(env, name+"="+value)
	}
	env = append(env, l.config.Env...)
	c.elects = !slices.Contains(env, "DISABLE_LEADER_ELECTION=true")
	if c.process, err = startProcess(l.logPath("controller"), env, binary, container.args...); err != nil {
		c.ports.release()
		return nil, err
	}
	l.controllers = append(l.controllers, c)
	return c, nil
}

// RestartController kills every replica with SIGKILL and starts one.
func (l *Lab) RestartController(ctx context.Context) (*Controller, error) {
	l.StopControllers()
	return l.StartController(ctx)
}

// StopControllers kills every replica with SIGKILL.
func (l *Lab) StopControllers() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.controllers {
		c.Kill()
	}
	l.controllers = nil
}

// Controller returns the oldest replica that still runs, or nil.
func (l *Lab) Controller() *Controller {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.controllers, (*Controller).Running); i >= 0 {
		return l.controllers[i]
	}
	return nil
}

// ControllerLog returns what all replicas have printed since the lab was started or reset.
func (l *Lab) ControllerLog() string { return readFrom(l.logPath("controller"), 0) }

// Log returns the controller log from this replica's start on. Replicas share one log.
func (c *Controller) Log() string { return c.process.output() }

// PID returns the process ID.
func (c *Controller) PID() int { return c.process.cmd.Process.Pid }

// Running reports whether the process still runs.
func (c *Controller) Running() bool { return !c.process.exited() }

// Kill ends the replica with SIGKILL.
func (c *Controller) Kill() {
	c.process.kill()
	c.ports.release()
}

// Terminate sends SIGTERM, as a kubelet would, and waits for the replica to end.
func (c *Controller) Terminate(ctx context.Context) error {
	defer c.Kill()
	if err := c.process.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-c.process.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Healthy returns nil if the liveness probe passes.
func (c *Controller) Healthy(ctx context.Context) error {
	return fetch(ctx, c.HealthURL+"/healthz", io.Discard)
}

// Leads reports whether the replica holds the lease.
func (c *Controller) Leads(ctx context.Context) bool {
	metrics, err := c.Metrics(ctx)
	return err == nil && metrics.Sum("leader_election_master_status") > 0
}
