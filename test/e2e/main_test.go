// Package e2e tests the product as users run it: the real chart and controller on a real control plane, against the
// simulated cloud.
package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

var labs *lab.Pool

func TestMain(m *testing.M) {
	// A shell runs this program through links, in place of the command and of its kubectl plugin.
	switch filepath.Base(os.Args[0]) {
	case "karpenter-oci", "kubectl-karpenter_oci":
		os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	case "kubectl_complete-karpenter_oci":
		os.Exit(cli.Run(context.Background(), append([]string{"__complete"}, os.Args[1:]...), os.Stdin, os.Stdout, os.Stderr))
	}
	flag.Parse()
	var err error
	if labs, err = lab.NewPool(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	// A node registers with a NoExecute taint, which core lifts. If this controller hears of a pod's binding before it
	// hears of that, it deletes the pod: https://github.com/kubernetes/kubernetes/issues/119862. A real node then takes
	// seconds to become ready, but in the lab only milliseconds lie between the two.
	labs.DisabledControllers = []string{"taint-eviction-controller"}
	// The tests mostly wait, so the number of labs bounds them, and not the number of CPUs.
	if err := flag.Set("test.parallel", strconv.Itoa(labs.Size())); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	labs.Close()
	os.Exit(code)
}
