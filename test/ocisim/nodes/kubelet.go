package nodes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	csiDriver      = "blockvolume.csi.oraclecloud.com"
	csiVolumes     = 32
	podNetworkPoll = 2 * time.Second
	nodeLostReason = "NodeNotReady"
)

// machine is what the runner has told the cluster about one instance.
type machine struct {
	// boot is the boot that was last handled, and node what it registered: nil if it could not.
	boot int
	node *corev1.Node
	// reported is the status of the Ready condition that was last written.
	reported corev1.ConditionStatus
	// runsPods mirrors KubeletLabel.
	runsPods bool
	// networked says that its NativePodNetwork has succeeded, after which OKE never looks at that again.
	networked bool
}

func selectOurs(o *metav1.ListOptions) { o.LabelSelector = KubeletLabel }

func (r *Runner) kubelet(ctx context.Context, g ocisim.Guest, m *machine) error {
	if !g.Up {
		return r.goDown(ctx, g, m)
	}
	if m.boot != g.Boots {
		return r.boot(ctx, g, m)
	}
	if m.node == nil || m.reported == corev1.ConditionTrue && (m.runsPods || g.StuckPods) {
		return nil
	}
	return client.IgnoreNotFound(r.comeUp(ctx, g, m))
}

func (r *Runner) boot(ctx context.Context, g ocisim.Guest, m *machine) error {
	node, problem := Boot(r.sim, g.ID)
	if problem != nil {
		r.log.Warn("an instance does not join", "instance", g.ID, "reason", problem)
		r.sim.ReportJoin(g.ID, "", problem)
		m.boot = g.Boots
		return nil
	}
	status, err := r.readiness(ctx, g, m)
	if err != nil {
		return err
	}
	node.Labels[KubeletLabel] = kubeletLabelValue(status == corev1.ConditionTrue && !g.StuckPods)
	node.Status.Conditions = conditions(status)
	created, err := r.kube.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		// A reboot: the Node keeps its labels and taints, and gets a new boot ID.
		m.boot, m.node, m.reported = g.Boots, node, ""
		return r.comeUp(ctx, g, m)
	}
	if err != nil {
		return fmt.Errorf("registering the node: %w", err)
	}
	m.boot, m.node, m.reported, m.runsPods = g.Boots, node, status, status == corev1.ConditionTrue && !g.StuckPods
	_, err = r.kube.StorageV1().CSINodes().Create(ctx, csiNode(created), metav1.CreateOptions{})
	return errors.Join(client.IgnoreAlreadyExists(err), r.finishPodNetwork(ctx, g, m, status))
}

// readiness wires the pod network and returns the status of the Ready condition that follows.
func (r *Runner) readiness(ctx context.Context, g ocisim.Guest, m *machine) (corev1.ConditionStatus, error) {
	var problem error
	if m.networked {
		// It is not known that anything makes the object again after the first boot.
		if _, problem = r.dynamic.Resource(PodNetworks).Get(ctx, podNetworkName(g), metav1.GetOptions{}); client.IgnoreNotFound(problem) != nil {
			return "", problem
		}
	} else if r.sim.Cluster().CNI == ocisim.VCNNative {
		attempt, err := r.attemptPodNetwork(ctx, g)
		if err != nil {
			return "", err
		}
		if err := r.publishPodNetwork(ctx, attempt); err != nil {
			return "", err
		}
		problem = attempt.Problem
	}
	r.sim.ReportJoin(g.ID, g.PrivateIP, problem)
	if problem != nil {
		r.queue.AddAfter(g.ID, podNetworkPoll)
		return corev1.ConditionFalse, nil
	}
	return corev1.ConditionTrue, nil
}

func (r *Runner) comeUp(ctx context.Context, g ocisim.Guest, m *machine) error {
	status, err := r.readiness(ctx, g, m)
	if err != nil {
		return err
	}
	if err := errors.Join(r.finishPodNetwork(ctx, g, m, status), r.report(ctx, m, status)); err != nil {
		return err
	}
	return r.setRunsPods(ctx, m, status == corev1.ConditionTrue && !g.StuckPods)
}

func (r *Runner) goDown(ctx context.Context, g ocisim.Guest, m *machine) error {
	if m.node == nil {
		return nil
	}
	if g.State == ocisim.Terminated && r.sim.Cluster().CNI == ocisim.VCNNative {
		if err := client.IgnoreNotFound(r.dynamic.Resource(PodNetworks).Delete(ctx, podNetworkName(g), metav1.DeleteOptions{})); err != nil {
			return err
		}
	}
	if err := client.IgnoreNotFound(r.setRunsPods(ctx, m, false)); err != nil {
		return err
	}
	if wait := time.Until(g.DownSince.Add(r.sim.Behaviours().NotReadyAfter)); !g.DownSince.IsZero() && wait > 0 {
		r.queue.AddAfter(g.ID, wait)
		return nil
	}
	return client.IgnoreNotFound(r.report(ctx, m, corev1.ConditionUnknown))
}

func kubeletLabelValue(up bool) string {
	if up {
		return "up"
	}
	return "down"
}

func (r *Runner) setRunsPods(ctx context.Context, m *machine, runs bool) error {
	if m.runsPods == runs {
		return nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, KubeletLabel, kubeletLabelValue(runs))
	_, err := r.kube.CoreV1().Nodes().Patch(ctx, m.node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if client.IgnoreNotFound(err) == nil {
		m.runsPods = runs
	}
	return err
}

// report writes the Node's conditions, and marks its pods as the node lifecycle controller and the kubelet would.
func (r *Runner) report(ctx context.Context, m *machine, status corev1.ConditionStatus) error {
	if m.reported == status {
		return nil
	}
	patch, err := json.Marshal(map[string]corev1.NodeStatus{"status": {Conditions: conditions(status), NodeInfo: m.node.Status.NodeInfo}})
	if err != nil {
		return err
	}
	// Like a kubelet's, the patch keeps the conditions that others added, also across a reboot.
	if _, err = r.kube.CoreV1().Nodes().PatchStatus(ctx, m.node.Name, patch); err == nil {
		err = r.markPods(ctx, m.node.Name, status == corev1.ConditionTrue)
	}
	if client.IgnoreNotFound(err) == nil {
		m.reported = status
	}
	return err
}

func (r *Runner) markPods(ctx context.Context, node string, ready bool) error {
	pods, err := r.kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Running,spec.nodeName=" + node, ResourceVersion: "0"})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		for i, c := range pod.Status.Conditions {
			switch {
			case c.Type != corev1.PodReady:
				continue
			case ready && c.Reason == nodeLostReason:
				c.Status, c.Reason = corev1.ConditionTrue, ""
			case !ready && c.Status == corev1.ConditionTrue:
				c.Status, c.Reason = corev1.ConditionFalse, nodeLostReason
			default:
				continue
			}
			c.LastTransitionTime = metav1.Now()
			pod.Status.Conditions[i] = c
			if _, err := r.kube.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, &pod, metav1.UpdateOptions{}); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

func conditions(ready corev1.ConditionStatus) []corev1.NodeCondition {
	reason, message, pressure := "KubeletReady", "kubelet is posting ready status", corev1.ConditionFalse
	switch ready {
	case corev1.ConditionFalse:
		reason, message = "KubeletNotReady", "container runtime network not ready: no CNI configuration file"
	case corev1.ConditionUnknown:
		reason, message, pressure = "NodeStatusUnknown", "Kubelet stopped posting node status.", corev1.ConditionUnknown
	}
	now := metav1.Now()
	all := []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, Reason: reason, Message: message, LastHeartbeatTime: now, LastTransitionTime: now}}
	for _, t := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		all = append(all, corev1.NodeCondition{Type: t, Status: pressure, LastHeartbeatTime: now, LastTransitionTime: now})
	}
	return all
}

func csiNode(node *corev1.Node) *storagev1.CSINode {
	return &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}}},
		Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{
			Name: csiDriver, NodeID: node.Name, TopologyKeys: []string{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone},
			Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(csiVolumes))},
		}}},
	}
}
