package bootstrap

import (
	"fmt"
	"strings"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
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
	return join(append(parts, textPart("text/x-shellscript", "zz-karpenter-join.sh", n.script()))), nil
}

// retryLoop repeats the command that joins the node. That can fail on a new instance, whose identity, policy or route
// may be a moment late. The pauses add up to five minutes, which is half of the default joinTimeout.
const retryLoop = `for attempt in {1..20}; do
  if %s; then
    exit 0
  fi
  echo "attempt $attempt of 20 to join the cluster failed" >&2
  sleep 15
done
exit 1
`

// script joins the node. OKE's installers take the API server's bare address, and know its port.
func (n Node) script() string {
	lines := []string{"#!/usr/bin/env bash", "set -euo pipefail", "host=" + quote(n.Class.Cluster.Endpoint.Host), "ca=" + quote(n.ca())}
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
	return strings.Join(append(lines, fmt.Sprintf(retryLoop, strings.Join(command, " \\\n    "))), "\n")
}

// quote makes any text one word of a POSIX shell.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
