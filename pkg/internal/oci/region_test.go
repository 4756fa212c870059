package oci

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestAMisspeltRegionIsRefusedWithTheNearestName(t *testing.T) {
	s := against(ocisim.Start(t, ocisim.Options{}))
	for given, nearest := range map[string]string{
		"us-pheonix-1": "us-phoenix-1", "eu-frankfort-1": "eu-frankfurt-1", "US-Ashburn-3": "us-ashburn-1", "eu-london-1": "uk-london-1", "frz": "eu-frankfurt-1",
	} {
		s.Region = given
		if _, err := New(s, time.Minute); !strings.Contains(fmt.Sprint(err), "the nearest is "+nearest) {
			t.Errorf("%s: got %v, want %s", given, err, nearest)
		}
	}
	for _, s.Region = range []string{"", "phx", "IAD", "EU-Frankfurt-1", "us-gov-ashburn-1"} {
		if err := signsIn(t, s); err != nil {
			t.Errorf("%q: %v", s.Region, err)
		}
	}
}

// The SDK reads each source of regions once and remembers it, so each case runs in a process of its own.
func TestRegionsThatTheSDKIsToldAboutWork(t *testing.T) {
	if region := os.Getenv("TEST_REGION"); region != "" {
		s := settings.OCI{Region: region, Auth: "api-key", ConfigFile: os.Getenv("TEST_CONFIG"), Profile: "DEFAULT", QPS: 1, Burst: 1}
		// No call is made with this client.
		if host := lo.Must(New(s, time.Minute)).compute.Host; !strings.Contains(host, ".xx-private-1.") || !strings.HasSuffix(host, "example.test") {
			t.Errorf("the host is %s", host)
		}
		return
	}
	const metadata = `{"realmKey": "oc99", "realmDomainComponent": "example.test", "regionKey": "xpr", "regionIdentifier": "xx-private-1"}`
	// The SDK finds ~/.oci/regions-config.json through the user database, so the test uses its other file of regions.
	file := filepath.Join(t.TempDir(), "regions.json")
	lo.Must0(os.WriteFile(file, []byte(`{"regions": [`+metadata+`]}`), 0o600))
	config := "TEST_CONFIG=" + ocisim.Start(t, ocisim.Options{}).ConfigFile
	for _, env := range [][]string{
		{"TEST_REGION=xx-private-1", "OCI_REGION_METADATA=" + metadata},
		{"TEST_REGION=XPR", "OCI_REGION_METADATA=" + metadata},
		{"TEST_REGION=xx-private-1", "OCI_DEFAULT_REALM=example.test"},
		{"TEST_REGION=xx-private-1", "OCI_DEVELOPER_TOOL_CONFIGURATION_FILE_PATH=" + file},
	} {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(append(os.Environ(), config), env...)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%v: %v\n%s", env, err, out)
		}
	}
}
