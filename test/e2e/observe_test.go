package e2e

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func (s *scenario) claims() []karpv1.NodeClaim {
	s.t.Helper()
	var list karpv1.NodeClaimList
	s.must(s.Client.List(s.ctx, &list))
	return list.Items
}

func (s *scenario) nodes() []corev1.Node {
	s.t.Helper()
	var list corev1.NodeList
	s.must(s.Client.List(s.ctx, &list))
	return list.Items
}

// pods returns the pods with the label app=name.
func (s *scenario) pods(name string) []corev1.Pod {
	s.t.Helper()
	var list corev1.PodList
	s.must(s.Client.List(s.ctx, &list, client.MatchingLabels{"app": name}))
	return list.Items
}

func podReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// workingNodes returns the node of each pod of an app that is ready on a live instance.
func (s *scenario) workingNodes(name string) []corev1.Node {
	s.t.Helper()
	pods := lo.Filter(s.pods(name), func(pod corev1.Pod, _ int) bool { return podReady(pod) })
	if len(pods) == 0 {
		return nil
	}
	nodes := lo.KeyBy(s.nodes(), func(n corev1.Node) string { return n.Name })
	return lo.FilterMap(pods, func(pod corev1.Pod, _ int) (corev1.Node, bool) {
		node := nodes[pod.Spec.NodeName]
		instance, found := s.Sim.Instance(node.Spec.ProviderID)
		return node, found && instance.Alive()
	})
}

// awaitPods waits until exactly n pods of an app are ready on live instances, and returns the node of each.
func (s *scenario) awaitPods(name string, n int) []corev1.Node {
	s.t.Helper()
	var nodes []corev1.Node
	s.eventually(func() error {
		nodes = s.workingNodes(name)
		return expect(len(nodes) == n, "%d of %d pods of %s are ready", len(nodes), n, name)
	})
	return nodes
}

// awaitPodsOnType waits until exactly n pods of an app are ready, all on nodes of one instance type. A pod can be ready
// before its node has that label: the cloud controller manager writes the bare shape, and the provider then restores the type.
func (s *scenario) awaitPodsOnType(name string, n int, instanceType string) {
	s.t.Helper()
	s.eventually(func() error {
		counts := countBy(s.workingNodes(name), corev1.LabelInstanceTypeStable)
		return expect(len(counts) == 1 && counts[instanceType] == n, "want %d pods of %s on %s, got %v", n, name, instanceType, counts)
	})
}

// countBy counts nodes by the value of a label.
func countBy(nodes []corev1.Node, label string) map[string]int {
	return lo.CountValuesBy(nodes, func(n corev1.Node) string { return n.Labels[label] })
}

// allHave checks that there are nodes, and that each has the label.
func (s *scenario) allHave(nodes []corev1.Node, label, value string) {
	s.t.Helper()
	s.check(label != corev1.LabelInstanceTypeStable, "a new node has the wrong %s for a moment: use awaitPodsOnType", label)
	counts := countBy(nodes, label)
	s.check(len(nodes) > 0 && counts[value] == len(nodes), "want %s=%s on every node, got %v", label, value, counts)
}

func (s *scenario) class(name string) *v1alpha1.OCINodeClass {
	s.t.Helper()
	class := &v1alpha1.OCINodeClass{}
	s.must(s.Client.Get(s.ctx, client.ObjectKey{Name: name}, class))
	return class
}

// awaitCondition waits for a condition of a NodeClass's present generation whose message has each of the words.
func (s *scenario) awaitCondition(name, conditionType string, want metav1.ConditionStatus, words ...string) {
	s.t.Helper()
	s.eventually(func() error {
		class := s.class(name)
		c := class.StatusConditions().Get(conditionType)
		return expect(c != nil && c.Status == want && c.ObservedGeneration == class.Generation && containsAll(c.Message, words...),
			"want %s=%s saying %q on NodeClass %s, got %+v", conditionType, want, words, name, c)
	})
}

// awaitUnavailable waits until the NodeClass "default" lists something as unavailable for a cause, and returns all that it does.
func (s *scenario) awaitUnavailable(cause string) []v1alpha1.UnavailableOffering {
	s.t.Helper()
	var listed []v1alpha1.UnavailableOffering
	s.eventually(func() error {
		listed = s.class("default").Status.UnavailableOfferings
		return expect(slices.ContainsFunc(listed, func(o v1alpha1.UnavailableOffering) bool { return o.Cause == cause }), "nothing is set aside for %s: %v", cause, listed)
	})
	return listed
}

// oneInstancePerClaim holds when claims and live instances match one to one, and agree on what each is.
func (s *scenario) oneInstancePerClaim() error {
	claims := s.claims()
	live := lo.KeyBy(s.Sim.State().Live(), func(i ocisim.Instance) string { return i.ID })
	errs := []error{expect(len(live) == len(claims), "%d instances for %d claims", len(live), len(claims))}
	for _, claim := range claims {
		instance, found := live[claim.Status.ProviderID]
		if !found {
			return fmt.Errorf("claim %s has no live instance", claim.Name)
		}
		for label, want := range map[string]string{
			karpv1.CapacityTypeLabelKey: string(instance.CapacityType), v1alpha1.LabelInstanceShape: instance.Shape,
			corev1.LabelTopologyZone: ocisim.Zone(instance.AD), v1alpha1.LabelFaultDomain: ocisim.FaultDomainName(instance.FaultDomain),
			v1alpha1.LabelInstanceOCPUs: fmt.Sprint(instance.OCPUs), v1alpha1.LabelInstanceMemory: fmt.Sprint(instance.MemoryGB * 1024),
		} {
			errs = append(errs, expect(claim.Labels[label] == want, "claim %s has %s=%s, and its instance is %s", claim.Name, label, claim.Labels[label], want))
		}
	}
	return errors.Join(errs...)
}
