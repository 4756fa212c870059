package lab_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/core"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

var pool *lab.Pool

func TestMain(m *testing.M) {
	if os.Getenv(fakeControllerVariable) != "" {
		fakeController()
	}
	var err error
	if pool, err = lab.NewPool(); err != nil {
		panic(err)
	}
	defer pool.Close()
	m.Run()
}

func acquire(t *testing.T, config lab.Config) *lab.Lab {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a control plane")
	}
	config.NoController = true
	return pool.Acquire(t, config)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(45 * time.Second); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never saw: %s", what)
		}
	}
}

func compute(t *testing.T, l *lab.Lab) core.ComputeClient {
	t.Helper()
	c, err := core.NewComputeClientWithConfigurationProvider(common.NewRawConfigurationProvider(
		ocisim.TenancyID, ocisim.UserID, ocisim.Region, l.Sim.Fingerprint(), string(l.Sim.KeyPEM()), nil))
	must(t, err)
	c.Host = l.Sim.URL
	return c
}

// launch starts an instance whose user data joins the lab, and waits for its Node.
func launch(t *testing.T, l *lab.Lab, metadata map[string]string) ocisim.Instance {
	t.Helper()
	cluster, encode := l.Sim.Cluster(), base64.StdEncoding.EncodeToString
	if metadata == nil {
		metadata = map[string]string{}
	}
	metadata["user_data"] = encode(fmt.Appendf(nil, "#!/bin/bash\nbash /etc/oke/oke-install.sh --apiserver-endpoint %s --kubelet-ca-cert %s "+
		"--kubelet-extra-args '--node-labels=node.kubernetes.io/instance-type=sized'\n", cluster.Endpoint, encode(cluster.CA)))
	response, err := compute(t, l).LaunchInstance(t.Context(), core.LaunchInstanceRequest{LaunchInstanceDetails: core.LaunchInstanceDetails{
		AvailabilityDomain: new(ocisim.ADName(1)), CompartmentId: new(ocisim.CompartmentID), Shape: new("VM.Standard2.4"), Metadata: metadata,
		SourceDetails:     core.InstanceSourceViaImageDetails{ImageId: &l.Sim.Images()[0].ID},
		CreateVnicDetails: &core.CreateVnicDetails{SubnetId: new(ocisim.WorkersSubnetID)},
	}})
	must(t, err)
	in, _ := l.Sim.Instance(*response.Id)
	eventually(t, "an initialized node", func() bool { return node(t, l, in).Labels[corev1.LabelTopologyZone] == "PHX-AD-1" })
	return in
}

func node(t *testing.T, l *lab.Lab, in ocisim.Instance) *corev1.Node {
	t.Helper()
	n := &corev1.Node{}
	must(t, client.IgnoreNotFound(l.Client.Get(t.Context(), client.ObjectKey{Name: in.PrivateIP}, n)))
	return n
}

func nodeReady(t *testing.T, l *lab.Lab, in ocisim.Instance, status corev1.ConditionStatus) func() bool {
	return func() bool {
		return slices.ContainsFunc(node(t, l, in).Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady && c.Status == status })
	}
}

func pod(t *testing.T, l *lab.Lab, name string) *corev1.Pod {
	t.Helper()
	p := &corev1.Pod{}
	must(t, client.IgnoreNotFound(l.Client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: name}, p)))
	return p
}

func podReady(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

func runPod(t *testing.T, l *lab.Lab, name, annotations string, grace int) {
	t.Helper()
	must(t, l.Apply(t.Context(), fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, annotations: {%s}},
  spec: {terminationGracePeriodSeconds: %d, restartPolicy: Never, containers: [{name: app, image: app}]}}`, name, annotations, grace)))
	eventually(t, name+" running", func() bool { return podReady(pod(t, l, name)) })
}

func TestPodsRunFinishAndStopAsAnnotated(t *testing.T) {
	l := acquire(t, lab.Config{})
	launch(t, l, nil)
	runPod(t, l, "quick", "", 3600)
	runPod(t, l, "slow", lab.StopAfter+": 1h", 3600)
	runPod(t, l, "capped", lab.StopAfter+": 1h", 2)
	runPod(t, l, "brief", lab.StopAfter+": 2s", 3600)
	runPod(t, l, "long", lab.RunFor+": 1h", 0)
	must(t, l.Apply(t.Context(), `{apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {template: {metadata: {annotations: {`+
		lab.RunFor+`: 2s}}, spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}`))
	for _, name := range []string{"slow", "quick", "capped", "brief"} {
		must(t, l.Client.Delete(t.Context(), pod(t, l, name)))
	}
	for _, name := range []string{"quick", "capped", "brief"} {
		eventually(t, name+" gone", func() bool { return pod(t, l, name).Name == "" })
	}
	eventually(t, "the Job done", func() bool {
		job, err := l.Kube.BatchV1().Jobs("default").Get(t.Context(), "job", metav1.GetOptions{})
		return err == nil && job.Status.Succeeded == 1
	})
	if pod(t, l, "slow").Name == "" || !podReady(pod(t, l, "long")) {
		t.Error("a pod that was to take an hour has ended")
	}
}

func TestAPreStopHookThatSleepsDelaysTheStop(t *testing.T) {
	l := acquire(t, lab.Config{})
	launch(t, l, nil)
	hooks := map[string]string{
		"action": "sleep: {seconds: 3600}", "command": "exec: {command: [sh, -c, sleep 3600]}",
		"brief": "exec: {command: [sleep, '3']}", "other": "httpGet: {port: 80}",
	}
	for name, hook := range hooks {
		must(t, l.Apply(t.Context(), fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s},
  spec: {terminationGracePeriodSeconds: 3600, containers: [{name: app, image: app, lifecycle: {preStop: {%s}}}]}}`, name, hook)))
		eventually(t, name+" running", func() bool { return podReady(pod(t, l, name)) })
		must(t, l.Client.Delete(t.Context(), pod(t, l, name)))
	}
	eventually(t, "the quick pods gone", func() bool { return pod(t, l, "brief").Name == "" && pod(t, l, "other").Name == "" })
	if pod(t, l, "action").Name == "" || pod(t, l, "command").Name == "" {
		t.Error("a pod whose hook sleeps for an hour has ended")
	}
}

func TestPodsOfADeadInstanceNeverFinish(t *testing.T) {
	l := acquire(t, lab.Config{})
	in := launch(t, l, nil)
	runPod(t, l, "server", "", 3600)
	runPod(t, l, "batch", lab.RunFor+": 4s", 3600)
	must(t, l.Sim.Kill(in.ID))
	eventually(t, "the node lost", nodeReady(t, l, in, corev1.ConditionUnknown))
	eventually(t, "its pod not ready", func() bool { return !podReady(pod(t, l, "server")) })
	must(t, l.Client.Delete(t.Context(), pod(t, l, "server")))
	eventually(t, "the batch pod's time up", func() bool { return pod(t, l, "batch").Annotations["ocilab/finished"] != "" })
	time.Sleep(time.Second)
	if pod(t, l, "server").Name == "" || pod(t, l, "batch").Status.Phase != corev1.PodRunning {
		t.Error("a dead node finished a pod")
	}
}

func TestRebootGivesANewBootIDAndRevivesPods(t *testing.T) {
	l := acquire(t, lab.Config{})
	in := launch(t, l, nil)
	runPod(t, l, "server", "", 30)
	before := node(t, l, in).Status.NodeInfo.BootID
	must(t, l.Sim.SetNodeReady(in.ID, false))
	eventually(t, "the pod not ready", func() bool { return !podReady(pod(t, l, "server")) })
	_, err := compute(t, l).InstanceAction(t.Context(), core.InstanceActionRequest{InstanceId: &in.ID, Action: core.InstanceActionActionReset})
	must(t, err)
	eventually(t, "the pod ready again", func() bool { return podReady(pod(t, l, "server")) })
	if node(t, l, in).Status.NodeInfo.BootID == before {
		t.Error("the boot ID is the same")
	}
	runPod(t, l, "later", "", 30)
}

func TestCCMOverwritesInstanceTypeAndKeepsCopyingTheBetaLabel(t *testing.T) {
	l := acquire(t, lab.Config{Behaviours: ocisim.Behaviours{CCMDeletesNodes: true}})
	in := launch(t, l, nil)
	stable := func() string { return node(t, l, in).Labels[corev1.LabelInstanceTypeStable] }
	if stable() != in.Shape {
		t.Fatalf("instance type = %q, want the bare shape", stable())
	}
	must(t, l.Client.Patch(t.Context(), node(t, l, in), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"beta.kubernetes.io/instance-type":"fixed"}}}`))))
	eventually(t, "the beta label copied", func() bool { return stable() == "fixed" })
	must(t, l.Sim.Kill(in.ID))
	eventually(t, "the node deleted", func() bool { return node(t, l, in).Name == "" })
}

func TestNodeWaitsForPodAddresses(t *testing.T) {
	l := acquire(t, lab.Config{CNI: ocisim.VCNNative})
	must(t, l.Sim.SetFreeAddresses(ocisim.PodsSubnetID, 10))
	in := launch(t, l, map[string]string{"oke-native-pod-networking": "true", "oke-max-pods": "31", "pod-subnets": ocisim.PodsSubnetID})
	status := func() string {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(nodes.PodNetworks.GroupVersion().WithKind("NativePodNetworkList"))
		must(t, l.Client.List(t.Context(), list))
		return fmt.Sprint(list.Items[0].Object["status"])
	}
	eventually(t, "a back-off", func() bool { return status() == "map[reason:FailedToCreatePrivateIP state:BACKOFF]" })
	if !nodeReady(t, l, in, corev1.ConditionFalse)() {
		t.Fatal("the node is ready without pod addresses")
	}
	must(t, l.Sim.SetFreeAddresses(ocisim.PodsSubnetID, 100))
	eventually(t, "the node ready", nodeReady(t, l, in, corev1.ConditionTrue))
	if free := l.Sim.FreeAddresses(ocisim.PodsSubnetID); free != 67 {
		t.Errorf("free addresses = %d, want 67", free)
	}
}

const leftovers = `
{apiVersion: v1, kind: Namespace, metadata: {name: team}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: stuck, namespace: team, finalizers: [example.com/never]}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1}
---
{apiVersion: karpenter.k8s.oci/v1alpha1, kind: OCINodeClass, metadata: {name: default, finalizers: [example.com/never]}, spec: {subnetSelectorTerms: [{name: workers}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 20
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {ocilab/stop-after: 1h}}
    spec: {containers: [{name: app, image: app}]}
`

func TestResetLeavesNothingAndRunsNoHelm(t *testing.T) {
	l := acquire(t, lab.Config{})
	launch(t, l, nil)
	must(t, l.Apply(t.Context(), leftovers))
	runPod(t, l, "bare", "", 30)
	releases := func() string {
		out, err := l.Kubectl(t.Context(), "get", "secrets", "-n", lab.Namespace, "-l", "owner=helm", "-o", "name")
		must(t, err)
		return out
	}
	before := releases()
	must(t, l.Reset(t.Context(), lab.Config{ADs: 1, NoController: true}))
	out, err := l.Kubectl(t.Context(), "get", "pods,nodes,ocinodeclasses,csinodes", "-A", "-o", "name")
	if err != nil || out != "" || len(l.Sim.State().Instances) != 0 || l.Sim.ADs() != 1 {
		t.Errorf("after a reset the cluster holds %q (%v) and the cloud %v", out, err, l.Sim.State().Instances)
	}
	if out, _ := l.Kubectl(t.Context(), "get", "ns/team", "pc/high", "deploy/web", "--ignore-not-found"); out != "" {
		t.Errorf("after a reset the cluster holds %s", out)
	}
	if after := releases(); after != before {
		t.Errorf("releases went from %q to %q", before, after)
	}
	must(t, l.Apply(t.Context(), leftovers))
}
