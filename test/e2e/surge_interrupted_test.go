package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

func TestAMoveSurvivesASIGKILLAtEachStep(t *testing.T) {
	d := newDrainLab(t, unspread)
	d.addPools("default")
	// Three of these pods fill a node, so counting a released one beside its successor would buy another.
	o := ordinary{name: "app", replicas: 3, cpu: "1100m", annotations: startsWhenLet + ", ocilab/stop-after: 3s"}
	d.serveOrdinary(o)
	old := d.hosts("app", 3)
	claims, pods, fewest := d.watchClaims(), recordAll[*corev1.Pod](d.scenario, &corev1.PodList{}, ""), d.recordEndpoints(o)
	killOnce := func(what string, happened func() bool) {
		d.await(what, happened)
		d.restart()
	}

	d.roll("default")
	killOnce("a replacement is asked for", func() bool { return claims.madeIn("default") > len(old) })
	killOnce("the evacuation is recorded", func() bool {
		return claims.ever(func(c *karpv1.NodeClaim) bool { return c.Annotations[v1alpha1.AnnotationEvacuation] != "" })
	})
	killOnce("a pod is released", func() bool { return pods.ever(released) })
	d.awaitRelease("app")
	d.StopControllers()
	d.letStart("app")
	killOnce("its successor is Ready", func() bool { return len(d.workingNodes("app")) == 4 })
	killOnce("it is evicted", func() bool {
		return pods.ever(func(pod *corev1.Pod) bool { return released(pod) && pod.DeletionTimestamp != nil })
	})
	killOnce("the claim is deleted", func() bool {
		d.letStart("app")
		return d.deleted(old[0])
	})
	d.awaitGone(old, "app")

	d.hosts("app", 3)
	d.must(d.noStrayPod())
	d.check(fewest("app") == 3, "a replica was down")
	d.check(claims.madeIn("default") == len(old)+1, "%d nodes were bought for pods that fit on one", claims.madeIn("default")-len(old))
}

func TestAMoveFollowsEditsOfItsDeploymentsAndCanBeCalledOff(t *testing.T) {
	d := newDrainLab(t, unspread)
	d.addPools("edited", "kept")
	gated := func(name, nodePool string) ordinary {
		return ordinary{name: name, replicas: 2, cpu: "100m", annotations: startsWhenLet, spec: onPool(nodePool)}
	}
	workloads := []ordinary{gated("rolled", "edited"), gated("grown", "edited"), gated("shrunk", "edited"), gated("deleted", "edited"), gated("kept", "kept")}
	d.serveOrdinary(workloads...)
	edited, kept := d.hosts("rolled", 2), d.hosts("kept", 2)[0]
	claims, fewest := d.watchClaims(), d.recordEndpoints(workloads...)
	d.roll("edited", "kept")
	for _, o := range workloads {
		d.awaitRelease(o.name)
	}

	d.rollOut("rolled", "2")
	d.scale("grown", 4)
	d.scale("shrunk", 1)
	d.must(d.Client.Delete(d.ctx, deploymentNamed("deleted")))
	d.patch(d.nodeOf(kept), `{"metadata": {"annotations": {"`+karpv1.DoNotDisruptAnnotationKey+`": "true"}}}`)
	d.awaitGone(edited, "rolled", "grown", "shrunk")
	for app, want := range map[string]int{"rolled": 2, "grown": 4, "shrunk": 1, "deleted": 0, "kept": 2} {
		d.await(app+" has just its replicas", func() bool {
			d.letStart("rolled", "grown", "shrunk")
			return len(d.pods(app)) == want && len(d.workingNodes(app)) == want
		})
		d.check(fewest(app) >= min(want, 2), "%s lost an endpoint that it should have kept", app)
	}
	d.eventually(d.noStrayPod)
	d.await("the node that stays takes pods again", func() bool { return !draining(*d.nodeOf(kept)) })
	d.check(claims.madeIn("edited") == len(edited)+1, "%d nodes were bought for pods that fit on one", claims.madeIn("edited")-len(edited))
}
