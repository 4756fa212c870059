package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/remote"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// overridable are the controller's settings that bear on what the commands find.
var overridable = []string{
	"cluster-id", "region", "compartment-id", "cluster-endpoint", "cluster-cni", "cluster-ip-families", "cluster-dns",
	"kubernetes-version", "stream-id", "price-list-url", "oci-endpoint",
}

// connection holds the flags that say which cluster and cloud to talk to.
type connection struct {
	kubeconfig, context string
	options             remote.Options
}

// clusterFlags is connectionFlags for a command that does not talk to OCI.
func clusterFlags(cmd *cobra.Command) *connection {
	c, flags := &connection{}, cmd.Flags()
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "the kubeconfig file (default $KUBECONFIG, then ~/.kube/config)")
	flags.StringVar(&c.context, "context", "", "the kubeconfig's context to use")
	flags.StringVarP(&c.options.Namespace, "namespace", "n", "", "the controller's namespace (default: search all)")
	return c
}

func connectionFlags(cmd *cobra.Command) *connection {
	c, flags := clusterFlags(cmd), cmd.Flags()
	credentials := &c.options.Credentials
	credentials.Region = os.Getenv("OCI_CLI_REGION")
	flags.StringVar(&credentials.ConfigFile, "config-file", cmp.Or(os.Getenv("OCI_CLI_CONFIG_FILE"), "~/.oci/config"), "your OCI configuration file [$OCI_CLI_CONFIG_FILE]")
	flags.StringVar(&credentials.Profile, "profile", cmp.Or(os.Getenv("OCI_CLI_PROFILE"), "DEFAULT"), "the profile in that file [$OCI_CLI_PROFILE]")
	flags.StringVar(&credentials.Auth, "auth", os.Getenv("OCI_CLI_AUTH"), "api_key, security_token, instance_principal or oke_workload_identity [$OCI_CLI_AUTH]")

	// Names such as REGION are too common in people's shells to be read from there.
	c.options.Overrides = map[string]string{"OCI_ENDPOINT": os.Getenv("OCI_ENDPOINT")}
	for _, setting := range new(settings.Settings).Declared() {
		if slices.Contains(overridable, setting.Flag) {
			flags.Func(setting.Flag, fmt.Sprintf("use this `value` in place of the installed %s", setting.ChartValue), func(value string) error {
				c.options.Overrides[setting.Env()] = strings.TrimSpace(value)
				return nil
			})
		}
	}
	return c
}

func (c *connection) clientConfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: c.context})
}

func (c *connection) find(ctx context.Context) (*remote.Installation, error) {
	config, err := c.clientConfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("there is no kubeconfig: give --kubeconfig, or set $%s", clientcmd.RecommendedConfigPathEnvVar)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.Timeout, config.WarningHandler = 30*time.Second, rest.NoWarnings{}
	return remote.Find(ctx, config, c.options)
}
