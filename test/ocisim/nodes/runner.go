package nodes

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// KubeletLabel is "up" on a Node whose kubelet runs pods, and "down" otherwise. KWOK selects by it.
const KubeletLabel = "ocilab/kubelet"

const workers = 4

// Runner keeps a cluster's Nodes in step with a simulator's instances.
//
// It writes a Node's status only when the machine changes and sends no heartbeats, so it costs nothing
// while idle and leaves conditions that a test sets alone. The controller manager must therefore run
// with a node-monitor-grace-period longer than the cluster's life.
type Runner struct {
	sim     *ocisim.Sim
	kube    kubernetes.Interface
	dynamic dynamic.Interface
	log     *slog.Logger
	nodes   cache.Store
	queue   workqueue.TypedRateLimitingInterface[string]
	// machines maps OCIDs to *machine. The queue gives each to one worker at a time.
	machines sync.Map
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

// Start begins to register Nodes. A VCN-native cluster needs [InstallCRD] first. The caller must Stop the runner.
func Start(sim *ocisim.Sim, config *rest.Config, log *slog.Logger) (*Runner, error) {
	kube, kubeErr := kubernetes.NewForConfig(config)
	dyn, dynErr := dynamic.NewForConfig(config)
	if err := errors.Join(kubeErr, dynErr); err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &Runner{
		sim: sim, kube: kube, dynamic: dyn, log: log, cancel: cancel,
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](10*time.Millisecond, 5*time.Second)),
	}
	var informer cache.Controller
	r.nodes, informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(kube.CoreV1().RESTClient(), "nodes", "", selectOurs),
		ObjectType:    &corev1.Node{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: r.nodeChanged, UpdateFunc: func(_, node any) { r.nodeChanged(node) }},
	})
	r.running.Go(func() { informer.RunWithContext(ctx) })
	for range workers {
		r.running.Go(func() { r.work(ctx) })
	}
	sim.Watch(r.queue.Add)
	for _, in := range sim.State().Live() {
		r.queue.Add(in.ID)
	}
	return r, nil
}

// Stop ends the runner and leaves the Nodes as they are.
func (r *Runner) Stop() {
	r.cancel()
	r.queue.ShutDown()
	r.running.Wait()
}

func (r *Runner) nodeChanged(object any) {
	if node, isNode := object.(*corev1.Node); isNode && strings.HasPrefix(node.Spec.ProviderID, "ocid1.") {
		r.queue.Add(node.Spec.ProviderID)
	}
}

func (r *Runner) work(ctx context.Context) {
	for {
		id, stopped := r.queue.Get()
		if stopped {
			return
		}
		if err := r.sync(ctx, id); err == nil || ctx.Err() != nil {
			r.queue.Forget(id)
		} else {
			if !apierrors.IsConflict(err) {
				r.log.Error("syncing a node", "instance", id, "error", err)
			}
			r.queue.AddRateLimited(id)
		}
		r.queue.Done(id)
	}
}

func (r *Runner) sync(ctx context.Context, id string) error {
	g, found := r.sim.Guest(id)
	if !found {
		return nil
	}
	stored, _ := r.machines.LoadOrStore(id, &machine{})
	m, _ := stored.(*machine)
	if err := r.kubelet(ctx, g, m); err != nil {
		return err
	}
	return r.cloudController(ctx, g)
}
