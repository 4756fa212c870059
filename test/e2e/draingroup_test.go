package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/crd"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// tierCauses make all three nodes of examples/stateful-tier.yaml due at once.
var tierCauses = map[string]func(*drainLab, []karpv1.NodeClaim){
	"rollout": func(d *drainLab, _ []karpv1.NodeClaim) { d.roll("stateful") },
	"maintenance": func(d *drainLab, claims []karpv1.NodeClaim) {
		for i, claim := range claims {
			d.maintain(claim, time.Duration(72+i)*time.Hour)
		}
	},
}

func TestDrainGroupReplacesATierOneNodeAtATimeThroughACrash(t *testing.T) {
	d := newDrainLab(t)
	d.example("stateful-tier.yaml")
	for _, cause := range []string{"rollout", "maintenance"} {
		old := d.hosts("database", 3)
		going, serving, began := d.tallyGoing("tier=stateful"), d.tallyServing("database"), time.Now()
		working := d.tallyWorking("tier=stateful")
		tierCauses[cause](d, old)

		// One crash comes as the second replacement starts, the other while the second instance terminates. A crash in
		// the middle of an eviction could leave the PDB closed for two minutes, until Kubernetes forgets that eviction.
		d.await("the second node is going", func() bool {
			return lo.CountBy(old, func(claim karpv1.NodeClaim) bool {
				now := d.fresh(claim)
				return now == nil || now.StatusConditions().IsTrue(lo.Ternary(cause == "rollout", karpv1.ConditionTypeDisruptionReason, karpv1.ConditionTypeDrained))
			}) >= 2
		})
		d.restart()
		d.await("all three are replaced", func() bool { return lo.EveryBy(old, d.gone) })
		d.hosts("database", 3)

		t.Logf("%s: at most %d going, at least %d ready, in %s", cause, going().most, serving().fewest, time.Since(began).Round(time.Second))
		if going().most != 1 || serving().fewest != 2 {
			t.Fatalf("%s: want at most 1 going and at least 2 ready", cause)
		}
		d.check(working().fewest == 3, "%s: a node was drained before its replacement was ready", cause)
		if n := len(d.claims()); n != 3 {
			t.Errorf("%s: %d NodeClaims are left, want 3", cause, n)
		}
	}
}

// Each cause gets a new tier. Core leaves a node alone for a while after it has been given a pod, so one round of
// replacements would stagger the next.
func TestTierWithoutAGroupLosesSeveralNodesAtOnce(t *testing.T) {
	t.Parallel()
	for cause, makeDue := range tierCauses {
		t.Run(cause, func(t *testing.T) {
			d := newDrainLab(t)
			d.example("stateful-tier.yaml")
			d.must(d.Client.Delete(d.ctx, &v1alpha1.DrainGroup{ObjectMeta: metav1.ObjectMeta{Name: "stateful"}}))
			// Each pod keeps to its zone, as it would with a volume. Core might plan a pod of the example onto another's
			// replacement, and would then wait for that node to boot.
			d.must(d.Client.Delete(d.ctx, &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "database", Namespace: metav1.NamespaceDefault}}))
			nodePools := []string{"stateful-ad-1", "stateful-ad-2", "stateful-ad-3"}
			for _, name := range nodePools {
				d.deploy(workload{name: name, selector: inNodePool(name), edit: tolerating("tier")})
			}
			old := lo.Map(nodePools, func(name string, _ int) karpv1.NodeClaim { return d.host(name) })
			// As on a real cloud, a boot outlasts a pass of core's disruption loop.
			d.Sim.SetBoot(2 * loopPass)
			going := d.tallyGoing("tier=stateful")
			makeDue(d, old)
			d.await("two nodes are going at once", func() bool { return going().most >= 2 })
		})
	}
}

func TestAMemberIsReplacedBeforeItExpires(t *testing.T) {
	d := newDrainLab(t)
	d.addGroup("aging", "nodeSelector: {matchLabels: {tier: aging}}")
	d.addTenants(tenant{name: "aging", labels: "tier: aging", template: "expireAfter: 100s"})
	claims := d.watchClaims()
	d.await("the member is replaced, and does not expire", func() bool {
		return claims.ever(func(c *karpv1.NodeClaim) bool {
			drift := c.StatusConditions().Get(karpv1.ConditionTypeDrifted)
			replaced := c.StatusConditions().IsTrue(karpv1.ConditionTypeDisruptionReason) && drift.IsTrue() && drift.Reason == "ExpiryDue"
			return c.DeletionTimestamp == nil && (replaced || strings.Contains(c.Annotations[v1alpha1.AnnotationEvacuation], "ExpiryDue"))
		})
	})
}

func TestBucketsRunInParallelAndOnlyDeadlinesJumpTheQueue(t *testing.T) {
	d := newDrainLab(t)
	d.expectInvalidGroupsRefused()
	d.addGroup("db", "nodeSelector: {matchLabels: {tier: db}}, groupBy: [shard]")
	d.addGroup("cache", "nodeSelector: {matchExpressions: [{key: tier, operator: In, values: [cache]}]}")
	// A pod that is slow to stop keeps its node's slot taken for the rest of the test.
	const slow, east = lab.StopAfter + ": 1h", "tier: db, shard: east"
	d.addTenants(
		tenant{name: "stuck", labels: east, podAnnotations: `karpenter.sh/do-not-disrupt: "true"`},
		tenant{name: "east", labels: east, podAnnotations: slow},
		tenant{name: "west", labels: "tier: db, shard: west", podAnnotations: slow},
		tenant{name: "cache", labels: "tier: cache", podAnnotations: slow},
		tenant{name: "queued", labels: east},
		tenant{name: "reclaimed", labels: east, spot: true},
	)
	stuck, queued, reclaimed := d.host("stuck"), d.host("queued"), d.host("reclaimed")
	draining := []karpv1.NodeClaim{d.host("east"), d.host("west"), d.host("cache")}

	d.roll("stuck")
	d.await("the stuck node is first in the queue", func() bool { return d.driftReason(stuck) != "" })
	d.roll("east", "west", "cache")
	d.await("both buckets and the other group drain at once", func() bool { return lo.EveryBy(draining, d.evacuating) })
	d.roll("queued", "reclaimed")
	d.expectReport(queued, draining[0])
	d.throughout(loopPass, "the others of the bucket wait", func() bool { return d.untouched(stuck) && d.untouched(queued) && d.untouched(reclaimed) })

	began := time.Now()
	_, err := d.Sim.Preempt(ocisim.Preemption{InstanceID: reclaimed.Status.ProviderID, Notice: time.Hour})
	d.must(err)
	d.await("the preempted node is drained", func() bool { return d.deleted(reclaimed) })
	t.Logf("a preemption went ahead of the queue in %s", time.Since(began).Round(100*time.Millisecond))
	d.maintain(queued, 40*time.Second)
	d.await("the node that cannot wait for a slot is drained", func() bool { return d.deleted(queued) })
	d.awaitEventOn(queued.Name, "MaintenanceDeadline", "replacement first")
	if d.gone(draining[0]) || !d.untouched(stuck) {
		t.Error("the slot was not taken throughout, or the stuck node was disrupted")
	}
}

// expectReport checks what a user is told of the group "db" while three of its five members wait.
func (d *drainLab) expectReport(waiter, holder karpv1.NodeClaim) {
	d.t.Helper()
	d.await("the status says who waits for whom", func() bool {
		status := d.groupStatus("db")
		return status.Waiting == 3 && status.Down == 2 && slices.ContainsFunc(status.WaitingNodes, func(n v1alpha1.DrainGroupNode) bool {
			return n.Name == waiter.Status.NodeName && n.Bucket == "shard=east" && slices.Equal(n.WaitsFor, []string{holder.Status.NodeName})
		})
	})
	d.awaitEventOn(waiter.Name, "WaitingForSlot", "waits for "+holder.Status.NodeName)
	// Two replacements have joined. On a busy machine core may see an evicted pod beside its successor, and launch a third.
	d.await("kubectl and the metrics show the counts", func() bool {
		table, err := d.Kubectl(d.ctx, "get", "draingroups", "db")
		d.must(err)
		const label = `draingroup="db"`
		members := lo.CountBy(d.nodes(), func(n corev1.Node) bool { return n.Labels["tier"] == "db" })
		row := fmt.Sprintf("NAME MAX MEMBERS DOWN WAITING READY AGE REPLACED WAITING FOR db 1 %d 2 3 True", members)
		return members >= 7 && containsAll(strings.Join(strings.Fields(table), " "), row, "0/5 Slot of "+holder.Status.NodeName) &&
			d.metrics().Sum("karpenter_oci_draingroup_members", label) == float64(members) && d.metrics().Sum("karpenter_oci_draingroup_down", label) == 2 &&
			d.metrics().Sum("karpenter_oci_draingroup_waiting", label) == 3
	})
}

func (d *drainLab) expectInvalidGroupsRefused() {
	d.t.Helper()
	const valid = "nodeSelector: {matchLabels: {a: b}}, "
	for spec, want := range map[string]string{
		"maxConcurrent: 1":                                           "spec.nodeSelector: Required",
		valid + "settleFor: 5 minutes":                               "spec.settleFor",
		valid + "settleFor: 1d":                                      "spec.settleFor",
		valid + "haltAfterFailures: 0":                               "greater than or equal to 1",
		valid + "bucketOrder: OneByOne":                              "Unsupported value",
		valid + "windows: [{schedule: '0 22 * * *'}]":                "duration: Required",
		valid + "windows: [{schedule: '0 22 * * *', duration: -6h}]": "spec.windows[0].duration",
		"nodeSelector: {}":                                           "give matchLabels or matchExpressions",
		valid + "maxConcurrent: 0":                                   "greater than or equal to 1",
		valid + "groupBy: ['a zone']":                                "spec.groupBy[0]",
		"nodeSelector: {matchLabels: {'a b': c}}":                    "must be a label key",
		"nodeSelector: {matchLabels: {a: 'b c'}}":                    "spec.nodeSelector.matchLabels.a",
		"nodeSelector: {matchExpressions: [{key: a, operator: Equals, values: [b]}]}": "Unsupported value",
		"nodeSelector: {matchExpressions: [{key: a, operator: In}]}":                  "In and NotIn need values",
		"nodeSelector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}": "take none",
		valid + "groupBy: [" + strings.Repeat("a", 254) + "/b]":                       "at most 253",
	} {
		if err := d.Apply(d.ctx, groupManifest("invalid", spec)); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), want) {
			d.t.Errorf("{%s}: got %v, want a refusal with %q", spec, err, want)
		}
		if _, err := crd.Read(strings.NewReader(groupManifest("invalid", spec))); err == nil {
			d.t.Errorf("{%s}: the API server refuses it, and the commands do not", spec)
		}
	}
}
