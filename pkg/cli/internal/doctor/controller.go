package doctor

import (
	"context"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
)

func (d *doctor) checkController(ctx context.Context) {
	t, deployment := d.on("controller", ""), d.in.Deployment
	switch {
	case d.in.DeploymentErr != nil:
		t.say(Unchecked, "you may not list Deployments, so give --namespace, or the settings as flags: %v", d.in.DeploymentErr)
		return
	case deployment == nil:
		t.say(Warning, "the chart is not installed, so the settings come from flags alone")
		return
	}
	t.subject = deployment.Namespace + "/" + deployment.Name
	if image := d.in.Image(); isShortName(image) {
		t.say(Warning, "the image %s names no registry, and OKE's nodes refuse such names from Kubernetes 1.34: put the registry in image.repository", image)
	}
	if len(d.in.Unresolved) > 0 {
		t.say(Warning, "%s come from a Secret or ConfigMap, which is not read: give them as flags", some(d.in.Unresolved))
	}
	if d.in.Env["DISABLE_LEADER_ELECTION"] == "true" {
		t.say(Unchecked, "leader election is off, so there is no lease to show that it runs")
		return
	}
	name := lo.CoalesceOrEmpty(d.in.Env["LEADER_ELECTION_NAME"], "karpenter-leader-election")
	lease, err := d.in.Clientset.CoordinationV1().Leases(deployment.Namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		t.say(Unchecked, "its lease cannot be read: %v", err)
	// A minute is four leases long, which allows for the clock of this machine.
	case err != nil, lo.FromPtr(lease.Spec.HolderIdentity) == "", time.Since(lo.FromPtr(lease.Spec.RenewTime).Time) > time.Minute:
		t.say(Failed, "no replica leads. Each needs a node that Karpenter does not manage; see `kubectl -n %s describe pods -l app.kubernetes.io/name=karpenter-oci`, and their logs", deployment.Namespace)
	default:
		t.say(OK, "%s leads", *lease.Spec.HolderIdentity)
	}
}

// isShortName applies the rule of container runtimes: the first part of a name is a registry if it looks like a host.
func isShortName(image string) bool {
	first, _, hasPath := strings.Cut(image, "/")
	return !hasPath || !strings.ContainsAny(first, ".:") && first != "localhost"
}

// The chart's defaults, for a cluster in which it is not installed yet.
const defaultReplicas = 2

var defaultPod = corev1.PodSpec{
	NodeSelector: map[string]string{corev1.LabelOSStable: "linux"},
	Tolerations:  []corev1.Toleration{{Key: "CriticalAddonsOnly", Operator: corev1.TolerationOpExists}},
}

// checkControllerNodes looks for nodes on which the controller can run. It cannot launch its own.
func (d *doctor) checkControllerNodes(ctx context.Context) {
	pod, replicas := &corev1.Pod{Spec: defaultPod}, defaultReplicas
	if deployment := d.in.Deployment; deployment != nil {
		pod.Spec, replicas = deployment.Spec.Template.Spec, int(lo.FromPtrOr(deployment.Spec.Replicas, 1))
	}
	if replicas == 0 {
		return
	}
	t := d.on("controller-nodes", "")
	var nodes corev1.NodeList
	if err := d.in.Kube.List(ctx, &nodes); err != nil {
		t.say(Unchecked, "you may not list nodes: %v", err)
		return
	}
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	usable := lo.CountBy(nodes.Items, func(node corev1.Node) bool {
		selected, _ := affinity.Match(&node)
		return selected && node.Labels[karpv1.NodePoolLabelKey] == "" && !node.Spec.Unschedulable &&
			nodeutils.GetCondition(&node, corev1.NodeReady).Status == corev1.ConditionTrue && toleratesAll(pod, node.Spec.Taints)
	})
	const fix = "add nodes that Karpenter does not manage, such as a small managed node pool, or set the chart's nodeSelector and tolerations"
	switch {
	case usable == 0:
		t.say(Failed, "the controller has nowhere to run, since no node outside Karpenter is Ready and admits its pods: %s", fix)
	case usable < replicas:
		t.say(Warning, "only %d of the controller's %d replicas can run, since each needs a node of its own: %s", usable, replicas, fix)
	default:
		t.say(OK, "%d nodes outside Karpenter can run the controller", usable)
	}
}

func toleratesAll(pod *corev1.Pod, taints []corev1.Taint) bool {
	binding := lo.Reject(taints, func(taint corev1.Taint, _ int) bool { return taint.Effect == corev1.TaintEffectPreferNoSchedule })
	return scheduling.Taints(binding).ToleratesPod(pod) == nil
}
