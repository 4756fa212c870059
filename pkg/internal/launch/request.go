package launch

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// rdmaPlugins are the parts of Oracle Cloud Agent that authenticate a host's RDMA interfaces and give them addresses.
var rdmaPlugins = []string{"Compute HPC RDMA Authentication", "Compute HPC RDMA Auto-Configuration"}

func (o Order) request(p placement.Placement, class *resolve.Class, record placement.Record) (oci.LaunchRequest, error) {
	machine, spec, origin := p.Entry.Machine, class.Spec, o.origin(record)
	spot := p.Location.CapacityType == karpv1.CapacityTypeSpot
	// A crash can leave the fault domain and the spread group on the claim, and a replay must still send the same bytes.
	// That holds across an upgrade from a version without the CPU's maker too. Core adds all three at registration.
	labels := lo.OmitByKeys(lo.Assign(o.Labels, p.Labels()), []string{v1alpha1.LabelFaultDomain, v1alpha1.LabelSpreadGroup, v1alpha1.LabelInstanceCPUManufacturer})
	metadata, err := bootstrap.Node{Class: class, Machine: machine, Spot: spot, Labels: labels, Taints: o.Taints, PodSubnetID: p.PodSubnetID()}.Metadata()
	r := oci.LaunchRequest{
		Name: o.Name, CompartmentID: class.CompartmentID,
		Shape: machine.Shape.Name, Domain: p.Location.Zone.Domain, FaultDomain: p.FaultDomain, Preemptible: spot,

		ImageID: p.Entry.Image.ID, BootVolumeGB: spec.BootVolume.SizeGB(), VPUsPerGB: int64(spec.BootVolume.VPUsPerGB),
		KMSKeyID: spec.BootVolume.KMSKeyID, EncryptInTransit: spec.BootVolume.EncryptInTransit,

		SubnetID: p.SubnetID, SecurityGroups: resolve.IDs(class.Nodes.SecurityGroups),
		PublicIP: spec.AssignPublicIP, IPv6: class.Cluster.DualStack,

		Metadata:     metadata,
		FreeformTags: bootstrap.Tags(class, lo.Ternary(o.ForStandby, o.NodePool, o.Labels[karpv1.NodePoolLabelKey]), origin),
		DefinedTags:  spec.DefinedTags,
		Options:      oci.LaunchOptions(spec.LaunchOptions),
		AgentPlugins: lo.Map(spec.AgentPlugins, func(plugin v1alpha1.AgentPlugin, _ int) oci.AgentPlugin {
			return oci.AgentPlugin{Name: plugin.Name, Enabled: *plugin.Enabled}
		}),
		Platform: machine.Shape.ChosenPlatform,
	}
	addVolumes(&r, class, machine, origin)
	if record.RDMAPlugins {
		enablePlugins(&r, rdmaPlugins...)
	}
	if class.Groups.ComputeClusters {
		r.ComputeClusterID = p.Location.GroupID
	} else {
		r.PlacementGroupID = p.Location.GroupID
	}
	if machine.Shape.Flex != nil {
		r.Flex = &oci.FlexSize{OCPUs: machine.OCPUs, MemoryGB: machine.MemoryGB, NVMes: machine.NVMes, Baseline: string(machine.Baseline)}
	}
	if p.Location.Reservation != nil {
		r.ReservationID = p.Location.Reservation.ID
	}
	return r, err
}

func addVolumes(r *oci.LaunchRequest, class *resolve.Class, machine catalog.Machine, origin bootstrap.Origin) {
	owner := bootstrap.VolumeOwner{Cluster: bootstrap.ClusterDigest(class.Cluster.ID, origin.Cluster), NodeClass: class.Name, Claim: origin.Claim}
	for i, v := range class.Node.Storage.Volumes {
		r.Volumes = append(r.Volumes, oci.LaunchVolume{
			Name:   owner.VolumeName(i),
			Device: v.Device, SizeGB: v.SizeGB, VPUsPerGB: v.VPUsPerGB, KMSKeyID: v.KMSKeyID, ISCSI: machine.Shape.BareMetal,
		})
	}
	if len(r.Volumes) > 0 && machine.Shape.BareMetal {
		enablePlugins(r, resolve.VolumePlugin)
	}
}

// enablePlugins turns on those of the agent's plugins that the NodeClass does not turn on or off itself.
func enablePlugins(r *oci.LaunchRequest, names ...string) {
	for _, name := range names {
		if !lo.SomeBy(r.AgentPlugins, func(p oci.AgentPlugin) bool { return p.Name == name }) {
			r.AgentPlugins = append(r.AgentPlugins, oci.AgentPlugin{Name: name, Enabled: true})
		}
	}
}

// token is the same for the same request of the same claim, in any process. OCI refuses a token with another body.
func (o Order) token(r oci.LaunchRequest) string {
	sum := sha256.Sum256(append([]byte(o.UID), lo.Must(json.Marshal(r))...))
	return hex.EncodeToString(sum[:24])
}

func (o Order) origin(record placement.Record) bootstrap.Origin {
	if record.ClusterUID == "" {
		return bootstrap.Origin{Claim: o.UID}
	}
	return bootstrap.Origin{Claim: o.UID, Cluster: record.ClusterUID, Time: record.Time.UTC()}
}

// launchedAs reports whether the instance has the tags and the pool of the claim's recorded launch.
func (o Order) launchedAs(instance oci.Instance, record placement.Record) bool {
	return bootstrap.OriginOf(instance.Tags) == o.origin(record) &&
		unavailable.NewKey(instance.Shape, instance.Domain, instance.CapacityType()) == record.Request().Key
}
