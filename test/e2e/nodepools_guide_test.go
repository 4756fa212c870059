package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// standInForOCI prints each command of the OCI CLI, for the test to carry out on the simulator.
const standInForOCI = "oci() { echo \"oci $*\"; }\n"

// shell runs commands as a user would, in a folder of its own. On its PATH are that folder, kubectl and
// karpenter-oci, which is the test binary. Variables that the commands set last from one call to the next.
type shell struct {
	*scenario
	dir string
}

func (s *scenario) newShell(variables ...string) shell {
	sh := shell{s, s.t.TempDir()}
	s.must(os.Symlink(lo.Must(os.Executable()), filepath.Join(sh.dir, "karpenter-oci")))
	s.must(os.WriteFile(filepath.Join(sh.dir, "variables"), []byte(strings.Join(variables, "\n")), 0o600))
	return sh
}

// run returns what the commands print. The first that fails ends the test.
func (sh shell) run(commands string) string {
	sh.t.Helper()
	const saveWritable = "\nexport -p | grep -v '^declare -[a-z]*r' >variables"
	cmd := exec.CommandContext(sh.ctx, "timeout", fmt.Sprint(patience.Seconds()), "bash", "-eac", standInForOCI+"source ./variables\n"+commands+saveWritable)
	// Nothing comes from the environment, which may name a real tenancy.
	cmd.Dir, cmd.Env = sh.dir, []string{
		"PATH=" + strings.Join([]string{sh.dir, filepath.Join(sh.Dir, "bin"), os.Getenv("PATH")}, string(os.PathListSeparator)), "HOME=" + sh.dir,
		"KUBECONFIG=" + sh.Kubeconfig(), "OCI_CLI_CONFIG_FILE=" + sh.Sim.ConfigFile, "OCI_CLI_AUTH=api_key", "OCI_ENDPOINT=" + sh.Sim.URL,
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		sh.t.Fatalf("%s\n%s\n%v", commands, out, err)
	}
	return string(out)
}

// installPlugin follows the manual.
func (sh shell) installPlugin() {
	sh.t.Helper()
	_, section, _ := strings.Cut(string(lo.Must(os.ReadFile(filepath.Join(checkout, "docs", "cli.md")))), "## As a kubectl plugin")
	sh.run(codeBlock.FindStringSubmatch(section)[2])
}

func TestGuideMovesAPoolOverAndBackWhileItsDeploymentsServe(t *testing.T) {
	s := start(t, lab.Config{})
	image := s.okeImage()
	addPool := func(name string, size int) string {
		id := s.Sim.AddNodePool(ocisim.NodePool{
			Name: name, Shape: e5, OCPUs: 2, MemoryGB: 24, ImageID: image, Labels: map[string]string{"name": name},
			Placements: []ocisim.Placement{{AD: 1, SubnetID: ocisim.WorkersSubnetID}, {AD: 2, SubnetID: ocisim.WorkersSubnetID}},
		})
		s.must(s.Sim.ResizeNodePool(id, size))
		return id
	}
	web, system := addPool("web", 2), addPool("system", 1)
	s.awaitManagedNodes(web, 2)
	bystander := s.awaitManagedNodes(system, 1)[0]

	// The guide restarts shop, which has one replica and no budget. It leaves api to the drain.
	onWeb := ordinary{annotations: "ocilab/start-after: 1s", spec: "nodeSelector: {name: web}"}
	shop, api := onWeb, onWeb
	shop.name, shop.replicas, api.name, api.replicas = "shop", 1, "api", 2
	s.serveOrdinary(shop, api)
	s.budget("api", "maxUnavailable: 1")
	fewest := s.recordEndpoints(shop, api)

	sh := s.newShell("POOL=" + web)
	resize := regexp.MustCompile(`(?m)^oci ce node-pool update --node-pool-id (\S+) --size (\d+) `)
	follow := func(section string) {
		for _, block := range codeBlock.FindAllStringSubmatch(section, -1) {
			if call := resize.FindStringSubmatch(sh.run(block[2])); call != nil {
				size := lo.Must(strconv.Atoi(call[2]))
				s.must(s.Sim.ResizeNodePool(call[1], size))
				s.awaitManagedNodes(call[1], size)
			}
		}
	}
	poolsOfPods := func() []string {
		return lo.Uniq(lo.Map(append(s.awaitPods("shop", 1), s.awaitPods("api", 2)...), func(node corev1.Node, _ int) string {
			return lo.Must(s.Sim.Instance(node.Spec.ProviderID)).NodePoolID
		}))
	}
	over, back, _ := strings.Cut(string(lo.Must(os.ReadFile(filepath.Join(checkout, "docs", "node-pools.md")))), "## Go back")

	follow(over)
	s.awaitManagedNodes(web, 0)
	s.check(fmt.Sprint(poolsOfPods()) == "[]" && len(s.claims()) > 0, "after the move, pods are in the managed pools %q", poolsOfPods())
	follow(back)
	s.check(fmt.Sprint(poolsOfPods()) == "["+web+"]" && len(s.claims()) == 0, "after going back, pods are in %q, and %d claims are left", poolsOfPods(), len(s.claims()))

	s.check(fewest("shop") == 1 && fewest("api") >= 1, "shop fell to %d endpoints, and api to %d", fewest("shop"), fewest("api"))
	after := s.awaitManagedNodes(system, 1)[0]
	s.check(after.UID == bystander.UID && !after.Spec.Unschedulable && len(after.Spec.Taints) == 0, "the other pool's node is now %+v", after)
}
