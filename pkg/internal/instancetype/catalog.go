package instancetype

import (
	"maps"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
)

// FaultDomains are the same in every availability domain.
var FaultDomains = []string{"FAULT-DOMAIN-1", "FAULT-DOMAIN-2", "FAULT-DOMAIN-3"}

const blockVolumeDriver = "blockvolume.csi.oraclecloud.com"

// Catalog is the part of a NodeClass's instance types that does not depend on what is available.
type Catalog struct {
	Class   *resolve.Class
	Prices  *catalog.Prices
	Entries []*Entry
	// Largest is the most of each resource that any size of a resizable shape has.
	Largest corev1.ResourceList

	// indexes finds the entries of the grid by name, and shapes has what the sizes of each shape share.
	indexes     map[string]int
	shapes      map[*catalog.Shape]*shapeEntries
	corrections corrections
	// offGrid has the entries that EntryFor made last, by their machines.
	offGrid *lru.Cache
}

type shapeEntries struct {
	// bySize indexes the shape's entries, the smallest first.
	bySize []int
	// anyCapacity are the locations of a size that is sold as spot, and onDemand those of any other.
	anyCapacity, onDemand []*Location
}

// Entry is one instance type.
type Entry struct {
	Name    string
	Machine catalog.Machine
	// Image is nil if none of the class's runs on the machine.
	Image *resolve.Image
	// Locations has the reserved ones first, and then the fault domains of one pool after another.
	Locations []*Location
	// Labels are those that every node of the type has.
	Labels       map[string]string
	Requirements scheduling.Requirements
	// OffGrid is set for a size that the class's flex does not make, and that only an exact fit launches.
	OffGrid bool

	capacity     corev1.ResourceList
	overhead     *cloudprovider.InstanceTypeOverhead
	volumeLimits map[string]int
	// tooDear are the capacity types in which it costs more than the class's maxHourlyPrice.
	tooDear []string
	// standIn indexes the larger size that the coarse grid has in place of this one. It is nil if there is none.
	standIn *int
}

// Location is where an offering is launched: a zone, a fault domain and a capacity type, and perhaps a reservation.
// The sizes of a shape share their locations.
type Location struct {
	Key          unavailable.Key
	Zone         cluster.Zone
	FaultDomain  string
	CapacityType string
	// Reservation is nil unless the capacity type is reserved.
	Reservation *resolve.Reservation
	// GroupID is the class's placement group or compute cluster in the zone, if it selects any.
	GroupID string
	// Subnets serve the zone. PodSubnets has such a list for each of the class's PodAttachments.
	Subnets      []oci.Subnet
	PodSubnets   [][]oci.Subnet
	Requirements scheduling.Requirements

	// wholePool is Requirements without the fault domain.
	wholePool scheduling.Requirements
}

// SubnetChoices returns the lists from each of which a launch needs one subnet.
func (s *Location) SubnetChoices() [][]oci.Subnet {
	return append([][]oci.Subnet{s.Subnets}, s.PodSubnets...)
}

// Request describes a launch of the entry into one of its locations.
func (c *Catalog) Request(e *Entry, s *Location) unavailable.Request {
	r := unavailable.Request{
		Key: s.Key, Size: unavailable.Size{OCPUs: e.Machine.OCPUs, MemoryGB: e.Machine.MemoryGB},
		FaultDomain: s.FaultDomain, CompartmentID: c.Class.CompartmentID, Burstable: e.Machine.Baseline != "",
		NodeClass: c.Class.Resource(), GroupID: s.GroupID,
	}
	if e.Image != nil {
		r.ImageID = e.Image.ID
	}
	return r
}

func newCatalog(class *resolve.Class, prices *catalog.Prices, seen observed) *Catalog {
	c := &Catalog{
		Class: class, Prices: prices, corrections: seen.correctionsFor(class),
		indexes: map[string]int{}, shapes: map[*catalog.Shape]*shapeEntries{}, offGrid: lru.New(recentOffGrid),
	}
	for _, shape := range class.Shapes {
		shared := &shapeEntries{anyCapacity: locations(class, shape, karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand)}
		shared.onDemand = lo.Filter(shared.anyCapacity, func(s *Location, _ int) bool { return s.CapacityType == karpv1.CapacityTypeOnDemand })
		c.shapes[shape.Shape] = shared
		for _, machine := range shape.Machines {
			e := c.newEntry(machine)
			c.indexes[e.Name], shared.bySize = len(c.Entries), append(shared.bySize, len(c.Entries))
			c.Entries = append(c.Entries, e)
		}
		slices.SortFunc(shared.bySize, func(a, b int) int { return catalog.CompareSizes(c.Entries[a].Machine, c.Entries[b].Machine) })
	}
	if class.FitsExactly() {
		c.chooseStandIns()
	}
	return c
}

func (c *Catalog) newEntry(machine catalog.Machine) *Entry {
	class, shared := c.Class, c.shapes[machine.Shape]
	e := &Entry{Name: machine.Name(), Machine: machine, Image: class.ImageFor(machine), Locations: reservedLocations(class, machine)}
	e.Locations = append(e.Locations, lo.Ternary(machine.Preemptible(), shared.anyCapacity, shared.onDemand)...)
	e.Labels = labels(class, machine)
	e.Requirements = requirements(e)
	e.tooDear = c.tooDear(e)
	e.capacity = class.NodeFor(machine).Capacity(machine)
	e.overhead = class.Node.Overhead(machine, e.capacity)
	e.volumeLimits = map[string]int{blockVolumeDriver: class.Node.VolumeLimit(machine)}
	c.corrections.apply(class, e)
	return e
}

func locations(class *resolve.Class, shape resolve.Shape, capacityTypes ...string) []*Location {
	var all []*Location
	for _, capacityType := range capacityTypes {
		for _, zone := range shape.Zones {
			for _, faultDomain := range FaultDomains {
				all = append(all, newLocation(class, shape.Name, Location{Zone: zone, FaultDomain: faultDomain, CapacityType: capacityType}))
			}
		}
	}
	return all
}

func reservedLocations(class *resolve.Class, machine catalog.Machine) []*Location {
	var all []*Location
	for i := range class.Reservations {
		r := &class.Reservations[i]
		if r.Machine == machine {
			all = append(all, newLocation(class, machine.Shape.Name, Location{Zone: r.Zone, FaultDomain: r.FaultDomain, CapacityType: karpv1.CapacityTypeReserved, Reservation: r}))
		}
	}
	return all
}

func newLocation(class *resolve.Class, shape string, s Location) *Location {
	s.Key = unavailable.NewKey(shape, s.Zone.Name, s.CapacityType)
	s.GroupID, s.Subnets = class.Groups.In(s.Zone).ID, class.Nodes.In(s.Zone)
	s.PodSubnets = lo.Map(class.PodAttachments(), func(a resolve.Attachment, _ int) []oci.Subnet { return a.In(s.Zone) })
	s.wholePool = scheduling.NewRequirements()
	labels := s.Labels()
	for _, key := range locationKeys {
		s.wholePool[key] = requirement(key, labels[key])
	}
	s.Requirements = maps.Clone(s.wholePool)
	// A reservation that names no fault domain is in whichever OCI likes, so it cannot serve a pod that needs one.
	s.Requirements[v1alpha1.LabelFaultDomain] = requirement(v1alpha1.LabelFaultDomain, s.FaultDomain)
	return &s
}

// Labels are those that the location gives a node, apart from the fault domain, which only OCI's answer settles.
func (s *Location) Labels() map[string]string {
	labels := map[string]string{corev1.LabelTopologyZone: s.Zone.Name, karpv1.CapacityTypeLabelKey: s.CapacityType}
	if s.Reservation != nil {
		labels[v1alpha1.LabelCapacityReservationID] = s.Reservation.Label()
		labels[v1alpha1.LabelCapacityReservationSlot] = s.Reservation.Slot
	}
	return labels
}

func labels(class *resolve.Class, m catalog.Machine) map[string]string {
	labels := map[string]string{
		corev1.LabelInstanceTypeStable:  m.Name(),
		corev1.LabelArchStable:          m.Shape.Arch,
		corev1.LabelOSStable:            string(corev1.Linux),
		corev1.LabelTopologyRegion:      class.Cluster.Region,
		v1alpha1.LabelInstanceShape:     m.Shape.Name,
		v1alpha1.LabelInstanceCPU:       strconv.Itoa(m.VCPUs()),
		v1alpha1.LabelInstanceOCPUs:     strconv.Itoa(m.OCPUs),
		v1alpha1.LabelInstanceMemory:    strconv.Itoa(m.MemoryGB * 1024),
		v1alpha1.LabelInstanceBareMetal: strconv.FormatBool(m.Shape.BareMetal),
	}
	optional := map[string]string{
		v1alpha1.LabelOKEProxymux:             lo.Ternary(class.Cluster.OKE, "true", ""),
		v1alpha1.LabelOKEVCNNative:            lo.Ternary(class.Cluster.OKE && class.Cluster.VCNNative, "true", ""),
		v1alpha1.LabelInstanceCPUManufacturer: m.Shape.CPUManufacturer,
		v1alpha1.LabelInstanceGPUCount:        strconv.Itoa(m.Shape.GPUs),
		v1alpha1.LabelInstanceGPUManufacturer: string(m.Shape.GPUVendor),
		v1alpha1.LabelInstanceBaseline:        string(m.Baseline),
		v1alpha1.LabelInstanceLocalNVMe:       strconv.Itoa(m.LocalDiskGB()),
	}
	return lo.Assign(labels, lo.OmitByValues(optional, []string{"", "0"}))
}

var (
	locationKeys = []string{corev1.LabelTopologyZone, karpv1.CapacityTypeLabelKey, v1alpha1.LabelCapacityReservationID, v1alpha1.LabelCapacityReservationSlot}
	// optionalKeys must be declared absent where they do not apply: to core, a key that is left out matches anything.
	optionalKeys = []string{
		v1alpha1.LabelInstanceCPUManufacturer, v1alpha1.LabelInstanceGPUCount, v1alpha1.LabelInstanceGPUManufacturer, v1alpha1.LabelInstanceBaseline,
		v1alpha1.LabelInstanceLocalNVMe, corev1.LabelWindowsBuild, v1alpha1.LabelOKEProxymux, v1alpha1.LabelOKEVCNNative,
	}
)

func requirement(key, value string) *scheduling.Requirement {
	switch {
	case value != "":
		return scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, value)
	case key == v1alpha1.LabelOKEVCNNative:
		// Oracle's Terraform module labels flannel nodes "false", and a NodePool that does the same must still launch.
		return scheduling.NewRequirement(key, corev1.NodeSelectorOpNotIn, "true")
	default:
		return scheduling.NewRequirement(key, corev1.NodeSelectorOpDoesNotExist)
	}
}

func requirements(e *Entry) scheduling.Requirements {
	all := scheduling.NewLabelRequirements(e.Labels)
	for _, key := range optionalKeys {
		all[key] = requirement(key, e.Labels[key])
	}
	// Core takes its topology domains from these, so they list every value, available or not.
	all[v1alpha1.LabelFaultDomain] = scheduling.NewRequirement(v1alpha1.LabelFaultDomain, corev1.NodeSelectorOpIn, FaultDomains...)
	all[v1alpha1.LabelSpreadGroup] = spread.Offered(e.Labels)
	zones := scheduling.NewRequirement(corev1.LabelTopologyZone, corev1.NodeSelectorOpIn)
	capacityTypes := scheduling.NewRequirement(karpv1.CapacityTypeLabelKey, corev1.NodeSelectorOpIn)
	for _, s := range e.Locations {
		zones.Insert(s.Zone.Name)
		capacityTypes.Insert(s.CapacityType)
	}
	all[zones.Key], all[capacityTypes.Key] = zones, capacityTypes
	// A type with a reservation also has offerings without one, so its offerings alone speak for those keys.
	if !capacityTypes.Has(karpv1.CapacityTypeReserved) {
		for key := range cloudprovider.ReservedCapacityLabels {
			all[key] = requirement(key, "")
		}
	}
	return all
}
