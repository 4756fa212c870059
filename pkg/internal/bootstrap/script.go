package bootstrap

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"strings"
	"text/template"

	"github.com/samber/lo"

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
		// A node with a small disk is of more use than no node.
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

// templateData is what the user data of the Custom family can refer to. Its names are a promise to users.
type templateData struct {
	APIServerHost, APIServerURL string
	CABundle                    string
	ClusterDNS                  string
	KubernetesVersion           string
	InstanceType                string
	KubeletArgs                 string
	Labels, Taints              string
	MaxPods                     int
}

// maxRenderedBytes is far beyond what could be compressed to fit.
const maxRenderedBytes = 1 << 20

var errTooLong = errors.New("userData expands to more than 1 MiB: shorten it")

func (n Node) render(text string) ([]byte, error) {
	t, err := template.New("userData").Funcs(template.FuncMap{"quote": quote}).Parse(strings.TrimLeft(text, " \t\n"))
	if err != nil {
		return nil, fmt.Errorf(`with image.family Custom, userData is a Go template (write a literal {{ as {{"{{"}}): mend it near %s`, place(err))
	}
	c := n.Class.Cluster
	var out boundedBuffer
	err = t.Execute(&out, templateData{
		APIServerHost: c.Endpoint.Host, APIServerURL: "https://" + net.JoinHostPort(c.Endpoint.Host, c.Endpoint.Port),
		CABundle: n.ca(), ClusterDNS: lo.FirstOrEmpty(n.dns()), KubernetesVersion: "v" + c.Version.String(),
		InstanceType: n.Machine.Name(), KubeletArgs: n.kubeletArgs(), Labels: n.labels(), Taints: n.taints(),
		MaxPods: n.Class.Node.MaxPods(n.Machine),
	})
	if errors.Is(err, errTooLong) {
		return nil, errTooLong
	}
	if err != nil {
		return nil, fmt.Errorf("userData may use .APIServerHost, .APIServerURL, .CABundle, .ClusterDNS, .KubernetesVersion, .InstanceType, .KubeletArgs, .Labels, .Taints and .MaxPods: mend it near %s", place(err))
	}
	return out.buffer.Bytes(), nil
}

type boundedBuffer struct{ buffer bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.buffer.Len()+len(p) > maxRenderedBytes {
		return 0, errTooLong
	}
	return b.buffer.Write(p)
}
