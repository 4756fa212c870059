package consolidate_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	disruptionutils "sigs.k8s.io/karpenter/pkg/utils/disruption"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/moves"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/disruptiontest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/wiring"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// world has core's provisioner and disruption loop, the Mover and the provider's launches. It stands in for the rest of
// Kubernetes: it makes the pods of ReplicaSets, schedules them as kube-scheduler would, and has nodes join and end.
type world struct {
	shapeLoop
	nodePool *karpv1.NodePool
	apps     []*app
	// ignoresTaints has the scheduler disregard PreferNoSchedule, and fill the fullest node.
	ignoresTaints bool
	// afterJoin and afterPass are called if they are set.
	afterJoin, afterPass func()
	made                 int
	// scheduled has, by name, every pod that was given a node.
	scheduled map[string]*corev1.Pod
	// launches counts the nodes that consolidation has bought.
	launches int
}

// app is a ReplicaSet.
type app struct {
	name, cpu, memory string
	replicas          int
	edit              func(*corev1.Pod)
	// moves counts its pods that the Mover has evicted, and repeated those that had been made by a move themselves.
	moves, repeated int
	// pods has whether each of its pods took the place of an evicted one, and owed the moves whose successors are yet to be made.
	pods map[string]bool
	owed []moves.Move
}

// newWorld has the NodePool of examples/spot-with-fallback.yaml.
func newWorld(t *testing.T, zones int, classFields ...string) *world {
	if testing.Short() {
		t.Skip("it is slow under the race detector")
	}
	w := &world{scheduled: map[string]*corev1.Pod{}, shapeLoop: newLoopOn(t, ocisim.Options{ADs: zones, Shapes: ocisim.DefaultShapes(e4, e5, e6)}, classFields...)}
	w.cloud.Chooser.UseSiblings(coreadapter.Siblings{Kube: w.Kube, Cluster: w.Deps.Cluster}.Hosts)
	w.Ctx, w.Clock.DuringSleep = spread.ByDefault(w.Ctx), w.runMover
	w.AddPool(disruptiontest.Node{Name: "default", EditPool: func(pool *karpv1.NodePool) {
		pool.Spec.Template.Spec.Requirements = []testbed.Requirement{
			testbed.In(karpv1.CapacityTypeLabelKey, spot, onDemand), {Key: v1alpha1.LabelInstanceOCPUs, Operator: corev1.NodeSelectorOpLt, Values: []string{"9"}},
		}
		pool.Spec.Disruption.ConsolidateAfter, pool.Spec.Disruption.Budgets[0].Nodes = karpv1.MustParseNillableDuration("10s"), "10%"
		w.cloud.Store(pool.DeepCopy())
		w.nodePool = pool
	}}, testbed.NodePool().Spec.Template.Spec.NodeClassRef)
	return w
}

func (w *world) editNodePool(edit func(*karpv1.NodePool)) {
	edit(w.nodePool)
	w.nodePool.Generation++
	lo.Must0(w.Kube.Update(w.Ctx, w.nodePool))
}

func (w *world) setBudget(nodes string) {
	w.editNodePool(func(pool *karpv1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = nodes })
}

// deploy makes the apps' pods, which stay pending until time passes.
func (w *world) deploy(apps ...*app) {
	for _, a := range apps {
		a.pods, a.moves, w.apps = map[string]bool{}, 0, append(w.apps, a)
		w.Create(&appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Name: a.name, Namespace: "default"},
			Spec:       appsv1.ReplicaSetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.name}}},
		})
		w.scale(a, a.replicas)
	}
}

// scale removes the youngest pods first.
func (w *world) scale(a *app, replicas int) {
	set := &appsv1.ReplicaSet{}
	lo.Must0(w.Kube.Get(w.Ctx, client.ObjectKey{Namespace: "default", Name: a.name}, set))
	a.replicas, set.Spec.Replicas = replicas, new(int32(replicas))
	lo.Must0(w.Kube.Update(w.Ctx, set))
	for _, pod := range lo.Drop(w.podsOf(a), replicas) {
		w.remove(a, pod)
	}
	w.makePods()
}

// rollOut replaces each pod in turn, the new one first.
func (w *world) rollOut(a *app) {
	for _, old := range w.podsOf(a) {
		w.scale(a, a.replicas+1)
		w.provision()
		w.remove(a, old)
		w.scale(a, a.replicas-1)
	}
}

func (w *world) remove(a *app, pod *corev1.Pod) {
	lo.Must0(w.Kube.Delete(w.Ctx, pod))
	delete(a.pods, pod.Name)
	w.Deps.Cluster.DeletePod(client.ObjectKeyFromObject(pod))
}

// pods are in the order in which they were made.
func (w *world) pods() []*corev1.Pod {
	var list corev1.PodList
	lo.Must0(w.Kube.List(w.Ctx, &list))
	return lo.ToSlicePtr(list.Items)
}

func (w *world) podsOf(a *app) []*corev1.Pod {
	return lo.Filter(w.pods(), func(pod *corev1.Pod, _ int) bool { return pod.Labels["app"] == a.name })
}

func (w *world) claims() []*karpv1.NodeClaim {
	var list karpv1.NodeClaimList
	lo.Must0(w.Kube.List(w.Ctx, &list))
	return lo.ToSlicePtr(list.Items)
}

func (w *world) nodes() []*corev1.Node {
	var list corev1.NodeList
	lo.Must0(w.Kube.List(w.Ctx, &list))
	return lo.ToSlicePtr(list.Items)
}

func (w *world) makePods() {
	present := lo.KeyBy(w.pods(), (*corev1.Pod).GetName)
	for _, a := range w.apps {
		for name, wasSuccessor := range lo.OmitByKeys(a.pods, lo.Keys(present)) {
			delete(a.pods, name)
			w.Deps.Cluster.DeletePod(client.ObjectKey{Namespace: "default", Name: name})
			a.moves, a.repeated, a.owed = a.moves+1, a.repeated+lo.Ternary(wasSuccessor, 1, 0), append(a.owed, w.moveOf(w.scheduled[name]))
		}
		for len(a.pods) < a.replicas {
			w.made++
			pod := testbed.Pod(fmt.Sprintf("p%04d-%s", w.made, a.name), a.cpu, a.memory)
			pod.Labels, pod.CreationTimestamp = map[string]string{"app": a.name}, metav1.NewTime(w.Clock.Now())
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: a.name, UID: types.UID(a.name), Controller: new(true)}}
			if a.edit != nil {
				a.edit(pod)
			}
			if a.pods[pod.Name] = len(a.owed) > 0; len(a.owed) > 0 {
				metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationMoved, string(lo.Must(json.Marshal(a.owed[0]))))
				a.owed = a.owed[1:]
			}
			w.Create(pod)
		}
	}
}

// moveOf returns what the controller of package moves would write on the successor of a pod that has just left.
func (w *world) moveOf(pod *corev1.Pod) moves.Move {
	claim := &karpv1.NodeClaim{}
	lo.Must0(client.IgnoreNotFound(w.Kube.Get(w.Ctx, client.ObjectKey{Name: pod.Spec.NodeName}, claim)))
	return moves.Move{Time: w.Clock.Now(), Reason: cmp.Or(moves.ReasonOf(claim), disruptiontest.Find[wiring.MoverLoops](w.All).CauseOfRoute(pod.UID))}
}

// schedule scores nodes with kube-scheduler's default weights: for a taint, for pods of the same app, and for free room.
func (w *world) schedule() {
	pods, nodes := w.pods(), w.nodes()
	for _, pod := range pods {
		if pod.Spec.NodeName != "" {
			continue
		}
		on, scores := lo.GroupBy(pods, func(pod *corev1.Pod) string { return pod.Spec.NodeName }), map[*corev1.Node]float64{}
		fitting := lo.Filter(nodes, func(n *corev1.Node, _ int) bool {
			requested := resources.RequestsForPods(append(on[n.Name], pod)...)
			full := (requested.Cpu().AsApproximateFloat64()/n.Status.Allocatable.Cpu().AsApproximateFloat64() +
				requested.Memory().AsApproximateFloat64()/n.Status.Allocatable.Memory().AsApproximateFloat64()) / 2
			siblings := lo.CountBy(on[n.Name], func(other *corev1.Pod) bool { return other.Labels["app"] == pod.Labels["app"] })
			scores[n] = lo.Ternary(w.ignoresTaints, full, 1-full+2*4/float64(4+siblings)-lo.Ternary(slices.Contains(n.Spec.Taints, drain.AvoidTaint), 3.0, 0))
			hostMatches := pod.Annotations["host"] == "" || pod.Annotations["host"] == n.Name
			return hostMatches && resources.Fits(requested, n.Status.Allocatable) && len(lo.Without(n.Spec.Taints, drain.AvoidTaint)) == 0 &&
				scheduling.NewLabelRequirements(n.Labels).IsCompatible(scheduling.NewLabelRequirements(pod.Spec.NodeSelector))
		})
		if len(fitting) == 0 {
			continue
		}
		pod.Spec.NodeName = slices.MaxFunc(fitting, func(a, b *corev1.Node) int { return cmp.Compare(scores[a], scores[b]) }).Name
		lo.Must0(w.Kube.Update(w.Ctx, pod))
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
		lo.Must0(w.Kube.Status().Update(w.Ctx, pod))
		lo.Must0(w.Deps.Cluster.UpdatePod(w.Ctx, pod))
		w.scheduled[pod.Name] = pod
		w.writeClaim(pod.Spec.NodeName, func(claim *karpv1.NodeClaim) error {
			claim.Status.LastPodEventTime = metav1.NewTime(w.Clock.Now())
			return w.Kube.Status().Update(w.Ctx, claim)
		})
	}
}

// provision gets the pending pods their nodes, which all join together.
func (w *world) provision() {
	w.schedule()
	w.launch()
	for _, claim := range w.claims() {
		w.join(claim)
	}
	w.schedule()
}

// launch has core plan for the pending pods, and launches all new claims. It returns how many those were.
func (w *world) launch() int {
	provisioner := disruptiontest.Find[*provisioning.Provisioner](w.All)
	lo.Must(provisioner.CreateNodeClaims(w.Ctx, lo.Must(provisioner.Schedule(injection.WithControllerName(w.Ctx, provisioner.Name()))).NewNodeClaims))
	return w.launchClaims()
}

func (w *world) launchClaims() (launched int) {
	for _, claim := range w.claims() {
		if claim.Status.ProviderID != "" {
			// The provider has an API of its own, and must know which nodes are going.
			own := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: claim.Name}}
			w.cloud.Edit(own, func() { own.Annotations = claim.Annotations })
		}
	}
	for _, claim := range w.claims() {
		if claim.Status.ProviderID != "" {
			continue
		}
		own := claim.DeepCopy()
		own.ResourceVersion, own.UID, own.CreationTimestamp = "", types.UID(claim.Name), metav1.NewTime(w.cloud.Time.Now())
		w.cloud.Store(own)
		if w.cloud.Create(w.Ctx, own) != nil {
			lo.Must0(w.Kube.Delete(w.Ctx, claim))
			w.Deps.Cluster.DeleteNodeClaim(claim.Name)
			continue
		}
		claim.Labels, claim.Annotations, claim.Finalizers = own.Labels, own.Annotations, []string{karpv1.TerminationFinalizer}
		lo.Must0(w.Kube.Update(w.Ctx, claim))
		claim.Status = own.Status
		lo.Must0(w.Kube.Status().Update(w.Ctx, claim))
		w.Deps.Cluster.UpdateNodeClaim(claim)
		launched++
	}
	return launched
}

// join makes a claim's Node, under the claim's name, unless it has one.
func (w *world) join(claim *karpv1.NodeClaim) {
	if claim.Status.NodeName != "" {
		return
	}
	claim.Status.NodeName = claim.Name
	for _, condition := range []string{karpv1.ConditionTypeLaunched, karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized} {
		claim.StatusConditions(status.WithClock(w.Clock)).SetTrue(condition)
	}
	lo.Must0(w.Kube.Status().Update(w.Ctx, claim))
	w.Deps.Cluster.UpdateNodeClaim(claim)
	w.Create(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: claim.Name, Labels: lo.Assign(claim.Labels, map[string]string{
			corev1.LabelHostname: claim.Name, karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true",
		})},
		Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID}, Status: corev1.NodeStatus{Capacity: claim.Status.Capacity, Allocatable: claim.Status.Allocatable},
	})
	w.SetReady(claim.Name, true)
	if w.afterJoin != nil {
		w.afterJoin()
	}
}

// tendClaims does what core's and the provider's small controllers do, and reports whether any node is going.
func (w *world) tendClaims() (going bool) {
	for _, claim := range w.claims() {
		w.join(claim)
		if command := w.Commands()[claim.Status.ProviderID]; command != nil || claim.DeletionTimestamp != nil {
			delete(w.Commands(), claim.Status.ProviderID)
			w.end(claim)
			continue
		}
		node := &corev1.Node{}
		lo.Must0(w.Kube.Get(w.Ctx, client.ObjectKey{Name: claim.Name}, node))
		if going = going || drain.IsLeaving(claim); !drain.IsLeaving(claim) && slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&drain.Taint) }) {
			node.Spec.Taints = nil
			lo.Must0(w.Kube.Update(w.Ctx, node))
			lo.Must0(w.Deps.Cluster.UpdateNode(w.Ctx, node))
		}
		settled := w.nodePool.Spec.Disruption.ConsolidateAfter.Duration != nil && !disruptionutils.IsUnderConsolidateAfter(w.nodePool, claim, w.Clock)
		if claim.StatusConditions().IsTrue(karpv1.ConditionTypeConsolidatable) != settled {
			claim.StatusConditions().Set(status.Condition{Type: karpv1.ConditionTypeConsolidatable, Status: lo.Ternary(settled, metav1.ConditionTrue, metav1.ConditionFalse)})
			lo.Must0(w.Kube.Status().Update(w.Ctx, claim))
			w.Deps.Cluster.MarkUnconsolidated()
		}
		w.Deps.Cluster.UpdateNodeClaim(claim)
	}
	return going
}

func (w *world) end(claim *karpv1.NodeClaim) {
	for _, pod := range w.pods() {
		if pod.Spec.NodeName == claim.Name || pod.Annotations["host"] == claim.Name {
			lo.Must0(w.Kube.Delete(w.Ctx, pod))
		}
	}
	claim.Finalizers = nil
	lo.Must0(w.Kube.Update(w.Ctx, claim))
	lo.Must0(client.IgnoreNotFound(w.Kube.Delete(w.Ctx, claim)))
	lo.Must0(client.IgnoreNotFound(w.Kube.Delete(w.Ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: claim.Name}})))
	w.cloud.Remove(claim)
	w.Drop(claim.Name)
}

func (w *world) skip(d time.Duration) {
	w.Clock.Step(d)
	w.cloud.Time.Skip(d)
}

// pass lets ten seconds go by: one pass of core's disruption loop, and the Mover's rounds while they get anywhere.
func (w *world) pass() {
	w.skip(10 * time.Second)
	w.tendClaims()
	w.runMover()
	if _, err := disruptiontest.Find[*disruption.Controller](w.All).Reconcile(w.Ctx); err != nil {
		w.T.Fatal(err)
	}
	w.launches += w.launchClaims()
	w.runMover()
	if slices.ContainsFunc(w.pods(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }) {
		w.launches += w.launch()
	}
	if w.afterPass != nil {
		w.afterPass()
	}
}

func (w *world) runMover() {
	for last, state := "", "first"; state != last; {
		lo.Must0(disruptiontest.Find[wiring.MoverLoops](w.All).Round(w.Ctx))
		last, state = state, ""
		for _, node := range w.nodes() {
			lo.Must0(w.Deps.Cluster.UpdateNode(w.Ctx, node))
			state += node.ResourceVersion + " "
		}
		w.makePods()
		w.schedule()
		state += fmt.Sprint(w.made)
	}
}

// settle makes passes until nothing has happened for four.
func (w *world) settle() {
	w.T.Helper()
	began := w.Clock.Now()
	for last, quiet := "", 0; quiet < 4; quiet++ {
		w.pass()
		if state := fmt.Sprint(w.made, w.launches, len(w.claims())); state != last || w.tendClaims() {
			last, quiet = state, -1
		}
		if w.Clock.Since(began) > 20*time.Minute {
			w.T.Fatalf("the fleet does not settle:\n%s", w)
		}
	}
}

func (w *world) bill() float64 {
	return lo.SumBy(w.claims(), func(claim *karpv1.NodeClaim) float64 {
		return lo.Must(strconv.ParseFloat(claim.Annotations[v1alpha1.AnnotationHourlyPrice], 64))
	})
}

func (w *world) moves() int    { return lo.SumBy(w.apps, func(a *app) int { return a.moves }) }
func (w *world) repeated() int { return lo.SumBy(w.apps, func(a *app) int { return a.repeated }) }

// skewed names the apps of which a node or a spot capacity pool has more than half, rounded up.
func (w *world) skewed() []string {
	nodes, pods := lo.KeyBy(w.nodes(), (*corev1.Node).GetName), lo.GroupBy(w.pods(), func(pod *corev1.Pod) string { return pod.Labels["app"] })
	return lo.FilterMap(w.apps, func(a *app, _ int) (string, bool) {
		together := lo.CountValuesBy(pods[a.name], func(pod *corev1.Pod) string {
			labels := nodes[pod.Spec.NodeName].Labels
			return lo.Ternary(labels[karpv1.CapacityTypeLabelKey] == spot, labels[v1alpha1.LabelInstanceShape]+labels[corev1.LabelTopologyZone], pod.Spec.NodeName)
		})
		return a.name, lo.Max(lo.Values(together)) > (a.replicas+1)/2
	})
}

func (w *world) String() (text string) {
	on := lo.GroupByMap(w.pods(), func(pod *corev1.Pod) (string, string) { return pod.Spec.NodeName, pod.Labels["app"] })
	for _, c := range w.claims() {
		text += fmt.Sprintln(c.Name, c.Labels[karpv1.CapacityTypeLabelKey], c.Labels[corev1.LabelInstanceTypeStable], c.Labels[corev1.LabelTopologyZone], on[c.Name])
	}
	return text + fmt.Sprintf("%.4f an hour, %d moves, %d launches, pending: %v", w.bill(), w.moves(), w.launches, on[""])
}

func (w *world) check(ok bool, format string, args ...any) {
	w.T.Helper()
	if !ok {
		w.T.Errorf("%s\n%s", fmt.Sprintf(format, args...), w)
	}
}

func (w *world) expectEvent(reason, words string) {
	w.T.Helper()
	w.check(slices.ContainsFunc(w.Events, func(e string) bool { return strings.HasPrefix(e, reason+":") && strings.Contains(e, words) }), "no %s event says %q among %q", reason, words, w.Events)
}
