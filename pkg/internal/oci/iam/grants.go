// Package iam has the table of all IAM grants that an installation can need, and writes them as policy statements.
// The table is the source of docs/policy.md, of `karpenter-oci policy`, and of what errors say about missing permissions.
package iam

import (
	"slices"

	"github.com/samber/lo"
)

// Holder is who gets a grant. Its value is how the docs call it.
type Holder string

// The holders.
const (
	Controller   Holder = "The controller"
	Nodes        Holder = "The nodes"
	Cluster      Holder = "The OKE cluster"
	BlockStorage Holder = "The block storage service"
	// Importer is a person, so `karpenter-oci policy` prints no statement for it.
	Importer Holder = "Whoever runs `import`"
	// Tenancy is every principal of the tenancy, for access to another one.
	Tenancy Holder = "The whole tenancy"
)

// Scope is a kind of place in which grants are needed. Its value is how the docs call it.
type Scope string

// The scopes.
const (
	NodeCompartments           Scope = "Each compartment of nodes"
	PolledCompartments         Scope = "Each compartment of nodes, and the default one"
	DefaultCompartment         Scope = "The default compartment"
	UnusedDefault              Scope = "The default compartment, unless nodes are launched there"
	ClusterCompartments        Scope = "The cluster's compartment, and the default one"
	JoinCompartments           Scope = "The cluster's compartment, and each compartment of nodes"
	NetworkCompartments        Scope = "Each compartment of nodes, subnets or security groups"
	ImageCompartments          Scope = "Each further compartment of images"
	ReservationCompartments    Scope = "Each compartment of reservations"
	VolumeCompartments         Scope = "Each compartment of nodes with block volumes"
	PlacementGroupCompartments Scope = "Each compartment of placement groups"
	ComputeClusterCompartments Scope = "Each compartment of compute clusters"
	PostponingCompartments     Scope = "The NodeClass's compartment"
	StreamCompartment          Scope = "The stream's compartment"
	TagNamespaces              Scope = "The tenancy, for each tag namespace"
	VolumeKeys                 Scope = "The key's compartment, for that key"
	UbuntuImages               Scope = "Oracle's tenancy of OKE images"
	ManagedPoolCompartments    Scope = "Each compartment of managed node pools"
	VCNNativeNodes             Scope = "Each compartment of VCN-native nodes"
	VCNNativeNetworks          Scope = "Each compartment of their network"
	VCNNativeIPv6Networks      Scope = "Each compartment of their dual-stack network"
)

// Grant is one row of the table.
type Grant struct {
	Holder Holder
	// Access is a verb and a resource type, or a permission in braces.
	Access string
	Scope  Scope
	// Only is the case in which the grant is needed. It is empty if that is always.
	Only    string
	Purpose string
	// Operations are the calls of the controller and the CLI that OCI refuses without it.
	Operations []string
}

const (
	launch              = "LaunchInstance"
	podsInAnotherPlace  = "for VCN-native pods, if nodes or network are outside the cluster's compartment"
	withAVolumeKey      = "with a volume's kmsKeyID"
	withBlockVolumes    = "with blockVolumes"
	withAStream         = "with settings.streamID"
	givingPodsAddresses = "Giving pods their addresses"
)

var imageOperations = []string{"ListImages", "GetImage", "ListImageShapeCompatibilityEntries", launch}

// Grants is the table. OCI wants the statements about another tenancy at the start of a policy, so that row is first.
var Grants = []Grant{
	{Tenancy, "read instance-images", UbuntuImages, "in Oracle's tenancy, with image.family Ubuntu", "OKE's Ubuntu images", imageOperations[1:]},
	{Controller, "manage instance-family", NodeCompartments, "", "Launching, following, stopping, starting and terminating instances", slices.Concat(imageOperations, []string{
		"ListInstances", "GetInstance", "TerminateInstance", "InstanceAction", "ListShapes", "GetWorkRequest", "ListWorkRequestErrors",
	})},
	{Controller, "use volume-family", NodeCompartments, "", "Their volumes", []string{launch, "TerminateInstance", "ListVolumes", "ListVolumeAttachments"}},
	{Controller, "use virtual-network-family", NetworkCompartments, "", "Their subnets, security groups and VNICs", []string{
		launch, "TerminateInstance", "ListSubnets", "GetSubnet", "GetSubnetCidrUtilization", "ListNetworkSecurityGroups", "GetNetworkSecurityGroup",
		"ListNetworkSecurityGroupSecurityRules", "GetSecurityList", "GetRouteTable",
	}},
	{Controller, "read app-catalog-listing", NodeCompartments, "", "Oracle lists it among the grants for a launch", []string{launch}},
	{Controller, "read instances", UnusedDefault, "if no NodeClass launches in the default compartment", "Finding orphans", []string{"ListInstances"}},
	{Controller, "read clusters", ClusterCompartments, "", "The endpoint, the version and OKE's images", []string{"GetCluster", "GetNodePoolOptions"}},
	{Controller, "inspect compartments", DefaultCompartment, "", "The availability domains", []string{"ListAvailabilityDomains"}},
	{Controller, "inspect work-requests", NodeCompartments, "", "Why a launch failed after it was accepted", []string{"ListWorkRequests"}},
	{Controller, "{INSTANCE_MAINTENANCE_EVENT_INSPECT}", PolledCompartments, "", "Maintenance events", []string{"ListInstanceMaintenanceEvents"}},
	{Controller, "read resource-availability", NodeCompartments, "", "Seeing service limits coming. Launches work without it", []string{"GetResourceAvailability"}},
	{Controller, "{INSTANCE_MAINTENANCE_EVENT_UPDATE}", PostponingCompartments, "with disruption.postponeMaintenance", "Moving maintenance windows", []string{"UpdateInstanceMaintenanceEvent"}},
	{Controller, "read streams", StreamCompartment, withAStream, "The stream's endpoint", []string{"GetStream"}},
	{Controller, "use stream-pull", StreamCompartment, withAStream, "Preemption notices", []string{"CreateGroupCursor", "GetMessages"}},
	{Controller, "read instance-images", ImageCompartments, "with image.selectorTerms", "Your own images", imageOperations},
	{Controller, "use compute-capacity-reservations", ReservationCompartments, "with capacityReservationSelectorTerms", "Launching into reservations", []string{
		"ListComputeCapacityReservations", "GetComputeCapacityReservation", launch,
	}},
	{Controller, "manage volumes", VolumeCompartments, withBlockVolumes, "Making and deleting them", []string{launch, "TerminateInstance", "DeleteVolume"}},
	{Controller, "manage volume-attachments", VolumeCompartments, withBlockVolumes, "Attaching them", []string{launch, "TerminateInstance"}},
	{Controller, "use cluster-placement-groups", PlacementGroupCompartments, "with placementGroupSelectorTerms", "Launching into placement groups", []string{
		"ListClusterPlacementGroups", "GetClusterPlacementGroup", launch,
	}},
	{Controller, "use compute-clusters", ComputeClusterCompartments, "with computeClusterSelectorTerms", "Launching into compute clusters", []string{
		"ListComputeClusters", "GetComputeCluster", launch,
	}},
	{Controller, "use tag-namespaces", TagNamespaces, "with definedTags or nodePoolTag", "Tagging instances", []string{launch}},
	{Controller, "use key-delegate", VolumeKeys, withAVolumeKey, "Naming the key in a launch", []string{launch}},
	{BlockStorage, "use keys", VolumeKeys, withAVolumeKey, "Encrypting the volume", []string{launch}},
	{Nodes, "{CLUSTER_JOIN}", JoinCompartments, "on OKE", "Joining. Without it, instances boot, are billed and never become nodes", nil},
	{Cluster, "manage instances", VCNNativeNodes, podsInAnotherPlace, givingPodsAddresses, nil},
	{Cluster, "use private-ips", VCNNativeNetworks, podsInAnotherPlace, givingPodsAddresses, nil},
	{Cluster, "use network-security-groups", VCNNativeNetworks, podsInAnotherPlace, givingPodsAddresses, nil},
	{Cluster, "use ipv6s", VCNNativeIPv6Networks, podsInAnotherPlace, givingPodsAddresses, nil},
	{Importer, "read cluster-node-pools", ManagedPoolCompartments, "unless it reads a file", "Reading them. It also needs `read clusters`", []string{"ListNodePools", "GetNodePool"}},
}

// Serves reports whether the operation can need the grant.
func (g Grant) Serves(operation string) bool { return slices.Contains(g.Operations, operation) }

// For returns the grants that an operation always needs, and those that it needs only in some cases.
func For(operation string) (always, sometimes []Grant) {
	all := lo.Filter(Grants, func(g Grant, _ int) bool { return g.Serves(operation) })
	always, sometimes = lo.FilterReject(all, func(g Grant, _ int) bool { return g.Only == "" })
	if len(always) == 0 {
		// The operation belongs to an optional feature. It was called, so the feature is in use.
		return all, nil
	}
	return always, sometimes
}
