// Package policy works out, from an installation's settings and NodeClasses, where each IAM grant is needed.
package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/iam"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Installation is all that decides which statements are needed.
type Installation struct {
	// Cluster has the default compartment, which is required.
	Cluster settings.Cluster
	// StreamCompartmentID is empty if there is no stream.
	StreamCompartmentID  string
	VCNNative, DualStack bool
	Classes              []v1alpha1.OCINodeClass
	// Located has compartments by the OCID of a resource, or the name of a tag namespace. An empty one needs no grant.
	Located map[string]string

	Controller, Nodes iam.Subject
}

// Plan is where the grants are needed.
type Plan struct {
	iam.Setup
	// Guessed are the OCIDs of the resources that were taken to be in the default compartment, or in the nodes'.
	Guessed []string
}

// NodeCompartments returns the compartments in which instances are launched.
func (p Plan) NodeCompartments() []string {
	return lo.Map(p.Targets[iam.NodeCompartments], func(t iam.Target, _ int) string { return t.Compartment })
}

type planner struct {
	Installation
	Plan
	errs []error
}

// Plan returns an error if a name or an OCID could not stand in a statement.
func (in Installation) Plan() (Plan, error) {
	p := &planner{Installation: in}
	p.Setup = iam.Setup{Subjects: map[iam.Holder]iam.Subject{iam.Controller: in.Controller, iam.Nodes: in.Nodes}, Targets: map[iam.Scope][]iam.Target{}}
	defaultCompartment := in.Cluster.CompartmentID
	// Before there is a NodeClass, plan for one that leaves everything at its default.
	for _, class := range lo.CoalesceSliceOrEmpty(in.Classes, []v1alpha1.OCINodeClass{{}}) {
		p.addClass(class)
	}
	nodes := p.NodeCompartments()
	p.add(iam.PolledCompartments, append(slices.Clone(nodes), defaultCompartment)...)
	p.add(iam.UnusedDefault, lo.Without([]string{defaultCompartment}, nodes...)...)
	p.add(iam.DefaultCompartment, defaultCompartment)
	p.add(iam.ClusterCompartments, p.clusterCompartment(), defaultCompartment)
	p.add(iam.StreamCompartment, in.StreamCompartmentID)
	p.Targets[iam.ImageCompartments] = lo.Without(p.Targets[iam.ImageCompartments], p.Targets[iam.NodeCompartments]...)
	if in.Cluster.IsOKE() {
		if !lo.HasKey(in.Located, in.Cluster.ID) {
			p.Guessed = append(p.Guessed, in.Cluster.ID)
		}
		var err error
		p.Subjects[iam.Cluster], err = iam.OKECluster(in.Cluster.ID)
		p.errs = append(p.errs, err)
		// Oracle's docs name the cluster's compartment here, and its Terraform module names the nodes'.
		p.addNarrowed(iam.JoinCompartments, "target.cluster.id", "the cluster's ID", in.Cluster.ID, append([]string{p.clusterCompartment()}, nodes...)...)
	}
	return p.Plan, cmp.Or(p.errs...)
}

func (p *planner) clusterCompartment() string {
	return cmp.Or(p.Located[p.Cluster.ID], p.Cluster.CompartmentID)
}

func (p *planner) addClass(class v1alpha1.OCINodeClass) {
	spec := class.Spec
	nodes := cmp.Or(spec.CompartmentID, p.Cluster.CompartmentID)
	// The status lists compartments that the NodeClass has left, and whose instances must still be terminated.
	p.add(iam.NodeCompartments, slices.Concat([]string{nodes}, class.Status.CompartmentIDs, class.Status.VolumeCompartmentIDs)...)
	network := p.searched(nodes, lo.CoalesceSliceOrEmpty(NetworkTerms(spec), []v1alpha1.SelectorTerm{{}}))
	p.add(iam.NetworkCompartments, slices.Concat([]string{nodes}, class.Status.CompartmentIDs, network)...)
	p.add(iam.ImageCompartments, p.searched(nodes, spec.Image.SelectorTerms)...)
	p.add(iam.ReservationCompartments, p.searched(nodes, spec.CapacityReservationSelectorTerms)...)
	p.add(iam.PlacementGroupCompartments, p.searched(nodes, spec.PlacementGroupSelectorTerms)...)
	p.add(iam.ComputeClusterCompartments, p.searched(nodes, spec.ComputeClusterSelectorTerms)...)
	p.add(iam.VolumeCompartments, class.Status.VolumeCompartmentIDs...)
	if len(spec.BlockVolumes) > 0 {
		p.add(iam.VolumeCompartments, nodes)
	}
	if spec.Disruption.PostponeMaintenance {
		p.add(iam.PostponingCompartments, nodes)
	}
	if spec.Image.Family == v1alpha1.ImageFamilyUbuntu {
		p.add(iam.UbuntuImages, iam.WholeTenancy)
	}
	// These two are confined to the one resource by a condition, so they need not know its compartment.
	namespaces := slices.Sorted(maps.Keys(spec.DefinedTags))
	if spec.NodePoolTag != nil {
		namespaces = append(namespaces, spec.NodePoolTag.Namespace)
	}
	for _, namespace := range namespaces {
		p.addNarrowed(iam.TagNamespaces, "target.tag-namespace.name", "a tag namespace", namespace, cmp.Or(p.Located[namespace], iam.WholeTenancy))
	}
	keys := lo.Map(spec.BlockVolumes, func(v v1alpha1.BlockVolume, _ int) string { return v.KMSKeyID })
	for _, key := range lo.Compact(append([]string{spec.BootVolume.KMSKeyID}, keys...)) {
		p.addNarrowed(iam.VolumeKeys, "target.key.id", "a volume's kmsKeyID", key, cmp.Or(p.Located[key], iam.WholeTenancy))
	}
	elsewhere := len(lo.Without(append(network, nodes), p.clusterCompartment())) > 0
	if p.VCNNative && p.Cluster.IsOKE() && elsewhere {
		p.add(iam.VCNNativeNodes, nodes)
		p.add(iam.VCNNativeNetworks, network...)
		p.add(iam.VCNNativeIPv6Networks, lo.Ternary(p.DualStack, network, nil)...)
	}
}

// NetworkTerms returns all terms that select subnets or security groups.
func NetworkTerms(spec v1alpha1.OCINodeClassSpec) []v1alpha1.SelectorTerm {
	pods := spec.PodNetwork
	terms := slices.Concat(spec.SubnetSelectorTerms, spec.NetworkSecurityGroupSelectorTerms, pods.SubnetSelectorTerms, pods.NetworkSecurityGroupSelectorTerms)
	for _, vnic := range pods.VNICs {
		terms = slices.Concat(terms, vnic.SubnetSelectorTerms, vnic.NetworkSecurityGroupSelectorTerms)
	}
	return terms
}

// searched returns the compartments that the controller reads to evaluate the terms.
func (p *planner) searched(nodes string, terms []v1alpha1.SelectorTerm) []string {
	return lo.FlatMap(terms, func(term v1alpha1.SelectorTerm, _ int) []string {
		switch compartment, located := p.Located[term.ID]; {
		case term.CompartmentID != "":
			return []string{term.CompartmentID}
		case located:
			return lo.Compact([]string{compartment})
		case term.ID != "":
			p.Guessed = lo.Union(p.Guessed, []string{term.ID})
		}
		return []string{nodes, p.Cluster.CompartmentID}
	})
}

func (p *planner) add(scope iam.Scope, compartments ...string) {
	for _, compartment := range lo.Compact(compartments) {
		p.addTarget(scope, iam.Target{Compartment: compartment})
	}
}

func (p *planner) addNarrowed(scope iam.Scope, variable, what, text string, compartments ...string) {
	only, err := iam.Equals(variable, what, text)
	p.errs = append(p.errs, err)
	for _, compartment := range compartments {
		p.addTarget(scope, iam.Target{Compartment: compartment, Only: only})
	}
}

func (p *planner) addTarget(scope iam.Scope, target iam.Target) {
	if target.Compartment != iam.WholeTenancy {
		p.errs = append(p.errs, iam.CheckOCID("a compartment's ID", target.Compartment, "compartment", "tenancy"))
	}
	p.Targets[scope] = lo.Union(p.Targets[scope], []iam.Target{target})
}

// MatchingRule returns the rule of the dynamic group that the nodes must be in.
func (p Plan) MatchingRule() string {
	rules := lo.Map(p.NodeCompartments(), func(id string, _ int) string { return fmt.Sprintf("instance.compartment.id='%s'", id) })
	return fmt.Sprintf("%s {%s}", lo.Ternary(len(rules) == 1, "ALL", "ANY"), strings.Join(rules, ", "))
}

// Identity is how the controller signs in, and the names that go with that.
type Identity struct {
	// Auth is the chart's auth.mode.
	Auth                      string
	Namespace, ServiceAccount string
	// Group is for the modes other than workload identity. If it is empty, statements leave a gap for it.
	Domain, Group string
}

// Subject returns how statements name the controller.
func (i Identity) Subject(cluster settings.Cluster) (iam.Subject, error) {
	kind := iam.UserGroup
	switch i.Auth {
	case "workload-identity", "":
		if !cluster.IsOKE() {
			return iam.Subject{}, errors.New("workload identity needs an OKE cluster: give its OCID, or another auth mode")
		}
		return iam.Workload(i.Namespace, i.ServiceAccount, cluster.ID)
	case "instance-principal":
		kind = iam.DynamicGroup
	case "api-key", "session-token":
	default:
		return iam.Subject{}, fmt.Errorf("the auth mode is %q: use workload-identity, instance-principal, api-key or session-token", i.Auth)
	}
	if i.Group == "" {
		return iam.UnknownGroup(kind, "controller's "+strings.ReplaceAll(string(kind), "-", " ")), nil
	}
	return iam.Group(kind, i.Domain, i.Group)
}
