package ocisim

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
)

// What each operation needs follows Oracle's policy reference, and for a launch also its list of common policies. Keys
// and the stream are in the cluster's compartment, and tag namespaces in the tenancy's root.

func may(verb, resource, compartment string) need {
	return need{verb: verb, resource: resource, compartment: compartment}
}

// authorized reports whether the policy allows a call. One about a resource that does not exist is left to its handler.
func (s *Sim) authorized(c *call) bool {
	if s.policy == nil {
		return true
	}
	if c.op == LaunchInstance {
		return s.policy.allows(s.policy.Caller, s.launchNeeds(c.request)...) && s.policy.allows(Principal{Subject: "service blockstorage"}, keyNeeds("keys", c.request)...)
	}
	return s.policy.allows(s.policy.Caller, s.needs(c)...)
}

// listed has the verb and resource type that an operation needs in the compartment of its query.
var listed = map[Operation][2]string{
	ListInstances:                   {"read", "instances"},
	ListShapes:                      {"inspect", "instances"},
	ListImages:                      {"inspect", "instance-images"},
	ListWorkRequests:                {"inspect", "work-requests"},
	ListAvailabilityDomains:         {"inspect", "compartments"},
	ListSubnets:                     {"inspect", "subnets"},
	ListNetworkSecurityGroups:       {"inspect", "network-security-groups"},
	ListComputeCapacityReservations: {"inspect", "compute-capacity-reservations"},
	ListInstanceMaintenanceEvents:   {"", "{INSTANCE_MAINTENANCE_EVENT_INSPECT}"},
	GetResourceAvailability:         {"read", "resource-availability"},
	ListVolumes:                     {"inspect", "volumes"},
	ListVolumeAttachments:           {"inspect", "volume-attachments"},
	ListComputeClusters:             {"inspect", "compute-clusters"},
	ListClusterPlacementGroups:      {"inspect", "cluster-placement-groups"},
	ListNodePools:                   {"inspect", "cluster-node-pools"},
	GetNodePoolOptions:              {"read", "clusters"},
}

// addressed is the same for an operation on one resource, in that resource's compartment.
var addressed = map[Operation][2]string{
	GetInstance:                           {"read", "instances"},
	InstanceAction:                        {"use", "instances"},
	GetWorkRequest:                        {"manage", "instances"},
	ListWorkRequestErrors:                 {"manage", "instances"},
	GetSubnet:                             {"inspect", "subnets"},
	GetSubnetCidrUtilization:              {"read", "ipam"},
	GetNetworkSecurityGroup:               {"inspect", "network-security-groups"},
	ListNetworkSecurityGroupSecurityRules: {"use", "network-security-groups"},
	GetSecurityList:                       {"inspect", "security-lists"},
	GetRouteTable:                         {"inspect", "route-tables"},
	GetComputeCapacityReservation:         {"read", "compute-capacity-reservations"},
	UpdateInstanceMaintenanceEvent:        {"", "{INSTANCE_MAINTENANCE_EVENT_UPDATE}"},
	DeleteVolume:                          {"manage", "volumes"},
	GetComputeCluster:                     {"read", "compute-clusters"},
	GetClusterPlacementGroup:              {"read", "cluster-placement-groups"},
	GetCluster:                            {"read", "clusters"},
	GetNodePool:                           {"read", "cluster-node-pools"},
	GetStream:                             {"read", "streams"},
	CreateGroupCursor:                     {"use", "stream-pull"},
	GetMessages:                           {"use", "stream-pull"},
}

func (s *Sim) needs(c *call) []need {
	if access, found := listed[c.op]; found {
		return []need{may(access[0], access[1], cmp.Or(c.query.Get("compartmentId"), CompartmentID))}
	}
	if access, found := addressed[c.op]; found {
		return []need{may(access[0], access[1], s.compartmentOf(c.id))}
	}
	switch in := s.byID[c.id]; {
	case c.op == GetImage, c.op == ListImageShapeCompatibilityEntries:
		return s.imageNeeds("inspect", c.id)
	case c.op == TerminateInstance && in != nil:
		return append(volumeNeeds(in.Request), may("manage", "instances", in.CompartmentID), may("use", "vnics", in.CompartmentID), may("use", "subnets", s.compartmentOf(in.SubnetID)))
	}
	return nil
}

func (s *Sim) launchNeeds(r *LaunchRequest) []need {
	vnic, own := r.CreateVnicDetails, r.CompartmentID
	needs := []need{
		may("manage", "instances", own), may("use", "volumes", own), may("read", "app-catalog-listing", own),
		may("use", "vnics", own), may("use", "subnets", s.compartmentOf(vnic.SubnetID)),
	}
	for _, id := range vnic.NSGIDs {
		needs = append(needs, may("use", "network-security-groups", s.compartmentOf(id)))
	}
	if id := r.reservation(); id != "" {
		needs = append(needs, may("use", "compute-capacity-reservations", s.compartmentOf(id)))
	}
	if id := r.groupID(); id != "" {
		needs = append(needs, may("use", lo.Ternary(id == r.ComputeClusterID, "compute-clusters", "cluster-placement-groups"), s.compartmentOf(id)))
	}
	for namespace := range lo.Assign(r.DefinedTags, vnic.DefinedTags) {
		needs = append(needs, need{"use", "tag-namespaces", TenancyID, "target.tag-namespace.name", namespace})
	}
	return slices.Concat(needs, s.imageNeeds("read", r.SourceDetails.ImageID), volumeNeeds(r), keyNeeds("key-delegate", r))
}

func volumeNeeds(r *LaunchRequest) []need {
	return lo.FlatMap(r.LaunchVolumeAttachments, func(a VolumeAttachment, _ int) []need {
		return []need{may("manage", "volumes", cmp.Or(a.Create.CompartmentID, r.CompartmentID)), may("manage", "volume-attachments", r.CompartmentID)}
	})
}

func keyNeeds(resource string, r *LaunchRequest) []need {
	keys := append(lo.Map(r.LaunchVolumeAttachments, func(a VolumeAttachment, _ int) string { return a.Create.KMSKeyID }), r.SourceDetails.KMSKeyID)
	return lo.Map(lo.Compact(keys), func(key string, _ int) need { return need{"use", resource, CompartmentID, "target.key.id", key} })
}

// imageNeeds is empty for Oracle's own images, apart from OKE's Ubuntu ones.
func (s *Sim) imageNeeds(verb, id string) []need {
	switch im, found := s.image(id); {
	case im.CompartmentID == OKEImageCompartmentID && im.Ubuntu():
		return []need{may(verb, "instance-images", okeTenancyID)}
	case !found, im.Platform, im.CompartmentID == OKEImageCompartmentID:
		return nil
	default:
		return []need{may(verb, "instance-images", im.CompartmentID)}
	}
}

// compartmentOf returns the compartment of the resource with an ID. Those that have none of their own are in the cluster's.
func (s *Sim) compartmentOf(id string) string {
	if w := s.workRequests[id]; w != nil {
		return w.instance.CompartmentID
	}
	if m, found := lo.Find(s.maintenance, func(m *Maintenance) bool { return m.ID == id }); found {
		id = m.InstanceID
	}
	if in := s.byID[id]; in != nil {
		return in.CompartmentID
	}
	if n := cmp.Or(s.subnet(id), s.subnetWithPart(id)); n != nil {
		return n.CompartmentID
	}
	if v := s.volume(id); v != nil {
		return v.CompartmentID
	}
	if g, found := s.group(id); found {
		return g.CompartmentID
	}
	if p := s.nodePool(id); p != nil {
		return p.CompartmentID
	}
	group, _ := s.nsg(id)
	reservation, _ := lo.Find(s.reservations, func(r Reservation) bool { return r.ID == id })
	return cmp.Or(group.CompartmentID, reservation.CompartmentID, CompartmentID)
}

// mayJoin asks for the permission in the cluster's compartment and in the instance's, since Oracle's sources differ.
func (s *Sim) mayJoin(in *instance) bool {
	return s.policy == nil || s.policy.allows(s.policy.Nodes,
		need{"", "{CLUSTER_JOIN}", CompartmentID, "target.cluster.id", ClusterID}, need{"", "{CLUSTER_JOIN}", in.CompartmentID, "target.cluster.id", ClusterID})
}

// mayAttachPods reports whether OKE may set up an instance's pod network. Within the cluster's compartment it always may.
func (s *Sim) mayAttachPods(in *instance, subnetID string) bool {
	network := s.compartmentOf(subnetID)
	if s.policy == nil || in.CompartmentID == CompartmentID && network == CompartmentID {
		return true
	}
	needs := []need{may("manage", "instances", in.CompartmentID), may("use", "private-ips", network), may("use", "network-security-groups", network)}
	if s.cluster.DualStack {
		needs = append(needs, may("use", "ipv6s", network))
	}
	return s.policy.allows(Principal{Variables: map[string]string{"request.principal.type": "cluster", "request.principal.id": ClusterID}}, needs...)
}
