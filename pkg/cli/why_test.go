package cli

import (
	"strings"
	"testing"
)

func TestWhyTakesKubectlsNamesAndSaysWhatIsWrongWithOthers(t *testing.T) {
	for args, want := range map[string]subject{
		"pod/web-1": {podKind, "web-1"}, "po web-1": {podKind, "web-1"}, "Node/10.0.10.7": {nodeKind, "10.0.10.7"},
		"nodeclaim.karpenter.sh/default-x7k2p": {nodeKind, "default-x7k2p"},
	} {
		if got, err := parseSubject(strings.Fields(args)); got != want || err != nil {
			t.Errorf("%s gave %v and %v", args, got, err)
		}
	}
	for args, want := range map[string]string{
		"why":                  "name a pod or a node",
		"why web-1":            "neither pod/NAME nor node/NAME",
		"why pod/":             "neither pod/NAME nor node/NAME",
		"why deployment/web":   "name one of its pods",
		"why pod/shop/web-1":   "namespace with -n",
		"why pod/a pod/b":      "give one pod or node",
		"why pod/a -n shop/..": "not the name of a namespace",
		"why pod/a -o yaml":    "use table or json",
	} {
		var stdout, stderr strings.Builder
		if status := Run(t.Context(), strings.Fields(args), nil, &stdout, &stderr); status != 1 || stdout.Len() > 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: want status 1 and %q, got %d, %q and %q", args, want, status, stdout.String(), stderr.String())
		}
	}
}
