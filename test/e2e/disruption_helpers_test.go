package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// loopPass outlasts one pass of core's disruption loop, and consolidationPass also the sleep before a consolidation.
// Neither can be shortened.
const (
	loopPass          = 12 * time.Second
	consolidationPass = 28 * time.Second
)

// drainLab is a scenario with the verbs of disruption. Each "tenant" has a node to itself: a NodeClass,
// a NodePool and a Deployment that all bear its name.
type drainLab struct{ *scenario }

func newDrainLab(t *testing.T, env ...string) *drainLab {
	t.Helper()
	return &drainLab{start(t, lab.Config{Env: append(env, "MAINTENANCE_POLL_INTERVAL=1s", "EMPTY_FOR=2s")})}
}

func (d *drainLab) await(what string, holds func() bool) {
	d.t.Helper()
	d.eventually(func() error { return expect(holds(), "%s", what) })
}

func (d *drainLab) throughout(period time.Duration, what string, holds func() bool) {
	d.t.Helper()
	d.consistently(period, func() error { return expect(holds(), "%s", what) })
}

// tenant's fields are entries of YAML flow mappings, without the braces.
type tenant struct {
	name, labels, policy, podAnnotations string
	// template is added to the NodePool's template spec.
	template string
	spot     bool
	// apart gives each replica a node of its own.
	apart    bool
	replicas int
}

func (d *drainLab) addTenants(tenants ...tenant) {
	d.t.Helper()
	for _, n := range tenants {
		d.apply(fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {
  replicas: %[2]d, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}, annotations: {%[3]s}}, spec: {
    nodeSelector: {karpenter.sh/nodepool: %[1]s}, terminationGracePeriodSeconds: %[4]d,
    containers: [{name: app, image: app, ports: [%[5]s], resources: {requests: {cpu: "1"}}}]}}}}`,
			n.name, max(1, n.replicas), n.podAnnotations, lo.Ternary(strings.Contains(n.podAnnotations, lab.StopAfter), 3600, 1),
			lo.Ternary(n.apart, "{containerPort: 80, hostPort: 80}", "")))
		// Several pods must be planned in one batch, or the size of their nodes would be left to chance.
		if n.replicas > 1 && !n.apart {
			d.awaitUnschedulable(n.name, n.replicas)
		}
		d.apply(fmt.Sprintf(`---
{apiVersion: karpenter.k8s.oci/v1alpha1, kind: OCINodeClass, metadata: {name: %[1]s}, spec: {
  subnetSelectorTerms: [{name: workers}], flex: {ocpus: [1, 8], memoryPerVCPU: [4]}, disruption: {%[2]s}}}
---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: %[1]s}, spec: {
  disruption: {consolidateAfter: Never},
  template: {metadata: {labels: {%[3]s}}, spec: {
    nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: %[1]s},
    requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [%[4]s]},
      {key: karpenter.k8s.oci/instance-shape, operator: In, values: [VM.Standard.E4.Flex]}], %[5]s}}}}`,
			n.name, n.policy, n.labels, lo.Ternary(n.spot, "spot, on-demand", "on-demand"), n.template))
	}
}

func (d *drainLab) addGroup(name, spec string) {
	d.t.Helper()
	d.apply(groupManifest(name, spec))
}

func groupManifest(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: karpenter.k8s.oci/v1alpha1, kind: DrainGroup, metadata: {name: %s}, spec: {%s}}", name, spec)
}

// roll drifts the nodes of the NodeClasses.
func (d *drainLab) roll(classes ...string) {
	d.t.Helper()
	for _, name := range classes {
		d.patch(&v1alpha1.OCINodeClass{ObjectMeta: metav1.ObjectMeta{Name: name}}, `{"spec": {"bootVolume": {"size": "60Gi"}}}`)
	}
}

// hosts waits until the app has that many pods, all ready, and returns the claims that they run on.
func (d *drainLab) hosts(app string, replicas int) (hosts []karpv1.NodeClaim) {
	d.t.Helper()
	d.await(fmt.Sprintf("%d pods of %s run", replicas, app), func() bool {
		pods := d.pods(app)
		if len(pods) != replicas || !lo.EveryBy(pods, podReady) {
			return false
		}
		nodes := lo.Uniq(lo.Map(pods, func(pod corev1.Pod, _ int) string { return pod.Spec.NodeName }))
		hosts = lo.Filter(d.claims(), func(claim karpv1.NodeClaim, _ int) bool {
			return slices.Contains(nodes, claim.Status.NodeName) && claim.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized)
		})
		return len(hosts) == len(nodes)
	})
	return hosts
}

func (d *drainLab) host(app string) karpv1.NodeClaim {
	d.t.Helper()
	return d.hosts(app, 1)[0]
}

// fresh reads the claim again, and returns nil if it is gone.
func (d *drainLab) fresh(claim karpv1.NodeClaim) *karpv1.NodeClaim {
	d.t.Helper()
	var now karpv1.NodeClaim
	err := d.Client.Get(d.ctx, client.ObjectKeyFromObject(&claim), &now)
	d.must(client.IgnoreNotFound(err))
	return lo.Ternary(err == nil, &now, nil)
}

func (d *drainLab) gone(claim karpv1.NodeClaim) bool { return d.fresh(claim) == nil }

func (d *drainLab) deleted(claim karpv1.NodeClaim) bool {
	now := d.fresh(claim)
	return now == nil || !now.DeletionTimestamp.IsZero()
}

// evacuating reports whether the claim's pods have been told to move.
func (d *drainLab) evacuating(claim karpv1.NodeClaim) bool {
	return lo.FromPtr(d.fresh(claim)).Annotations[v1alpha1.AnnotationEvacuation] != ""
}

// untouched reports whether no disruption of the claim has started.
func (d *drainLab) untouched(claim karpv1.NodeClaim) bool {
	now := d.fresh(claim)
	return now != nil && now.DeletionTimestamp.IsZero() && !now.StatusConditions().IsTrue(karpv1.ConditionTypeDisruptionReason)
}

func (d *drainLab) driftReason(claim karpv1.NodeClaim) string {
	if now := d.fresh(claim); now != nil && now.StatusConditions().IsTrue(karpv1.ConditionTypeDrifted) {
		return now.StatusConditions().Get(karpv1.ConditionTypeDrifted).Reason
	}
	return ""
}

func (d *drainLab) nodeOf(claim karpv1.NodeClaim) *corev1.Node {
	d.t.Helper()
	var node corev1.Node
	d.must(d.Client.Get(d.ctx, client.ObjectKey{Name: claim.Status.NodeName}, &node))
	return &node
}

func (d *drainLab) groupStatus(name string) v1alpha1.DrainGroupStatus {
	d.t.Helper()
	var group v1alpha1.DrainGroup
	d.must(d.Client.Get(d.ctx, client.ObjectKey{Name: name}, &group))
	return group.Status
}

// maintain schedules maintenance that OCI will not move, and returns its start.
func (d *drainLab) maintain(claim karpv1.NodeClaim, in time.Duration) time.Time {
	d.t.Helper()
	start := time.Now().Add(in).Truncate(time.Second)
	_, err := d.Sim.ScheduleMaintenance(ocisim.Maintenance{InstanceID: claim.Status.ProviderID, Start: start})
	d.must(err)
	return start
}

func (d *drainLab) awaitEventOn(object, reason, text string) {
	d.t.Helper()
	d.await(fmt.Sprintf("%s has the event %s with %q", object, reason, text), func() bool {
		return slices.ContainsFunc(d.events(reason), func(e corev1.Event) bool { return e.InvolvedObject.Name == object && strings.Contains(e.Message, text) })
	})
}

func nodeTainted(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}
