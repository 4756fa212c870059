package e2e

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

var (
	chaosSeeds      = flag.String("chaos-seeds", "1", "the seeds of TestChaos, separated by spaces or commas")
	chaosController = flag.String("chaos-controller", "", "the controller binary of TestChaos, such as one built with -race")
)

const (
	chaosJoinTimeout = 25 * time.Second
	chaosNotice      = 10 * time.Second
	tierSize         = 3
)

// shop is an ordinary Deployment. Its grace period is shortened along with the notice, and its pods start slowly enough
// for an ambush to find them moving.
var shop = ordinary{name: "shop", replicas: 9, cpu: "100m", annotations: lab.StartAfter + ": 2s", spec: "terminationGracePeriodSeconds: 1, " + onPool("default")}

// chaosEnv fits what takes minutes or hours into a run of about a minute.
var chaosEnv = []string{
	"LAUNCH_TIMEOUT=15s", "REQUEST_TIMEOUT=5s", "LIST_LAG=8s", "JOIN_TIMEOUT=" + chaosJoinTimeout.String(), "PREEMPTION_NOTICE=" + chaosNotice.String(),
	"UNAVAILABLE_TTL=4s", "UNAVAILABLE_MAX_TTL=10s", "LIMIT_TTL=5s", "REFUSED_TTL=10s", "REFRESH_INTERVAL=20s",
	"SPOT_HOLD=4s", "STORM_WINDOW=20s", "STORM_HOLD=8s", "STORM_MAX_HOLD=16s", "MAINTENANCE_POLL_INTERVAL=2s",
	// Under the race detector the only replica can lose its lease, and would exit.
	"DISABLE_LEADER_ELECTION=true",
	// Collecting garbage is dear under the race detector.
	"GOGC=400",
}

// chaos is one seeded run. The seed fixes the cloud's behaviours and the steps; how they interleave with the
// controller's work differs from run to run.
type chaos struct {
	*drainLab
	// replicas is what each app should have.
	replicas map[string]int
	foreign  []ocisim.Instance
	ledger   *ledger
	// lost has the claims that the run made vanish.
	lost    sets.Set[types.UID]
	badEdit struct{ from, until time.Time }
	// ambushes has those that are still to strike.
	ambushes []ambush
}

func TestChaos(t *testing.T) {
	t.Parallel()
	seeds := strings.Fields(strings.ReplaceAll(*chaosSeeds, ",", " "))
	if len(seeds) == 0 {
		t.Fatal("no seeds: give some, as in SEEDS='1 2 3'")
	}
	for _, text := range seeds {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			t.Fatalf("%q is no seed: give whole numbers, as in SEEDS='1 2 3'", text)
		}
		t.Run("seed="+text, func(t *testing.T) { runChaos(t, seed) })
	}
}

func runChaos(t *testing.T, seed uint64) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("seed %d failed. Repeat it with: make chaos SEEDS=%[1]d", seed)
		}
	})
	dice := rand.New(rand.NewPCG(seed, 0))
	config := lab.Config{Controller: *chaosController, Env: chaosEnv, Shapes: ocisim.DefaultShapes(e4, e5, e6), Behaviours: drawBehaviours(dice)}
	c := &chaos{drainLab: &drainLab{start(t, config)}, lost: sets.New[types.UID]()}
	defer c.inspectLog()
	t.Logf("behaviours: %+v", config.Behaviours)
	tier := c.setUp()

	began, timelines := time.Now(), c.record(shop)
	c.roll("tier")
	steps := c.plan(dice)
	c.ambushes = c.drawAmbushes(dice)
	for _, step := range steps {
		c.lieInWait(step.pause)
		c.ledger.note(time.Now(), "step: %s", step.name)
		step.do()
	}
	c.Sim.ClearFaults()
	c.Sim.SetThrottle(0, 0)
	c.replenish(ocisim.Pool{})
	c.ledger.note(time.Now(), "step: all faults end")

	calm := time.Now()
	var cloud ocisim.State
	c.eventually(func() error {
		// Read first, so that the ledger knows of all that led to it.
		cloud = c.Sim.State()
		return c.settled(tier)
	})
	c.audit(cloud)
	t.Logf("%d ambushes found no move to strike", len(c.ambushes))
	served := timelines()[shop.name]
	t.Logf("the ordinary Deployment had at least %d of %d replicas serving, and lost %.0f pod-seconds", served.Fewest(), shop.replicas, served.PodSecondsLost())
	t.Logf("%s of faults, settled %s later: %d launch calls, %d failed; instances ended by %v",
		calm.Sub(began).Round(time.Second), time.Since(calm).Round(time.Second), len(cloud.Launches), len(cloud.Failed()),
		lo.CountValues(lo.Compact(lo.Map(cloud.Instances, func(i ocisim.Instance, _ int) ocisim.Terminator { return i.TerminatedBy }))))
}

// setUp starts an elastic NodePool, a tier in a DrainGroup, and others' instances. It returns the tier's claims.
func (c *chaos) setUp() []karpv1.NodeClaim {
	c.ledger = c.keepLedger("tier=stateful")
	const policy = "drainBefore: 10s, postponeMaintenance: true"
	c.addGroup("tier", "nodeSelector: {matchLabels: {tier: stateful}}, maxConcurrent: 1")
	c.addTenants(tenant{name: "tier", labels: "tier: stateful", policy: policy, replicas: tierSize, apart: true})
	// Without the group, this budget would let the whole tier go at once.
	c.patch(&karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "tier"}}, `{"spec": {"disruption": {"budgets": [{"nodes": "100%"}]}}}`)
	c.nodeClass("default", "flex: {ocpus: [1, 2, 4], memoryPerVCPU: [4]}", "disruption: {"+policy+"}")
	c.nodePool(pool{consolidateAfter: "0s"})

	elastic := map[string]string{karpv1.NodePoolLabelKey: "default"}
	c.replicas = map[string]int{"tier": tierSize, "web": 3, "batch": 4, shop.name: shop.replicas}
	c.deploy(workload{name: "web", replicas: 3, selector: elastic, edit: stopAfter(2 * time.Second)})
	c.deploy(workload{name: "batch", replicas: 4, cpu: "1", packed: true, selector: elastic})
	c.deployOrdinary(shop)
	c.awaitPods("web", 3)
	c.awaitPods(shop.name, shop.replicas)
	tier := c.hosts("tier", tierSize)

	ours := c.Sim.State().Live()[0]
	theirs := func(claim string) map[string]string {
		return lo.Assign(ours.FreeformTags, map[string]string{v1alpha1.TagCluster: ocisim.OtherClusterID, v1alpha1.TagNodeClaim: claim})
	}
	for _, template := range []ocisim.Instance{
		{Name: ours.Name},
		{FreeformTags: map[string]string{"KarpenterNodePool": "default"}},
		{FreeformTags: theirs("theirs"), CapacityType: ocisim.Spot},
		{FreeformTags: theirs(ours.FreeformTags[v1alpha1.TagNodeClaim]), Name: ours.Name},
	} {
		c.foreign = append(c.foreign, lo.Must(c.Sim.Instance(c.Sim.Inject(template))))
	}
	return tier
}

// settled holds once every pod runs, the tier's rollout has passed its second node, and nothing is left over.
func (c *chaos) settled(tier []karpv1.NodeClaim) error {
	if c.Controller() == nil {
		c.t.Fatal("the controller has exited by itself")
	}
	claims, nodes := c.claims(), c.nodes()
	unsettled := lo.FilterMap(claims, func(claim karpv1.NodeClaim, _ int) (string, bool) {
		return claim.Name, claim.DeletionTimestamp != nil || !claim.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized)
	})
	if len(unsettled) > 0 {
		return fmt.Errorf("claims are still coming or going: %v", unsettled)
	}
	inTier := countBy(nodes, karpv1.NodePoolLabelKey)["tier"]
	errs := []error{
		c.oneInstancePerClaim(), c.Controller().Healthy(c.ctx), c.noStrayPod(),
		expect(len(nodes) == len(claims), "%d nodes for %d claims", len(nodes), len(claims)),
		expect(lo.CountBy(tier, c.gone) >= 2, "the tier's rollout has stalled"),
		// The tier is never consolidated, so a node that was bought twice would stay.
		expect(inTier == tierSize, "the tier has %d nodes for %d pods", inTier, tierSize),
	}
	for app, want := range c.replicas {
		have := len(c.workingNodes(app))
		errs = append(errs, expect(have == want, "%d of %d pods of %s run", have, want, app))
	}
	return errors.Join(errs...)
}

// inspectLog fails on a race or a panic. A failed run leaves its evidence, which go test keeps with -artifacts.
func (c *chaos) inspectLog() {
	log := c.ControllerLog()
	for _, alarm := range []string{"WARNING: DATA RACE", "panic", "fatal error:"} {
		if i := strings.Index(log, alarm); i >= 0 {
			c.t.Errorf("the controller's log says:\n%s", lo.Substring(log[i:], 0, 6000))
		}
	}
	if !c.t.Failed() || c.ledger == nil {
		return
	}
	for name, text := range map[string]string{
		"timeline.log": c.ledger.timeline(),
		"cloud.json":   string(lo.Must(json.MarshalIndent(c.Sim.State(), "", " "))), "claims.json": string(lo.Must(json.MarshalIndent(c.claims(), "", " "))),
	} {
		c.must(os.WriteFile(filepath.Join(c.t.ArtifactDir(), name), []byte(text), 0o600))
	}
}

func stopAfter(d time.Duration) func(*corev1.PodTemplateSpec) {
	return func(pod *corev1.PodTemplateSpec) {
		pod.Annotations = map[string]string{lab.StopAfter: fmt.Sprintf("%.0fs", d.Seconds())}
	}
}
