package e2e

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

func TestDoctorAndMetricsNameExposedWorkloads(t *testing.T) {
	s := start(t, lab.Config{Env: []string{"SPREAD_WORKLOADS=false"}})
	s.nodeClass("default")
	s.nodePool(pool{shapes: []string{e4}, requirements: []karpv1.NodeSelectorRequirementWithMinValues{in(corev1.LabelTopologyZone, "PHX-AD-1")}})
	s.doctor().names("ok exposure")

	apart := s.run(workload{name: "apart", replicas: 2})
	onFirstNode := map[string]string{corev1.LabelHostname: apart[0].Labels[corev1.LabelHostname]}
	s.run(workload{name: "together", replicas: 3, cpu: "100m", packed: true, selector: onFirstNode})
	s.run(workload{name: "single", cpu: "100m", packed: true, selector: onFirstNode})
	s.run(workload{name: "safe", replicas: 2, packed: true, selector: map[string]string{karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeOnDemand}})

	s.doctor().passes().
		names("warning exposure Deployment default/together", "(3) is on the spot node "+apart[0].Name, "rollout restart deployment/together").
		names("warning exposure Deployment default/apart", e4+" in PHX-AD-1", "more shapes or zones").
		names("warning exposure", "single replica", "Deployment default/single")
	s.eventually(func() error {
		scrape := s.metrics()
		replicas := func(name, cause string) float64 {
			return scrape.Sum("karpenter_oci_exposed_workload_replicas", `namespace="default"`, `kind="Deployment"`, `workload="`+name+`"`, `cause="`+cause+`"`)
		}
		got := []float64{replicas("together", "OneNode"), replicas("apart", "OnePool"), replicas("single", "SingleReplica"), scrape.Sum("karpenter_oci_exposed_workloads")}
		return expect(slices.Equal(got, []float64{3, 2, 1, 3}), "the replicas of together, apart and single, and the number of exposed workloads, are %v", got)
	})
}
