package wiring_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/awslabs/operatorpkg/controller"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/state/cost"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/static"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/disruptiontest"
)

func TestSwapLeavesOneCostTrackerAndEveryOtherController(t *testing.T) {
	l := disruptiontest.New(t)
	trackers := sets.New[uintptr]()
	for i, before := range l.Core {
		if wrapper, ok := l.All[i].(*static.Controller); ok && any(wrapper.Core) == any(before) {
			continue
		}
		after, holds := reflect.ValueOf(l.All[i]).Elem(), false
		for _, field := range after.Fields() {
			if field.Type() == reflect.TypeFor[*cost.ClusterCost]() {
				trackers.Insert(field.Pointer())
				holds = true
			}
		}
		if reflect.TypeOf(before) != reflect.TypeOf(l.All[i]) || !holds && before != l.All[i] {
			t.Errorf("%T was replaced by %T", before, l.All[i])
		}
	}
	if len(trackers) != 1 {
		t.Errorf("the controllers use %d cost trackers: swap every one that holds it", len(trackers))
	}
}

func TestStartFailsIfTheSwapDoesNotFit(t *testing.T) {
	l := disruptiontest.New(t)
	original := disruptiontest.Find[*disruption.Controller](l.Core)
	for _, core := range [][]controller.Controller{lo.Without(l.Core, controller.Controller(original)), append(slices.Clone(l.Core), original)} {
		if _, err := l.Deps.Controllers(l.Ctx, core); err == nil || !strings.Contains(err.Error(), "*disruption.Controller") {
			t.Errorf("got %v, want an error that names the controller", err)
		}
	}
}
