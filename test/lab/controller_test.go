package lab_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const fakeControllerVariable = "OCILAB_TEST_CONTROLLER"

// fakeController makes the test binary a controller that prints what it was given.
func fakeController() {
	config, _ := os.ReadFile(os.Getenv("OCI_CONFIG_FILE"))
	fmt.Printf("%s\n%s\n", strings.Join(os.Environ(), "\n"), config)
	if os.Getenv("LOG_LEVEL") == "error" {
		fmt.Println("cannot start: bad settings")
		os.Exit(3)
	}
	panic(http.ListenAndServe("127.0.0.1:"+os.Getenv("HEALTH_PROBE_PORT"), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))) //nolint:gosec // A test's own server.
}

func TestControllerGetsTheDeploymentsEnvironmentAndItsExitIsReported(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	l := acquire(t, lab.Config{Controller: self, Env: []string{fakeControllerVariable + "=1", "DISABLE_LEADER_ELECTION=true"}})
	first, err := l.StartController(t.Context())
	must(t, err)
	for _, want := range []string{"CLUSTER_ID=" + ocisim.ClusterID, "OCI_ENDPOINT=" + l.Sim.URL, "MEMORY_LIMIT=1073741824", "key_file=key.pem"} {
		if !strings.Contains(first.Log(), want+"\n") {
			t.Errorf("the controller did not get %s", want)
		}
	}
	if err := l.Upgrade(t.Context(), "noSuchValue=1"); err == nil || !first.Running() {
		t.Errorf("an upgrade with an unknown value gave %v, and the controller runs: %t", err, first.Running())
	}
	exit, exited := errors.AsType[*lab.ExitError](l.Upgrade(t.Context(), "logLevel=error"))
	if !exited || exit.Code != 3 || !strings.Contains(exit.Output, "bad settings") || first.Running() {
		t.Errorf("exit = %v, want status 3 and the message", exit)
	}
	must(t, l.Uninstall(t.Context()))
	if _, err := l.StartController(t.Context()); err == nil || !strings.Contains(err.Error(), "Deployment") {
		t.Errorf("starting without a chart gave %v", err)
	}
}

func TestMetricsAreSummedByNameAndLabel(t *testing.T) {
	m := lab.Metrics("# HELP calls x\ncalls{op=\"a\",code=\"200\"} 2\ncalls{op=\"b b\",code=\"200\"} 3\ncalls{top=\"a\"} 7\ncalls_total 100\n")
	if all, a, ok := m.Sum("calls"), m.Sum("calls", `op="a"`), m.Sum("calls", `code="200"`); all != 12 || a != 2 || ok != 5 {
		t.Errorf("sums = %v, %v, %v, want 12, 2, 5", all, a, ok)
	}
}

func TestARestartedControllerLeadsAndAReplicaStandsBy(t *testing.T) {
	l := acquire(t, lab.Config{})
	first, err := l.StartController(t.Context())
	must(t, err)
	second, err := l.RestartController(t.Context())
	must(t, err)
	standby, err := l.StartReplica(t.Context())
	must(t, err)
	eventually(t, "the restarted controller leading", func() bool { return second.Leads(t.Context()) })
	if first.Running() || standby.Leads(t.Context()) || l.Sim.State().Calls[ocisim.GetCluster] == 0 {
		t.Errorf("the first runs: %t; the standby leads: %t; calls: %v", first.Running(), standby.Leads(t.Context()), l.Sim.State().Calls)
	}
	must(t, second.Terminate(t.Context()))
	eventually(t, "the standby leading", func() bool { return standby.Leads(t.Context()) })
}
