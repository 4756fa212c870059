package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// stormLength is how long faults keep coming, restarts of the controller aside.
const stormLength = 40 * time.Second

func oneOf[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

func between(dice *rand.Rand, least, most time.Duration) time.Duration {
	return (least + time.Duration(dice.Int64N(int64(most-least)))).Round(time.Millisecond)
}

// drawBehaviours chooses among the things that OCI may turn out to do.
func drawBehaviours(dice *rand.Rand) ocisim.Behaviours {
	coin := func() bool { return dice.IntN(2) == 0 }
	return ocisim.Behaviours{
		PageSize: oneOf(dice, 7, 20, 1000), ListLag: between(dice, time.Millisecond, 6*time.Second), GetLag: between(dice, 0, 3*time.Second),
		TerminateDelay: between(dice, 100*time.Millisecond, 3*time.Second), TerminateAgainStatus: oneOf(dice, 204, 404, 409),
		ConsoleCapacityWording: coin(), LateCapacityErrors: coin(), SharedCapacity: coin(), FirstFaultDomain: coin(),
		TokenReplaysError: coin(), TokenMismatchStatus: oneOf(dice, 400, 409),
		TokenAfterTermination: oneOf(dice, ocisim.TokenInvalidated, ocisim.TokenReturnsDeadInstance, ocisim.TokenLaunchesAgain),
		CursorLifetime:        oneOf(dice, 5*time.Second, 5*time.Minute), ExpiredCursorStatus: oneOf(dice, 400, 404, 409),
		EventDelay: between(dice, 0, 2*time.Second), DuplicateEvents: coin(), NewestConsumerWins: coin(),
		CCMKeepsInstanceType: coin(), CCMDeletesNodes: coin(), TaintEveryPreemptible: coin(),
		GuestMemoryLoss: oneOf(dice, 0, 0.02), NotReadyAfter: between(dice, time.Second, 8*time.Second),
	}
}

// step is one thing that happens to the cluster, after a pause.
type step struct {
	at, pause time.Duration
	name      string
	do        func()
}

// planner draws all that is random before the run, so that the steps do not depend on how the run goes.
type planner struct {
	*chaos
	dice  *rand.Rand
	steps []step
}

// plan draws trouble of every sort, at random times that overlap.
func (c *chaos) plan(dice *rand.Rand) []step {
	p := &planner{chaos: c, dice: dice}
	p.load()
	p.shortages()
	p.apiFaults()
	p.losses()
	p.mishaps()
	for range 1 + dice.IntN(2) {
		p.add(p.when(), "SIGKILL", func() {
			c.check(c.Controller() != nil, "the controller has exited by itself")
			c.restart()
		})
	}
	slices.SortStableFunc(p.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	var last time.Duration
	for i, s := range p.steps {
		p.steps[i].pause, last = s.at-last, s.at
	}
	return p.steps
}

func (p *planner) when() time.Duration { return between(p.dice, 0, stormLength) }

func (p *planner) add(at time.Duration, name string, do func()) {
	p.steps = append(p.steps, step{at: at, name: name, do: do})
}

// spell is trouble that lasts for a few seconds.
func (p *planner) spell(at time.Duration, name string, begin, end func()) {
	p.add(at, name, begin)
	p.add(min(at+between(p.dice, 2*time.Second, 7*time.Second), stormLength), "end of "+name, end)
}

func (p *planner) faultSpell(at time.Duration, f ocisim.Fault) {
	p.spell(at, fmt.Sprintf("%+v", f), func() { p.fault(f) }, func() {
		_, err := p.Sim.RemoveFaults(f)
		p.must(err)
	})
}

// load rises and falls in turn, each time around a higher level, so that launches go on throughout.
func (p *planner) load() {
	for i := range 10 {
		at := time.Duration(i) * stormLength / 10
		for _, app := range []string{"web", "batch"} {
			n := lo.Ternary(i%3 == 2, 1+p.dice.IntN(3), 4+i/2+p.dice.IntN(3))
			p.add(at, fmt.Sprintf("scale %s to %d", app, n), func() {
				p.replicas[app] = n
				p.scale(app, n)
			})
		}
	}
}

func (p *planner) shortages() {
	for _, short := range []ocisim.Pool{
		{CapacityType: ocisim.Spot},
		{Shape: oneOf(p.dice, e4, e5, e6), AD: p.dice.IntN(4)},
		{AD: p.dice.IntN(4)},
	} {
		p.spell(p.when(), fmt.Sprintf("shortage of %+v", short), func() { p.exhaust(short) }, func() { p.replenish(short) })
	}
	for range 2 {
		kind := oneOf(p.dice, ocisim.Limit, ocisim.Quota, ocisim.NotPreemptible, ocisim.LateCapacity, ocisim.LateLimit, ocisim.SubnetFull, ocisim.NoJoin)
		p.faultSpell(p.when(), ocisim.Fault{Kind: kind, Shape: oneOf(p.dice, e4, e5), Count: 2})
	}
}

func (p *planner) apiFaults() {
	for _, kind := range []ocisim.FaultKind{ocisim.Throttle, ocisim.Outage, ocisim.Hang, ocisim.Denied} {
		operation := oneOf(p.dice, "", "", ocisim.LaunchInstance, ocisim.ListInstances, ocisim.TerminateInstance)
		p.faultSpell(p.when(), ocisim.Fault{Kind: kind, Operation: operation})
	}
	for _, kind := range []ocisim.FaultKind{ocisim.LostReply, ocisim.ErrorAfterLaunch} {
		f := ocisim.Fault{Kind: kind, Count: 2 + p.dice.IntN(4), Replays: oneOf(p.dice, true, false)}
		p.add(p.when()/2, fmt.Sprintf("%+v", f), func() { p.fault(f) })
	}
	p.faultSpell(p.when(), ocisim.Fault{Kind: ocisim.LostReply, Operation: ocisim.TerminateInstance})
	p.faultSpell(p.when(), ocisim.Fault{Kind: ocisim.Slow, Operation: ocisim.LaunchInstance, Delay: between(p.dice, time.Second, 5*time.Second)})
	p.faultSpell(p.when(), ocisim.Fault{Kind: ocisim.Throttle, Shape: oneOf(p.dice, e4, e5, e6)})
	p.spell(p.when(), "a rate limit", func() { p.Sim.SetThrottle(5, 3) }, func() { p.Sim.SetThrottle(0, 0) })
}

func (p *planner) losses() {
	for _, loss := range []ocisim.Preemption{
		{AD: p.dice.IntN(4), Notice: chaosNotice},
		{AD: 1 + p.dice.IntN(3), Notice: oneOf(p.dice, 0, chaosNotice), LoseEvent: true},
		{Shape: oneOf(p.dice, e4, e5, e6), LoseEvent: true},
	} {
		p.add(p.when(), fmt.Sprintf("preemption %+v", loss), func() { p.preempt(loss) })
	}
	for _, lead := range []time.Duration{72 * time.Hour, 72 * time.Hour, between(p.dice, 5*time.Second, 20*time.Second)} {
		pick := p.dice.IntN(1000)
		p.add(p.when(), fmt.Sprint("maintenance in ", lead), func() {
			if live := p.Sim.State().Live(); len(live) > 0 {
				// The instance may end by itself just now.
				_, err := p.Sim.ScheduleMaintenance(ocisim.Maintenance{InstanceID: live[pick%len(live)].ID, Start: time.Now().Add(lead)})
				p.check(err == nil || errors.Is(err, ocisim.ErrNoInstance), "scheduling maintenance: %v", err)
			}
		})
	}
	p.add(p.when(), "events about others' instances", func() {
		for _, foreign := range p.foreign {
			p.Sim.Publish(ocisim.PreemptionEvent(foreign, time.Now()))
		}
		start := time.Now().Add(5 * time.Minute)
		_, err := p.Sim.ScheduleMaintenance(ocisim.Maintenance{InstanceID: p.foreign[0].ID, Start: start, HardDue: start.Add(72 * time.Hour), CanReschedule: true})
		p.must(err)
	})
}

// mishaps are people's doing.
func (p *planner) mishaps() {
	editTags := func(tags string) { p.patch(p.class("default"), `{"spec": {"definedTags": `+tags+`}}`) }
	p.spell(p.when(), "a tag namespace that only a launch shows to be missing", func() {
		p.badEdit.from = time.Now()
		editTags(`{"missing": {"team": "web"}}`)
	}, func() {
		editTags("null")
		p.badEdit.until = time.Now()
	})

	picks, restored := p.dice.Perm(100), oneOf(p.dice, true, false)
	p.add(p.when(), fmt.Sprint("lost claims, restored: ", restored), func() {
		p.StopControllers()
		defer p.restart()
		claims := p.workingClaims()
		for _, i := range lo.Slice(lo.Filter(picks, func(i, _ int) bool { return i < len(claims) }), 0, 4) {
			p.lost.Insert(claims[i].UID)
			p.ledger.note(time.Now(), "claim %s is lost", claims[i].Name)
			if p.loseClaim(claims[i]); restored {
				p.restoreClaim(claims[i], i%2 == 0)
			}
		}
	})
}

// workingClaims leaves out a claim whose node is coming or going, or has not yet been given its second owner.
func (c *chaos) workingClaims() []karpv1.NodeClaim {
	nodes := lo.KeyBy(c.nodes(), func(n corev1.Node) string { return n.Name })
	return lo.Filter(c.claims(), func(claim karpv1.NodeClaim, _ int) bool {
		node := nodes[claim.Status.NodeName]
		return claim.DeletionTimestamp == nil && claim.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized) &&
			node.DeletionTimestamp == nil && !draining(node) && len(node.OwnerReferences) == 2
	})
}
