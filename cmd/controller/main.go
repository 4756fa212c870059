// Command controller is Karpenter with the OCI provider.
package main

import (
	"fmt"
	"os"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/operator"
)

func main() {
	if err := operator.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "karpenter:", err)
		os.Exit(1)
	}
}
