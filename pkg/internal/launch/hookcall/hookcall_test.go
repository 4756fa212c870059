package hookcall_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/hookcall"
)

func TestAHooksErrorOrPanicIsAFailureOfTheHookAndNothingElse(t *testing.T) {
	own := errors.New("no budget")
	for name, call := range map[string]func() error{"error": func() error { return own }, "panic": func() error { panic(own) }} {
		if err := hookcall.Run("Rank", call); !errors.Is(err, hookcall.ErrFailed) || errors.Is(err, own) || !strings.Contains(err.Error(), own.Error()) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAPriceThatCannotBeRightGivesWayToTheListPrice(t *testing.T) {
	const list = 2
	machine := catalog.Machine{Shape: &catalog.Shape{}}
	for answer, want := range map[float64]float64{1.5: 1.5, 0: list, -1: list, math.NaN(): list, math.Inf(1): list} {
		adjust := hookcall.Price(func(hooks.Offering) (float64, error) { return answer, nil })
		if got := adjust(machine, karpv1.CapacityTypeSpot, list); got != want {
			t.Errorf("the hook says %v, and the price is %v, want %v", answer, got, want)
		}
	}
}
