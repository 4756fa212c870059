package bootstrap

import (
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

// script joins the node. OKE's installers take the API server's bare address, and know its port.
func (n Node) script() string {
	lines := []string{"#!/usr/bin/env bash", "set -euo pipefail"}
	var command []string
	if n.Class.Spec.Image.Family == v1alpha1.ImageFamilyUbuntu {
		command = []string{"oke bootstrap", "--apiserver-host " + quote(n.Class.Cluster.Endpoint.Host), "--ca " + quote(n.ca())}
	} else {
		// If growing the file system fails, carry on: a node with a small disk is of more use than no node.
		lines = append(lines, "/usr/libexec/oci-growfs -y || echo 'the root file system was not grown' >&2")
		command = []string{"bash /etc/oke/oke-install.sh", "--apiserver-endpoint " + quote(n.Class.Cluster.Endpoint.Host), "--kubelet-ca-cert " + quote(n.ca())}
		if dns := n.dns(); len(dns) > 0 {
			command = append(command, "--cluster-dns "+quote(dns[0]))
		}
	}
	command = append(command, "--kubelet-extra-args "+quote(n.kubeletArgs()))
	return strings.Join(append(lines, strings.Join(command, " \\\n  ")), "\n") + "\n"
}

// quote makes any text one word of a POSIX shell.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
