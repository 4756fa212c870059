// Package adoption gives a running node a NodeClaim again after its own was lost, or was restored under a new UID.
// designs/ownership.md gives the reasons for each step.
package adoption

import (
	"encoding/json"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// backup is a NodeClaim as it is kept on its Node. Users' clusters hold it, so fields can only be added.
type backup struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Spec is nil if the Node has no readable backup.
	Spec *karpv1.NodeClaimSpec `json:"spec"`
}

// lastingAnnotations say how a node was made. The others describe something that was under way, such as an
// evacuation, and would be out of date by the time of an adoption.
var lastingAnnotations = []string{
	karpv1.NodePoolHashAnnotationKey, karpv1.NodePoolHashVersionAnnotationKey,
	v1alpha1.AnnotationNodeClassHash, v1alpha1.AnnotationNodeClassHashVersion,
	v1alpha1.AnnotationHourlyPrice, v1alpha1.AnnotationFallbackFrom, v1alpha1.AnnotationSpreadSince, v1alpha1.AnnotationStandbyFor,
}

// nodeOnlyLabels are on Nodes and never on their claims.
var nodeOnlyLabels = []string{corev1.LabelHostname, karpv1.NodeRegisteredLabelKey, karpv1.NodeInitializedLabelKey, karpv1.NodeDoNotSyncTaintsLabelKey}

func backUp(claim *karpv1.NodeClaim) string {
	spec := claim.Spec
	// The requirements can list 600 instance types. They and the requests matter only until the launch.
	spec.Resources, spec.Requirements = karpv1.ResourceRequirements{}, nil
	return string(lo.Must(json.Marshal(backup{Labels: claim.Labels, Annotations: lo.PickByKeys(claim.Annotations, lastingAnnotations), Spec: &spec})))
}

// recall returns what a Node remembers of its claim. A Node that lost its claim before the backup was written still
// has the labels and annotations that core copied to it at registration.
func recall(node *corev1.Node, record placement.Record) backup {
	var b backup
	if json.Unmarshal([]byte(node.Annotations[v1alpha1.AnnotationNodeClaimBackup]), &b) != nil || b.Spec == nil || b.Spec.NodeClassRef == nil {
		b = backup{Labels: lo.OmitByKeys(node.Labels, nodeOnlyLabels), Annotations: lo.PickByKeys(node.Annotations, lastingAnnotations)}
	}
	// Core copies a claim's labels to its Node when it registers it, so the claim must have the Node's present spread
	// group. The Node's instance type, in turn, may have been overwritten by OCI's cloud controller manager.
	b.Labels = lo.Assign(b.Labels, lo.PickByKeys(node.Labels, []string{v1alpha1.LabelSpreadGroup}),
		map[string]string{corev1.LabelInstanceTypeStable: record.InstanceType, corev1.LabelInstanceType: record.InstanceType})
	b.Annotations = lo.Assign(b.Annotations, lo.PickByKeys(node.Annotations, []string{v1alpha1.AnnotationLaunch}))
	return b
}
