package nodes

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const installScript = "/etc/oke/oke-install.sh"

// installation is what the user data tells OKE's installer.
type installation struct {
	endpoint, ca, dns, kubeletArgs string
	// grown reports whether the root file system was grown before the kubelet measured it.
	grown  bool
	system System
}

func install(g ocisim.Guest, b ocisim.Behaviours) (installation, error) {
	commands, problems := runUserData(g.Metadata["user_data"])
	in := installation{grown: g.Image.Ubuntu(), system: newSystem(g)}
	files := map[string]string{}
	failsOnce := b.FirstJoinFails
	for i, c := range commands {
		if err := in.system.apply(c); err != nil {
			return in, err
		}
		if c.outputFile != "" {
			files[c.outputFile] = c.output()
		}
		words := c.words
		if program := path.Base(words[0]); (program == "bash" || program == "sh") && len(words) > 1 {
			words = words[1:]
		}
		program := path.Base(words[0])
		oracleLinux := words[0] == installScript && !g.Image.Ubuntu()
		ubuntu := program == "oke" && len(words) > 1 && words[1] == "bootstrap" && g.Image.Ubuntu()
		if oracleLinux || ubuntu {
			in.system.AfterJoin = scriptsRunBy(commands[i+1:], files)
		}
		switch {
		case program == "oci-growfs" && slices.Contains(words, "-y"):
			in.grown = true
		case (oracleLinux || ubuntu) && failsOnce && !c.repeated:
			failsOnce = false
		case oracleLinux:
			in.endpoint, in.ca, in.dns, in.kubeletArgs = c.env["APISERVER_ENDPOINT"], c.env["KUBELET_CA_CERT"], c.env["CLUSTER_DNS"], c.env["KUBELET_EXTRA_ARGS"]
			err := in.read(words[1:], "--apiserver-endpoint", "--kubelet-ca-cert", false)
			return in, err
		case ubuntu:
			err := in.read(words[2:], "--apiserver-host", "--ca", true)
			if err == nil && b.UbuntuNeedsFiles {
				err = in.checkFiles(files)
			}
			return in, err
		}
	}
	if failsOnce != b.FirstJoinFails {
		return in, errors.New("the installer failed, and the user data does not run it again")
	}
	installer := installScript
	if g.Image.Ubuntu() {
		installer = "oke bootstrap"
	}
	return in, errors.Join(fmt.Errorf("the user data never runs %s", installer), problems)
}

func (in *installation) read(args []string, endpointFlag, caFlag string, takesEquals bool) error {
	flags := map[string]*string{endpointFlag: &in.endpoint, caFlag: &in.ca, "--cluster-dns": &in.dns, "--kubelet-extra-args": &in.kubeletArgs}
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(args[i], "=")
		switch {
		case flags[name] == nil:
			return fmt.Errorf("the installer does not know its argument %d", i+1)
		case joined && !takesEquals:
			return fmt.Errorf("the installer wants a space after %s, not =", name)
		case !joined && i+1 == len(args):
			return fmt.Errorf("the installer's %s has no value", name)
		case !joined:
			i++
			value = args[i]
		}
		*flags[name] = value
	}
	if strings.Contains(in.endpoint+in.ca+in.dns+in.kubeletArgs, unknown) {
		return errors.New("the installer's arguments hold a command substitution, which the simulator does not run")
	}
	return nil
}

// checkFiles compares the files of Oracle's instructions for Ubuntu with the flags. It trusts a file whose content
// only running the script would reveal.
func (in installation) checkFiles(files map[string]string) error {
	ca, _ := base64.StdEncoding.DecodeString(in.ca) // reaches reports a CA that cannot be decoded.
	for _, file := range []struct{ path, want string }{{"/etc/oke/oke-apiserver", in.endpoint}, {"/etc/kubernetes/ca.crt", string(ca)}} {
		if got := files[file.path]; got != unknown && strings.TrimSpace(got) != strings.TrimSpace(file.want) {
			return fmt.Errorf("%s is missing when oke bootstrap runs, or differs from its flag", file.path)
		}
	}
	return nil
}

// reaches reports why the kubelet could not connect to the cluster.
func (in installation) reaches(cluster ocisim.Cluster) error {
	ca, err := base64.StdEncoding.DecodeString(in.ca)
	switch {
	case in.endpoint != cluster.Endpoint:
		return fmt.Errorf("the API server endpoint is %q, and must be the bare private IP %s", in.endpoint, cluster.Endpoint)
	case err != nil || !bytes.Contains(ca, bytes.TrimSpace(cluster.CA)):
		return errors.New("the CA certificate is not the base64 of the cluster's PEM")
	case in.dns != "" && !slices.Contains(strings.Split(in.dns, ","), cluster.DNS):
		return fmt.Errorf("the cluster DNS address is %q, and must be %s", in.dns, cluster.DNS)
	}
	return nil
}
