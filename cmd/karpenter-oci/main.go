// Command karpenter-oci checks and inspects an installation of the provider, and converts other providers' manifests.
package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli"
)

func main() {
	os.Exit(cli.Run(context.Background(), arguments(os.Args), os.Stdin, os.Stdout, os.Stderr))
}

// arguments returns those that follow the program's name. kubectl completes the arguments of a plugin by running a
// program named kubectl_complete-PLUGIN, which may be a link to this one.
func arguments(all []string) []string {
	if strings.HasPrefix(filepath.Base(all[0]), "kubectl_complete-") {
		return append([]string{cobra.ShellCompRequestCmd}, all[1:]...)
	}
	return all[1:]
}
