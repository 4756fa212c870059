package bootstrap

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

var hostile = []string{`a'b`, `a"b`, "a b", "$(touch pwned)", "`touch pwned`", "a\n--anonymous-auth", "a;touch pwned", "a,b=c", `a\`}

func testNode(spec v1alpha1.OCINodeClassSpec) Node {
	return Node{Machine: sampleMachine, Class: &resolve.Class{
		Name: "default", Spec: spec.WithDefaults(), Node: catalog.NodeConfig{Kubelet: lo.Must(catalog.ParseKubelet(spec.Kubelet))},
		Cluster: &cluster.Info{ID: "cluster", Endpoint: settings.Endpoint{Host: "10.0.0.2", Port: "6443"}, CA: []byte("the CA"), DNS: "10.96.5.5", Version: version.MustParse("1.34.1")},
	}}
}

// unpack reads user data as cloud-init would, and returns each part's type and text.
func unpack(t *testing.T, n Node) (types, texts []string) {
	t.Helper()
	metadata, err := n.Metadata()
	if err != nil {
		t.Fatal(err)
	}
	data := lo.Must(base64.StdEncoding.DecodeString(metadata["user_data"]))
	if unzipped, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		data = lo.Must(io.ReadAll(unzipped))
	}
	for _, p := range lo.Must(splitMIME(string(data))) {
		if p.header.Get("Content-Transfer-Encoding") == "base64" {
			p.body = lo.Must(base64.StdEncoding.DecodeString(string(p.body)))
		}
		types, texts = append(types, strings.Split(p.header.Get("Content-Type"), ";")[0]), append(texts, string(p.body))
	}
	return types, texts
}

// execute runs the shell parts with bash, against stand-ins that record their arguments, and returns the record.
func execute(t *testing.T, n Node) []string {
	t.Helper()
	root := t.TempDir()
	for _, name := range []string{"oke-install.sh", "oci-growfs", "oke"} {
		lo.Must0(os.WriteFile(filepath.Join(root, name), []byte("#!/bin/bash\nprintf '%s\\0' "+name+` "$@" >>record`), 0o700))
	}
	types, texts := unpack(t, n)
	for i, text := range texts {
		if types[i] != "text/x-shellscript" {
			continue
		}
		script := filepath.Join(root, fmt.Sprint("part", i))
		lo.Must0(os.WriteFile(script, []byte(strings.NewReplacer("/etc/oke", root, "/etc/kubernetes", root, "/usr/libexec", root).Replace(text)), 0o700))
		// The kernel reads the first line, as it does under cloud-init.
		cmd := exec.Command(script)
		cmd.Dir, cmd.Env = root, append(os.Environ(), "PATH="+root+":"+os.Getenv("PATH"))
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	if _, err := os.Stat(filepath.Join(root, "pwned")); err == nil {
		t.Error("text was run as a command")
	}
	return strings.Split(strings.TrimSuffix(string(lo.Must(os.ReadFile(filepath.Join(root, "record")))), "\x00"), "\x00")
}

func busyNode(family v1alpha1.ImageFamily) Node {
	n := testNode(v1alpha1.OCINodeClassSpec{Image: v1alpha1.Image{Family: family}, Kubelet: v1alpha1.Kubelet{
		MaxPods: new(int32(58)), KubeReserved: map[string]string{"memory": "1Gi", "pid": "1000"}, CPUCFSQuota: new(false),
		EvictionHard: map[string]string{"memory.available": "5%"}, EvictionMaxPodGracePeriod: new(int32(60)),
		EvictionSoft: map[string]string{"memory.available": "1Gi"}, EvictionSoftGracePeriod: map[string]string{"memory.available": "90s"},
		ImageGCHighThresholdPercent: new(int32(70)), ImageGCLowThresholdPercent: new(int32(50)),
	}})
	n.Labels = map[string]string{"team": "web", "node-role.kubernetes.io/worker": "", "node.kubernetes.io/instance-type": "T"}
	n.Taints = []corev1.Taint{{Key: "bare", Effect: "NoSchedule"}, {Key: "k", Value: "v", Effect: "NoExecute"}}
	return n
}

func TestBashPassesTheInstallerItsArguments(t *testing.T) {
	const common = "--register-with-taints=bare:NoSchedule,k=v:NoExecute,karpenter.sh/unregistered:NoExecute --max-pods=58 " +
		"--kube-reserved=cpu=198m,memory=1Gi,pid=1k --system-reserved=cpu=100m,memory=100Mi --node-labels=node.kubernetes.io/instance-type=T,team=web "
	const rest = "--eviction-hard=imagefs.available<15%,memory.available<5%,nodefs.available<10%,nodefs.inodesFree<5% --eviction-soft=memory.available<1Gi " +
		"--eviction-soft-grace-period=memory.available=90s --eviction-max-pod-grace-period=60 --image-gc-high-threshold=70 --image-gc-low-threshold=50 --cpu-cfs-quota=false"
	for family, want := range map[v1alpha1.ImageFamily][]string{
		v1alpha1.ImageFamilyOracleLinux: {"oci-growfs", "-y", "oke-install.sh", "--apiserver-endpoint", "10.0.0.2", "--kubelet-ca-cert", "dGhlIENB",
			"--cluster-dns", "10.96.5.5", "--kubelet-extra-args", common + rest},
		v1alpha1.ImageFamilyUbuntu: {"oke", "bootstrap", "--apiserver-host", "10.0.0.2", "--ca", "dGhlIENB", "--kubelet-extra-args", common + "--cluster-dns=10.96.5.5 " + rest},
	} {
		if got := execute(t, busyNode(family)); !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", family, got, want)
		}
	}
}

func TestScriptsPassShellcheck(t *testing.T) {
	if _, err := exec.LookPath("shellcheck"); err != nil {
		t.Skip("shellcheck is not on PATH; `make test` installs it")
	}
	for _, family := range []v1alpha1.ImageFamily{v1alpha1.ImageFamilyOracleLinux, v1alpha1.ImageFamilyUbuntu} {
		cmd := exec.Command("shellcheck", "-")
		cmd.Stdin = strings.NewReader(busyNode(family).script())
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", family, err, out)
		}
	}
}

func TestHostileTextStaysTextOrIsRefused(t *testing.T) {
	for _, text := range hostile {
		n := testNode(v1alpha1.OCINodeClassSpec{})
		n.Class.Cluster.Endpoint.Host = text
		if got := execute(t, n)[4]; got != text {
			t.Errorf("%q arrived as %q", text, got)
		}
		for _, claim := range []Node{
			{Labels: map[string]string{"key": text}}, {Labels: map[string]string{text: "value"}},
			{Taints: []corev1.Taint{{Key: "key", Value: text, Effect: "NoSchedule"}}}, {Taints: []corev1.Taint{{Key: text, Effect: "NoSchedule"}}},
			{Taints: []corev1.Taint{{Key: "key", Effect: corev1.TaintEffect(text)}}},
		} {
			claim.Class, claim.Machine = n.Class, n.Machine
			if _, err := claim.Metadata(); !errors.Is(err, ErrBadClaim) {
				t.Errorf("%v %v: got %v", claim.Labels, claim.Taints, err)
			}
		}
		for _, kubelet := range []v1alpha1.Kubelet{
			{ClusterDNS: []string{text}}, {ClusterDNS: []string{"fe80::1%" + text}}, {KubeReserved: map[string]string{"cpu": "1" + text}}, {SystemReserved: map[string]string{text: "1"}},
			{EvictionHard: map[string]string{"memory.available": text + "%"}}, {EvictionSoftGracePeriod: map[string]string{"memory.available": "1s" + text}},
		} {
			if _, err := catalog.ParseKubelet(kubelet); err == nil {
				t.Errorf("%+v was accepted", kubelet)
			}
		}
	}
}

func TestUserDataWorksHoweverItWasSaved(t *testing.T) {
	const script = "#!/bin/bash\nprintf '%s\\0' 'café' >>record\n"
	const config = "#cloud-config\npackages: [jq]\n"
	const both = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n--//\nContent-Type: text/cloud-config\n\n" + config +
		"\n--//\nContent-Type: text/x-shellscript\n\n" + script + "\n--//--\n"
	for name, save := range map[string]func(string) string{
		"clean": func(s string) string { return s },
		"CRLF":  func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"BOM":   func(s string) string { return "\ufeff" + s },
		"blank": func(s string) string { return "\n  \n" + s },
	} {
		for userData, want := range map[string][]string{script: {script}, config: {config}, both: {config, script}} {
			n := testNode(v1alpha1.OCINodeClassSpec{UserData: save(userData)})
			if _, texts := unpack(t, n); !slices.Equal(texts, append(want, n.script())) {
				t.Errorf("%s: got the parts %q", name, texts)
			}
			if first := execute(t, n)[0]; userData != config && first != "café" {
				t.Errorf("%s: %q ran first", name, first)
			}
		}
	}
}

func TestLargeUserDataIsCompressed(t *testing.T) {
	script := "#!/bin/sh\n" + strings.Repeat("echo the same line again\n", 8000)
	n := testNode(v1alpha1.OCINodeClassSpec{UserData: script})
	if _, texts := unpack(t, n); texts[0] != script || size(lo.Must(n.Metadata())) > maxMetadataBytes {
		t.Error("the script did not arrive whole within the limit")
	}
}

func TestCheckNamesTheMendAndNeverQuotesSecrets(t *testing.T) {
	type spec = v1alpha1.OCINodeClassSpec
	custom := v1alpha1.Image{Family: v1alpha1.ImageFamilyCustom}
	many := func(n, length int) map[string]string {
		return lo.SliceToMap(lo.Range(n), func(i int) (string, string) { return fmt.Sprint("key", i), strings.Repeat("v", length) })
	}
	for want, bad := range map[string]spec{
		"add that first line":       {UserData: "echo hunter2"},
		"not valid YAML":            {UserData: "#cloud-config\npassword: [hunter2\n"},
		"closing --boundary--":      {UserData: "Content-Type: multipart/mixed; boundary=b\n\n--b\n\nhunter2\n"},
		"is a Go template":          {Image: custom, UserData: "#!/bin/sh\necho {{ hunter2 }}"},
		"may use .APIServerHost":    {Image: custom, UserData: "#!/bin/sh\necho {{ .hunter2 }}"},
		"more than 1 MiB":           {Image: custom, UserData: "{{ range 1000 }}" + strings.Repeat("hunter2", 1000) + "{{ end }}"},
		"from the .pub file":        {SSHAuthorizedKeys: []string{"-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2"}},
		"use userData instead":      {Metadata: map[string]string{"user_data": "hunter2"}},
		"bytes too large":           {Metadata: many(4, 9000)},
		"room for 6":                {FreeformTags: many(7, 1)},
		"without periods or spaces": {FreeformTags: map[string]string{"cost centre": "x"}},
		"which the provider sets":   {FreeformTags: map[string]string{v1alpha1.TagCluster: "theirs"}},
		"more than 256 characters":  {FreeformTags: many(1, 257)},
		"OCI allows 64":             {DefinedTags: map[string]map[string]string{"ops": many(65, 1)}},
		"OCI allows 5000":           {DefinedTags: map[string]map[string]string{"ops": many(30, 200)}},
	} {
		if got := fmt.Sprint(Check(testNode(bad).Class)); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("want %q and no secret, got %q", want, got)
		}
	}
}
