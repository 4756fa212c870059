package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

const volumeAndQuota = `---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: data}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], nfs: {server: nfs.invalid, path: /}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {
  volumeName: data, storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: limited}, value: 0}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: full}, spec: {hard: {pods: "3"},
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [limited]}]}}}`

func TestPodsThatCannotRunTwiceAreEvictedAndToldWhy(t *testing.T) {
	d := newDrainLab(t, unspread)
	d.addPools("default")
	d.apply(volumeAndQuota)
	const limited = "priorityClassName: limited"
	exclusive := map[string]ordinary{
		"strategy":               {name: "recreated", replicas: 1, cpu: "100m", strategy: "type: Recreate"},
		"Deployment":             {name: "stateful", replicas: 1, cpu: "100m", kind: serving.StatefulSet},
		"ReadWriteOnce":          {name: "mounted", replicas: 1, cpu: "100m", spec: "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"},
		v1alpha1.AnnotationSurge: {name: "opted-out", replicas: 1, cpu: "100m", annotations: noSurge},
	}
	// These two fill the quota. Once the only pod of "alone" is released, its budget expects no pods and allows no eviction.
	overQuota := []ordinary{{name: "pair", replicas: 2, cpu: "100m", spec: limited}, {name: "alone", replicas: 1, cpu: "100m", spec: limited}}
	all := slices.Concat(lo.Values(exclusive), overQuota)
	d.serveOrdinary(all...)
	d.budget("alone", "maxUnavailable: 1")
	pods, fewest := recordAll[*corev1.Pod](d.scenario, &corev1.PodList{}, ""), d.recordEndpoints(overQuota...)
	firstPod := lo.SliceToMap(all, func(o ordinary) (string, string) { return o.name, d.pods(o.name)[0].Name })

	old := d.claims()
	d.roll("default")
	d.awaitGone(old)
	for _, o := range all {
		d.hosts(o.name, o.replicas)
	}
	d.must(d.noStrayPod())
	for why, o := range exclusive {
		most := pods.tally(func(pod *corev1.Pod) bool { return pod.Labels["app"] == o.name && pod.DeletionTimestamp == nil }).most
		d.check(most == 1, "%s had %d pods at once", o.name, most)
		d.awaitEventOn(firstPod[o.name], "Evicting", why)
	}
	d.awaitEventOn(firstPod["alone"], "Evicting", "quota")
	d.check(fewest("pair") >= 1, "the quota took both replicas down at once")
}

func TestBudgetsAndSuccessorsThatNeverStartHoldAMoveUntilItsDeadline(t *testing.T) {
	d := newDrainLab(t, unspread)
	names := []string{"closed", "stalled", "shared"}
	d.addPools(names...)
	workloads := []ordinary{
		{name: "closed", replicas: 1, spec: onPool("closed")},
		{name: "stalled", replicas: 1, spec: onPool("stalled") + ", terminationGracePeriodSeconds: 1", annotations: startsWhenLet},
		{name: "shared", replicas: 4, spec: onPool("shared"), annotations: startsWhenLet, strategy: "rollingUpdate: {maxSurge: 100%}"},
	}
	d.serveOrdinary(workloads...)
	d.budget("closed", "maxUnavailable: 0")
	d.budget("shared", "maxUnavailable: 1")
	closed, stalled, shared := d.host("closed"), d.host("stalled"), d.hosts("shared", 4)
	pods, fewest := recordAll[*corev1.Pod](d.scenario, &corev1.PodList{}, "app=closed"), d.recordEndpoints(workloads...)
	d.roll(names...)

	// The budget takes a released pod for healthy. Someone who drains the node by hand must get no more for that.
	d.awaitRelease("shared")
	for _, pod := range lo.Filter(d.pods("shared"), func(pod corev1.Pod, _ int) bool { return podReady(pod) && !released(&pod) }) {
		err := d.Client.SubResource("eviction").Create(d.ctx, &pod, &policyv1.Eviction{})
		d.check(err == nil || apierrors.IsTooManyRequests(err), "evicting %s: %v", pod.Name, err)
	}
	d.awaitRelease("stalled")
	d.awaitEventOn(closed.Name, "DisruptionBlocked", "closed")
	d.throughout(loopPass, "the old nodes stay", func() bool { return d.untouched(closed) && !d.deleted(stalled) })
	d.check(fewest("closed") == 1 && !pods.ever(released), "a surge got round a budget that allows no eviction")
	d.check(fewest("stalled") == 1, "a pod went although its successor was not Ready")

	d.maintain(stalled, 10*time.Second)
	d.awaitGone(append(shared, stalled), "shared")
	d.check(fewest("shared") >= 3, "more pods were down than their budget allows")
	d.eventually(d.noStrayPod)
}

func TestDeletingANodePoolNamesWhatHoldsItUpAndThenFinishes(t *testing.T) {
	d := newDrainLab(t, unspread)
	d.addPools("default")
	d.serveOrdinary(ordinary{name: "plain", replicas: 2}, ordinary{name: "budgeted", replicas: 1}, ordinary{name: "protected", replicas: 1, annotations: doNotDisrupt})
	d.budget("budgeted", "maxUnavailable: 0")
	budgeted, protected, protectedPod := d.host("budgeted"), d.host("protected"), d.pods("protected")[0].Name

	// This is the first step of uninstalling, so the pods have nowhere to go.
	_, err := d.Kubectl(d.ctx, "delete", "nodepools", "--all", "--cascade=foreground", "--wait=false")
	d.must(err)
	d.awaitPods("plain", 0)
	d.awaitEventOn(budgeted.Name, "DrainBlocked", "PodDisruptionBudget default/budgeted")
	d.awaitEventOn(protected.Name, "DrainBlocked", protectedPod)
	d.check(len(d.workingNodes("budgeted")) == 1 && len(d.workingNodes("protected")) == 1, "a protected pod was stopped")

	d.must(d.Client.Delete(d.ctx, &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "budgeted"}}))
	d.patchPod(protectedPod, `{"metadata": {"annotations": {"`+karpv1.DoNotDisruptAnnotationKey+`": null}}}`)
	d.await("the NodePool has gone with its instances", func() bool {
		var nodePools karpv1.NodePoolList
		d.must(d.Client.List(d.ctx, &nodePools))
		return len(nodePools.Items) == 0 && len(d.Sim.State().Live()) == 0
	})
	d.eventually(d.noStrayPod)
}
