package replay

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

// timelinePoints is how many samples a report keeps, whatever the scenario's length.
const timelinePoints = 360

// recorder keeps the scenario's clock, and measures the lab by it.
type recorder struct {
	lab      *lab.Lab
	scenario Scenario
	// allows says whether a NodePool may use a shape.
	allows            func(ocisim.Shape) bool
	cloudAtStart      ocisim.State
	controllerAtStart ControllerUse

	mu sync.Mutex
	// start is zero until the pods that already exist have been read.
	start       time.Time
	ledger      *ledger
	latest      Sample
	timeline    []Sample
	bill, floor float64
}

// record starts the clock, and watches the pods until the context ends.
func record(ctx context.Context, l *lab.Lab, plan *Plan) (_ *recorder, err error) {
	r := &recorder{lab: l, scenario: plan.Scenario, ledger: newLedger(plan.workloads, nodeStatesOf(l.Sim))}
	if r.allows, err = allowedShapes(ctx, l); err != nil {
		return nil, err
	}
	informer := coreinformers.NewPodInformer(l.Kube, metav1.NamespaceAll, 0, nil)
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { r.observe(pod, false) },
		UpdateFunc: r.observeUpdate,
		DeleteFunc: func(pod any) { r.observe(pod, true) },
	})
	if err != nil {
		return nil, fmt.Errorf("watching the pods: %w", err)
	}
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
		return nil, fmt.Errorf("reading the pods: %w", context.Cause(ctx))
	}
	r.controllerAtStart, err = controllerUse(ctx, l)
	defer r.lock()()
	r.start, r.cloudAtStart = time.Now(), l.Sim.State()
	return r, err
}

func allowedShapes(ctx context.Context, l *lab.Lab) (func(ocisim.Shape) bool, error) {
	var pools karpv1.NodePoolList
	if err := l.Client.List(ctx, &pools); err != nil {
		return nil, fmt.Errorf("listing NodePools: %w", err)
	}
	requirements := lo.Map(pools.Items, func(pool karpv1.NodePool, _ int) scheduling.Requirements {
		return scheduling.NewNodeSelectorRequirementsWithMinValues(pool.Spec.Template.Spec.Requirements...)
	})
	return func(shape ocisim.Shape) bool {
		return lo.SomeBy(requirements, func(r scheduling.Requirements) bool {
			return r.Get(v1alpha1.LabelInstanceShape).Has(shape.Name) && r.Get(corev1.LabelArchStable).Has(shape.Arch())
		})
	}, nil
}

func nodeStatesOf(sim *ocisim.Sim) nodeStates {
	state, due, doomed := sim.State(), sets.New[string](), sets.New[string]()
	for _, event := range state.Maintenance {
		if event.State == ocisim.MaintenanceScheduled || event.State == ocisim.MaintenanceStarted {
			due.Insert(event.InstanceID)
		}
	}
	// A node is named after its address, which a later instance may get again. The latest decides.
	for _, in := range state.Instances {
		if doomed.Delete(in.Node); !in.PreemptAt.IsZero() || due.Has(in.ID) || in.TerminatedBy == ocisim.ByMaintenance {
			doomed.Insert(in.Node)
		}
	}
	return nodeStates{serving.LiveNodes(sim), doomed}
}

func (r *recorder) lock() (unlock func()) {
	r.mu.Lock()
	return r.mu.Unlock
}

func (r *recorder) now() time.Duration {
	if r.start.IsZero() {
		return 0
	}
	return r.scenario.Speed.scenario(time.Since(r.start))
}

// observeUpdate allows for a watch that was dropped, after which a StatefulSet's new pod looks like the old one's update.
func (r *recorder) observeUpdate(before, after any) {
	if before.(*corev1.Pod).UID != after.(*corev1.Pod).UID {
		r.observe(before, true)
	}
	r.observe(after, false)
}

func (r *recorder) observe(object any, gone bool) {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	pod := object.(*corev1.Pod)
	defer r.lock()()
	// The last tick is too old to judge a pod on a node that has just booted, or one that is leaving its node.
	leaving := gone || pod.DeletionTimestamp != nil || pod.Annotations[v1alpha1.AnnotationReleased] != ""
	if node := pod.Spec.NodeName; node != "" && (leaving || !r.ledger.nodes.live.Has(node)) {
		r.ledger.nodes = nodeStatesOf(r.lab.Sim)
	}
	r.ledger.observe(r.now(), pod, gone)
}

// changed notes that the scenario changes something now, and goes on doing so for a while.
func (r *recorder) changed(lasts time.Duration) {
	defer r.lock()()
	r.ledger.changes = append(r.ledger.changes, span{r.now(), r.now() + lasts})
}

func (r *recorder) want(w *workload, replicas int) {
	r.changed(0)
	defer r.lock()()
	r.ledger.count(r.now(), r.ledger.accounts[w], replicas)
}

func (r *recorder) wanted(w *workload) int {
	defer r.lock()()
	return r.ledger.accounts[w].wanted
}

// measure bills the time since its last call, takes a sample, and returns the scenario's time.
func (r *recorder) measure() time.Duration {
	defer r.lock()()
	now := r.now()
	r.ledger.setNodes(now, nodeStatesOf(r.lab.Sim))
	hours := (now.Seconds() - r.latest.Seconds) / time.Hour.Seconds()
	r.bill, r.floor = r.bill+r.latest.HourlyCost*hours, r.floor+r.latest.HourlyFloor*hours
	r.latest = r.sample(now)
	if last := len(r.timeline) - 1; now >= r.scenario.Length/timelinePoints*time.Duration(last+1) {
		r.timeline = append(r.timeline, r.latest)
	} else {
		// A dip between two points must still show.
		r.timeline[last].Missing = max(r.timeline[last].Missing, r.latest.Missing)
	}
	return now
}

func (r *recorder) sample(now time.Duration) Sample {
	state, demand := r.lab.Sim.State(), r.ledger.demand()
	s := Sample{
		Seconds: now.Seconds(), Nodes: len(r.ledger.nodes.live), Pending: r.ledger.scheduling().StillPending, PodsMoved: len(r.ledger.moves.moves),
		HourlyCost:    lo.SumBy(state.Instances, func(in ocisim.Instance) float64 { return in.HourlyCost }),
		HourlyFloor:   r.lab.Sim.CheapestHourlyCost(demand.cores, demand.memoryGB, r.allows),
		NodesLaunched: len(state.Instances) - len(r.cloudAtStart.Instances), OCICalls: state.TotalCalls() - r.cloudAtStart.TotalCalls(),
	}
	for _, account := range r.ledger.accounts {
		s.Wanted, s.Serving, s.Missing = s.Wanted+account.wanted, s.Serving+min(account.serving, account.wanted), s.Missing+account.missing()
	}
	return s
}

func (r *recorder) status() string {
	defer r.lock()()
	s := r.latest
	return fmt.Sprintf("  %8s  %d/%d serving, %d nodes, $%.3f an hour (floor $%.3f), %d launched, %d pods moved",
		seconds(s.Seconds), s.Serving, s.Wanted, s.Nodes, s.HourlyCost, s.HourlyFloor, s.NodesLaunched, s.PodsMoved)
}
