package cli_test

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli"
)

// Run the command from a program of your own. Here convert passes on an object that it has no need to change.
func ExampleRun() {
	input := strings.NewReader("apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n")
	status := cli.Run(context.Background(), []string{"convert", "-f", "-"}, input, os.Stdout, os.Stderr)
	fmt.Println(status)
	// Output:
	// apiVersion: v1
	// kind: Namespace
	// metadata: {name: shop}
	// 0
}
