package drift

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// hardware is the kind of machine on which a change must be proven. The zero value is any machine.
type hardware struct {
	words        []string
	requirements []karpv1.NodeSelectorRequirementWithMinValues
}

// hardwareToProve returns the hardware on which the NodeClass must have worked before the claim drifts.
func hardwareToProve(claim *karpv1.NodeClaim, class *resolve.Class) hardware {
	var h hardware
	record, recorded := placement.RecordOf(claim)
	// Each architecture and make of GPU has its own image, so a node of one says nothing about the new image of another.
	if recorded && !class.KeepsImage(record.InstanceType, record.ImageID) {
		for _, key := range []string{corev1.LabelArchStable, v1alpha1.LabelInstanceGPUManufacturer} {
			if value := claim.Labels[key]; value != "" {
				h.require(value, key, corev1.NodeSelectorOpIn, value)
			} else {
				h.requirements = append(h.requirements, karpv1.NodeSelectorRequirementWithMinValues{Key: key, Operator: corev1.NodeSelectorOpDoesNotExist})
			}
		}
	}
	// Only a machine with local disks runs the script that stripes them, and only bare metal reaches its volumes by iSCSI.
	edited, storage := record.ClassHash != class.Hash, class.Node.Storage
	if edited && storage.EphemeralNVMe && claim.Labels[v1alpha1.LabelInstanceLocalNVMe] != "" {
		h.require("local-nvme", v1alpha1.LabelInstanceLocalNVMe, corev1.NodeSelectorOpGt, "0")
	}
	if edited && len(storage.Volumes) > 0 && claim.Labels[v1alpha1.LabelInstanceBareMetal] == "true" {
		h.require("bare-metal", v1alpha1.LabelInstanceBareMetal, corev1.NodeSelectorOpIn, "true")
	}
	return h
}

func (h *hardware) require(word, key string, operator corev1.NodeSelectorOperator, value string) {
	h.words = append(h.words, word)
	h.requirements = append(h.requirements, karpv1.NodeSelectorRequirementWithMinValues{Key: key, Operator: operator, Values: []string{value}})
}

// name is how the NodeClass's status shows the hardware, such as "amd64/nvidia".
func (h hardware) name() string { return strings.Join(h.words, "/") }

func (h hardware) includes(claim *karpv1.NodeClaim) bool {
	return scheduling.NewLabelRequirements(claim.Labels).IsCompatible(scheduling.NewNodeSelectorRequirementsWithMinValues(h.requirements...))
}
