package bootstrap

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// joinWith runs the family's script under bash, with root in place of /etc. The installers run the given shell code, and
// sleep only prints its argument. It returns what was printed.
func joinWith(t *testing.T, family v1alpha1.ImageFamily, installer string) (string, error) {
	t.Helper()
	root := t.TempDir()
	for name, code := range map[string]string{"oke-install.sh": installer, "oke": installer, "oci-growfs": "", "sleep": `echo "sleep $1"`} {
		lo.Must0(os.WriteFile(filepath.Join(root, name), []byte("#!/bin/bash\n"+code), 0o700))
	}
	script := testNode(v1alpha1.OCINodeClassSpec{Image: v1alpha1.Image{Family: family}}).script()
	script = strings.NewReplacer("/etc/oke/oke-install.sh", "./oke-install.sh", "/etc/", "etc/", "/usr/libexec", ".").Replace(script)
	cmd := exec.Command("bash", "-c", "umask 077\n"+script)
	cmd.Dir, cmd.Env = root, append(os.Environ(), "PATH="+root+":"+os.Getenv("PATH"))
	out, err := cmd.Output()
	return string(out), err
}

func TestAJoinThatFailsIsTriedTwentyTimes(t *testing.T) {
	for _, family := range []v1alpha1.ImageFamily{v1alpha1.ImageFamilyOracleLinux, v1alpha1.ImageFamilyUbuntu} {
		for failures, want := range map[int]string{
			0: "join\n", 2: "join\nsleep 15\njoin\nsleep 15\njoin\n", 20: strings.Repeat("join\nsleep 15\n", 20),
		} {
			got, err := joinWith(t, family, fmt.Sprintf("echo join | tee -a runs; (( $(wc -l <runs) > %d ))", failures))
			if got != want || (err != nil) != (failures == 20) {
				t.Errorf("%s after %d failures: got %q and %v", family, failures, got, err)
			}
		}
	}
}

func TestUbuntusFilesAreWrittenBeforeItJoins(t *testing.T) {
	got, err := joinWith(t, v1alpha1.ImageFamilyUbuntu, `for file in etc/oke/oke-apiserver etc/kubernetes/ca.crt; do echo "$(stat -c %a $file) $(<$file)"; done`)
	if want := "644 10.0.0.2\n644 the CA\n"; got != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}
