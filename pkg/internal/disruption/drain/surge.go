package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// surgeOf returns how many extra pods a workload allows, or else why none of its pods can be released. The pod is one
// of the workload's.
func (e *Mover) surgeOf(ctx context.Context, w workload, pod *corev1.Pod, seen *progress) (maxSurge int, whyNot string) {
	if !e.Surge {
		return 0, "settings.surge is off"
	}
	if w.kind != "Deployment" {
		return 0, "it does not belong to a Deployment"
	}
	if seen.releaseRefused != nil {
		return 0, "its release was refused: " + seen.releaseRefused.Error()
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	deployment, services := &appsv1.Deployment{}, &corev1.ServiceList{}
	if err := errors.Join(
		e.Kube.Get(ctx, client.ObjectKey{Namespace: w.namespace, Name: w.name}, deployment, client.UnsafeDisableDeepCopy),
		e.Kube.List(ctx, services, client.InNamespace(w.namespace), client.UnsafeDisableDeepCopy),
	); err != nil {
		return 0, "its Deployment or Services cannot be read: " + err.Error()
	}
	if rolling := deployment.Spec.Strategy.RollingUpdate; rolling != nil {
		maxSurge, _ = intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, int(lo.FromPtrOr(deployment.Spec.Replicas, 1)), true)
	}
	if maxSurge <= 0 {
		return 0, "its Deployment's strategy allows no extra pod"
	}
	policies, err := e.networkPolicies(ctx, w.namespace)
	if err != nil {
		return 0, "its NetworkPolicies cannot be listed: " + err.Error()
	}
	if user := selectsByHash(deployment, services.Items, policies, pod); user != "" {
		return 0, fmt.Sprintf("%s selects it by %s", user, hashLabel)
	}
	return maxSurge, ""
}

// networkPolicies reads a namespace's policies once, for as long as it has pods to move. An informer would wait for ever if
// the right to list them was missing.
func (e *Mover) networkPolicies(ctx context.Context, namespace string) ([]networkingv1.NetworkPolicy, error) {
	if _, known := e.policies[namespace]; !known {
		var list networkingv1.NetworkPolicyList
		if err := e.Live.List(ctx, &list, client.InNamespace(namespace)); err != nil {
			return nil, err
		}
		e.policies[namespace] = list.Items
	}
	return e.policies[namespace], nil
}

// selectsByHash names an object that would see the pod otherwise once it was released, or returns "".
func selectsByHash(deployment *appsv1.Deployment, services []corev1.Service, policies []networkingv1.NetworkPolicy, pod *corev1.Pod) string {
	// Pods of another revision differ from this one only by their hash, so any use of that label counts.
	uses := func(selector *metav1.LabelSelector) bool {
		if selector == nil {
			return false
		}
		rest := metav1.LabelSelector{
			MatchLabels:      lo.OmitByKeys(selector.MatchLabels, []string{hashLabel}),
			MatchExpressions: lo.Reject(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement, _ int) bool { return r.Key == hashLabel }),
		}
		return len(rest.MatchLabels)+len(rest.MatchExpressions) < len(selector.MatchLabels)+len(selector.MatchExpressions) && matches(&rest, pod)
	}
	if uses(deployment.Spec.Selector) {
		return "its Deployment"
	}
	for _, service := range services {
		if uses(&metav1.LabelSelector{MatchLabels: service.Spec.Selector}) {
			return "Service " + service.Name
		}
	}
	for _, policy := range policies {
		peers := slices.Concat(
			lo.FlatMap(policy.Spec.Ingress, func(r networkingv1.NetworkPolicyIngressRule, _ int) []networkingv1.NetworkPolicyPeer { return r.From }),
			lo.FlatMap(policy.Spec.Egress, func(r networkingv1.NetworkPolicyEgressRule, _ int) []networkingv1.NetworkPolicyPeer { return r.To }),
		)
		if uses(&policy.Spec.PodSelector) || slices.ContainsFunc(peers, func(peer networkingv1.NetworkPolicyPeer) bool { return uses(peer.PodSelector) }) {
			return "NetworkPolicy " + policy.Name
		}
	}
	return ""
}

func matches(selector *metav1.LabelSelector, pod *corev1.Pod) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(pod.Labels))
}

// whyPodCannotSurge says what rules out running the pod beside its successor, or "" if nothing does.
func (e *Mover) whyPodCannotSurge(ctx context.Context, pod *corev1.Pod) string {
	wanted, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(cmp.Or(pod.Annotations[v1alpha1.AnnotationSurge], "true"))))
	switch {
	case !wanted || err != nil:
		return fmt.Sprintf("its annotation %s is not true", v1alpha1.AnnotationSurge)
	case pod.Annotations[v1alpha1.AnnotationSurgeRefused] != "":
		return "there is no room for an extra pod: " + pod.Annotations[v1alpha1.AnnotationSurgeRefused]
	case pod.Labels[hashLabel] == "":
		return "it lacks the label " + hashLabel
	case !e.serves(pod):
		return "it is not Ready"
	}
	return cmp.Or(whyTopologyForbids(pod), e.whyVolumesForbid(ctx, pod))
}

// whyTopologyForbids finds the hard rules under which the old pod would keep its successor out of the zone in which room
// was made for it. Other rules over host names do no harm, since the old pod's node is not wanted.
func whyTopologyForbids(pod *corev1.Pod) string {
	if staysWithItsKind(pod) {
		return "its pod affinity would keep the successor beside the old pod"
	}
	for _, term := range lo.FromPtr(lo.FromPtr(pod.Spec.Affinity).PodAntiAffinity).RequiredDuringSchedulingIgnoredDuringExecution {
		if term.TopologyKey != corev1.LabelHostname && matches(term.LabelSelector, pod) {
			return fmt.Sprintf("its anti-affinity over %s would keep a second pod out", term.TopologyKey)
		}
	}
	for _, c := range pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == corev1.DoNotSchedule && c.TopologyKey != corev1.LabelHostname && matches(c.LabelSelector, pod) && !slices.Contains(c.MatchLabelKeys, hashLabel) {
			return fmt.Sprintf("its spread constraint over %s would count both pods. Add %s to its matchLabelKeys", c.TopologyKey, hashLabel)
		}
	}
	return ""
}

// staysWithItsKind reports whether the pod must run beside its workload's other pods. While any of them is left on the
// old node, no successor can be scheduled elsewhere, so they can only move all at once.
func staysWithItsKind(pod *corev1.Pod) bool {
	return slices.ContainsFunc(lo.FromPtr(lo.FromPtr(pod.Spec.Affinity).PodAffinity).RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		return term.TopologyKey == corev1.LabelHostname && matches(term.LabelSelector, pod)
	})
}

func (e *Mover) whyVolumesForbid(ctx context.Context, pod *corev1.Pod) string {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		claim, name := &corev1.PersistentVolumeClaim{}, volume.PersistentVolumeClaim.ClaimName
		if err := e.Kube.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, claim, client.UnsafeDisableDeepCopy); err != nil {
			return fmt.Sprintf("its volume %s cannot be read: %v", name, err)
		}
		if lo.Some(claim.Spec.AccessModes, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, corev1.ReadWriteOncePod}) {
			return fmt.Sprintf("its volume %s is ReadWriteOnce", name)
		}
	}
	return ""
}
