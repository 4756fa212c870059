package operator

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// readSettings parses the whole command line ahead of core, which answers a mistake with a panic.
func readSettings(args []string) (settings.Settings, error) {
	config := settings.Defaults()
	envErr := config.ReadEnv(os.Getenv)
	flags := &options.FlagSet{FlagSet: flag.NewFlagSet("karpenter", flag.ContinueOnError)}
	config.AddFlags(flags.FlagSet)
	for _, injectable := range options.Injectables {
		injectable.AddFlags(flags)
	}
	flags.SetOutput(io.Discard)
	flags.Usage = func() {}
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		flags.SetOutput(os.Stdout)
		flags.PrintDefaults()
		os.Exit(0)
	case err != nil:
		return config, fmt.Errorf("%w (see --help)", err)
	}
	for _, injectable := range options.Injectables {
		if err := injectable.Parse(flags, args...); err != nil {
			return config, err
		}
	}
	options.Injectables = append(options.Injectables, injectedSettings{})
	return config, errors.Join(envErr, config.Validate())
}

// injectedSettings takes part each time that core parses the command line, which it does again for each controller.
type injectedSettings struct{}

// AddFlags only keeps core from refusing the provider's flags.
func (injectedSettings) AddFlags(flags *options.FlagSet) {
	new(settings.Settings).AddFlags(flags.FlagSet)
}

func (injectedSettings) Parse(*options.FlagSet, ...string) error { return nil }

func (injectedSettings) ToContext(ctx context.Context) context.Context { return ctx }
