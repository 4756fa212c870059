//go:build realnode

package e2e

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/vm"
)

var guestImage = flag.String("guest-image", "", "the folder that hack/real-node-image.sh made")

const (
	// bootPatience is patience for a guest that is emulated.
	bootPatience = 30 * time.Minute

	// userData notes whether the node had begun to join. The container shows the note, and the file that is
	// written before the volume is mounted over it.
	userData = `userData: |
    #cloud-config
    write_files:
      - {path: "/mnt/it's $(touch /pwned) a\\b/early", content: "the volume kept an earlier file\n"}
    runcmd:
      - mkdir /var/lib/notes
      - if test -e /run/oke-install.runs; then echo after; else echo before; fi >/var/lib/notes/user-data`

	// volumePath would create /pwned if any script read it as code.
	volumePath = `/mnt/it's $(touch /pwned) a\b`

	// postJoinScript notes what it finds, for the container to show too.
	postJoinScript = `postJoinScript: |
    {
      systemctl is-active --quiet kubelet && echo 'the script ran after the kubelet had started'
      test -e /pwned || echo "the path stayed 'text'"
      findmnt --fstab --noheadings --list --output TARGET | grep -F /mnt/
      cat /mnt/*/*/early
    } >/var/lib/notes/post-join`

	// The container takes longer to stop than the default grace period, and leaves a message only if it was given that
	// long. Its own grace period and the notice are far longer, because a guest on a busy machine can stall for minutes.
	stopTakes   = 35 * time.Second
	gracePeriod = 10 * time.Minute
	noticeLasts = 20 * time.Minute
	program     = `trap 'sleep %d; { echo "stopped; user data ran $(cat /notes/user-data) the join"; cat /notes/post-join; grep -e " /volume " -e " /pages " /proc/mounts; } >/dev/termination-log; exit 0' TERM
touch /started
while true; do sleep 3600 & wait; done`
)

var dedicated = corev1.Taint{Key: "dedicated", Value: "real", Effect: corev1.TaintEffectNoSchedule}

// realNode is a claim whose instance is a virtual machine. Any later instance is simulated as usual.
type realNode struct {
	*scenario
	machine *vm.Machine
	claim   karpv1.NodeClaim
	node    corev1.Node
	// nodeVersions and podVersions begin before the launch.
	nodeVersions *recording[*corev1.Node]
	podVersions  *recording[*corev1.Pod]
}

// A boot takes minutes, so there is one for all the checks. The notice ends the machine.
func TestRealNode(t *testing.T) {
	r := bootRealNode(t)
	for _, step := range []struct {
		name  string
		check func(realNode)
	}{
		{"JoinsWithItsLabelsAndTaints", realNode.joinsWithItsLabelsAndTaints},
		{"RetriesAFailedJoin", realNode.retriesAFailedJoin},
		{"HasWhatWasPredicted", realNode.hasWhatWasPredicted},
		{"RunsAContainer", realNode.runsAContainer},
		{"HasItsHugePagesAndItsExtraFlag", realNode.hasItsHugePagesAndItsExtraFlag},
		{"LetsTheContainerStopAfterANotice", realNode.letsTheContainerStop},
		{"RanItsScriptsAndMountedItsVolume", realNode.ranItsScriptsAndMountedItsVolume},
	} {
		t.Run(step.name, func(t *testing.T) {
			own := r
			own.scenario = &scenario{Lab: r.Lab, t: t, ctx: r.ctx}
			step.check(own)
		})
	}
}

func bootRealNode(t *testing.T) realNode {
	if *guestImage == "" {
		t.Fatal("there is no -guest-image: run `make test-real-node`")
	}
	s := acquire(t, lab.Config{Env: []string{"POLL_INTERVAL=1m", "PREEMPTION_NOTICE=" + noticeLasts.String()}})
	r := realNode{scenario: s, nodeVersions: recordAll[*corev1.Node](s, &corev1.NodeList{}, ""), podVersions: recordAll[*corev1.Pod](s, &corev1.PodList{}, "app=app")}
	s.nodeClass("default", userData, "flex: {ocpus: [1], memoryPerVCPU: [2]}", postJoinScript, "hugepages: {2Mi: 64}",
		"kubelet: {maxPods: 20, evictionHard: {memory.available: 5%}, extraArgs: [--port=10251]}",
		fmt.Sprintf("blockVolumes: [{size: 50Gi, mountPath: %q}]", volumePath))
	s.nodePool(pool{shapes: []string{e4}, taints: []corev1.Taint{dedicated}, requirements: []karpv1.NodeSelectorRequirementWithMinValues{in("team", "web")}})
	s.fault(ocisim.Fault{Kind: ocisim.NoJoin, Count: 1})
	s.deploy(workload{edit: slowToStop, extended: corev1.ResourceList{"hugepages-2Mi": resource.MustParse("64Mi")}})
	s.eventually(func() error {
		r.claim = lo.FirstOrEmpty(s.claims())
		return expect(r.claim.Status.ProviderID != "", "nothing was launched")
	})

	r.machine = s.joinGuest(func() (*vm.Machine, error) {
		return vm.Boot(s.ctx, s.Lab, vm.Config{Image: *guestImage, Dir: t.TempDir(), InstanceID: r.claim.Status.ProviderID, InstallerFailures: 1})
	})
	s.awaitGuest(r.machine, "a ready container", func() bool { return len(s.workingNodes("app")) > 0 })
	r.node = s.workingNodes("app")[0]
	if r.node.Spec.ProviderID != r.claim.Status.ProviderID {
		t.Fatalf("the pod runs on %s, which is not the guest", r.node.Name)
	}
	return r
}

// joinGuest switches a guest on, and waits for its Node. On a busy machine that can outlast the 15 minutes that a claim
// has to register, so the controller is stopped meanwhile. When it is back, it leaves core one poll interval to find the Node.
func (s *scenario) joinGuest(switchOn func() (*vm.Machine, error)) *vm.Machine {
	s.StopControllers()
	machine, err := switchOn()
	s.must(err)
	s.t.Cleanup(func() {
		if machine.Kill(); s.t.Failed() {
			s.t.Logf("The guest's console:\n%s", machine.Output())
		}
	})
	s.awaitGuest(machine, "a Node", func() bool { return len(s.nodes()) > 0 })
	s.restart()
	return machine
}

// awaitGuest is eventually for what a running guest must bring about.
func (s *scenario) awaitGuest(machine *vm.Machine, what string, done func() bool) {
	s.t.Helper()
	began := time.Now()
	for running := true; !done(); time.Sleep(time.Second) {
		if !running || time.Since(began) > bootPatience {
			s.t.Fatalf("never saw %s in %s", what, time.Since(began).Round(time.Second))
		}
		running = machine.Running()
	}
	s.t.Logf("Saw %s after %s", what, time.Since(began).Round(time.Second))
}

func slowToStop(template *corev1.PodTemplateSpec) {
	pod, container := &template.Spec, &template.Spec.Containers[0]
	pod.Tolerations = []corev1.Toleration{{Key: dedicated.Key, Value: dedicated.Value}}
	pod.TerminationGracePeriodSeconds = new(int64(gracePeriod.Seconds()))
	pod.Volumes = []corev1.Volume{
		{Name: "notes", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var/lib/notes"}}},
		{Name: "volume", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: volumePath, Type: new(corev1.HostPathDirectory)}}},
		{Name: "pages", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumHugePages}}},
	}
	container.Image, container.ImagePullPolicy, container.Ports = vm.ContainerImage, corev1.PullNever, nil
	container.Command = []string{"sh", "-c", fmt.Sprintf(program, int(stopTakes.Seconds()))}
	container.VolumeMounts = []corev1.VolumeMount{{Name: "notes", MountPath: "/notes"}, {Name: "volume", MountPath: "/volume"}, {Name: "pages", MountPath: "/pages"}}
	container.StartupProbe = &corev1.Probe{
		ProbeHandler:   corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"test", "-e", "/started"}}},
		TimeoutSeconds: 60, PeriodSeconds: 3, FailureThreshold: 100,
	}
}

func (r realNode) joinsWithItsLabelsAndTaints() {
	// Core adds the claim's labels and taints a moment later, so only the Node's first version shows what the kubelet sent.
	first := r.nodeVersions.changes()[0].object
	for _, key := range []string{"team", karpv1.NodePoolLabelKey, karpv1.CapacityTypeLabelKey, corev1.LabelInstanceTypeStable, "node.info.ds_proxymux_client"} {
		r.check(first.Labels[key] != "" && first.Labels[key] == r.claim.Labels[key], "the kubelet registered with %s=%q, and the claim has %q", key, first.Labels[key], r.claim.Labels[key])
	}
	for _, taint := range []corev1.Taint{dedicated, karpv1.UnregisteredNoExecuteTaint} {
		r.check(slices.Contains(first.Spec.Taints, taint), "the kubelet registered without the taint %s: %v", taint.ToString(), first.Spec.Taints)
	}
	r.eventually(func() error {
		node, claim := r.nodes()[0], r.claims()[0]
		missing, _ := lo.Difference(lo.Entries(claim.Labels), lo.Entries(node.Labels))
		return expect(claim.StatusConditions().Root().IsTrue() && len(missing) == 0 && slices.Equal(node.Spec.Taints, []corev1.Taint{dedicated}),
			"the node lacks the labels %v and has the taints %v, and its claim has %v", missing, node.Spec.Taints, claim.Status.Conditions)
	})
}

func (r realNode) retriesAFailedJoin() {
	_, later, failed := strings.Cut(r.machine.Output(), "oke-install.sh: failing on purpose")
	r.check(failed && strings.Count(later, "oke-install.sh: starting the kubelet") == 1, "the installer did not fail and then start one kubelet")
}

func (r realNode) hasWhatWasPredicted() {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods} {
		predicted, actual := r.claim.Status.Allocatable[name], r.node.Status.Allocatable[name]
		r.t.Logf("Allocatable %s: predicted %s, real %s", name, &predicted, &actual)
		r.check(predicted.Sign() > 0 && actual.Cmp(predicted) >= 0, "the node has %s of %s, and %s was predicted", &actual, name, &predicted)
		// These two are exact, which shows that the kubelet obeys the provider's flags.
		if name == corev1.ResourceCPU || name == corev1.ResourcePods {
			r.check(actual.Cmp(predicted) == 0, "the node has %s of %s, want exactly %s", &actual, name, &predicted)
		}
	}
}

func (r realNode) runsAContainer() {
	status := r.pods("app")[0].Status.ContainerStatuses[0]
	r.check(status.State.Running != nil && strings.HasPrefix(status.ContainerID, "containerd://"), "containerd does not run the container: %+v", status)
}

func (r realNode) hasItsHugePagesAndItsExtraFlag() {
	pages := r.node.Status.Allocatable["hugepages-2Mi"]
	r.check(pages.Cmp(resource.MustParse("128Mi")) == 0, "the node has %s of huge pages", &pages)
	r.check(r.node.Status.DaemonEndpoints.KubeletEndpoint.Port == 10251, "the kubelet did not get --port: %+v", r.node.Status.DaemonEndpoints)
}

// firstContainerEnded returns how the guest's container ended. Only its last message can bring notes out of the guest.
func (r realNode) firstContainerEnded() *corev1.ContainerStateTerminated {
	for _, version := range r.podVersions.changes() {
		if statuses := version.object.Status.ContainerStatuses; version.object.Spec.NodeName == r.node.Name && len(statuses) > 0 && statuses[0].State.Terminated != nil {
			return statuses[0].State.Terminated
		}
	}
	r.t.Fatal("the guest lost power before its kubelet reported that the container had ended")
	return nil
}

func (r realNode) ranItsScriptsAndMountedItsVolume() {
	message := r.firstContainerEnded().Message
	r.t.Logf("The container's last message:\n%s", message)
	for _, want := range []string{
		"user data ran before the join", "the script ran after the kubelet had started", "the path stayed 'text'", volumePath + "\n",
		"/dev/vdc /volume ext4", "the volume kept an earlier file", " /pages hugetlbfs",
	} {
		r.check(strings.Contains(message, want), "the container did not see %q", want)
	}
	r.eventually(func() error {
		return expect(r.Sim.State().Volumes[0].Deleted, "the volume has outlived its instance")
	})
}

func (r realNode) letsTheContainerStop() {
	pod, id := r.pods("app")[0], r.claim.Status.ProviderID
	r.preempt(ocisim.Preemption{InstanceID: id, Notice: noticeLasts})
	// The simulator ends the instance with the notice at the latest.
	for r.machine.Running() {
		time.Sleep(time.Second)
	}
	r.check(r.podVersions.ever(func(version *corev1.Pod) bool {
		return version.UID == pod.UID && lo.FromPtr(version.DeletionGracePeriodSeconds) == int64(gracePeriod.Seconds())
	}), "the pod was not given its whole grace period")

	ended := r.firstContainerEnded()
	r.check(ended.ExitCode == 0 && strings.HasPrefix(ended.Message, "stopped"), "the container did not finish stopping: %+v", ended)
	instance := lo.Must(r.Sim.Instance(id))
	r.t.Logf("The instance was ended by %s, %s before the end of its notice", instance.TerminatedBy, instance.PreemptAt.Sub(instance.TerminatedAt).Round(time.Second))
	r.check(instance.TerminatedBy == ocisim.ByAPI, "the provider did not end the instance once its pod had stopped")
	r.awaitMoved("app", 1, id)
}
