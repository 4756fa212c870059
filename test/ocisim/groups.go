package ocisim

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/samber/lo"
)

// Group describes a cluster placement group or a compute cluster. Fields left empty get defaults.
type Group struct {
	ID, Name, CompartmentID string
	AD                      int
	ComputeCluster          bool
	// Shapes are the capabilities of a placement group. If it has any, it takes no other shape.
	Shapes []string
	// Inactive is for a placement group that has been deactivated, and Full for a group that has no host left.
	Inactive, Full bool
	FreeformTags   map[string]string
}

var rdmaShape = regexp.MustCompile(`^BM\.(GPU\.A100-v2\.8|GPU\.H100\.8|GPU4\.8|HPC2\.36|Optimized3\.36|GPU\.GB200\.4)$`)

// AddGroup adds a group, or replaces the one with that ID, and returns its OCID.
func (s *Sim) AddGroup(g Group) string {
	defer s.lock()()
	g.ID = cmp.Or(g.ID, s.newID(lo.Ternary(g.ComputeCluster, "computecluster", "clusterplacementgroup")))
	g.CompartmentID, g.AD = cmp.Or(g.CompartmentID, CompartmentID), cmp.Or(g.AD, 1)
	s.groups = append(slices.DeleteFunc(s.groups, func(o Group) bool { return o.ID == g.ID }), g)
	return g.ID
}

func (s *Sim) group(id string) (Group, bool) {
	return lo.Find(s.groups, func(g Group) bool { return g.ID == id })
}

func (r *LaunchRequest) groupID() string { return cmp.Or(r.ComputeClusterID, r.PlacementGroupID) }

func (s *Sim) checkGroup(in *instance) reply {
	req := in.Request
	switch g, found := s.group(req.groupID()); {
	case req.groupID() == "":
		return pass
	case len(lo.Compact([]string{req.ComputeClusterID, req.PlacementGroupID, req.reservation()})) > 1:
		return invalid("Give only one of computeClusterId, clusterPlacementGroupId and capacityReservationId")
	case !found || g.ComputeCluster != (req.ComputeClusterID != ""):
		return relatedNotFound("group", req.groupID())
	case g.Inactive || g.AD != in.AD:
		return invalid("%s is not active in availability domain %s", g.ID, req.AvailabilityDomain)
	case g.ComputeCluster && g.CompartmentID != in.CompartmentID:
		return invalid("The instance must be in the compartment of compute cluster %s", g.ID)
	case g.ComputeCluster && !rdmaShape.MatchString(in.Shape), len(g.Shapes) > 0 && !slices.Contains(g.Shapes, in.Shape):
		return invalid("%s does not take instances of %s", g.ID, in.Shape)
	}
	return pass
}

func (g Group) wire() object {
	return object{
		"id": g.ID, lo.Ternary(g.ComputeCluster, "displayName", "name"): g.Name, "compartmentId": g.CompartmentID,
		"availabilityDomain": ADName(g.AD), "lifecycleState": lo.Ternary(g.Inactive, "INACTIVE", "ACTIVE"),
		"timeCreated": "2025-01-01T00:00:00.000Z", "freeformTags": orEmpty(g.FreeformTags), "definedTags": DefinedTags{},
	}
}

func (s *Sim) listGroups(c *call) reply {
	r := list(s, c, lo.FilterMap(s.groups, func(g Group, _ int) (object, bool) {
		return g.wire(), g.ComputeCluster == (c.op == ListComputeClusters) && c.wants("compartmentId", g.CompartmentID)
	}))
	if !r.refused() {
		r.body = object{"items": r.body}
	}
	return r
}

func (s *Sim) getGroup(c *call) reply {
	g, found := s.group(c.id)
	if !found || g.ComputeCluster != (c.op == GetComputeCluster) {
		return notFound()
	}
	o := g.wire()
	if len(g.Shapes) > 0 {
		o["capabilities"] = object{"items": lo.Map(g.Shapes, func(shape string, _ int) object { return object{"service": "compute", "name": shape} })}
	}
	return ok(o)
}
