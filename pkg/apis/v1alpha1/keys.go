package v1alpha1

import (
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
)

// Node labels. NodePools and pods can select on all of them.
const (
	// LabelInstanceShape is the OCI shape without a size, such as VM.Standard.E5.Flex.
	LabelInstanceShape = Group + "/instance-shape"
	// LabelInstanceCPU is the number of vCPUs.
	LabelInstanceCPU = Group + "/instance-cpu"
	// LabelInstanceCPUManufacturer is amd, intel, ampere or nvidia. It is absent if OCI does not name exactly one.
	LabelInstanceCPUManufacturer = Group + "/instance-cpu-manufacturer"
	// LabelInstanceOCPUs is the number of OCPUs.
	LabelInstanceOCPUs = Group + "/instance-ocpus"
	// LabelInstanceMemory is the memory that is billed, in MiB.
	LabelInstanceMemory = Group + "/instance-memory"
	// LabelInstanceGPUCount is the number of GPUs. It is absent without any.
	LabelInstanceGPUCount = Group + "/instance-gpu-count"
	// LabelInstanceGPUManufacturer is nvidia or amd. It is absent without a GPU.
	LabelInstanceGPUManufacturer = Group + "/instance-gpu-manufacturer"
	// LabelInstanceBaseline is the Baseline of a burstable instance. It is absent on others.
	LabelInstanceBaseline = Group + "/instance-baseline"
	// LabelInstanceLocalNVMe is the total size of the local NVMe disks in GB. It is absent without any.
	LabelInstanceLocalNVMe = Group + "/instance-local-nvme"
	// LabelInstanceBareMetal is true or false.
	LabelInstanceBareMetal = Group + "/instance-bare-metal"
	// LabelCapacityReservationID is the last segment of the OCID of the reservation that a node uses.
	LabelCapacityReservationID = Group + "/capacity-reservation-id"
	// LabelCapacityReservationSlot names one shape and size within a reservation. Core keeps one count for each
	// value of it, and an OCI reservation has a count for each of its configurations.
	LabelCapacityReservationSlot = Group + "/capacity-reservation-slot"
	// LabelSpreadGroup is a, b or c. The groups say nothing about a node: Karpenter spreads each workload over them,
	// which gives it three nodes without tying any to a zone or a shape.
	LabelSpreadGroup = Group + "/spread-group"
	// LabelFaultDomain is FAULT-DOMAIN-1 to -3, under the key that OCI's cloud controller manager uses.
	LabelFaultDomain = "oci.oraclecloud.com/fault-domain"
	// LabelOKEProxymux is true on OKE, whose DaemonSet proxymux-client selects it. It is absent on other clusters.
	LabelOKEProxymux = "node.info.ds_proxymux_client"
	// LabelOKEVCNNative is true on OKE with VCN-native pods, as on the nodes of its CNI plugin. It is absent otherwise.
	LabelOKEVCNNative = "oci.oraclecloud.com/vcn-native-ip-cni"
	// LabelNodeClass is the name of the OCINodeClass. Core sets it.
	LabelNodeClass = Group + "/ocinodeclass"
)

// Annotations that the provider writes on NodeClaims.
const (
	// AnnotationNodeClassHash is the OCINodeClass's Hash at launch.
	AnnotationNodeClassHash = Group + "/ocinodeclass-hash"
	// AnnotationNodeClassHashVersion is the HashVersion at launch.
	AnnotationNodeClassHashVersion = Group + "/ocinodeclass-hash-version"
	// AnnotationLaunch records, as JSON, what was asked of OCI. It is written before the call.
	AnnotationLaunch = Group + "/launch"
	// AnnotationLaunchReasons records, as JSON, which offerings the launch passed over, and why.
	AnnotationLaunchReasons = Group + "/launch-reasons"
	// AnnotationWorkRequestID is the OCID of the launch's work request.
	AnnotationWorkRequestID = Group + "/work-request-id"
	// AnnotationHourlyPrice is the list price of the instance in USD. It is absent when no price is known.
	AnnotationHourlyPrice = Group + "/hourly-price"
	// AnnotationFallbackFrom is the hourly spot price in USD, on an on-demand node that would have been spot
	// had there been any.
	AnnotationFallbackFrom = Group + "/fallback-from-price"
	// AnnotationPreempted is "true" once OCI is known to be reclaiming the instance.
	AnnotationPreempted = Group + "/preempted"
	// AnnotationSpreadSince is when a node that was launched without a spread group was given one, in RFC 3339.
	AnnotationSpreadSince = Group + "/spread-since"
)

// Taints.
const (
	// TaintCordoned keeps new pods off a node under the Cordon policy. Its effect is NoSchedule.
	TaintCordoned = Group + "/cordoned"
	// TaintAvoid is on a node for a short while, to steer the pods that consolidation moves to another. Its effect is
	// PreferNoSchedule.
	TaintAvoid = Group + "/avoid"
	// TaintPlannedPods is on a new node until the pods that it was launched for have been scheduled. Karpenter takes a
	// taint with this prefix for part of a node's start, and still counts on the node's room.
	TaintPlannedPods = "readiness.k8s.io/karpenter-oci-planned-pods"
	// TaintEvacuating keeps new pods off a node whose pods are being moved. Its value is the reason, such as
	// Preempted, and its effect is NoSchedule.
	TaintEvacuating = Group + "/evacuating"
	// TaintTrial keeps pods off a probe node, which is launched only to prove a changed OCINodeClass. Its effect is NoSchedule.
	TaintTrial = Group + "/trial"
	// TaintPreemptible is the taint that OKE puts on preemptible nodes. It stays only if the NodePool declares it.
	TaintPreemptible = "oci.oraclecloud.com/oke-is-preemptible"
)

// Freeform tags that instances are launched with. OCI allows no period in a key.
const (
	// TagCluster holds the cluster ID. An instance without it is never terminated.
	TagCluster = "karpenter-oci/cluster"
	// TagNodePool holds the name of the NodePool.
	TagNodePool = "karpenter-oci/nodepool"
	// TagNodeClass holds the name of the OCINodeClass.
	TagNodeClass = "karpenter-oci/nodeclass"
	// TagNodeClaim holds the UID of the NodeClaim. If the NodeClass's own tags leave no room for TagOrigin, a slash and
	// that tag's value follow it.
	TagNodeClaim = "karpenter-oci/nodeclaim-uid"
	// TagOrigin holds the UID of the Namespace kube-system, a slash, and the time of the launch in RFC 3339. It tells the
	// cluster's instances from their clones, and from those of another cluster with the same ID.
	TagOrigin = "karpenter-oci/origin"
)

// TerminationFinalizer keeps an OCINodeClass until its last NodeClaim is gone.
const TerminationFinalizer = Group + "/termination"

// Core invents a value for any requirement whose key it does not know, and that value beats the provider's.
func init() {
	karpv1.WellKnownLabels.Insert(
		LabelInstanceShape, LabelInstanceCPU, LabelInstanceCPUManufacturer, LabelInstanceOCPUs, LabelInstanceMemory,
		LabelInstanceGPUCount, LabelInstanceGPUManufacturer, LabelInstanceBaseline,
		LabelInstanceLocalNVMe, LabelInstanceBareMetal,
		LabelCapacityReservationID, LabelCapacityReservationSlot, LabelFaultDomain, LabelSpreadGroup,
		// Core counts a DaemonSet's pod only if it knows every key that the pod selects.
		LabelOKEProxymux, LabelOKEVCNNative,
	)
	karpv1.WellKnownLabelsForOfferings.Insert(LabelFaultDomain, LabelCapacityReservationID, LabelCapacityReservationSlot)
	karpv1.RestrictedLabelDomains.Insert(Group)
	cloudprovider.ReservationIDLabel = LabelCapacityReservationSlot
	cloudprovider.ReservedCapacityLabels.Insert(LabelCapacityReservationID, LabelCapacityReservationSlot)
}
