package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// knob is a line of a manifest, and the ways to write it.
type knob struct {
	line *string
	// field begins the path of whatever turning the knob changes.
	field  string
	values []string
}

func classKnobs(f *fixture, lines []string) []knob {
	lo.Must(f.Sim.AddSubnet(ocisim.Subnet{Name: "spare"}))
	oldImage := f.Sim.AddOKEImages(f.Sim.Cluster().Version, time.Now().AddDate(-1, 0, 0))[0]
	return []knob{
		{&lines[0], "spec.subnetSelectorTerms", []string{workers, "subnetSelectorTerms: [{name: spare}]", "subnetSelectorTerms: [{name: spare}, {name: workers}]"}},
		{&lines[1], "spec.flex", []string{smallGrid, "flex: {ocpus: [2, 4], memoryPerVCPU: [4]}", "flex: {ocpus: [1, 4], memoryPerVCPU: [2, 4]}", "flex: {fit: Exact, ocpus: [4], memoryPerVCPU: [4]}"}},
		{&lines[2], "spec.userData", []string{"", `userData: "#!/bin/sh\ntrue\n"`, `userData: "#!/bin/sh\r\ntrue\r\n"`}},
		{&lines[3], "spec.bootVolume", []string{"", "bootVolume: {vpusPerGB: 10}", "bootVolume: {size: 200Gi}"}},
		{&lines[4], "spec.sshAuthorizedKeys", []string{"sshAuthorizedKeys: [ssh-rsa AAAAa, ssh-rsa AAAAb]", "sshAuthorizedKeys: [ssh-rsa AAAAb, ssh-rsa AAAAa]", ""}},
		{&lines[5], "spec.networkSecurityGroupSelectorTerms", []string{"", "networkSecurityGroupSelectorTerms: [{id: " + ocisim.WorkersNSGID + "}]"}},
		{&lines[6], "spec.image", []string{"", "image: {minAge: 2h0m0s}", "image: {minAge: 1h0m0s, selectorTerms: [{id: " + oldImage + "}]}"}},
		{&lines[7], "spec.spot", []string{"", "spot: {priceTolerancePercent: 5}"}},
	}
}

func poolKnobs(p *pool) []knob {
	const requirements = "spec.template.spec.requirements"
	p.requirements, p.node, p.spec = make([]string, 3), make([]string, 2), make([]string, 2)
	return []knob{
		{&p.requirements[0], requirements, []string{"", in(corev1.LabelTopologyZone, "PHX-AD-1", "PHX-AD-2"), in(corev1.LabelTopologyZone, "PHX-AD-2", "PHX-AD-3")}},
		{&p.requirements[1], requirements, []string{"", in(v1alpha1.LabelInstanceShape, e4), in(v1alpha1.LabelInstanceShape, e5)}},
		{&p.requirements[2], requirements, []string{"", onDemand, in("karpenter.sh/capacity-type", "spot", "on-demand")}},
		{&p.labels, "spec.template.metadata.labels", []string{"", "team: shop"}},
		{&p.node[0], "spec.template.spec.taints", []string{"", "taints: [{key: tolerated, effect: NoSchedule}]"}},
		{&p.node[1], "spec.template.spec.expireAfter", []string{"", "expireAfter: 43200m", "expireAfter: 100h"}},
		{&p.spec[0], "spec.limits", []string{"", "limits: {cpu: 1000}"}},
		{&p.spec[1], "spec.weight", []string{"", "weight: 10"}},
	}
}

// settle runs the NodeClass's controller, and core's drift controller on the real provider. It replaces each node that
// drifts, which proves the change to those that wait for the canaries, and returns the reasons by claim.
func (f *fixture) settle(replace func(pool string)) map[string]string {
	ctx := options.ToContext(f.t.Context(), &options.Options{FeatureGates: options.DefaultFeatureGates()})
	drifted := map[string]string{}
	for before := -1; len(drifted) > before; {
		before = len(drifted)
		f.Refresh()
		// Core looks for a claim's instance type once the claim is an hour old.
		controller := disruption.NewController(clocktesting.NewFakeClock(time.Now().Add(2*time.Hour)), f.Kube, f.Provider)
		for _, claim := range f.StoredClaims() {
			_, err := controller.Reconcile(ctx, claim)
			f.Must(err)
			if reason := advisory.DriftReason(claim); reason != "" {
				drifted[claim.Name] = string(reason)
				node := &corev1.Node{}
				f.Must(f.Kube.Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, node))
				node.Finalizers = nil
				f.Must(lo.CoalesceOrEmpty(f.Kube.Update(ctx, node), f.Kube.Delete(ctx, node), f.Kube.Delete(ctx, claim)))
				replace(poolOf(claim))
			}
		}
	}
	return drifted
}

func TestPlanNamesExactlyTheNodesThatThenDrift(t *testing.T) {
	const seeds, editsEach, nodes = 4, 15, 6
	seen := make([][]string, seeds)
	t.Run("seed", func(t *testing.T) {
		for seed := range seeds {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { seen[seed] = editAtRandom(newFixture(t), uint64(seed), editsEach, nodes) })
		}
	})
	wanted := []string{"none", "some", "all", "NodePoolDrifted", "RequirementsDrifted", "InstanceTypeNotFound", "NodeClassDrifted", "ImageDrifted", "SubnetDrifted", "SecurityGroupDrifted"}
	if missing := lo.Without(wanted, slices.Concat(seen...)...); len(missing) > 0 && !slices.ContainsFunc(seen, func(s []string) bool { return s == nil }) {
		t.Errorf("no edit gave %q, so the test shows too little", missing)
	}
}

// editAtRandom plans and applies one edit after another. It returns the reasons of drift, and how much of the fleet drifted.
func editAtRandom(f *fixture, seed uint64, edits, nodes int) (seen []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	class, a, b := make([]string, 8), &pool{name: "a"}, &pool{name: "b"}
	knobs := slices.Concat(classKnobs(f, class), poolKnobs(a), poolKnobs(b))
	for _, k := range knobs {
		*k.line = k.values[0]
	}
	apply := func() {
		f.applyClass(class...)
		f.apply(*a)
		f.apply(*b)
	}
	addNode := func(pool string) { f.addNode(pool, []string{"500m", "2", "5"}[random.IntN(3)], nil) }
	apply()
	for i := range nodes {
		addNode([]string{"a", "b"}[i%2])
	}
	for range edits {
		var turned []string
		for range 1 + random.IntN(3) {
			k := knobs[random.IntN(len(knobs))]
			others := lo.Without(k.values, *k.line)
			*k.line, turned = others[random.IntN(len(others))], append(turned, k.field)
		}
		manifests := classManifest(class...) + a.manifest() + b.manifest()
		report := f.plan(manifests)
		apply()
		drifted := f.settle(addNode)

		named := lo.SliceToMap(report.Nodes, func(n Node) (string, string) { return n.NodeClaim, n.Reason })
		if fmt.Sprint(named) != fmt.Sprint(drifted) {
			f.t.Fatalf("after editing %q, plan named %v, and %v drifted:\n%s", turned, named, drifted, manifests)
		}
		for _, n := range report.Nodes {
			canDrift := lo.Without(turned, "spec.spot", "spec.limits", "spec.weight")
			if n.Action != Replace || len(n.Causes) == 0 || !lo.EveryBy(n.Causes, func(c Cause) bool {
				return lo.SomeBy(canDrift, func(field string) bool { return strings.HasPrefix(c.Field, field) })
			}) {
				f.t.Fatalf("after editing %q, plan said %+v", turned, n)
			}
		}
		seen = append(append(seen, lo.Values(drifted)...), lo.Switch[int, string](len(drifted)).Case(0, "none").Case(nodes, "all").Default("some"))
	}
	return seen
}
