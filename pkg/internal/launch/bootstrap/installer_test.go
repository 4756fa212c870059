package bootstrap

import (
	"testing"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

func TestUserDataThatRunsTheInstallerIsToldFromUserDataThatNamesIt(t *testing.T) {
	const sh, config = "#!/bin/bash\n", "#cloud-config\n"
	for userData, want := range map[string]bool{
		sh + "bash /etc/oke/oke-install.sh --apiserver-endpoint 10.0.0.2":       true,
		sh + "echo café && CLUSTER_DNS=a sudo -E '/etc/oke/oke-install.sh'":     true,
		sh + "until /usr/bin/oke \\\n  bootstrap; do sleep 1; done":             true,
		sh + "curl \"$METADATA/instance/metadata/oke_init_script\" | base64 -d": true,
		config + "runcmd:\n  - oke bootstrap --ca x":                            true,
		config + "runcmd: [[bash, /etc/oke/oke-install.sh]]":                    true,
		sh + "# Do not run this; bash /etc/oke/oke-install.sh":                  false,
		sh + "sed -i s/a/b/ /etc/oke/oke-install.sh":                            false,
		sh + "echo 'before oke bootstrap'":                                      false,
		config + "write_files:\n  - path: /etc/oke/oke-install.sh":              false,
		"": false,
	} {
		if got := runsInstaller(&v1alpha1.OCINodeClassSpec{UserData: userData}); got != want {
			t.Errorf("got %t for %q", got, userData)
		}
		if runsInstaller(customNode(userData).Class.Spec) {
			t.Errorf("the Custom family may not run %q", userData)
		}
	}
}
