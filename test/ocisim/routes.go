package ocisim

import "net/http"

// Operation names an API call as the SDK's method does.
type Operation string

// The operations that the simulator serves.
const (
	LaunchInstance                     Operation = "LaunchInstance"
	ListInstances                      Operation = "ListInstances"
	GetInstance                        Operation = "GetInstance"
	TerminateInstance                  Operation = "TerminateInstance"
	InstanceAction                     Operation = "InstanceAction"
	ListWorkRequests                   Operation = "ListWorkRequests"
	GetWorkRequest                     Operation = "GetWorkRequest"
	ListWorkRequestErrors              Operation = "ListWorkRequestErrors"
	ListShapes                         Operation = "ListShapes"
	ListImages                         Operation = "ListImages"
	GetImage                           Operation = "GetImage"
	ListImageShapeCompatibilityEntries Operation = "ListImageShapeCompatibilityEntries"
	ListAvailabilityDomains            Operation = "ListAvailabilityDomains"
	ListSubnets                        Operation = "ListSubnets"
	GetSubnet                          Operation = "GetSubnet"
	GetSubnetCidrUtilization           Operation = "GetSubnetCidrUtilization"
	ListNetworkSecurityGroups          Operation = "ListNetworkSecurityGroups"
	GetNetworkSecurityGroup            Operation = "GetNetworkSecurityGroup"
	ListComputeCapacityReservations    Operation = "ListComputeCapacityReservations"
	GetComputeCapacityReservation      Operation = "GetComputeCapacityReservation"
	ListVolumes                        Operation = "ListVolumes"
	DeleteVolume                       Operation = "DeleteVolume"
	ListVolumeAttachments              Operation = "ListVolumeAttachments"
	ListComputeClusters                Operation = "ListComputeClusters"
	GetComputeCluster                  Operation = "GetComputeCluster"
	ListClusterPlacementGroups         Operation = "ListClusterPlacementGroups"
	GetClusterPlacementGroup           Operation = "GetClusterPlacementGroup"
	ListInstanceMaintenanceEvents      Operation = "ListInstanceMaintenanceEvents"
	UpdateInstanceMaintenanceEvent     Operation = "UpdateInstanceMaintenanceEvent"
	GetResourceAvailability            Operation = "GetResourceAvailability"
	GetSecurityList                    Operation = "GetSecurityList"
	GetRouteTable                      Operation = "GetRouteTable"
	GetCluster                         Operation = "GetCluster"
	GetNodePoolOptions                 Operation = "GetNodePoolOptions"
	ListNodePools                      Operation = "ListNodePools"
	GetNodePool                        Operation = "GetNodePool"
	GetStream                          Operation = "GetStream"
	CreateGroupCursor                  Operation = "CreateGroupCursor"
	GetMessages                        Operation = "GetMessages"
	// ListNetworkSecurityGroupSecurityRules reads the rules of one group.
	ListNetworkSecurityGroupSecurityRules Operation = "ListNetworkSecurityGroupSecurityRules"
	// GetPriceList reads the public price list, which needs no signature.
	GetPriceList Operation = "GetPriceList"
)

type route struct {
	op      Operation
	pattern string
	handle  func(*Sim, *call) reply
}

func routeTable() []route {
	return []route{
		{LaunchInstance, "POST /20160918/instances", (*Sim).launchInstance},
		{ListInstances, "GET /20160918/instances", (*Sim).listInstances},
		{GetInstance, "GET /20160918/instances/{id}", (*Sim).getInstance},
		{TerminateInstance, "DELETE /20160918/instances/{id}", (*Sim).terminateInstance},
		{InstanceAction, "POST /20160918/instances/{id}", (*Sim).instanceAction},
		{ListWorkRequests, "GET /20160918/workRequests", (*Sim).listWorkRequests},
		{GetWorkRequest, "GET /20160918/workRequests/{id}", (*Sim).getWorkRequest},
		{ListWorkRequestErrors, "GET /20160918/workRequests/{id}/errors", (*Sim).listWorkRequestErrors},
		{ListShapes, "GET /20160918/shapes", (*Sim).listShapes},
		{ListImages, "GET /20160918/images", (*Sim).listImages},
		{GetImage, "GET /20160918/images/{id}", (*Sim).getImage},
		{ListImageShapeCompatibilityEntries, "GET /20160918/images/{id}/shapes", (*Sim).listImageShapeCompatibilityEntries},
		{ListAvailabilityDomains, "GET /20160918/availabilityDomains", (*Sim).listAvailabilityDomains},
		{ListSubnets, "GET /20160918/subnets", (*Sim).listSubnets},
		{GetSubnet, "GET /20160918/subnets/{id}", (*Sim).getSubnet},
		{GetSubnetCidrUtilization, "GET /20160918/ipInventory/subnets/{id}/cidrs", (*Sim).getSubnetCidrUtilization},
		{ListNetworkSecurityGroups, "GET /20160918/networkSecurityGroups", (*Sim).listNetworkSecurityGroups},
		{GetNetworkSecurityGroup, "GET /20160918/networkSecurityGroups/{id}", (*Sim).getNetworkSecurityGroup},
		{ListNetworkSecurityGroupSecurityRules, "GET /20160918/networkSecurityGroups/{id}/securityRules", (*Sim).listNetworkSecurityGroupSecurityRules},
		{GetSecurityList, "GET /20160918/securityLists/{id}", (*Sim).getSecurityList},
		{GetRouteTable, "GET /20160918/routeTables/{id}", (*Sim).getRouteTable},
		{ListComputeCapacityReservations, "GET /20160918/computeCapacityReservations", (*Sim).listComputeCapacityReservations},
		{GetComputeCapacityReservation, "GET /20160918/computeCapacityReservations/{id}", (*Sim).getComputeCapacityReservation},
		{ListVolumes, "GET /20160918/volumes", (*Sim).listVolumes},
		{DeleteVolume, "DELETE /20160918/volumes/{id}", (*Sim).deleteVolume},
		{ListVolumeAttachments, "GET /20160918/volumeAttachments", (*Sim).listVolumeAttachments},
		{ListComputeClusters, "GET /20160918/computeClusters", (*Sim).listGroups},
		{GetComputeCluster, "GET /20160918/computeClusters/{id}", (*Sim).getGroup},
		{ListClusterPlacementGroups, "GET /20230801/clusterPlacementGroups", (*Sim).listGroups},
		{GetClusterPlacementGroup, "GET /20230801/clusterPlacementGroups/{id}", (*Sim).getGroup},
		{ListInstanceMaintenanceEvents, "GET /20160918/instanceMaintenanceEvents", (*Sim).listInstanceMaintenanceEvents},
		{UpdateInstanceMaintenanceEvent, "PUT /20160918/instanceMaintenanceEvents/{id}", (*Sim).updateInstanceMaintenanceEvent},
		{GetResourceAvailability, "GET /20190729/services/compute/limits/{id}/resourceAvailability", (*Sim).getResourceAvailability},
		{GetCluster, "GET /20180222/clusters/{id}", (*Sim).getCluster},
		{GetNodePoolOptions, "GET /20180222/nodePoolOptions/{id}", (*Sim).getNodePoolOptions},
		{ListNodePools, "GET /20180222/nodePools", (*Sim).listNodePools},
		{GetNodePool, "GET /20180222/nodePools/{id}", (*Sim).getNodePool},
		{GetStream, "GET /20180418/streams/{id}", (*Sim).getStream},
		{CreateGroupCursor, "POST /20180418/streams/{id}/groupCursors", (*Sim).createGroupCursor},
		{GetMessages, "GET /20180418/streams/{id}/messages", (*Sim).getMessages},
		{GetPriceList, "GET " + priceListPath, (*Sim).getPriceList},
	}
}

// Operations lists every operation that the simulator serves.
func Operations() []Operation {
	var ops []Operation
	for _, r := range routeTable() {
		ops = append(ops, r.op)
	}
	return ops
}

func (s *Sim) routes() http.Handler {
	mux := http.NewServeMux()
	for _, r := range routeTable() {
		mux.HandleFunc(r.pattern, func(w http.ResponseWriter, req *http.Request) { s.serve(r, w, req) })
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(http.StatusNotFound, "NotFound", "The simulator does not serve %s %s.", r.Method, r.URL.Path).write(w)
	})
	return mux
}
