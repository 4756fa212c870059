package main

import (
	"strings"
	"testing"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli"
)

func TestLinksNamedForKubectlRunAndCompleteTheCommand(t *testing.T) {
	for command, want := range map[string]string{
		"/bin/kubectl-karpenter_oci why --help":     "why (pod/NAME | node/NAME)",
		"/bin/kubectl_complete-karpenter_oci why p": "pod/\n",
	} {
		var stdout, stderr strings.Builder
		if status := cli.Run(t.Context(), arguments(strings.Fields(command)), nil, &stdout, &stderr); status != 0 || !strings.Contains(stdout.String(), want) {
			t.Errorf("%s gave %d, %q and %q", command, status, stdout.String(), stderr.String())
		}
	}
}
