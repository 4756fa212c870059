package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	standard3  = "VM.Standard3.Flex"
	optimized3 = "VM.Optimized3.Flex"
)

// awaitWhy waits until the answer to a question has the cause, and its sentence and fix have the words.
func (s *scenario) awaitWhy(subject, question, cause string, words ...string) {
	s.t.Helper()
	s.eventually(func() error {
		result := s.cli("", "why", subject, "-o", "json")
		var report struct {
			Answers []struct{ Question, Cause, Message, Fix string }
		}
		if err := json.Unmarshal([]byte(result.stdout), &report); err != nil {
			return fmt.Errorf("%w in %+v", err, result)
		}
		for _, a := range report.Answers {
			if a.Question == question && a.Cause == cause && containsAll(a.Message+" "+a.Fix, words...) {
				return nil
			}
		}
		return fmt.Errorf("want %s %s with %q about %s, got %s", question, cause, words, subject, result.stdout)
	})
	if testing.Verbose() {
		s.t.Log("\n" + s.cli("", "why", subject).stdout)
	}
}

// podOf waits until an app has one pod, and names it as kubectl does.
func (s *scenario) podOf(app string) string {
	s.t.Helper()
	var pods []corev1.Pod
	s.eventually(func() error {
		pods = s.pods(app)
		return expect(len(pods) == 1, "%s has %d pods", app, len(pods))
	})
	return "pod/" + pods[0].Name
}

// podMovedFor waits until a pod of an app records a move for the reason, and names it as kubectl does.
func (s *scenario) podMovedFor(app, reason string) string {
	s.t.Helper()
	var name string
	s.eventually(func() error {
		pod, found := lo.Find(s.pods(app), func(pod corev1.Pod) bool { return strings.Contains(pod.Annotations[v1alpha1.AnnotationMoved], reason) })
		name = "pod/" + pod.Name
		return expect(found, "no pod of %s has moved for %s", app, reason)
	})
	return name
}

// addTeam makes a tainted NodePool, and a workload of the same name that runs only there.
func (s *scenario) addTeam(p pool, edits ...func(*corev1.PodTemplateSpec)) {
	s.t.Helper()
	p.taints = []corev1.Taint{{Key: "team", Value: p.name, Effect: corev1.TaintEffectNoSchedule}}
	s.createNodePool(p)
	s.deploy(workload{name: p.name, selector: map[string]string{karpv1.NodePoolLabelKey: p.name}, edit: func(template *corev1.PodTemplateSpec) {
		template.Spec.Tolerations = []corev1.Toleration{{Key: "team", Value: p.name}}
		for _, edit := range edits {
			edit(template)
		}
	}})
}

func mounting(claim string) func(*corev1.PodTemplateSpec) {
	return func(template *corev1.PodTemplateSpec) {
		template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}}
	}
}

func TestWhyNamesWhatKeepsEachPodPending(t *testing.T) {
	s := start(t, lab.Config{})
	s.exhaust(ocisim.Pool{Shape: e6})
	s.fault(ocisim.Fault{Kind: ocisim.Limit, Shape: standard3})
	s.fault(ocisim.Fault{Kind: ocisim.NoJoin, Shape: optimized3})
	s.apply(nodeClassYAML("misspelt", "subnetSelectorTerms: [{name: wrokers}]"))
	s.nodeClass("default", "flex: {ocpus: [1, 4], memoryPerVCPU: [4]}")
	s.apply(`---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: in-ad-3}, spec: {
  capacity: {storage: 50Gi}, accessModes: [ReadWriteOnce], csi: {driver: blockvolume.csi.oraclecloud.com, volumeHandle: in-ad-3},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [PHX-AD-3]}]}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ledger}, spec: {
  volumeName: in-ad-3, storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}}`)

	s.addTeam(pool{name: "short", shapes: []string{e6}})
	s.addTeam(pool{name: "limited", shapes: []string{standard3}, capacityTypes: onDemandOnly})
	s.addTeam(pool{name: "capped", limits: karpv1.Limits{corev1.ResourceCPU: resource.MustParse("1")}})
	s.addTeam(pool{name: "zonal", requirements: []karpv1.NodeSelectorRequirementWithMinValues{in(corev1.LabelTopologyZone, ocisim.Zone(1))}}, mounting("ledger"))
	s.addTeam(pool{name: "broken", class: "misspelt"})
	s.addTeam(pool{name: "booting", shapes: []string{optimized3}, capacityTypes: onDemandOnly})
	s.nodePool(pool{shapes: []string{e4}})
	s.deploy(workload{name: "disk", edit: func(template *corev1.PodTemplateSpec) {
		template.Spec.Containers[0].Resources.Requests[corev1.ResourceEphemeralStorage] = resource.MustParse("200Gi")
	}})
	s.deploy(workload{name: "large", cpu: "32"})
	s.deploy(workload{name: "shape", selector: map[string]string{corev1.LabelInstanceTypeStable: e4}})
	s.deploy(workload{name: "zone", selector: map[string]string{corev1.LabelTopologyZone: "us-phoenix-1a"}})
	s.deploy(workload{name: "label", selector: map[string]string{"tier": "web"}})
	s.deploy(workload{name: "intolerant", selector: map[string]string{karpv1.NodePoolLabelKey: "zonal"}})
	s.deploy(workload{name: "unclaimed", edit: mounting("absent")})
	s.deploy(workload{name: "lonely", edit: func(template *corev1.PodTemplateSpec) {
		template.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey: corev1.LabelTopologyZone, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "absent"}},
		}}}}
	}})

	for _, want := range []struct {
		app, cause string
		words      []string
	}{
		{"short", "OutOfCapacity", []string{"no capacity", e6, "NodePool short"}},
		{"limited", "ServiceLimit", []string{"service limit", standard3, "standard3-core"}},
		{"capped", "NodePoolLimit", []string{"NodePool capped", "cpu limit of 1", "spec.limits.cpu"}},
		{"zonal", "VolumeZone", []string{"volume ledger is in PHX-AD-3", "NodePool zonal", "PHX-AD-1"}},
		{"broken", "NodePoolNotReady", []string{"OCINodeClass misspelt", "wrokers"}},
		{"booting", "NodeComing", []string{"NodeClaim booting-", "booting, and has not joined"}},
		{"disk", "Requests", []string{"200Gi of ephemeral-storage", "bootVolume.size"}},
		{"large", "Requests", []string{"32 of cpu", "flex"}},
		{"shape", "NodeSelector", []string{v1alpha1.LabelInstanceShape + ": " + e4}},
		{"zone", "NodeSelector", []string{"us-phoenix-1a", "PHX-AD-1, PHX-AD-2, PHX-AD-3"}},
		{"label", "NodeSelector", []string{"tier=web", "template.metadata.labels"}},
		{"intolerant", "Taint", []string{"team=zonal:NoSchedule"}},
		{"unclaimed", "VolumeNotReady", []string{"absent"}},
		{"lonely", "Topology", []string{"pod affinity on topology.kubernetes.io/zone"}},
	} {
		s.awaitWhy(s.podOf(want.app), "Pending", want.cause, want.words...)
	}

	disk := s.podOf("disk")
	text := s.cli("", "why", disk).stdout
	s.check(strings.HasPrefix(text, "Pod default/disk-") && !strings.Contains(text, "team="), "the answer must come first, without other NodePools' taints:\n%s", text)
	s.doctor().names("warning pending-pods", "service limit", "karpenter-oci why -n default "+s.podOf("limited")).
		names("warning pending-pods", "200Gi", "karpenter-oci why -n default "+disk)
	s.checkWhyWithoutCredentials()
	s.checkWhyCompletes("pod/dis", disk)

	// The fix that it names works.
	s.patch(s.class("default"), `{"spec": {"bootVolume": {"size": "300Gi"}}}`)
	s.checkWhyCompletes("node/", "node/"+s.awaitPods("disk", 1)[0].Name)
	s.awaitWhy(disk, "Move", "NotRecorded")
	missing := s.cli("", "why", disk, "-n", "kube-system")
	s.check(missing.status == 1 && strings.Contains(missing.stderr, "namespace kube-system has no pod"), "in the wrong namespace: %+v", missing)
}

func (s *scenario) checkWhyWithoutCredentials() {
	s.t.Helper()
	absent := s.t.TempDir() + "/config"
	for app, want := range map[string]string{"zonal": "volume ledger is in PHX-AD-3", "shape": v1alpha1.LabelInstanceShape, "disk": "--config-file"} {
		result := s.cli("", "why", s.podOf(app), "--config-file", absent)
		s.check(result.status == 0 && strings.Contains(result.stdout, want), "without credentials, want %q about %s, got %+v", want, app, result)
	}
}

func (s *scenario) checkWhyCompletes(typed, want string) {
	s.t.Helper()
	var stdout, stderr strings.Builder
	cli.Run(s.ctx, []string{"__complete", "why", "--kubeconfig", s.Kubeconfig(), typed}, nil, &stdout, &stderr)
	s.check(slices.Contains(strings.Fields(stdout.String()), want), "%s is completed to %q, want %s", typed, stdout.String(), want)
}

func TestWhyExplainsNodesAndMovesAfterARestartAndWithoutEvents(t *testing.T) {
	d := newDrainLab(t)
	d.exhaust(ocisim.Pool{Shape: e5, CapacityType: ocisim.Spot})
	d.fault(ocisim.Fault{Kind: ocisim.Limit, Shape: standard3})
	d.nodeClass("default", "flex: {ocpus: [1], memoryPerVCPU: [4]}")
	closed := time.Now().UTC().Add(12 * time.Hour)
	d.addGroup("nights", fmt.Sprintf(`nodeSelector: {matchLabels: {karpenter.sh/nodepool: windowed}}, windows: [{schedule: "0 %d * * *", duration: 1h, timeZone: UTC}]`, closed.Hour()))
	for _, app := range []string{"budgeted", "stalled"} {
		d.apply(fmt.Sprintf("---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %[1]s}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: %[1]s}}}}", app))
	}
	plain := func(name string) pool { return pool{name: name, shapes: []string{e4}, capacityTypes: onDemandOnly} }
	frozen, pinned := plain("frozen"), plain("pinned")
	frozen.budget, pinned.consolidateAfter = "0", "0s"
	d.addTeam(pinned, func(template *corev1.PodTemplateSpec) {
		template.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
	})
	node := map[string]string{}
	others := []pool{
		{name: "fallback", shapes: []string{e5}}, {name: "limited", shapes: []string{standard3, optimized3}, capacityTypes: onDemandOnly},
		{name: "spot", shapes: []string{e4}}, plain("windowed"), plain("budgeted"), plain("stalled"), plain("deleted"), frozen,
	}
	for _, p := range others {
		d.addTeam(p)
	}
	for _, p := range append(others, pinned) {
		node[p.name] = "node/" + d.host(p.name).Status.NodeName
	}

	preempted := d.podOf("spot")
	d.preempt(ocisim.Preemption{InstanceID: d.host("spot").Status.ProviderID, Notice: time.Hour})
	for _, name := range []string{"stalled", "deleted"} {
		d.must(d.Client.Delete(d.ctx, new(d.host(name))))
	}
	for _, name := range []string{"windowed", "budgeted", "frozen"} {
		d.patch(&karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}, `{"spec": {"template": {"metadata": {"labels": {"edition": "2"}}}}}`)
	}
	d.awaitWhy(node["windowed"], "Disruption", "WindowClosed", "NodePoolDrifted", "DrainGroup nights", closed.Truncate(time.Hour).Format(time.RFC3339))
	d.awaitWhy(node["budgeted"], "Disruption", "PodDisruptionBudget", "due to be replaced", "default/budgeted allows no eviction")
	d.awaitWhy(node["frozen"], "Disruption", "NodePoolBudget", "budgets[0] of NodePool frozen")
	d.awaitWhy(node["pinned"], "Disruption", "DoNotDisrupt", "not consolidated", strings.TrimPrefix(d.podOf("pinned"), "pod/"))
	d.awaitWhy(node["stalled"], "Disruption", "PodDisruptionBudget", "being drained", "default/stalled")
	d.awaitWhy(d.podOf("stalled"), "Move", "Deleted", "has to leave", "why "+node["stalled"])
	d.doctor().names("warning drains", "PodDisruptionBudget default/stalled", "karpenter-oci why "+node["stalled"])
	d.awaitWhy(preempted, "Move", "Preempted", "left node")
	afterDeletion := d.podMovedFor("deleted", "Deleted")

	// All that remains is what the objects hold.
	d.StopControllers()
	d.replenish(ocisim.Pool{})
	d.must(d.Client.DeleteAllOf(d.ctx, &corev1.Event{}, client.InNamespace(metav1.NamespaceDefault)))
	d.restart()
	d.awaitWhy(d.podOf("spot"), "Move", "Preempted", "moved from node "+strings.TrimPrefix(node["spot"], "node/"))
	d.awaitWhy(afterDeletion, "Move", "Deleted", "moved from node "+strings.TrimPrefix(node["deleted"], "node/"))
	d.awaitWhy(node["fallback"], "Launch", "OutOfCapacity", "is on-demand "+e5, "no capacity for spot "+e5, "PHX-AD-1, PHX-AD-2 and PHX-AD-3")
	d.awaitWhy(node["fallback"], "Disruption", "ConsolidationOff", "consolidateAfter: Never")
	d.awaitWhy(node["limited"], "Launch", "ServiceLimit", "is on-demand "+optimized3, "no room for on-demand "+standard3)
	d.awaitWhy(node["frozen"], "Launch", "NodePoolRequirement", "NodePool frozen did not allow spot")

	// An earlier release recorded no reasons.
	old := d.host("fallback")
	for _, object := range []client.Object{&old, d.nodeOf(old)} {
		d.patch(object, fmt.Sprintf(`{"metadata": {"annotations": {%q: null}}}`, v1alpha1.AnnotationLaunchReasons))
	}
	d.awaitWhy(node["fallback"], "Launch", "NotRecorded", "is on-demand "+e5, "earlier releases")
}
