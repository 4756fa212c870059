package resolve

import (
	"fmt"
	"strings"
	"testing"
)

var imageNames = map[string]string{
	"Oracle-Linux-8.10-2025.02.28-0-OKE-1.31.1-760":              "OracleLinux {amd64 } 1.31.1",
	"Oracle-Linux-8.10-aarch64-2025.02.28-0-OKE-1.31.10-760":     "OracleLinux {arm64 } 1.31.10",
	"Oracle-Linux-8.10-Gen2-GPU-2025.02.28-0-OKE-1.31.1-760":     "OracleLinux {amd64 nvidia} 1.31.1",
	"Oracle-Linux-8.10-Gen2-AMD-GPU-2025.02.28-0-OKE-1.31.1-760": "OracleLinux {amd64 amd} 1.31.1",
	"ubuntu-arm64-minimal-24.04-noble-v20250604.1-OKE-1.32.1":    "Ubuntu {arm64 } 1.32.1",
	"Oracle-Linux-8.10-2025.02.28-0":                             "",
	"Oracle-Linux-8.10-Gen9-Quantum-2025.02.28-0-OKE-1.31.1-760": "",
	"copy of Oracle-Linux-8.10-2025.02.28-0-OKE-1.31.1-760":      "",
}

func TestImageNamesGiveFamilyVariantAndVersion(t *testing.T) {
	for name, want := range imageNames {
		got := ""
		if n, ok := parseImageName(name); ok {
			got = fmt.Sprint(n.family, " ", n.variant, " ", n.kubernetes)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func FuzzParseImageName(f *testing.F) {
	for name := range imageNames {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		n, ok := parseImageName(name)
		if ok && (n.family == "" || n.variant.arch == "" || !strings.Contains(name, "-OKE-") || newestFirst(n, n) != 0) {
			t.Errorf("%q gives %+v", name, n)
		}
	})
}
