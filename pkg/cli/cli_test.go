package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/remote"
)

func TestMistakesExitWithOneAndPrintOnlyTheFix(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "empty")
	lo.Must0(os.WriteFile(empty, nil, 0o600))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	const halfGood = "apiVersion: v1\nkind: Pod\n---\nkind: [\n"
	for args, want := range map[string]string{
		"convert":                             "-f FILE",
		"convert -f - -f -":                   "one input",
		"convert -f -":                        "standard input: line 4",
		"convert -f " + empty:                 "is empty",
		"convert -f absent.yaml":              "absent.yaml",
		"convert -f - --nodepool-suffix _NEW": "lower-case",
		"doctor -o yaml":                      "use table or json",
		"doctor -f -":                         "standard input: line 4",
		"doctor --kubeconfig " + empty:        "there is no kubeconfig",
		"offerings --kubeconfig " + empty + " --context other": `"other"`,
		"import -f -":     "standard input: line 4",
		"import -o table": "use yaml or json",
		"import db -f ../../examples/migrate/node-pool.json": `choose among ["web"]`,
		"docter":       "doctor",
		"fleet -o csv": "use table, json or opencost",
	} {
		var stdout, stderr strings.Builder
		status := Run(t.Context(), strings.Fields(args), strings.NewReader(halfGood), &stdout, &stderr)
		if status != 1 || stdout.Len() > 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: want status 1 and %q, got %d, %q and %q", args, want, status, stdout.String(), stderr.String())
		}
	}
}

func TestPlanExitsWithTwoAfterAnyMistakeSinceOneMeansDifferences(t *testing.T) {
	for args, want := range map[string]string{
		"plan":                 "with -f FILE",
		"plan pools.yaml":      "pools.yaml",
		"plan --dry-run":       "unknown flag",
		"plan -f missing.yaml": "missing.yaml",
		"plan -f -":            "no NodePool and no OCINodeClass",
		"plan -f ../../examples/resilient-spot.yaml --kubeconfig " + os.DevNull: "there is no kubeconfig",
	} {
		var stdout, stderr strings.Builder
		stdin := strings.NewReader("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n")
		if status := Run(t.Context(), strings.Fields(args), stdin, &stdout, &stderr); status != 2 || stdout.Len() > 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s gave %d, %q and %q", args, status, stdout.String(), stderr.String())
		}
	}
}

func TestCredentialsComeFromTheOCICLIsVariablesUnlessAFlagIsGiven(t *testing.T) {
	for name, value := range map[string]string{"CONFIG_FILE": "file", "PROFILE": "env", "AUTH": "security_token", "REGION": "iad"} {
		t.Setenv("OCI_CLI_"+name, value)
	}
	cmd := &cobra.Command{}
	c := connectionFlags(cmd)
	lo.Must0(cmd.ParseFlags([]string{"--profile", "flag"}))
	if want := (remote.Credentials{ConfigFile: "file", Profile: "flag", Auth: "security_token", Region: "iad"}); c.options.Credentials != want {
		t.Errorf("got %+v", c.options.Credentials)
	}
}

func TestShellsCompleteCommandsAndFormats(t *testing.T) {
	for args, want := range map[string]string{
		"completion bash": "__start_karpenter-oci", "__complete off": "offerings", "__complete doctor -o j": "json",
		"__complete import -f ../../examples/migrate/node-pool.json w": "web\n", "__complete plan -o j": "json",
	} {
		var stdout, stderr strings.Builder
		if status := Run(t.Context(), strings.Fields(args), nil, &stdout, &stderr); status != 0 || !strings.Contains(stdout.String(), want) {
			t.Errorf("%s gave %d and %q", args, status, stderr.String())
		}
	}
}
