package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const chartPath = "charts/karpenter-oci"

// SecretName is the Secret that holds the simulator's OCI config file and key.
const SecretName = "karpenter-oci-credentials" //nolint:gosec // It is a name.

func (l *Lab) helmArgs(c Config) ([]string, error) {
	chart := c.Chart
	if chart == "" {
		root, err := Root()
		if err != nil {
			return nil, err
		}
		chart = filepath.Join(root, chartPath)
	}
	// Helm would look for anything but a local path on the network.
	if _, err := os.Stat(chart); err != nil {
		return nil, fmt.Errorf("the chart must be a folder or a .tgz file: %w", err)
	}
	values := slices.Concat([]string{
		"settings.clusterID=" + ocisim.ClusterID, "settings.region=" + ocisim.Region, "settings.ociEndpoint=http://" + l.simAddr,
		"settings.streamID=" + ocisim.StreamID, "auth.mode=api-key", "auth.secretName=" + SecretName,
	}, c.Set,
		// The lab runs the Deployment's container itself. Its pods would be pending for ever.
		[]string{"replicas=0"})
	args := []string{"upgrade", "--install", Release, chart, "--namespace", Namespace, "--history-max=2", "--disable-openapi-validation"}
	for _, v := range values {
		args = append(args, "--set", v)
	}
	return args, nil
}

func (l *Lab) installChart(ctx context.Context) error {
	args, err := l.helmArgs(l.config)
	if err != nil || slices.Equal(args, l.installed) {
		return err
	}
	l.progress("Installing the chart")
	if _, err := l.Helm(ctx, args...); err != nil {
		return err
	}
	l.installed = args
	return nil
}

// Upgrade runs `helm upgrade` with further values, and restarts the controller if one runs.
// If Helm refuses, the release and the controller stay as they were.
func (l *Lab) Upgrade(ctx context.Context, set ...string) error {
	before := l.config.Set
	l.config.Set, l.installed = slices.Concat(before, set), nil
	if err := l.installChart(ctx); err != nil {
		l.config.Set = before
		return err
	}
	if l.Controller() == nil {
		return nil
	}
	_, err := l.RestartController(ctx)
	return err
}

// UpgradeTo runs `helm upgrade` with another chart and the lab's values, and restarts the controller from another
// binary. An empty path stands for the checkout's. If the binary is no program or Helm refuses, the lab stays as it was.
func (l *Lab) UpgradeTo(ctx context.Context, chart, controller string) (err error) {
	if controller == "" {
		// The checkout may have changed since this process last built it.
		if controller, err = buildController(); err != nil {
			return err
		}
	}
	if _, err := exec.LookPath(controller); err != nil {
		return fmt.Errorf("the controller must be an executable file: %w", err)
	}
	before := l.config.Chart
	l.config.Chart, l.installed = chart, nil
	if err := l.installChart(ctx); err != nil {
		l.config.Chart = before
		return err
	}
	l.config.Controller = controller
	if l.config.NoController && l.Controller() == nil {
		return nil
	}
	_, err = l.RestartController(ctx)
	return err
}

// Uninstall stops the controllers and runs `helm uninstall`. Upgrade installs the chart again.
func (l *Lab) Uninstall(ctx context.Context) error {
	l.StopControllers()
	_, err := l.Helm(ctx, "uninstall", Release, "--namespace", Namespace)
	return err
}

// Helm runs Helm against the lab and returns what it printed. The next Reset then installs the chart afresh.
func (l *Lab) Helm(ctx context.Context, args ...string) (string, error) {
	l.installed = nil
	home := l.private("helm")
	env := []string{"KUBECONFIG=" + l.Kubeconfig(), "HELM_CACHE_HOME=" + home, "HELM_CONFIG_HOME=" + home, "HELM_DATA_HOME=" + home, "KUBECACHEDIR=" + home}
	// These would send Helm to another cluster.
	for _, name := range []string{"HELM_KUBECONTEXT", "HELM_KUBEAPISERVER", "HELM_KUBETOKEN", "HELM_DRIVER"} {
		env = append(env, name+"=")
	}
	return run(ctx, "", env, l.tools["helm"], args...)
}

// Kubectl runs kubectl against the lab and returns what it printed.
func (l *Lab) Kubectl(ctx context.Context, args ...string) (string, error) {
	return run(ctx, "", []string{"KUBECONFIG=" + l.Kubeconfig(), "KUBECACHEDIR=" + l.private("kubectl")}, l.tools["kubectl"], args...)
}
