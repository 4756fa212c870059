package adoption

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/object"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
)

// ErrNotAdoptable is wrapped by the reason for which a Node cannot get a claim again. No failed read ever gives it.
var ErrNotAdoptable = errors.New("it cannot be adopted")

// ErrNoLaunchRecord is the reason for a Node that core has never registered, or that has lost its annotations.
var ErrNoLaunchRecord = fmt.Errorf("%w, because it has no record of its launch", ErrNotAdoptable)

// ErrReclaimed is the reason for a spot node that has had its preemption notice.
var ErrReclaimed = fmt.Errorf("%w, because OCI is reclaiming it", ErrNotAdoptable)

// Adopter pairs running nodes with claims. It is safe for concurrent use.
type Adopter struct {
	// Kube reads from the informers' cache, and Live from the API server.
	Kube      client.Client
	Live      client.Reader
	Inventory *instance.Inventory
	Recorder  events.Recorder
	Clock     clock.PassiveClock
}

// HadClaim reports whether the Node has once been registered with a claim of this provider.
func HadClaim(node *corev1.Node) bool {
	return node.Spec.ProviderID != "" && node.Annotations[v1alpha1.AnnotationLaunch] != ""
}

// Unclaimed returns the Nodes that have had a claim and, as far as the cache knows, have none now. A Node that is
// being deleted is left out, since core drains it and would delete any new claim for it.
func (a Adopter) Unclaimed(ctx context.Context, opts ...client.ListOption) ([]*corev1.Node, error) {
	var nodes corev1.NodeList
	if err := a.Kube.List(ctx, &nodes, append(opts, client.UnsafeDisableDeepCopy)...); err != nil {
		return nil, fmt.Errorf("listing Nodes: %w", err)
	}
	claims, err := instance.Claims(ctx, a.Kube)
	if err != nil {
		return nil, err
	}
	claimed := lo.SliceToMap(claims, func(claim *karpv1.NodeClaim) (string, bool) { return claim.Status.ProviderID, true })
	var unclaimed []*corev1.Node
	for i := range nodes.Items {
		if node := &nodes.Items[i]; HadClaim(node) && node.DeletionTimestamp.IsZero() && !claimed[node.Spec.ProviderID] {
			unclaimed = append(unclaimed, node.DeepCopy())
		}
	}
	return unclaimed, nil
}

// Adopt makes the Node's claim again, unless it is back already. Core then asks to launch that claim, and TakeOver
// answers with the running instance. If the instance has ended meanwhile, the claim and the Node go as any other would.
func (a Adopter) Adopt(ctx context.Context, node *corev1.Node) error {
	name, err := a.claimName(ctx, node)
	if err != nil {
		return err
	}
	// The claim gets its old name, so that an adoption and a restore of that claim cannot both succeed.
	existing := &karpv1.NodeClaim{}
	switch err := a.Live.Get(ctx, client.ObjectKey{Name: name}, existing); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return fmt.Errorf("reading NodeClaim %s: %w", name, err)
	case existing.Status.ProviderID == node.Spec.ProviderID, Awaits(existing, node):
		return nil
	default:
		return fmt.Errorf("%w, because the name of its NodeClaim, %s, now belongs to another", ErrNotAdoptable, name)
	}
	claim, err := a.claimFor(ctx, node, name)
	if err != nil {
		return err
	}
	switch err := client.IgnoreAlreadyExists(a.Kube.Create(ctx, claim)); {
	case apierrors.IsInvalid(err):
		return fmt.Errorf("%w, because its NodeClaim would not be valid: %w", ErrNotAdoptable, err)
	case err != nil:
		return fmt.Errorf("making NodeClaim %s again: %w", name, err)
	default:
		return nil
	}
}

// claimName asks OCI only for a Node that Protect never got to. An instance is launched with the name of its claim.
func (a Adopter) claimName(ctx context.Context, node *corev1.Node) (string, error) {
	if name := node.Annotations[v1alpha1.AnnotationNodeClaimName]; name != "" {
		return name, nil
	}
	found, err := a.Inventory.Get(ctx, node.Spec.ProviderID)
	switch {
	case errors.Is(err, instance.ErrGone):
		return "", fmt.Errorf("%w, because %w", ErrNotAdoptable, err)
	case err == nil && len(validation.IsDNS1123Subdomain(found.Name)) > 0:
		// Someone has renamed the instance.
		return "adopted-" + lo.Substring(found.ID, -10, 10), nil
	default:
		return found.Name, err
	}
}

func (a Adopter) claimFor(ctx context.Context, node *corev1.Node, name string) (*karpv1.NodeClaim, error) {
	record, recorded := instance.LaunchOf(node)
	if !recorded {
		return nil, ErrNoLaunchRecord
	}
	// The notice has been read and will not come again, so a new claim would leave the pods there until the end.
	if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == v1alpha1.TaintEvacuating && t.Value == instance.ReasonPreempted
	}) {
		return nil, ErrReclaimed
	}
	b := recall(node, record)
	claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: b.Labels, Annotations: b.Annotations}}
	claim.Annotations[v1alpha1.AnnotationAdoptedAt] = a.now()
	if poolName := claim.Labels[karpv1.NodePoolLabelKey]; poolName != "" {
		pool, err := a.nodePool(ctx, poolName)
		if err != nil {
			return nil, err
		}
		claim.OwnerReferences = []metav1.OwnerReference{ownerReference(pool)}
		if b.Spec == nil {
			b.Spec = &pool.Spec.Template.ToNodeClaim().Spec
			// The NodePool may have been pointed at another NodeClass since the launch.
			b.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: "OCINodeClass", Name: node.Labels[v1alpha1.LabelNodeClass]}
		}
	}
	if b.Spec == nil {
		return nil, fmt.Errorf("%w, because it has neither a NodePool nor a backup of its NodeClaim", ErrNotAdoptable)
	}
	claim.Spec = *b.Spec
	claim.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{{
		Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{record.InstanceType},
	}}
	return claim, nil
}

func (a Adopter) nodePool(ctx context.Context, name string) (*karpv1.NodePool, error) {
	pool := &karpv1.NodePool{}
	switch err := a.Live.Get(ctx, client.ObjectKey{Name: name}, pool); {
	case apierrors.IsNotFound(err), err == nil && !pool.DeletionTimestamp.IsZero():
		return nil, fmt.Errorf("%w, because its NodePool %s is gone", ErrNotAdoptable, name)
	case err != nil:
		return nil, fmt.Errorf("reading NodePool %s: %w", name, err)
	default:
		return pool, nil
	}
}

func ownerReference(pool *karpv1.NodePool) metav1.OwnerReference {
	kind := object.GVK(pool)
	return metav1.OwnerReference{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: pool.Name, UID: pool.UID, BlockOwnerDeletion: new(true)}
}

func (a Adopter) now() string { return a.Clock.Now().UTC().Format(time.RFC3339) }
