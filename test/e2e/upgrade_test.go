package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// The Makefile's variables that name a release. What the first one stored must open in every later one.
const (
	firstRelease = "FIRST_RELEASE"
	lastRelease  = "RELEASED"
)

// building keeps two tests from building a release into one folder at once.
var building sync.Mutex

// releasedConfig returns a lab with the chart and the controller of a release. The Makefile builds it once, and prints
// its folder last.
func releasedConfig(t *testing.T, release string) lab.Config {
	t.Helper()
	building.Lock()
	defer building.Unlock()
	out := command(t, checkout, nil, "make", "--silent", "--no-print-directory", "released", "FROM=$("+release+")")
	dir := out[strings.LastIndex(out, "\n")+1:]
	return lab.Config{Chart: filepath.Join(dir, "charts", "karpenter-oci"), Controller: filepath.Join(dir, "bin", "controller")}
}

func TestUpgradeKeepsEveryNodeAndPodAndGoesOnManagingThem(t *testing.T) {
	t.Parallel()
	t.Run("from the first release", func(t *testing.T) { testUpgrade(t, firstRelease, "9.7") })
	t.Run("from the last release", func(t *testing.T) { testUpgrade(t, lastRelease, "8.10") })
}

// testUpgrade starts from a release, whose nodes get the given version of Oracle Linux.
func testUpgrade(t *testing.T, release, osVersion string) {
	t.Parallel()
	released := releasedConfig(t, release)
	// Neither release waits for an image to age, so the nodes run one that is younger than the default image.minAge.
	var young string
	released.Prepare = func(sim *ocisim.Sim) {
		young = sim.AddOracleLinuxImages(osVersion, strings.TrimPrefix(sim.Cluster().Version, "v"), time.Now())[0]
	}
	s := acquire(t, released)
	s.must(s.ApplyFile(s.ctx, filepath.Join(released.Chart, "..", "..", "examples", "spot-with-fallback.yaml")))
	editDisruption := func(fields string) {
		s.patch(&karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, `{"spec": {"disruption": {`+fields+`}}}`)
	}

	// Ten of these pods fill the example's largest size, so there are several nodes and none is worth consolidating.
	const replicas, fewer = 40, 24
	old := lo.Uniq(lo.Map(s.runInOneBatch(workload{replicas: replicas, cpu: "1500m", packed: true}), func(n corev1.Node, _ int) string { return n.Spec.ProviderID }))
	remaining := func() []string {
		return lo.Filter(old, func(id string, _ int) bool { return lo.Must(s.Sim.Instance(id)).Alive() })
	}
	placement := func() map[types.UID]string {
		ready := lo.Filter(s.pods("app"), func(pod corev1.Pod, _ int) bool { return podReady(pod) })
		return lo.SliceToMap(ready, func(pod corev1.Pod) (types.UID, string) { return pod.UID, pod.Spec.NodeName })
	}
	oracleLinux := func(id string) int { return lo.Must(s.Sim.Guest(id)).Image.OracleLinux() }
	s.check(lo.EveryBy(old, func(id string) bool { return lo.Must(s.Sim.Instance(id)).ImageID == young }), "the release did not launch the newest image")
	s.check(release != firstRelease || lo.NoneBy(s.claims(), func(c karpv1.NodeClaim) bool { return c.Labels[v1alpha1.LabelOKEProxymux] != "" }),
		"the first release's claims have the labels of OKE's DaemonSets")
	before, claims := placement(), s.watchClaims()
	s.apply(`{apiVersion: karpenter.k8s.oci/v1alpha1, kind: DrainGroup, metadata: {name: all},
  spec: {nodeSelector: {matchLabels: {karpenter.sh/nodepool: default}}, maxConcurrent: 2}}`)

	s.must(s.UpgradeTo(s.ctx, "", ""))
	running := lo.Must(os.Readlink(fmt.Sprintf("/proc/%d/exe", s.Controller().PID())))
	s.check(running != released.Controller, "the released controller still runs after the upgrade")

	s.eventually(func() error {
		images := s.class("default").Status.Images
		return expect(strings.HasPrefix(images[0].Name, "Oracle-Linux-8"), "new nodes would still get %v", images)
	})

	// Without the example's wait of a minute, the new controller is free to consolidate from its first pass on.
	editDisruption(`"consolidateAfter": "0s"`)
	s.consistently(loopPass+consolidationPass, func() error {
		_, deleted := claims.counts()
		kept := len(lo.Intersect(lo.Entries(before), lo.Entries(placement())))
		drifted := lo.CountBy(s.claims(), func(c karpv1.NodeClaim) bool { return c.StatusConditions().IsTrue(karpv1.ConditionTypeDrifted) })
		return errors.Join(
			expect(deleted == 0 && drifted == 0, "%d claims were deleted and %d have drifted", deleted, drifted),
			expect(len(remaining()) == len(old), "%d of %d instances are left", len(remaining()), len(old)),
			expect(kept == replicas, "%d of %d pods are Ready where they were", kept, replicas),
		)
	})

	// The default budget lets one node go at a time, so consolidation is stopped while old nodes are left for the rest.
	s.scale("app", fewer)
	s.eventually(func() error {
		return expect(len(remaining()) < len(old), "no node from before the upgrade was consolidated")
	})
	editDisruption(`"consolidateAfter": "Never"`)
	hosts := lo.Uniq(lo.Map(s.awaitPods("app", fewer), func(n corev1.Node, _ int) string { return n.Spec.ProviderID }))
	hosts = lo.Intersect(hosts, old)
	if len(hosts) < 2 {
		t.Fatalf("%d old nodes still hold pods, and the test needs one to preempt and one to drift", len(hosts))
	}

	// The notice outlasts the test, so only the controller can move the pods and end the instance.
	s.preempt(ocisim.Preemption{InstanceID: hosts[0], Notice: 10 * patience})
	s.awaitMoved("app", fewer, hosts[0])
	s.eventually(func() error {
		return expect(!slices.Contains(remaining(), hosts[0]), "the preempted instance still runs")
	})

	// From here on, only the group that the release stored limits how many go at once.
	going := s.tallyGoing(karpv1.NodePoolLabelKey + "=default")
	editDisruption(`"budgets": [{"nodes": "100%"}]`)
	s.patch(&v1alpha1.OCINodeClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, `{"spec": {"bootVolume": {"size": "60Gi"}}}`)
	s.awaitMoved("app", fewer, old...)
	// Until then, a released pod may still serve on an old node.
	s.eventually(func() error { return expect(len(remaining()) == 0, "%d drifted instances still run", len(remaining())) })
	for _, node := range s.workingNodes("app") {
		s.check(oracleLinux(node.Spec.ProviderID) == 8, "the new node %s does not run Oracle Linux 8", node.Name)
		s.check(release == firstRelease || lo.Must(s.Sim.Instance(node.Spec.ProviderID)).ImageID == young, "the new node %s went back to an older image", node.Name)
	}
	group := &v1alpha1.DrainGroup{}
	s.must(s.Client.Get(s.ctx, types.NamespacedName{Name: "all"}, group))
	s.check(going().most <= 2 && group.Status.Members > 0 && group.Status.Replacements == nil, "%d nodes went at once, and the group is %+v", going().most, group)
}
