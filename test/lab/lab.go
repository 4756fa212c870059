// Package lab runs the provider on one machine: a real Kubernetes control plane, the real chart and the
// real controller, against the simulated cloud of package ocisim. KWOK runs the pods.
//
// Use [Start] for one lab, and a [Pool] for a suite of tests.
package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/test/csi"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

// Namespace is where the chart is installed, and Release the name of the release, its Deployment and its ServiceAccount.
const (
	Namespace = "kube-system"
	Release   = "karpenter"
)

// The pod annotations that the lab's kubelets obey. A value is a whole number with s, m or h, such as 30s.
const (
	// StartAfter makes a pod become Ready that long after it is scheduled.
	StartAfter = "ocilab/start-after"
	// RunFor makes a pod succeed that long after it started.
	RunFor = "ocilab/run-for"
	// StopAfter makes a deleted pod take that long to stop, after any preStop hook that sleeps and within its grace period.
	StopAfter = "ocilab/stop-after"
)

// Starting reports whether the pod has a node and is waiting out its [StartAfter].
func Starting(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == "ocilab/Starting" && c.Status == corev1.ConditionTrue
	})
}

// Config describes a lab. The zero value is usable.
type Config struct {
	// ADs is the number of availability domains, 1 or 3. The default is 3.
	ADs int
	// CNI defaults to flannel.
	CNI       ocisim.CNI
	DualStack bool
	// Boot is the time from a launch until the node joins.
	Boot time.Duration
	// Start is the same for the start of a stopped instance. The default is a third of Boot.
	Start time.Duration
	// Shapes replaces the simulator's catalog.
	Shapes     []ocisim.Shape
	Behaviours ocisim.Behaviours
	// Prepare changes the simulator before the controller first sees it.
	Prepare func(*ocisim.Sim) `json:"-"`

	// Set holds chart values as Helm's --set takes them.
	Set []string
	// Chart is a chart folder or a packaged chart. The default is the checkout's.
	Chart string
	// Controller is the controller binary. The default is built from the checkout.
	Controller string
	// Env holds further NAME=value pairs for the controller, which win over the Deployment's.
	Env []string
	// NoController installs the chart and starts no controller. See [Lab.StartController].
	NoController bool

	// Progress receives a line for each slow step of the start.
	Progress io.Writer `json:"-"`
}

// Lab is a running lab.
type Lab struct {
	// Dir holds kubeconfig, env, bin/kubectl and logs.
	Dir string
	// Sim is the cloud. Its ConfigFile is set.
	Sim *ocisim.Sim
	// REST, Client and Kube are the administrator's, without a rate limit or a cache. Client uses
	// client-go's global scheme, where Karpenter's API packages register their types when imported.
	REST   *rest.Config
	Client client.Client
	Kube   kubernetes.Interface

	config   Config
	tools    tools
	ports    ports
	ca       []byte
	version  string
	simAddr  string
	plane    []*process
	kwok     *process
	runner   *nodes.Runner
	nodeLog  *os.File
	baseline map[types.UID]bool
	// stopVolumes ends the block volume driver, or is nil.
	stopVolumes func()
	// installed is the Helm command line of the present release, or nil.
	installed []string
	// disabledControllers are left out of managedControllers.
	disabledControllers []string

	mu          sync.Mutex
	controllers []*Controller
}

// Start runs a lab in dir, and returns when the controller is ready. The context bounds the start only.
// The lab's processes end with Stop or, on Linux, with this process.
func Start(ctx context.Context, dir string, config Config) (_ *Lab, err error) {
	l := &Lab{config: config}
	if l.Dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.Stop()
		}
	}()
	if err := l.startCluster(ctx); err != nil {
		return nil, err
	}
	return l, l.startDefaultController(ctx)
}

func (l *Lab) startCluster(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		l.prepareDir, l.findTools, l.startAPIServer, l.recordBaseline, l.startCloud, l.installChart, l.startControllers, l.writeUserFiles,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) startDefaultController(ctx context.Context) error {
	if l.config.NoController {
		return nil
	}
	l.progress("Starting the controller")
	_, err := l.StartController(ctx)
	return err
}

// Reset gives the lab a new configuration, an empty cluster, a new simulator and a new controller.
// It runs Helm only if the chart or its values differ, so it does not undo edits to the chart's objects.
func (l *Lab) Reset(ctx context.Context, config Config) error {
	if err := l.resetCluster(ctx, config); err != nil {
		return err
	}
	return l.startDefaultController(ctx)
}

func (l *Lab) resetCluster(ctx context.Context, config Config) error {
	l.quiesce()
	l.stopKWOK()
	l.config = config
	if err := errors.Join(os.RemoveAll(l.logPath("controller")), os.RemoveAll(l.logPath("nodes")), l.clearCluster(ctx)); err != nil {
		return err
	}
	if err := l.startKWOK(); err != nil {
		return err
	}
	if err := l.startCloud(ctx); err != nil {
		return err
	}
	return l.installChart(ctx)
}

// quiesce stops all that belongs to one use of the lab.
func (l *Lab) quiesce() {
	l.StopControllers()
	if l.stopVolumes != nil {
		l.stopVolumes()
		l.stopVolumes = nil
	}
	if l.runner != nil {
		l.runner.Stop()
		_ = l.nodeLog.Close() // Each line was written as it came.
		l.runner = nil
	}
	if l.Sim != nil {
		l.Sim.Close()
	}
}

// Stop ends every process of the lab and removes its data. The logs stay.
func (l *Lab) Stop() {
	l.quiesce()
	for _, p := range slices.Backward(l.plane) {
		p.kill()
	}
	if l.plane != nil {
		_ = os.RemoveAll(l.private()) // The next start in this folder tries again.
	}
	l.plane = nil
	l.ports.release()
}

// Boot returns the configured time from a launch until the node joins.
func (l *Lab) Boot() time.Duration { return l.config.Boot }

// Kubeconfig returns the path of the administrator's kubeconfig.
func (l *Lab) Kubeconfig() string { return filepath.Join(l.Dir, "kubeconfig") }

func (l *Lab) private(names ...string) string {
	return filepath.Join(append([]string{l.Dir, "run"}, names...)...)
}

func (l *Lab) logPath(name string) string { return filepath.Join(l.Dir, "logs", name+".log") }

func (l *Lab) progress(format string, args ...any) {
	if l.config.Progress != nil {
		_, _ = fmt.Fprintf(l.config.Progress, format+"\n", args...) // Progress is a courtesy.
	}
}

func (l *Lab) startCloud(ctx context.Context) (err error) {
	if l.simAddr == "" {
		// The address outlives each simulator, so that the chart's values stay the same.
		port, err := l.ports.take()
		if err != nil {
			return err
		}
		l.simAddr = loopback(port)
	}
	c := l.config
	if !slices.Contains([]ocisim.CNI{"", ocisim.Flannel, ocisim.VCNNative}, c.CNI) {
		return fmt.Errorf("unknown CNI %q: use %s or %s", c.CNI, ocisim.Flannel, ocisim.VCNNative)
	}
	earlier := l.Sim
	l.Sim, err = ocisim.New(ocisim.Options{
		Addr: l.simAddr, ADs: c.ADs, Boot: c.Boot, Start: c.Start, Shapes: c.Shapes, Behaviours: c.Behaviours,
		Cluster: ocisim.Cluster{Version: l.version, CNI: c.CNI, DualStack: c.DualStack, CA: l.ca},
	})
	if err != nil {
		return fmt.Errorf("starting the simulator: %w", err)
	}
	if earlier != nil {
		l.Sim.ContinueAddressesOf(earlier)
	}
	if l.Sim.ConfigFile, err = l.Sim.WriteConfig(l.private("oci")); err != nil {
		return err
	}
	if c.Prepare != nil {
		c.Prepare(l.Sim)
	}
	if err := l.createFixtures(ctx); err != nil {
		return err
	}
	if l.nodeLog, err = openLog(l.logPath("nodes")); err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(l.nodeLog, nil))
	if l.runner, err = nodes.Start(l.Sim, l.REST, log); err != nil {
		return err
	}
	// OCI's time to attach a volume is not known. As a share of the boot, it keeps pace with a lab of any speed.
	l.stopVolumes, err = csi.Start(ctx, l.Kube, c.Boot/8, log)
	return err
}
