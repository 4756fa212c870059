package standbynodes

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/awslabs/operatorpkg/object"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/standby"
)

// givePodNetworkTo sets the only owner of a VCN-native instance's NativePodNetwork. OKE makes that the Node, so it would
// be deleted when the instance stops, and nothing is known to make it again.
func (r *round) givePodNetworkTo(ctx context.Context, node v1alpha1.StandbyNode, owner client.Object) error {
	kind := object.GVK(owner)
	patch := lo.Must(json.Marshal(map[string]any{"metadata": map[string]any{"ownerReferences": []metav1.OwnerReference{
		{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: owner.GetName(), UID: owner.GetUID()},
	}}}))
	return withPodNetwork(node, func(network client.Object) error {
		return r.Kube.Patch(ctx, network, client.RawPatch(types.MergePatchType, patch))
	})
}

func (r *round) deletePodNetwork(ctx context.Context, node v1alpha1.StandbyNode) error {
	return withPodNetwork(node, func(network client.Object) error { return r.Kube.Delete(ctx, network) })
}

// withPodNetwork writes to the instance's NativePodNetwork, if it has one.
func withPodNetwork(node v1alpha1.StandbyNode, write func(client.Object) error) error {
	if len(standby.LaunchOf(node).PodSubnetIDs()) == 0 {
		return nil
	}
	network := &unstructured.Unstructured{}
	network.SetAPIVersion("oci.oraclecloud.com/v1beta1")
	network.SetKind("NativePodNetwork")
	// OKE names it after the last segment of the instance's OCID.
	network.SetName(node.InstanceID[strings.LastIndex(node.InstanceID, ".")+1:])
	if err := write(network); client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("writing NativePodNetwork %s: %w", network.GetName(), err)
	}
	return nil
}
