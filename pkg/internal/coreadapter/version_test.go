package coreadapter

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestUntestedMinorVersionOfCoreIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		module  debug.Module
		refused bool
	}{
		"the one in go.mod":         {debug.Module{Version: coreInGoMod(t, "Version")}, false},
		"a later patch":             {debug.Module{Version: testedVersion + ".99"}, false},
		"a later minor version":     {debug.Module{Version: "v1.99.0"}, true},
		"replaced by a later one":   {debug.Module{Version: testedVersion + ".0", Replace: &debug.Module{Version: "v1.99.0"}}, true},
		"replaced by a local clone": {debug.Module{Version: testedVersion + ".0", Replace: &debug.Module{Path: "../karpenter", Version: "(devel)"}}, false},
	} {
		c.module.Path = coreModule
		err := CheckVersion(&debug.BuildInfo{Deps: []*debug.Module{{Path: "example.com/other", Version: "v2.0.0"}, &c.module}})
		if (err != nil) != c.refused || err != nil && !strings.Contains(err.Error(), "acceptUntestedKarpenter") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
