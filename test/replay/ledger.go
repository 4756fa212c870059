package replay

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

// requests are what pods ask for.
type requests struct{ cores, memoryGB float64 }

func requestsOf(pod *corev1.Pod) requests {
	list := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	return requests{list.Cpu().AsApproximateFloat64(), list.Memory().AsApproximateFloat64() / (1 << 30)}
}

func (r requests) plus(other requests, times int) requests {
	return requests{r.cores + other.cores*float64(times), r.memoryGB + other.memoryGB*float64(times)}
}

// nodeStates has the names of the nodes whose instances are up, and of those that are preempted or due for maintenance.
type nodeStates struct{ live, doomed sets.Set[string] }

// account is what is known of one workload.
type account struct {
	availability
	pods map[types.UID]*corev1.Pod
}

// podEntry is what is known of one pod.
type podEntry struct {
	// workload is nil for a pod of none, such as a Job's.
	workload *workload
	owner    string
	created  time.Duration
	waiting  bool
}

// ledger follows the pods, apart from those of DaemonSets, which come with the nodes. Its times are scenario times.
type ledger struct {
	nodes    nodeStates
	accounts map[*workload]*account
	pods     map[types.UID]*podEntry
	// running has the requests of the pods that belong to no workload, while they run.
	running map[types.UID]requests
	moves   *moveLog
	// waits has the time that each pod waited for a node.
	waits []time.Duration
	// changes are what the scenario and the Jobs have done, in order.
	changes []span
}

func newLedger(workloads []*workload, nodes nodeStates) *ledger {
	l := &ledger{nodes: nodes, accounts: map[*workload]*account{}, pods: map[types.UID]*podEntry{}, running: map[types.UID]requests{}, moves: newMoveLog()}
	for _, w := range workloads {
		l.accounts[w] = &account{availability: availability{wanted: w.replicas}, pods: map[types.UID]*corev1.Pod{}}
	}
	return l
}

// observe takes each version of a pod. Gone says that it is the last.
func (l *ledger) observe(now time.Duration, pod *corev1.Pod, gone bool) {
	if lo.FromPtr(metav1.GetControllerOfNoCopy(pod)).Kind == "DaemonSet" {
		return
	}
	entry := l.entry(now, pod)
	if entry.waiting && pod.Spec.NodeName != "" {
		entry.waiting, l.waits = false, append(l.waits, now-entry.created)
	}
	l.moves.changed(now, entry.owner, pod, gone || pod.DeletionTimestamp != nil, l.nodes.doomed.Has(pod.Spec.NodeName))
	if gone {
		delete(l.pods, pod.UID)
	}
	account := l.accounts[entry.workload]
	if account == nil {
		l.observeOther(now, pod, gone)
		return
	}
	if account.pods[pod.UID] = pod; gone {
		delete(account.pods, pod.UID)
	}
	l.count(now, account, account.wanted)
}

func (l *ledger) observeOther(now time.Duration, pod *corev1.Pod, gone bool) {
	_, ran := l.running[pod.UID]
	switch runs := !gone && !finished(pod) && pod.Spec.NodeName != ""; {
	case runs && !ran:
		l.running[pod.UID], l.changes = requestsOf(pod), append(l.changes, span{now, now})
	case ran && !runs:
		delete(l.running, pod.UID)
		l.changes = append(l.changes, span{now, now})
	}
}

func (l *ledger) entry(now time.Duration, pod *corev1.Pod) *podEntry {
	if entry := l.pods[pod.UID]; entry != nil {
		return entry
	}
	entry := &podEntry{owner: string(lo.FromPtr(metav1.GetControllerOfNoCopy(pod)).UID), created: now, waiting: pod.Spec.NodeName == ""}
	if w, found := lo.FindKeyBy(l.accounts, func(w *workload, _ *account) bool { return w.Owns(pod) }); found {
		entry.workload, entry.owner = w, w.String()
	}
	l.pods[pod.UID] = entry
	l.moves.created(entry.owner, pod)
	return entry
}

func (l *ledger) count(now time.Duration, a *account, wanted int) {
	a.set(now, wanted, lo.CountBy(lo.Values(a.pods), func(pod *corev1.Pod) bool { return serving.Serves(pod, l.nodes.live) }))
}

// setNodes counts every workload again, since no pod changes when its instance dies.
func (l *ledger) setNodes(now time.Duration, nodes nodeStates) {
	l.nodes = nodes
	for _, account := range l.accounts {
		l.count(now, account, account.wanted)
	}
}

// demand is the requests of the wanted replicas, and of the other pods that run.
func (l *ledger) demand() (total requests) {
	for w, account := range l.accounts {
		total = total.plus(w.requests, account.wanted)
	}
	for _, r := range l.running {
		total = total.plus(r, 1)
	}
	return total
}

func (l *ledger) scheduling() Scheduling {
	waits := slices.Sorted(slices.Values(l.waits))
	s := Scheduling{Pods: len(waits), StillPending: lo.CountBy(lo.Values(l.pods), func(entry *podEntry) bool { return entry.waiting })}
	if last := len(waits) - 1; last >= 0 {
		s.MedianSeconds, s.P95Seconds, s.LongestSeconds = waits[last/2].Seconds(), waits[len(waits)*95/100].Seconds(), waits[last].Seconds()
	}
	return s
}
