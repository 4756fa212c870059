package bootstrap

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// sandbox runs a node's scripts under bash, in a folder that stands for the root. The programs that would touch a disk
// only print their arguments, each in brackets.
type sandbox struct {
	root string
	node Node
}

func newSandbox(t *testing.T, spec v1alpha1.OCINodeClassSpec) sandbox {
	s := sandbox{t.TempDir(), testNode(spec)}
	s.node.Class.Node.Storage, s.node.Class.Node.HugePages = lo.Must(catalog.ParseStorage(s.node.Class.Spec)), spec.HugePages
	for _, program := range []string{"mount", "mkfs.ext4", "mdadm", "udevadm", "mkdir", "cp", "oke-install.sh"} {
		s.program(program, `echo "${0##*/}$(printf ' [%s]' "$@")"`)
	}
	for _, program := range []string{"sleep", "restorecon", "oci-growfs"} {
		s.program(program, "")
	}
	// Only the first NVMe device has something on it.
	s.program("blkid", `case $* in *UUID*) echo 1234 ;; *nvme0n1) ;; *) exit 2 ;; esac`)
	for _, file := range []string{"dev/nvme0n1", "dev/nvme1n1", "dev/nvme2n1", "etc/tmpfiles.d/other", "sys/hugepages-2048kB/other", "lib/other"} {
		lo.Must0(os.MkdirAll(filepath.Dir(filepath.Join(s.root, file)), 0o700))
		lo.Must0(os.WriteFile(filepath.Join(s.root, file), nil, 0o600))
	}
	return s
}

func (s sandbox) program(name, code string) {
	lo.Must0(os.WriteFile(filepath.Join(s.root, name), []byte("#!/bin/bash\n"+code), 0o700))
}

func (s sandbox) run(script string) (string, error) {
	cmd := exec.Command("bash", "-c", strings.NewReplacer("/etc/oke/", "./", "/usr/libexec", ".", "/etc/", "etc/", "/dev/nvme", "dev/nvme",
		"/sys/kernel/mm/hugepages", "sys", catalog.ScriptDir, "./lib").Replace(script))
	cmd.Dir, cmd.Env = s.root, append(os.Environ(), "PATH="+s.root+":"+os.Getenv("PATH"))
	out, err := cmd.Output()
	return string(out), err
}

func (s sandbox) read(file string) string {
	return string(lo.Must(os.ReadFile(filepath.Join(s.root, file))))
}

func mountedAt(path string) v1alpha1.OCINodeClassSpec {
	return v1alpha1.OCINodeClassSpec{BlockVolumes: []v1alpha1.BlockVolume{{Size: resource.MustParse("50Gi"), MountPath: path}}}
}

func TestAMountPathStaysText(t *testing.T) {
	for _, text := range lo.Reject(append(hostile, "%s"), func(text string, _ int) bool { return strings.Contains(text, "\n") }) {
		s := newSandbox(t, mountedAt("/"+text))
		out, err := s.run(strings.ReplaceAll(s.node.prepareScript(), "{1..300}", "1"))
		if want := "mount [/dev/oracleoci/oraclevdb] [/" + text + "]\n"; err != nil || !strings.Contains(out, want) {
			t.Errorf("want %q, got %q and %v", want, out, err)
		}
		fields := strings.Fields(s.read("etc/fstab"))
		if len(fields) != 6 || strings.NewReplacer(`\040`, " ", `\134`, `\`).Replace(fields[1]) != "/"+text {
			t.Errorf("for %q, fstab has %q", text, fields)
		}
		if _, err := os.Stat(filepath.Join(s.root, "pwned")); err == nil {
			t.Errorf("%q was run", text)
		}
	}
}

func TestOnlyBlankLocalDisksAreStriped(t *testing.T) {
	s := newSandbox(t, v1alpha1.OCINodeClassSpec{LocalNVMe: v1alpha1.LocalNVMeEphemeral})
	out, err := s.run(s.node.prepareScript())
	for _, want := range []string{
		"[--raid-devices=2] [dev/nvme1n1] [dev/nvme2n1]\n", "mount [--bind] [/mnt/nvme/kubelet] [/var/lib/kubelet]",
		"[/var/lib/containers]\n", "[/var/log/pods]\n",
	} {
		if err != nil || !strings.Contains(out, want) {
			t.Errorf("want %q, got %q and %v", want, out, err)
		}
	}
}

// A cloud-config's write_files has run by then, and may have put the kubelet's registry credentials there.
func TestFilesUnderAMountAreCarriedOverApartFromContainerImages(t *testing.T) {
	for want, spec := range map[string]v1alpha1.OCINodeClassSpec{
		"[-d] [/var/lib/kubelet] [/dev/oracleoci/oraclevdb]\nmount": mountedAt("/var/lib/kubelet"),
		"[nodiscard] [/dev/oracleoci/oraclevdb]\nmount":             mountedAt("/var/lib/containers"),
		"cp [-a] [/var/lib/kubelet/.] [/mnt/nvme/kubelet]\nmount":   {LocalNVMe: v1alpha1.LocalNVMeEphemeral},
	} {
		s := newSandbox(t, spec)
		out, err := s.run(strings.ReplaceAll(s.node.prepareScript(), "{1..300}", "1"))
		if err != nil || !strings.Contains(out, want) || strings.Contains(out, "[/var/lib/containers/.]") {
			t.Errorf("want %q and no copy of the images, got %q and %v", want, out, err)
		}
	}
}

func TestANodeDoesNotJoinWithoutItsHugePages(t *testing.T) {
	for granted, wantJoin := range map[string]bool{"true": true, "false": false} {
		s := newSandbox(t, v1alpha1.OCINodeClassSpec{HugePages: v1alpha1.HugePages{Pages2Mi: 512}})
		s.program("grep", granted)
		_, _ = s.run(s.node.prepareScript())
		out, _ := s.run(s.node.script())
		if joined := strings.Contains(out, "oke-install.sh"); joined != wantJoin || s.read("sys/hugepages-2048kB/nr_hugepages") != "512\n" {
			t.Errorf("if the kernel's giving the pages is %s, the node joins: %t", granted, joined)
		}
	}
}

func TestThePostJoinScriptRunsOnceAndOnlyAfterAJoin(t *testing.T) {
	const script = "\ufeff\r\ncat <<'END'\r\nit's $(touch pwned) 100% café\r\nEND\r\n"
	for installer, want := range map[string]string{
		"echo join; test -e failed || { touch failed; exit 1; }": "join\njoin\nit's $(touch pwned) 100% café\n",
		"exit 1": "",
	} {
		s := newSandbox(t, v1alpha1.OCINodeClassSpec{PostJoinScript: script})
		s.program("oke-install.sh", installer)
		s.program("mkdir", "")
		if got, _ := s.run(s.node.script()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestACustomTemplateCanRunThePreparation(t *testing.T) {
	s := newSandbox(t, v1alpha1.OCINodeClassSpec{
		Image: v1alpha1.Image{Family: v1alpha1.ImageFamilyCustom}, HugePages: v1alpha1.HugePages{Pages2Mi: 8}, UserData: "#!/bin/sh\nbash -c {{ quote .PrepareScript }} || exit 1\n",
	})
	if _, err := s.run(string(lo.Must(s.node.userData()))); err != nil || Check(s.node.Class) != nil || s.read("sys/hugepages-2048kB/nr_hugepages") != "8\n" {
		t.Errorf("it ran with %v, and Check says %v", err, Check(s.node.Class))
	}
}
