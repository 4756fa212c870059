package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

// removal is one way for nodes to go. It is given those on which the workloads run.
type removal struct {
	name  string
	start func(d *drainLab, hosts []karpv1.NodeClaim)
}

var (
	byStorm = removal{"a storm", func(d *drainLab, _ []karpv1.NodeClaim) {
		notice, _ := stormNotice()
		d.storm(notice, surgeBoot())
	}}
	byDrift       = removal{"drift", func(d *drainLab, _ []karpv1.NodeClaim) { d.roll("default") }}
	byMaintenance = removal{"maintenance", func(d *drainLab, hosts []karpv1.NodeClaim) {
		for _, claim := range hosts {
			d.maintain(claim, 72*time.Hour)
		}
	}}
	byConsolidation = removal{"consolidation", func(d *drainLab, _ []karpv1.NodeClaim) {
		d.must(d.Client.Delete(d.ctx, deploymentNamed("ballast")))
		d.consolidateAfter("0s")
	}}
	byExpiry = removal{"expiry", func(_ *drainLab, hosts []karpv1.NodeClaim) {
		// A member of a DrainGroup may start to go when three quarters of its life are over.
		time.Sleep(time.Until(hosts[0].CreationTimestamp.Add(*hosts[0].Spec.ExpireAfter.Duration * 3 / 4)))
	}}
)

func byDeleting(resource string) removal {
	return removal{"kubectl delete " + resource, func(d *drainLab, _ []karpv1.NodeClaim) {
		_, err := d.Kubectl(d.ctx, "delete", resource, "--all", "--wait=false")
		d.must(err)
	}}
}

func surgeBoot() time.Duration { return atFullSize(60*time.Second, 2*time.Second) }

// threeSizes are Deployments of 1, 2 and 14 replicas. Like real pods, theirs take time to start and to stop.
func threeSizes() []ordinary {
	times := fmt.Sprintf("%s: %s, %s: 3s", lab.StartAfter, atFullSize(15*time.Second, time.Second), lab.StopAfter)
	return lo.Map([]int{1, 2, 14}, func(replicas, _ int) ordinary {
		return ordinary{name: fmt.Sprint("of-", replicas), replicas: replicas, cpu: "200m", annotations: times}
	})
}

func TestDeploymentsKeepEveryEndpointWhileTheirNodesGo(t *testing.T) {
	t.Parallel()
	aging := pool{expireAfter: atFullSize(5*time.Minute, 40*time.Second).String()}
	for name, c := range map[string]struct {
		pool    pool
		env     []string
		prepare func(*drainLab)
		// removals happen in turn, each to the nodes that the last one left.
		removals []removal
	}{
		"storm and drift":           {removals: []removal{byStorm, byDrift}},
		"maintenance and deletions": {removals: []removal{byMaintenance, byDeleting("nodeclaim"), byDeleting("node")}},
		"consolidation": {
			pool: pool{capacityTypes: onDemandOnly}, env: []string{unspread}, removals: []removal{byConsolidation},
			// The workloads fit beside this pod, on a node that is then twice as large as they need.
			prepare: func(d *drainLab) { d.run(workload{name: "ballast", cpu: "4", packed: true}) },
		},
		"expiry": {pool: aging, removals: []removal{byExpiry}},
		"expiry in a DrainGroup": {
			pool: aging, removals: []removal{byExpiry},
			prepare: func(d *drainLab) { d.addGroup("all", "nodeSelector: {matchLabels: {karpenter.sh/nodepool: default}}") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, notice := stormNotice()
			d, workloads := newDrainLab(t, append(c.env, notice)...), threeSizes()
			d.nodeClass("default", "flex: {ocpus: [1, 2, 4], memoryPerVCPU: [4]}")
			d.nodePool(c.pool)
			if c.prepare != nil {
				c.prepare(d)
			}
			d.serveOrdinary(workloads...)
			d.Sim.SetBoot(surgeBoot())
			fewest := d.recordEndpoints(workloads...)
			for _, r := range c.removals {
				d.expectNoEndpointLost(r, workloads, fewest)
			}
			moved := d.metrics()
			d.check(moved.Sum("karpenter_oci_pods_moved_total", `method="surge"`) >= float64(17*len(c.removals)), "not every pod was counted as surged")
			d.awaitEvent("Surging")
		})
	}
}

func (d *drainLab) expectNoEndpointLost(r removal, workloads []ordinary, fewest func(app string) int) {
	d.t.Helper()
	hosts := lo.FlatMap(workloads, func(o ordinary, _ int) []karpv1.NodeClaim { return d.hosts(o.name, o.replicas) })
	hosts = lo.UniqBy(hosts, func(claim karpv1.NodeClaim) string { return claim.Name })
	claims := d.watchClaims()
	r.start(d, hosts)
	began := time.Now()
	d.eventually(func() error {
		return expect(slices.ContainsFunc(d.nodes(), draining) || slices.ContainsFunc(hosts, d.gone), "no node has begun to go")
	})
	d.awaitGone(hosts)
	d.eventually(d.noStrayPod)
	made, _ := claims.counts()
	d.t.Logf("%s: %d nodes were replaced by %d in %s", r.name, len(hosts), made-claims.initial, time.Since(began).Round(time.Second))
	for _, o := range workloads {
		if n := fewest(o.name); n < o.replicas {
			d.t.Fatalf("%s left a Deployment of %d replicas with %d ready endpoints", r.name, o.replicas, n)
		}
	}
}
