package exactfit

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

// Claim is a NodeClaim that core has planned, with what its NodePool allows.
type Claim struct {
	*karpv1.NodeClaim
	NodePool instancetype.Constraints
	// Requirements are the claim's own, and Wanted is what they would be if every offering were available.
	Requirements, Wanted scheduling.Requirements
}

// Fit finds the exact sizes of one claim.
type Fit struct {
	sizer    *Sizer
	claim    Claim
	requests corev1.ResourceList
	daemons  Daemons
	// typeRules are the requirements of the NodePool and the pods on the instance type's name. Core replaces those with
	// the list of types that it has chosen.
	typeRules []*scheduling.Requirement
}

// Chosen is one of the claim's types that has room for its pods.
type Chosen struct {
	*instancetype.Entry
	// CapacityOverlaid says that a NodeOverlay adds resources to it.
	CapacityOverlaid bool
}

// Size is a size that can be launched in place of a larger one which core has chosen.
type Size struct{ Entry, Replaces *instancetype.Entry }

// Fit returns nil if the claim must be launched as one of the types that it lists. A claim does not say which pods it
// is for, so this goes by all that select sizes, and by those that the caller knows of.
func (s *Sizer) Fit(ctx context.Context, claim Claim, known ...*corev1.Pod) (*Fit, error) {
	pods, err := s.podsThatSelectSizes(ctx)
	if err != nil {
		return nil, err
	}
	requests, listed := claim.Spec.Resources.Requests, claim.Requirements.Get(corev1.LabelInstanceTypeStable)
	rules := []*scheduling.Requirement{claim.NodePool.All().Get(corev1.LabelInstanceTypeStable)}
	for _, pod := range append(pods, known...) {
		if !resources.Fits(resources.RequestsForPods(pod), requests) {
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
	nodes := claim.NodePool.All()
	nodes.Add(scheduling.NewLabelRequirements(claim.Labels).Values()...)
	all, err := s.DaemonsOf(ctx, nodes, claim.Spec.Taints)
	return &Fit{sizer: s, claim: claim, requests: requests, daemons: all, typeRules: rules}, err
}

// Sizes returns, for each shape and baseline that the claim fits, the smallest size that holds its pods.
func (f *Fit) Sizes(snapshot *instancetype.Snapshot, all []Chosen) []Size {
	// The claim does not say how many volumes its pods have, but core has checked that each of its types takes them all.
	volumes := math.MaxInt
	for _, chosen := range all {
		volumes = min(volumes, chosen.Machine.VolumeLimit())
	}
	allowed := f.sizeTest(volumes)
	varying, counted := f.varyingDaemons(snapshot)
	return lo.FilterMap(bySeries(all), func(series []Chosen, _ int) (Size, bool) {
		chosen := slices.MinFunc(series, compareSizes)
		// A NodeOverlay that adds resources to one size says nothing about how many a smaller size has.
		if chosen.CapacityOverlaid {
			return Size{}, false
		}
		// DaemonSets can select sizes, so growing to make room for some can bring others.
		for requests := f.requests; ; {
			m, found := smallestWithin(snapshot.Catalog, chosen.Machine, requests, allowed)
			if !found || m == chosen.Machine {
				return Size{}, false
			}
			entry := snapshot.EntryFor(m)
			t := snapshot.Served(entry)
			needed := resources.MaxResources(requests, resources.Subtract(resources.Merge(f.requests, varying.OverheadOn(t.Requirements)), counted))
			if resources.Fits(needed, requests) {
				return Size{entry, chosen.Entry}, resources.Fits(needed, t.Allocatable())
			}
			requests = needed
		}
	})
}

// bySeries groups the types of each resizable shape and baseline.
func bySeries(all []Chosen) [][]Chosen {
	type series struct {
		shape    *catalog.Shape
		baseline v1alpha1.Baseline
	}
	resizable := lo.Filter(all, func(c Chosen, _ int) bool { return c.Machine.Shape.Resizable() })
	return lo.PartitionBy(resizable, func(c Chosen) series { return series{c.Machine.Shape, c.Machine.Baseline} })
}

func compareSizes(a, b Chosen) int { return catalog.CompareSizes(a.Machine, b.Machine) }

// smallestWithin returns the smallest size that has room for the requests, that the test allows, and that is no larger
// than the given one. It reports false if there is none.
func smallestWithin(c *instancetype.Catalog, largest catalog.Machine, requests corev1.ResourceList, allowed func(catalog.Machine) bool) (catalog.Machine, bool) {
	shape := largest.Shape
	for ocpus := max(1, int(requests.Cpu().Value())/shape.VCPUsPerOCPU); ocpus <= largest.OCPUs; ocpus++ {
		for memoryGB := max(1, int(requests.Memory().Value()>>30)); memoryGB <= largest.MemoryGB; memoryGB++ {
			m, sold := shape.SizedWithBaseline(ocpus, memoryGB, largest.Baseline)
			if !sold || !allowed(m) || c.Class.ImageFor(m) == nil {
				continue
			}
			room := c.Room(m)
			if resources.Fits(requests, room) {
				return m, true
			}
			if room.Memory().Cmp(*requests.Memory()) >= 0 {
				// It is short of CPU or of room for pods, and more memory would give neither.
				break
			}
		}
	}
	return catalog.Machine{}, false
}

// sizeTest returns a test of whether a size meets the claim's requirements, and takes that many volumes.
func (f *Fit) sizeTest(volumes int) func(catalog.Machine) bool {
	required := f.claim.Requirements
	ocpus, vcpus, memory := required.Get(v1alpha1.LabelInstanceOCPUs), required.Get(v1alpha1.LabelInstanceCPU), required.Get(v1alpha1.LabelInstanceMemory)
	return func(m catalog.Machine) bool {
		return ocpus.Has(strconv.Itoa(m.OCPUs)) && vcpus.Has(strconv.Itoa(m.VCPUs())) && memory.Has(strconv.Itoa(m.MemoryGB*1024)) && m.VolumeLimit() >= volumes &&
			lo.EveryBy(f.typeRules, func(rule *scheduling.Requirement) bool { return rule.Has(m.Name()) })
	}
}

// varyingDaemons returns the DaemonSets that do not run on every type that the claim could have had, or that core
// may have missed, and how much of theirs its requests are sure to include.
//
// Core adds to a claim's requests the least overhead of any of its types. Consolidation may then drop the very type that
// had the least, so this goes by all types that hold the requests, and not by the claim's list.
func (f *Fit) varyingDaemons(snapshot *instancetype.Snapshot) (varying Daemons, counted corev1.ResourceList) {
	if len(f.daemons) == 0 {
		return nil, nil
	}
	wanted, nodePool := f.claim.Wanted, f.claim.Labels[karpv1.NodePoolLabelKey]
	snapshot = snapshot.With(Named(snapshot.Catalog, wanted)...)
	var possible []scheduling.Requirements
	for i, t := range snapshot.Types {
		entry := snapshot.Entries[i]
		if f.claim.NodePool.Admits(entry) && t.Requirements.Intersects(wanted) == nil && resources.Fits(f.requests, f.sizer.Overlay(nodePool, snapshot, entry, t).Allocatable()) {
			possible = append(possible, t.Requirements)
		}
	}
	varying = lo.Reject(f.daemons, func(d daemon, _ int) bool { return !d.coreMayMiss && lo.EveryBy(possible, d.runsOn) })
	seen := lo.Reject(varying, func(d daemon, _ int) bool { return d.coreMayMiss })
	return varying, resources.MinResources(lo.Map(possible, func(t scheduling.Requirements, _ int) corev1.ResourceList { return seen.OverheadOn(t) })...)
}
