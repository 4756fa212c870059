package bootstrap

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

func (n Node) userData() ([]byte, error) {
	own := clean(n.Class.Spec.UserData)
	if n.Class.Spec.Image.Family == v1alpha1.ImageFamilyCustom {
		return n.render(own)
	}
	parts, err := split(own)
	if err != nil {
		return nil, err
	}
	// cloud-init runs scripts in the order of their names, and a cloud-config's commands under the name runcmd.
	if prepare := n.prepareScript(); prepare != "" {
		parts = append(parts, textPart("text/x-shellscript", "00-karpenter-prepare.sh", prepare))
	}
	return join(append(parts, textPart("text/x-shellscript", "zz-karpenter-join.sh", n.script()))), nil
}

var scriptStart = []string{"#!/usr/bin/env bash", "set -euo pipefail"}

// retryLoop repeats the command that joins the node. That can fail on a new instance, whose identity, policy or route
// may be a moment late. The pauses add up to five minutes, which is half of the default joinTimeout.
const retryLoop = `for attempt in {1..20}; do
  if %s; then
    %s
  fi
  echo "attempt $attempt of 20 to join the cluster failed" >&2
  sleep 15
done
exit 1
`

// script joins the node. OKE's installers take the API server's bare address, and know its port.
func (n Node) script() string {
	lines := slices.Concat(scriptStart, []string{"host=" + quote(n.Class.Cluster.Endpoint.Host), "ca=" + quote(n.ca())})
	if n.prepareScript() != "" {
		lines = append(lines, "test -e "+preparedFile+" || { echo 'not joining, because the disks or huge pages could not be set up' >&2; exit 1; }")
	}
	afterJoin := "exit 0"
	if own := n.postJoinScript(); own != "" {
		const file = catalog.ScriptDir + "/post-join"
		lines = append(lines, "mkdir -p "+catalog.ScriptDir, "install -m 0700 /dev/null "+file, "printf %s "+quote(own)+" >"+file)
		afterJoin = "exec " + file
	}
	var command []string
	if n.Class.Spec.Image.Family == v1alpha1.ImageFamilyUbuntu {
		// Oracle's instructions give the address and the CA twice: in these files, and as flags.
		lines = append(lines,
			"mkdir -p /etc/oke /etc/kubernetes",
			`printf %s "$host" >/etc/oke/oke-apiserver`,
			`base64 -d <<<"$ca" >/etc/kubernetes/ca.crt`,
			"chmod 0644 /etc/oke/oke-apiserver /etc/kubernetes/ca.crt")
		command = []string{"oke bootstrap", `--apiserver-host "$host"`, `--ca "$ca"`}
	} else {
		// If growing the file system fails, carry on: a node with a small disk is of more use than no node.
		lines = append(lines, "/usr/libexec/oci-growfs -y || echo 'the root file system was not grown' >&2")
		command = []string{"bash /etc/oke/oke-install.sh", `--apiserver-endpoint "$host"`, `--kubelet-ca-cert "$ca"`}
		if dns := n.dns(); len(dns) > 0 {
			command = append(command, "--cluster-dns "+quote(dns[0]))
		}
	}
	command = append(command, "--kubelet-extra-args "+quote(n.kubeletArgs()))
	return strings.Join(append(lines, fmt.Sprintf(retryLoop, strings.Join(command, " \\\n    "), afterJoin)), "\n")
}

// postJoinScript returns the user's script with a first line that names its interpreter, or "" if there is none.
func (n Node) postJoinScript() string {
	text := strings.TrimLeftFunc(clean(n.Class.Spec.PostJoinScript), unicode.IsSpace)
	if text == "" || strings.HasPrefix(text, "#!") {
		return text
	}
	return scriptStart[0] + "\n" + text
}

// quote makes any text one word of a POSIX shell.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
