package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// runJob starts a bare pod on the NodePool of examples/ci-runners.yaml, and returns its host.
func (d *drainLab) runJob(name string) karpv1.NodeClaim {
	d.t.Helper()
	d.apply(fmt.Sprintf(`---
{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {app: %[1]s}}, spec: {
  restartPolicy: Never, nodeSelector: {tier: ci}, tolerations: [{key: tier, operator: Exists}], containers: [{name: job, image: job}]}}`, name))
	return d.host(name)
}

func (d *drainLab) patchPod(name, patch string) {
	d.t.Helper()
	d.patch(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}, patch)
}

func (d *drainLab) awaitCordon(claim karpv1.NodeClaim, want bool) {
	d.t.Helper()
	d.await(fmt.Sprintf("cordoned is %t for %s", want, claim.Name), func() bool { return nodeTainted(d.nodeOf(claim), v1alpha1.TaintCordoned) == want })
}

// awaitScheduler waits until kube-scheduler has seen the node as it is now. It watches nodes and pods separately, so
// it could otherwise put a new pod on a node that the API server already shows as tainted.
func (s *scenario) awaitScheduler(node *corev1.Node) {
	s.t.Helper()
	seen := map[string]string{"example.com/seen-by-scheduler": string(uuid.NewUUID())}
	stored := node.DeepCopy()
	node.Labels = lo.Assign(node.Labels, seen)
	s.must(s.Client.Patch(s.ctx, node, client.MergeFrom(stored)))
	probe := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "probe-"},
		Spec: corev1.PodSpec{
			NodeSelector: seen, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			Containers: []corev1.Container{{Name: "probe", Image: "pause"}},
		},
	}
	s.must(s.Client.Create(s.ctx, probe))
	s.eventually(func() error {
		s.must(s.Client.Get(s.ctx, client.ObjectKeyFromObject(probe), probe))
		return expect(probe.Spec.NodeName != "", "kube-scheduler has not seen the new label of node %s", node.Name)
	})
	s.must(s.Client.Delete(s.ctx, probe, client.GracePeriodSeconds(0)))
}

func TestCordonLetsBarePodsFinish(t *testing.T) {
	d := newDrainLab(t)
	d.example("ci-runners.yaml")
	d.patchPod("build", `{"metadata": {"labels": {"app": "build"}}}`)
	maintained := d.host("build")
	d.maintain(maintained, 72*time.Hour)
	d.awaitCordon(maintained, true)
	d.awaitScheduler(d.nodeOf(maintained))

	// The jobs ask for no resources, so only the taint keeps them off the older nodes.
	drifted := d.runJob("second")
	d.roll("ci")
	d.awaitCordon(drifted, true)
	d.awaitScheduler(d.nodeOf(drifted))
	current := d.runJob("third")
	if len(lo.Uniq([]string{maintained.Name, drifted.Name, current.Name})) != 3 {
		t.Fatal("a new pod landed on a cordoned node")
	}

	// Core would now move the second job to the third's node, both for drift and for consolidation.
	d.patchPod("third", `{"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}}`)
	d.patch(&karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "ci"}}, `{"spec": {"disruption": {"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "0s"}}}`)
	d.throughout(consolidationPass+5*time.Second, "the jobs survive", func() bool {
		return d.untouched(maintained) && d.untouched(drifted) && podReady(d.pods("build")[0]) && podReady(d.pods("second")[0])
	})

	d.patchPod("second", fmt.Sprintf(`{"metadata": {"annotations": {%q: "1s"}}}`, lab.RunFor))
	began := time.Now()
	d.await("the node goes once its job has finished", func() bool { return d.deleted(drifted) })
	t.Logf("the emptied node went after %s", time.Since(began).Round(time.Second))

	// Once drainBefore has passed the node is evacuated, and a job still runs until its grace period has to begin.
	const jobLeft = 15 * time.Second
	began = time.Now()
	d.must(d.Sim.RescheduleMaintenance(maintained.Status.ProviderID, began.Add(jobLeft+defaultGrace+lastMomentLead)))
	d.await("the busy node is drained", func() bool { return d.deleted(maintained) })
	d.check(time.Since(began) >= jobLeft, "its job was stopped early")
	d.await("its job is evicted", func() bool { return len(d.pods("build")) == 0 })
}

func TestCordonYieldsToCancellationAndPreemption(t *testing.T) {
	d := newDrainLab(t)
	d.addTenants(tenant{name: "runner", policy: "maintenance: Cordon", spot: true})
	claim := d.host("runner")
	d.patch(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: claim.Status.NodeName}}, `{"spec": {"unschedulable": true}}`)
	d.await("the person's cordon shows", func() bool { return nodeTainted(d.nodeOf(claim), corev1.TaintNodeUnschedulable) })
	d.maintain(claim, 72*time.Hour)
	d.awaitCordon(claim, true)
	d.must(d.Sim.CancelMaintenance(claim.Status.ProviderID))
	d.awaitCordon(claim, false)
	if node := d.nodeOf(claim); !node.Spec.Unschedulable || !nodeTainted(node, corev1.TaintNodeUnschedulable) {
		t.Errorf("the person's cordon was lifted too: %+v", node.Spec)
	}

	d.maintain(claim, 72*time.Hour)
	d.awaitCordon(claim, true)
	// The instance outlives the test, so only the notice can move the pod.
	_, err := d.Sim.Preempt(ocisim.Preemption{InstanceID: claim.Status.ProviderID, Notice: time.Hour})
	d.must(err)
	d.await("the pod has moved", func() bool { return d.host("runner").Name != claim.Name })
}
