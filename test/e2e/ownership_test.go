package e2e

import (
	"testing"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// addOrphan returns an instance that the cluster launched an hour ago for the claim with the given UID, and never heard of.
func (s *scenario) addOrphan(claimUID string) string {
	system, err := s.Kube.CoreV1().Namespaces().Get(s.ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	s.must(err)
	launched := time.Now().Add(-time.Hour)
	return s.Sim.Inject(ocisim.Instance{Created: launched, FreeformTags: map[string]string{
		v1alpha1.TagCluster: ocisim.ClusterID, v1alpha1.TagNodeClaim: claimUID, v1alpha1.TagOrigin: string(system.UID) + "/" + launched.Format(time.RFC3339),
	}})
}

func TestTwoClustersWithOneIDNeverEndEachOthersInstances(t *testing.T) {
	if labs.Size() < 2 {
		t.Skip("this needs two labs: raise " + lab.PoolSizeVariable)
	}
	first := start(t, lab.Config{})
	// The second controller uses the first lab's cloud. That cloud has one cluster, so its instances never join.
	second := acquire(t, lab.Config{Env: []string{"OCI_ENDPOINT=" + first.Sim.URL}})
	both, cloud := []*scenario{first, second}, first.Sim
	for _, s := range both {
		s.nodeClass("default")
		s.nodePool(pool{})
		s.deploy(workload{replicas: 2})
	}
	launched := func(s *scenario) []karpv1.NodeClaim {
		return lo.Filter(s.claims(), func(c karpv1.NodeClaim, _ int) bool { return c.Status.ProviderID != "" })
	}
	first.eventually(func() error {
		return expect(len(launched(first)) == 2 && len(launched(second)) == 2, "each cluster should have two instances")
	})
	ended := func() []string {
		return lo.FilterMap(cloud.State().Instances, func(i ocisim.Instance, _ int) (string, bool) { return i.ID, !i.Alive() })
	}
	// An orphan is terminated after twice listLag and a poll or two.
	first.consistently(14*time.Second, func() error { return expect(len(ended()) == 0, "%v were terminated", ended()) })
	for _, s := range both {
		s.awaitEvent("UnprovenInstances")
	}

	// The second cluster loses a claim while its controller is down. It must remove that orphan, and nothing else.
	second.StopControllers()
	lost := launched(second)[0]
	second.loseClaim(lost)
	first.restart()
	second.restart()
	onlyTheOrphan := func() error {
		return expect(len(ended()) == 1 && ended()[0] == lost.Status.ProviderID, "%v were terminated, want %s", ended(), lost.Status.ProviderID)
	}
	first.eventually(onlyTheOrphan)
	first.consistently(6*time.Second, onlyTheOrphan)
}
