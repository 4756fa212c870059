package settings

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
)

func read(env map[string]string, args ...string) (Settings, error) {
	env = lo.Assign(map[string]string{"CLUSTER_ID": "ocid1.cluster.oc1.phx.a", "REGION": "us-phoenix-1", "OCI_AUTH": "api-key"}, env)
	s, flags := Defaults(), flag.NewFlagSet("", flag.ContinueOnError)
	s.AddFlags(flags)
	err := errors.Join(s.ReadEnv(func(name string) string { return env[name] }), flags.Parse(args))
	return s, errors.Join(err, s.Validate())
}

func TestFlagsBeatTheEnvironmentAndUntidyValuesWork(t *testing.T) {
	s, err := read(map[string]string{"OCI_AUTH": " Instance_Principal\n", "SPOT_HOLD": "1m", "LIST_LAG": "5S ", "OCI_QPS": ""}, "--spot-hold=2m")
	if err != nil || s.OCI.Auth != "instance-principal" || s.Timing.SpotHold != 2*time.Minute || s.Timing.ListLag != 5*time.Second || s.OCI.QPS != 0 {
		t.Errorf("got %+v and %v", s, err)
	}
}

func TestBadSettingsNameTheValueAndTheFix(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"CLUSTER_ID", "", "settings.clusterID (--cluster-id, $CLUSTER_ID) is not set"},
		{"CLUSTER_ID", "ocid1.compartment.oc1..a", "give the cluster's OCID"},
		{"CLUSTER_ID", "own", "settings.clusterEndpoint"},
		{"REGION", "Phoenix, AZ", "such as us-phoenix-1"},
		{"OCI_AUTH", "auto", "use one of workload-identity"},
		{"OCI_QPS", "0", "at least 1"},
		{"LAUNCH_TIMEOUT", "-1s", "positive duration"},
		{"UNAVAILABLE_TTL", "1h", "at least unavailableTTL"},
		{"CLUSTER_ENDPOINT", "10.0.0.2; reboot", "host or host:port"},
		{"CLUSTER_ENDPOINT", "http://10.0.0.2", "host or host:port"},
		{"CLUSTER_ENDPOINT", "10.0.0.2:64430000", "host or host:port"},
		{"CLUSTER_CA_BUNDLE", "hunter2", "PEM certificate"},
		{"KUBERNETES_VERSION", "1.34", "full version"},
		{"STREAM_ID", "events", "ocid1.stream"},
		{"PRICE_LIST_URL", "mirror.example/prices?token=hunter2", "http or https URL"},
	} {
		_, err := read(map[string]string{c.name: c.value})
		if got := fmt.Sprint(err); !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s=%s: want %q, got %q", c.name, c.value, c.want, got)
		}
	}
}
