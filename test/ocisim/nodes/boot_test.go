package nodes_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/core"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

// In user data, {ca} stands for the base64 of the cluster's CA.
const (
	install = "bash /etc/oke/oke-install.sh --apiserver-endpoint '10.0.0.10' \\\n  --kubelet-ca-cert {ca}"
	script  = "#!/bin/bash\n" + install
)

func withFlags(flags string) string { return script + " --kubelet-extra-args '" + flags + "'\n" }

type machine struct {
	userData, shape, image string
	gzip, spot             bool
	behaviours             ocisim.Behaviours
}

func (m machine) boot(t *testing.T) (*corev1.Node, error) {
	t.Helper()
	sim := ocisim.Start(t, ocisim.Options{Behaviours: m.behaviours})
	data := []byte(strings.ReplaceAll(m.userData, "{ca}", base64.StdEncoding.EncodeToString(sim.Cluster().CA)))
	if m.gzip {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if _, err := w.Write(data); errors.Join(err, w.Close()) != nil {
			t.Fatal("cannot compress")
		}
		data = packed.Bytes()
	}
	client, err := core.NewComputeClientWithConfigurationProvider(common.NewRawConfigurationProvider(
		ocisim.TenancyID, ocisim.UserID, ocisim.Region, sim.Fingerprint(), string(sim.KeyPEM()), nil))
	if err != nil {
		t.Fatal(err)
	}
	client.Host = sim.URL
	details := core.LaunchInstanceDetails{
		AvailabilityDomain: new(ocisim.ADName(1)), CompartmentId: new(ocisim.CompartmentID), Shape: new(cmp.Or(m.shape, "VM.Standard.E2.2")),
		Metadata:          map[string]string{"user_data": base64.StdEncoding.EncodeToString(data)},
		CreateVnicDetails: &core.CreateVnicDetails{SubnetId: new(ocisim.WorkersSubnetID)},
		SourceDetails: core.InstanceSourceViaImageDetails{
			ImageId: new(sim.AddImage(ocisim.Image{Name: cmp.Or(m.image, "Oracle-Linux-8.10-OKE-1.34.1")})), BootVolumeSizeInGBs: new(int64(200)),
		},
	}
	if m.spot {
		details.PreemptibleInstanceConfig = &core.PreemptibleInstanceConfigDetails{PreemptionAction: core.TerminatePreemptionAction{}}
	}
	response, err := client.LaunchInstance(t.Context(), core.LaunchInstanceRequest{LaunchInstanceDetails: details})
	if err != nil {
		t.Fatal(err)
	}
	return nodes.Boot(sim, *response.Id)
}

func (m machine) node(t *testing.T) *corev1.Node {
	t.Helper()
	node, err := m.boot(t)
	if err != nil {
		t.Fatalf("%q does not join: %v", m.userData, err)
	}
	return node
}

const multipart = "Content-Type: multipart/mixed; boundary=B\r\nMIME-Version: 1.0\r\n\r\n" +
	"--B\r\nContent-Type: text/cloud-config\r\n\r\n#cloud-config\nbootcmd:\n- [/usr/libexec/oci-growfs, -y]\n\r\n" +
	"--B\r\nContent-Type: text/x-shellscript\r\n\r\n#!/bin/sh\necho it's broken\n\r\n" +
	"--B\r\nContent-Type: text/x-shellscript\r\n\r\n" + script + " >/var/log/x 2>&1\n\r\n--B--\r\n"

func TestNodeJoinsOnlyIfARealOneWould(t *testing.T) {
	const (
		ubuntu     = "ubuntu-amd64-OKE-1.34.1"
		bootstrap  = "oke bootstrap --apiserver-host 10.0.0.10 --ca {ca}"
		documented = "#cloud-config\nruncmd: ['" + bootstrap + "']\nwrite_files:\n" +
			"- {path: /etc/oke/oke-apiserver, content: 10.0.0.10}\n- {path: /etc/kubernetes/ca.crt, content: '{ca}', encoding: b64}\n"
	)
	needsFiles, failsOnce := ocisim.Behaviours{UbuntuNeedsFiles: true}, ocisim.Behaviours{FirstJoinFails: true}
	for _, test := range []struct {
		machine
		problem string
	}{
		{machine{userData: multipart, gzip: true}, ""},
		{machine{userData: "#!/bin/sh\nIP=10.0.0.10\nexport APISERVER_ENDPOINT=\"${IP}\"\nKUBELET_CA_CERT={ca} bash /etc/oke/oke-install.sh"}, ""},
		{machine{userData: "#!/bin/sh\noke bootstrap --apiserver-host 10.0.0.10 --ca {ca}", image: ubuntu}, ""},
		{machine{userData: "#!/bin/sh\n" + bootstrap, image: ubuntu, behaviours: needsFiles}, "oke-apiserver is missing"},
		{machine{userData: documented, image: ubuntu, behaviours: needsFiles}, ""},
		{machine{userData: strings.Replace(documented, ", encoding: b64", "", 1), image: ubuntu, behaviours: needsFiles}, "ca.crt is missing"},
		{machine{userData: script, behaviours: failsOnce}, "does not run it again"},
		{machine{userData: "#!/bin/sh\nfor i in 1 2; do sleep 1; done\n" + install, behaviours: failsOnce}, "does not run it again"},
		{machine{userData: "#!/bin/sh\nuntil " + install + "; do sleep 1; done", behaviours: failsOnce}, ""},
		{machine{userData: script, image: "Oracle-Linux-9.7-OKE-1.34.1", behaviours: ocisim.Behaviours{OracleLinux9CannotJoin: true}}, "7 or 8"},
		{machine{userData: script, image: "Oracle-Linux-8.10-OKE-1.34.1-878"}, "rules out"},
		{machine{userData: script, image: ubuntu}, "never runs oke bootstrap"},
		{machine{userData: script, image: "Oracle-Linux-8.10"}, "no OKE image"},
		{machine{userData: "\uFEFF" + script}, "neither #!"},
		{machine{userData: strings.ReplaceAll(script, "\n", "\r\n")}, "carriage return"},
		{machine{userData: "#!/bin/sh\ncat <<'END'\n" + install + "\nEND\n# bash /etc/oke/oke-install.sh"}, "never runs"},
		{machine{userData: strings.Replace(script, "10.0.0.10", "10.0.0.10:6443", 1)}, "bare private IP"},
		{machine{userData: strings.Replace(script, "{ca}", "AAAA", 1)}, "CA certificate"},
		{machine{userData: script + " --cluster-dns=10.96.5.5"}, "wants a space"},
		{machine{userData: script + ` --kubelet-extra-args "--node-labels=a=$(id)"`}, "command substitution"},
		{machine{userData: withFlags("--node-labels=node-role.kubernetes.io/worker=")}, "may not set"},
		{machine{userData: withFlags("--node-labels=a=b c")}, "unknown flag"},
		{machine{userData: withFlags("--node-labels=a=$(id)")}, "invalid label"},
		{machine{userData: withFlags("--register-with-taints=a=b")}, "taint"},
		{machine{userData: withFlags("--kube-reserved=memory=1Ti")}, "more memory is reserved"},
		{machine{userData: withFlags("--eviction-soft=memory.available<1Gi")}, "no grace period"},
	} {
		if _, err := test.boot(t); (err == nil) != (test.problem == "") || err != nil && !strings.Contains(err.Error(), test.problem) {
			t.Errorf("%q: got %v, want %q", test.userData, err, test.problem)
		}
	}
}

func TestKubeletFlagsShapeTheNode(t *testing.T) {
	node := machine{userData: withFlags("--node-labels=a=b,node.kubernetes.io/instance-type=x --register-with-taints=t:NoExecute --max-pods 50 " +
		"--pods-per-core=10 --kube-reserved=cpu=200m,memory=1Gi --system-reserved=memory=100Mi --eviction-hard=memory.available<200Mi")}.node(t)
	left := node.Status.Allocatable
	got := fmt.Sprint(node.Labels["a"], " ", node.Spec.Taints[0].ToString(), " ", left.Pods(), left.Cpu(), left.Memory(), left.StorageEphemeral())
	if want := "b t:NoExecute 40 3800m 14226Mi 37177616Ki"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRootFileSystemGrowsOnlyBeforeTheKubeletStarts(t *testing.T) {
	for userData, wantGiB := range map[string]int64{multipart: 188, script + "\n/usr/libexec/oci-growfs -y": 35} {
		if got := (machine{userData: userData}).node(t).Status.Capacity.StorageEphemeral().Value() >> 30; got != wantGiB {
			t.Errorf("%q gives %d GiB, want %d", userData, got, wantGiB)
		}
	}
}

func TestGPUsNeedTheirVendorsImage(t *testing.T) {
	for image, want := range map[string]int64{"Oracle-Linux-Gen2-GPU-OKE-1.34.1": 2, "Oracle-Linux-OKE-1.34.1": 0} {
		node := machine{userData: script, shape: "VM.GPU.A10.2", image: image}.node(t)
		if gpus := node.Status.Allocatable["nvidia.com/gpu"]; gpus.Value() != want || (len(node.Spec.Taints) == 2) != (want > 0) {
			t.Errorf("%s gives %d GPUs and the taints %v", image, gpus.Value(), node.Spec.Taints)
		}
	}
}

func TestBehavioursTaintSpotAndShrinkGuests(t *testing.T) {
	plain := machine{userData: script, spot: true}.node(t)
	harsh := machine{userData: script, spot: true, behaviours: ocisim.Behaviours{TaintEveryPreemptible: true, GuestMemoryLoss: 0.5}}.node(t)
	if len(harsh.Spec.Taints) != len(plain.Spec.Taints)+1 || 2*harsh.Status.Capacity.Memory().Value() != plain.Status.Capacity.Memory().Value() {
		t.Errorf("got %v and %v", plain, harsh)
	}
}
