package launch

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/bootstrap"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/unavailable"
)

func (o Order) request(p placement.Placement, class *resolve.Class) (oci.LaunchRequest, error) {
	machine, spec := p.Entry.Machine, class.Spec
	spot := p.Location.CapacityType == karpv1.CapacityTypeSpot
	// A crash can leave the fault domain and the spread group on the claim, and a replay must still send the same bytes.
	labels := lo.OmitByKeys(lo.Assign(o.Labels, p.Labels()), []string{v1alpha1.LabelFaultDomain, v1alpha1.LabelSpreadGroup})
	metadata, err := bootstrap.Node{Class: class, Machine: machine, Spot: spot, Labels: labels, Taints: o.Taints, PodSubnetID: p.PodSubnetID}.Metadata()
	r := oci.LaunchRequest{
		Name: o.Name, CompartmentID: class.CompartmentID,
		Shape: machine.Shape.Name, Domain: p.Location.Zone.Domain, FaultDomain: p.FaultDomain, Preemptible: spot,

		ImageID: p.Entry.Image.ID, BootVolumeGB: spec.BootVolume.SizeGB(), VPUsPerGB: int64(spec.BootVolume.VPUsPerGB),
		KMSKeyID: spec.BootVolume.KMSKeyID, EncryptInTransit: spec.BootVolume.EncryptInTransit,

		SubnetID: p.SubnetID, SecurityGroups: resolve.IDs(class.Nodes.SecurityGroups),
		PublicIP: spec.AssignPublicIP, IPv6: class.Cluster.DualStack,

		Metadata:     metadata,
		FreeformTags: bootstrap.Tags(class, o.Labels[karpv1.NodePoolLabelKey], o.UID),
		DefinedTags:  spec.DefinedTags,
		Options:      oci.LaunchOptions(spec.LaunchOptions),
		AgentPlugins: lo.Map(spec.AgentPlugins, func(plugin v1alpha1.AgentPlugin, _ int) oci.AgentPlugin {
			return oci.AgentPlugin{Name: plugin.Name, Enabled: *plugin.Enabled}
		}),
	}
	if machine.Shape.Flex != nil {
		r.Flex = &oci.FlexSize{OCPUs: machine.OCPUs, MemoryGB: machine.MemoryGB, NVMes: machine.NVMes, Baseline: string(machine.Baseline)}
	}
	if p.Location.Reservation != nil {
		r.ReservationID = p.Location.Reservation.ID
	}
	return r, err
}

// token is the same for the same request of the same claim, in any process. OCI refuses a token with another body.
func (o Order) token(r oci.LaunchRequest) string {
	sum := sha256.Sum256(append([]byte(o.UID), lo.Must(json.Marshal(r))...))
	return hex.EncodeToString(sum[:24])
}

func (o Order) owns(instance oci.Instance, clusterID string) bool {
	return instance.Tags[v1alpha1.TagCluster] == clusterID && instance.Tags[v1alpha1.TagNodeClaim] == string(o.UID)
}

func launchedAs(instance oci.Instance, record placement.Record) bool {
	return unavailable.NewKey(instance.Shape, instance.Domain, instance.CapacityType()) == record.Request().Key
}
