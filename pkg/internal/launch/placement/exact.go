package placement

import (
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// exactFit is what bears on a claim's exact size and cannot be read from the claim.
type exactFit struct {
	daemons daemons
	// typeRules are the requirements of the NodePool and the pods on the instance type's name. Core replaces those with
	// the list of types that it has chosen.
	typeRules []*scheduling.Requirement
}

// exactSize is a size that can be launched in place of a larger one which core has chosen.
type exactSize struct{ entry, chosen *instancetype.Entry }

// readExactFit returns nil if the claim must be launched as one of the types that it lists. The pods are all that may be
// meant for it, or else any that select sizes.
func (p *Plan) readExactFit(ctx context.Context, claim *karpv1.NodeClaim, pods []*corev1.Pod) (*exactFit, error) {
	listed := p.requirements.Get(corev1.LabelInstanceTypeStable)
	rules := []*scheduling.Requirement{p.pool.All().Get(corev1.LabelInstanceTypeStable)}
	for _, pod := range pods {
		if !resources.Fits(resources.RequestsForPods(pod), p.requests) {
			continue
		}
		if slices.ContainsFunc(topologyKeys(pod), func(key string) bool { return key == corev1.LabelInstanceTypeStable || key == corev1.LabelInstanceType }) {
			return nil, nil
		}
		for _, choice := range nodeChoices(pod) {
			// If the claim lists a type that the rule forbids, the claim was not made under that rule.
			if rule, ok := choice[corev1.LabelInstanceTypeStable]; ok && lo.EveryBy(listed.Values(), rule.Has) {
				rules = append(rules, rule)
			}
		}
	}
	// All that such a rule names and that holds the pods is on the claim's list already.
	if slices.ContainsFunc(rules, func(rule *scheduling.Requirement) bool { return rule.Operator() == corev1.NodeSelectorOpIn }) {
		return nil, nil
	}
	nodes := p.pool.All()
	nodes.Add(scheduling.NewLabelRequirements(claim.Labels).Values()...)
	all, err := p.chooser.daemonsOf(ctx, nodes, claim.Spec.Taints)
	return &exactFit{daemons: all, typeRules: rules}, err
}

// exactSizes returns, for each shape and baseline that the claim fits, the smallest size that holds its pods.
func (p *Plan) exactSizes(snapshot *instancetype.Snapshot) []exactSize {
	if p.exact == nil {
		return nil
	}
	// The claim does not say how many volumes its pods have, but core has checked that each of its types takes them all.
	volumes := math.MaxInt
	for _, f := range p.fits {
		volumes = min(volumes, snapshot.Entries[f.index].Machine.VolumeLimit())
	}
	allowed := p.sizeTest(volumes)
	varying, counted := p.varyingDaemons(snapshot)
	return lo.FilterMap(p.smallestFits(snapshot), func(f fit, _ int) (exactSize, bool) {
		chosen := snapshot.Entries[f.index]
		// A NodeOverlay that adds resources to one size says nothing about how many a smaller size has.
		if f.overlaid.IsCapacityOverlayApplied() {
			return exactSize{}, false
		}
		// DaemonSets can select sizes, so growing to make room for some can bring others.
		for requests := p.requests; ; {
			m, found := snapshot.SmallestWithin(chosen.Machine, requests, allowed)
			if !found || m == chosen.Machine {
				return exactSize{}, false
			}
			entry := snapshot.EntryFor(m)
			t := snapshot.Served(entry)
			needed := resources.MaxResources(requests, resources.Subtract(resources.Merge(p.requests, varying.overheadOn(t.Requirements)), counted))
			if resources.Fits(needed, requests) {
				return exactSize{entry, chosen}, resources.Fits(needed, t.Allocatable())
			}
			requests = needed
		}
	})
}

// smallestFits returns the smallest of the claim's types in each resizable shape and baseline.
func (p *Plan) smallestFits(snapshot *instancetype.Snapshot) []fit {
	type series struct {
		shape    *catalog.Shape
		baseline v1alpha1.Baseline
	}
	machine := func(f fit) catalog.Machine { return snapshot.Entries[f.index].Machine }
	resizable := lo.Filter(p.fits, func(f fit, _ int) bool { return machine(f).Shape.Resizable() })
	return lo.Map(lo.PartitionBy(resizable, func(f fit) series { return series{machine(f).Shape, machine(f).Baseline} }), func(alike []fit, _ int) fit {
		return slices.MinFunc(alike, func(a, b fit) int { return catalog.CompareSizes(machine(a), machine(b)) })
	})
}

// sizeTest returns a test of whether a size meets the claim's requirements, and takes that many volumes.
func (p *Plan) sizeTest(volumes int) func(catalog.Machine) bool {
	ocpus, vcpus, memory := p.requirements.Get(v1alpha1.LabelInstanceOCPUs), p.requirements.Get(v1alpha1.LabelInstanceCPU), p.requirements.Get(v1alpha1.LabelInstanceMemory)
	return func(m catalog.Machine) bool {
		return ocpus.Has(strconv.Itoa(m.OCPUs)) && vcpus.Has(strconv.Itoa(m.VCPUs())) && memory.Has(strconv.Itoa(m.MemoryGB*1024)) && m.VolumeLimit() >= volumes &&
			lo.EveryBy(p.exact.typeRules, func(rule *scheduling.Requirement) bool { return rule.Has(m.Name()) })
	}
}

// varyingDaemons returns the DaemonSets that do not run on every type that the claim could have had, or that core
// may have missed, and how much of theirs its requests are sure to include.
//
// Core adds to a claim's requests the least overhead of any of its types. Consolidation may then drop the very type that
// had the least, so this goes by all types that hold the requests, and not by the claim's list.
func (p *Plan) varyingDaemons(snapshot *instancetype.Snapshot) (varying daemons, counted corev1.ResourceList) {
	if len(p.exact.daemons) == 0 {
		return nil, nil
	}
	wanted := p.wanted()
	snapshot = snapshot.With(snapshot.Named(wanted)...)
	var possible []scheduling.Requirements
	for i, t := range snapshot.Types {
		entry := snapshot.Entries[i]
		if p.pool.Admits(entry) && t.Requirements.Intersects(wanted) == nil && resources.Fits(p.requests, p.chooser.overlayEntry(p.nodePool, snapshot, entry, t).Allocatable()) {
			possible = append(possible, t.Requirements)
		}
	}
	varying = lo.Reject(p.exact.daemons, func(d daemon, _ int) bool { return !d.coreMayMiss && lo.EveryBy(possible, d.runsOn) })
	seen := lo.Reject(varying, func(d daemon, _ int) bool { return d.coreMayMiss })
	return varying, resources.MinResources(lo.Map(possible, func(t scheduling.Requirements, _ int) corev1.ResourceList { return seen.overheadOn(t) })...)
}
