// Command karpenter-oci checks and inspects an installation of the provider, and converts other providers' manifests.
package main

import (
	"context"
	"os"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli"
)

func main() {
	os.Exit(cli.Run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
