// Command distribution is a Karpenter distribution that makes core's operator itself, and adds the OCI provider with
// a company's own rules. The provider's chart deploys it like the stock controller.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	coreoperator "sigs.k8s.io/karpenter/pkg/operator"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/operator"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	// The chart passes its settings as environment variables.
	config := settings.Defaults()
	if err := config.ReadEnv(os.Getenv); err != nil {
		return err
	}

	ctx, core := coreoperator.NewOperator()
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()

	oci, err := operator.Attach(ctx, core, operator.Options{Settings: config, Hooks: companyHooks})
	if err != nil {
		return err
	}
	controllers, err := oci.Controllers(ctx, certifiedOnly{oci.CloudProvider})
	if err != nil {
		return err
	}
	core.WithControllers(ctx, controllers...).Start(ctx)
	return nil
}
