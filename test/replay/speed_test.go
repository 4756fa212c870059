package replay

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

func TestTheLabAndTheControllerRunAtTheScenariosSpeed(t *testing.T) {
	config, err := lo.Must(planFor(t, header)).Configure(lab.Config{Set: []string{"logLevel=debug,settings.timing.spotHold=10m"}})
	if err != nil || config.Boot != 16500*time.Millisecond || config.Start != 5500*time.Millisecond {
		t.Errorf("got a boot of %s, a start of %s and %v", config.Boot, config.Start, err)
	}
	for _, want := range []string{"PREEMPTION_NOTICE=12s", "REST_AFTER_MOVE=1m30s", "SPOT_HOLD=1m0s", "BATCH_MAX_DURATION=1s", "STREAM_POLL_INTERVAL=250ms"} {
		if !slices.Contains(config.Env, want) {
			t.Errorf("%s is not in %v", want, config.Env)
		}
	}
}

func TestTheManifestsRunAtTheScenariosSpeed(t *testing.T) {
	plan := lo.Must(planFor(t, header+"steps: [{at: 1m, do: job, name: build}]"))
	applied := string(lo.Must(json.Marshal(plan.atStart())))
	for _, want := range []string{
		`"consolidateAfter":"6s"`, `"drainBefore":"180s"`, `"ocilab/start-after":"6s"`, `"ocilab/stop-after":"1s"`,
		`"terminationGracePeriodSeconds":3}`, `"minReadySeconds":2,`,
	} {
		if !strings.Contains(applied, want) {
			t.Errorf("%s is not in %s", want, applied)
		}
	}
	if strings.Contains(applied, "build") {
		t.Error("a Job that a step runs is applied at the start")
	}
}
