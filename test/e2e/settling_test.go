package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

var idleFor = flag.Duration("idle-for", 30*time.Minute, "how long an idle cluster must move no pod")

// mostGrowth is how much dearer than at first a fleet may end.
const mostGrowth = 1.15

// The ten Deployments of an ordinary cluster. The first three are rolled out or scaled.
var (
	edited    = []workload{small("api", 3, "500m", "1Gi"), small("web", 3, "1", "2Gi"), small("worker", 3, "750m", "1536Mi")}
	untouched = []workload{
		small("cache", 2, "250m", "3Gi"), small("auth", 2, "250m", "512Mi"), small("search", 2, "500m", "2Gi"),
		small("cron", 1, "100m", "128Mi"), small("admin", 1, "100m", "256Mi"), small("mail", 1, "200m", "256Mi"), small("docs", 1, "250m", "512Mi"),
	}
	tenDeployments = slices.Concat(edited, untouched)
)

func (s *scenario) runAll(workloads []workload) {
	s.t.Helper()
	for _, w := range workloads {
		s.deploy(w)
	}
	s.awaitRolledOut()
}

func (s *scenario) expectBillNear(first float64) {
	s.t.Helper()
	s.t.Logf("the bill is %.3f times %.4f", s.hourlyCost()/first, first)
	s.check(s.hourlyCost() <= mostGrowth*first, "want at most %v times", mostGrowth)
}

func TestSettlingAfterRolloutsAndABurst(t *testing.T) {
	inEachSetUp(t, nil, func(s *scenario) {
		s.runAll(tenDeployments)
		s.logNodes("at first")
		first, moved := s.hourlyCost(), s.watchMoves(untouched...)
		for _, name := range []string{"api", "web"} {
			s.rollOut(name, "2")
			s.awaitRolledOut()
		}
		for _, replicas := range []int{9, 3} {
			s.scale("worker", replicas)
			s.awaitRolledOut()
		}
		s.logNodes("after the burst")
		time.Sleep(7 * time.Minute)
		s.logNodes("seven minutes later")
		s.logMoves()
		s.expectBillNear(first)
		m := moved()
		s.t.Logf("%d moves of untouched pods, %d of them repeated; skewed: %v", m.pods, m.again, s.skewed(tenDeployments...))
		s.check(m.pods <= 5 && m.again == 0, "want at most 5 of the 10 moved, and none twice")
	})
}

func sixtyDeployments() []workload {
	random := rand.New(rand.NewPCG(1, 1))
	return lo.Times(60, func(i int) workload {
		return small(fmt.Sprint("d", i), 2, []string{"100m", "250m", "500m"}[random.IntN(3)], []string{"128Mi", "256Mi", "512Mi"}[random.IntN(3)])
	})
}

func TestSettlingOfSixtyDeploymentsThatArriveInBatches(t *testing.T) {
	inEachSetUp(t, nil, func(s *scenario) {
		all := sixtyDeployments()
		s.consolidateAfter("Never")
		s.StopControllers()
		for _, w := range all {
			s.deploy(w)
		}
		s.awaitUnschedulable(all[len(all)-1].name, 2)
		s.restart()
		s.awaitRolledOut()
		atOnce := s.hourlyCost()
		s.logNodes("applied at once")
		s.t.Logf("%d skewed", len(s.skewed(all...)))
		for _, w := range all {
			s.must(s.Client.Delete(s.ctx, deploymentNamed(w.name)))
		}
		s.consolidateAfter("10s")
		_, err := s.Kubectl(s.ctx, "delete", "nodeclaims", "--all")
		s.must(err)

		moved, began := s.watchMoves(all...), time.Now()
		for batch := range slices.Chunk(all, 10) {
			for _, w := range batch {
				s.deploy(w)
			}
			time.Sleep(4 * time.Second)
		}
		s.awaitRolledOut()
		s.logNodes("applied in batches")
		s.t.Logf("%d skewed", len(s.skewed(all...)))
		time.Sleep(time.Until(began.Add(7*time.Minute + 30*time.Second)))
		s.logNodes("at the end")
		s.logMoves()
		s.expectBillNear(atOnce)
		m := moved()
		rested := lo.Latest(m.last, began).Sub(began).Round(time.Second)
		s.t.Logf("%d moves, %d of them repeated, the last after %s; %d skewed", m.pods, m.again, rested, len(s.skewed(all...)))
		s.check(m.pods <= 60 && rested <= 6*time.Minute, "want at most 60 moves, and none after six minutes")
	})
}

func TestSettlingAfterAStorm(t *testing.T) {
	inEachSetUp(t, []string{"SPOT_HOLD=150s", "STORM_HOLD=150s", "UNAVAILABLE_TTL=150s"}, func(s *scenario) {
		s.runAll(tenDeployments)
		s.logNodes("at first")
		first := s.hourlyCost()
		s.exhaust(allSpot)
		s.preempt(ocisim.Preemption{Notice: ocisim.DefaultNotice})
		capacityIs := func(want string) func() error {
			return func() error {
				types := countBy(s.nodes(), karpv1.CapacityTypeLabelKey)
				return expect(len(types) == 1 && types[want] > 0 && !slices.ContainsFunc(s.nodes(), func(n corev1.Node) bool { return draining(n) }), "the nodes are %v", types)
			}
		}
		s.eventually(capacityIs("on-demand"))
		s.awaitRolledOut()
		s.eventually(s.noStrayPod)
		s.logNodes("after the storm")
		moved := s.watchMoves(tenDeployments...)
		s.replenish(allSpot)
		s.awaitQuiet(150 * time.Second)
		s.logNodes("back on spot")
		s.logMoves()
		s.must(capacityIs("spot")())
		s.expectBillNear(first)
		m := moved()
		s.t.Logf("%d moves, %d of them repeated; skewed: %v", m.pods, m.again, s.skewed(tenDeployments...))
		s.check(m.again == 0, "want each pod moved once")
	})
}

func TestSettlingLeavesWorkloadsSpreadAndThenAlone(t *testing.T) {
	inEachSetUp(t, nil, func(s *scenario) {
		rolled := slices.Concat(edited, untouched[:3], []workload{small("big", 14, "250m", "256Mi")})
		all := slices.Concat(rolled, untouched[3:])
		s.runAll(all)
		for version := range 3 {
			for _, w := range rolled {
				s.rollOut(w.name, fmt.Sprint(version))
			}
			s.awaitRolledOut()
		}
		s.logNodes("after three rollouts")
		s.awaitQuiet(150 * time.Second)
		s.logNodes("at rest")
		s.check(len(s.skewed(all...)) == 0, "one capacity pool has more than half of %v", s.skewed(all...))
		moved := s.watchMoves(all...)
		time.Sleep(*idleFor)
		s.logMoves()
		s.check(moved().pods == 0, "%d pods moved in an idle cluster", moved().pods)
	})
}

func TestSettlingLeavesADaemonSetRoomAfterABurst(t *testing.T) {
	inEachSetUp(t, nil, func(s *scenario) {
		s.daemonSet("agent", "1", "100Mi", "{}")
		s.runAll([]workload{small("app", 300, "250m", "128Mi")})
		s.t.Logf("%d pods of the DaemonSet were left without room", lo.CountBy(s.pods("agent"), func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" }))
		s.eventually(func() error {
			return expect(len(s.workingNodes("agent")) == len(s.claims()), "%d pods run on %d nodes", len(s.workingNodes("agent")), len(s.claims()))
		})
	})
}

// At core's own pace, so many passes would take over an hour.
func TestTheDisruptionLoopRunsAtTheIntervalThatIsSet(t *testing.T) {
	s := start(t, lab.Config{Env: []string{"DISRUPTION_INTERVAL=10ms"}})
	s.eventually(func() error {
		passes := s.metrics().Sum("controller_runtime_reconcile_total", `controller="disruption"`)
		return expect(passes >= 400, "the loop has made %v passes", passes)
	})
}
