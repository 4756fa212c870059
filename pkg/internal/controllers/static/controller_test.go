package static_test

import (
	"context"
	"errors"
	"testing"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/static"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const e4, e5 = "VM.Standard.E4.Flex", "VM.Standard.E5.Flex"

// spy stands in for both core's static controller and its drift method, and counts the calls that reach them.
type spy struct {
	*disruption.StaticDrift
	refills, replacements int
}

func (s *spy) Reconcile(context.Context, *karpv1.NodePool) (reconcile.Result, error) {
	s.refills++
	return reconcile.Result{}, nil
}

func (s *spy) ComputeCommands(_ context.Context, _ map[string]int, candidates ...*disruption.Candidate) ([]disruption.Command, error) {
	s.replacements += len(candidates)
	return nil, nil
}

func TestAStaticNodePoolMakesClaimsOnlyWhenALaunchCanWork(t *testing.T) {
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, e5)})
	f.Ready()
	onlyE4 := testbed.In(v1alpha1.LabelInstanceShape, e4)
	pool := testbed.NodePool(onlyE4)
	pool.Spec.Replicas = new(int64(1))
	pool.StatusConditions().SetTrue(karpv1.ConditionTypeValidationSucceeded)
	pool.StatusConditions().SetTrue(karpv1.ConditionTypeNodeClassReady)
	core := &spy{}
	c := &static.Controller{Core: core, Provider: f.Provider, Nodes: state.NewNodePoolState(), Recorder: f, Clock: f.Time}
	drift := lo.Must(c.HoldReplacements([]disruption.Method{core}))[0]
	tries := func(when string, want int) {
		t.Helper()
		*core = spy{}
		result := lo.Must(c.Reconcile(t.Context(), pool))
		lo.Must(drift.ComputeCommands(t.Context(), nil, &disruption.Candidate{NodePool: pool}))
		if core.refills != want || core.replacements != want || want == 0 && result.RequeueAfter <= 0 {
			t.Errorf("%s: %d refills and %d replacements, and the next look is in %v", when, core.refills, core.replacements, result.RequeueAfter)
		}
	}
	tries("at first", 1)

	static.NoteGoing(c, f.Claim("1"))
	tries("just after a failure that left no mark", 0)
	f.Time.Skip(static.RetryAfter)
	tries("a little later", 1)

	f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: e4}, 0))
	if f.Create(t.Context(), f.Claim("1", onlyE4)) == nil {
		t.Fatal("the claim was launched")
	}
	tries("while all is marked", 0)
	f.Time.Skip(2 * f.Timing.UnavailableTTL)
	tries("once the marks have ended", 1)
}

type unknownClass struct{ disruption.Method }

func (unknownClass) Class() string             { return "new" }
func (unknownClass) ConsolidationType() string { return "" }

func TestMethodOfAnUnknownClassIsRefused(t *testing.T) {
	if _, err := new(static.Controller).HoldReplacements([]disruption.Method{unknownClass{}}); !errors.Is(err, coreadapter.ErrChanged) {
		t.Errorf("got %v", err)
	}
}
