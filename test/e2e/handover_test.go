package e2e

import (
	"errors"
	"testing"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestStandbyTakesOverABurstAndAnUpgradeReplacesNoNode(t *testing.T) {
	const burst = 12
	s := start(t, lab.Config{})
	leader := s.Controller()
	standby, err := s.StartReplica(s.ctx)
	s.must(err)
	s.nodeClass("default")
	s.nodePool(pool{})
	s.check(leader.Leads(s.ctx) && !standby.Leads(s.ctx), "the first replica should lead alone")
	claims := s.watchClaims()

	// Each launch takes effect long before its answer, so the leader dies with instances that no claim names.
	s.fault(ocisim.Fault{Kind: ocisim.Slow, Operation: ocisim.LaunchInstance, Delay: 8 * time.Second})
	s.deploy(workload{replicas: burst})
	s.eventually(func() error { return expect(len(s.Sim.State().Instances) >= 4, "the burst has not begun") })
	leader.Kill()
	named := lo.CountBy(s.claims(), func(c karpv1.NodeClaim) bool { return c.Status.ProviderID != "" })
	s.check(len(s.Sim.State().Instances) > named, "the kill came between launches, and tests nothing")
	s.Sim.ClearFaults()

	s.awaitPods("app", burst)
	s.check(standby.Leads(s.ctx), "the standby does not lead")
	unchanged := func(n int) func() error {
		return func() error {
			drifted := lo.CountBy(s.claims(), func(c karpv1.NodeClaim) bool { return c.StatusConditions().Get(karpv1.ConditionTypeDrifted).IsTrue() })
			instances := len(s.Sim.State().Instances)
			return errors.Join(claims.still(n)(), s.oneInstancePerClaim(), expect(instances == n && drifted == 0, "%d claims made %d instances, and %d have drifted", n, instances, drifted))
		}
	}
	s.must(unchanged(burst)())

	s.must(s.Upgrade(s.ctx, "image.tag=next", "logLevel=debug", "settings.ociQPS=10", "settings.timing.launchTimeout=45s", "monitoring.dashboard.enabled=true"))
	s.scale("app", burst+1)
	s.awaitPods("app", burst+1)
	// Longer than a round of core's disruption loop.
	s.consistently(12*time.Second, unchanged(burst+1))
}
