package instance

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// launchWindow is how far an instance's creation may be from the launch time in its tags. A launch is retried for a
// minute or so, and the controller's clock may differ from OCI's.
const launchWindow = 5 * time.Minute

// SystemNamespace returns the Namespace kube-system. Every cluster has it and nobody can delete it, so its UID
// identifies the cluster, and it outlasts the loss of all of Karpenter's own objects.
func SystemNamespace(ctx context.Context, kube client.Reader) (*corev1.Namespace, error) {
	namespace := &corev1.Namespace{}
	if err := kube.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, namespace); err != nil {
		return nil, fmt.Errorf("reading the Namespace %s: %w", metav1.NamespaceSystem, err)
	}
	return namespace, nil
}

// evidence decides whether an instance with the cluster's ID in its tags is ours. A second cluster may have been given
// the same ID, and a clone has all the tags of its original. designs/ownership.md explains each rule.
type evidence struct {
	cluster types.UID
	// claims and nodes are by the ID of their instance.
	claims map[string]types.UID
	nodes  map[string]*corev1.Node
	// byOrigin has, for each launch, the instances that carry its tags.
	byOrigin map[bootstrap.Origin][]oci.Instance
	previous *Listing
}

// gatherEvidence reads what the cluster knows, for judging the given instances.
func (v *Inventory) gatherEvidence(ctx context.Context, instances ...oci.Instance) (evidence, error) {
	system, err := SystemNamespace(ctx, v.kube)
	if err != nil {
		return evidence{}, err
	}
	claims, err := Claims(ctx, v.kube)
	if err != nil {
		return evidence{}, err
	}
	var nodes corev1.NodeList
	if err := v.kube.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return evidence{}, fmt.Errorf("listing Nodes: %w", err)
	}
	e := evidence{
		cluster: system.UID, previous: v.Last(),
		claims: map[string]types.UID{}, nodes: map[string]*corev1.Node{}, byOrigin: map[bootstrap.Origin][]oci.Instance{},
	}
	for _, claim := range claims {
		id, _ := ID(claim.Status.ProviderID)
		e.claims[id] = claim.UID
	}
	for i := range nodes.Items {
		if node := &nodes.Items[i]; !CopiedFromAnotherCluster(node, system.UID) {
			id, _ := ID(node.Spec.ProviderID)
			e.nodes[id] = node
		}
	}
	for _, instance := range instances {
		if origin := bootstrap.OriginOf(instance.Tags); origin.Cluster != "" {
			e.byOrigin[origin] = append(e.byOrigin[origin], instance)
		}
	}
	return e, nil
}

// CopiedFromAnotherCluster recognises a Node that was restored from a backup. Each cluster makes its own kube-system
// an owner of its Nodes, and names it in an annotation too, since a restore may drop owners.
func CopiedFromAnotherCluster(node *corev1.Node, cluster types.UID) bool {
	if first := node.Annotations[v1alpha1.AnnotationClusterUID]; first != "" {
		return first != string(cluster)
	}
	return slices.ContainsFunc(node.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == "Namespace" && owner.UID != cluster })
}

func (e evidence) proves(instance oci.Instance) bool {
	origin := bootstrap.OriginOf(instance.Tags)
	if e.namesOCID(instance.ID, origin) {
		return true
	}
	// A clone cannot copy the time of its creation, so only the oldest instance with a launch's tags can be the original.
	if slices.ContainsFunc(e.byOrigin[origin], func(other oci.Instance) bool {
		return other.ID != instance.ID && !other.Created.After(instance.Created)
	}) {
		return false
	}
	// An earlier answer stands after its evidence has gone: a drain removes the Node before the instance is terminated,
	// and OCI stops listing a clone's original some time after it has ended.
	_, proven := e.previous.Instances[instance.ID]
	_, doubted := e.previous.Unproven[instance.ID]
	return proven || !doubted && origin.Cluster == e.cluster && instance.Created.Sub(origin.Time).Abs() <= launchWindow
}

// namesOCID reports whether a claim or a Node records the instance as one that was launched for this cluster.
func (e evidence) namesOCID(id string, origin bootstrap.Origin) bool {
	node, joined := e.nodes[id]
	if claim, claimed := e.claims[id]; claimed {
		// The claim may have been restored from the backup of another cluster, which still uses the instance.
		return joined || claim == origin.Claim || origin.Cluster == e.cluster
	}
	// A clone has its original's user data, and so may join. But only a claim gives a Node the record of its launch.
	return joined && node.Annotations[v1alpha1.AnnotationLaunch] != ""
}
