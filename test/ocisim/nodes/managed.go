package nodes

import (
	"errors"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// initScript is where a managed node's user data saves the script that OKE has put in its metadata.
const initScript = "/var/run/oke-init.sh"

// bootManaged is Boot for an instance of a managed node pool. OKE's script knows the cluster, so only the kubelet's
// flags come from the user.
func bootManaged(g ocisim.Guest, b ocisim.Behaviours) (*corev1.Node, error) {
	in := installation{system: newSystem(g)}
	if userData := g.Metadata["user_data"]; userData != "" {
		commands, problems := runUserData(userData)
		i := slices.IndexFunc(commands, func(c command) bool { return c.words[0] == "bash" && slices.Contains(c.words, initScript) })
		if i < 0 {
			return nil, errors.Join(errors.New("the user data never runs "+initScript), problems)
		}
		in.grown = slices.ContainsFunc(commands[:i], func(c command) bool { return path.Base(c.words[0]) == "oci-growfs" })
		words := commands[i].words
		if err := in.read(words[slices.Index(words, initScript)+1:], "--apiserver-endpoint", "--kubelet-ca-cert", false); err != nil {
			return nil, err
		}
	}
	in.kubeletArgs = g.Metadata["kubelet-extra-args"] + " " + in.kubeletArgs
	node, err := register(g, in, b)
	if err != nil {
		return nil, err
	}
	for _, label := range commaList(g.Metadata["oke-initial-node-labels"]) {
		key, value, _ := strings.Cut(label, "=")
		node.Labels[key] = value
	}
	delete(node.Labels, selfManagedKey)
	node.Labels["oci.oraclecloud.com/node.info.managed"] = "true"
	node.Annotations = map[string]string{"oci.oraclecloud.com/node-pool-id": g.NodePoolID}
	return node, nil
}
