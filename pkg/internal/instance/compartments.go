package instance

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// Compartments returns each compartment that the cluster launches into, or is known to have an instance in.
func (v *Inventory) Compartments(ctx context.Context) ([]string, error) {
	base, err := v.cluster.CompartmentID(ctx)
	if err != nil {
		return nil, err
	}
	ids := sets.New(base)
	for _, class := range v.classes.All() {
		ids.Insert(class.CompartmentID)
	}
	// A NodeClass's compartment may have been changed while its nodes still run in the old one, and a node may have
	// lost its claim. So the launch records of both claims and Nodes are read too.
	claims, err := Claims(ctx, v.kube)
	if err != nil {
		return nil, err
	}
	claimed := sets.New[string]()
	for _, claim := range claims {
		if record, ok := placement.RecordOf(claim); ok {
			ids.Insert(record.CompartmentID)
			claimed.Insert(claim.Status.ProviderID)
		}
	}
	var nodes corev1.NodeList
	if err := v.kube.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing Nodes: %w", err)
	}
	for i := range nodes.Items {
		if node := &nodes.Items[i]; !claimed.Has(node.Spec.ProviderID) {
			if record, ok := LaunchOf(node); ok {
				ids.Insert(record.CompartmentID)
			}
		}
	}
	for _, instance := range v.Last().Instances {
		if !instance.State.Ended() {
			ids.Insert(instance.CompartmentID)
		}
	}
	return sets.List(ids), nil
}

// trackedCompartments returns those in the status of any NodeClass. After a restart, nothing else remembers the
// compartment of an instance that has neither a claim nor a Node.
func (v *Inventory) trackedCompartments(ctx context.Context) ([]string, error) {
	var classes v1alpha1.OCINodeClassList
	if err := v.kube.List(ctx, &classes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing OCINodeClasses: %w", err)
	}
	ids := sets.New[string]()
	for i := range classes.Items {
		ids.Insert(classes.Items[i].Status.CompartmentIDs...).Insert(classes.Items[i].Status.VolumeCompartmentIDs...)
	}
	return sets.List(ids), nil
}
