package coreadapter

import (
	"errors"
	"testing"

	"k8s.io/utils/clock"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/operator/options"
)

func TestEveryMethodOfCoreHasAKind(t *testing.T) {
	ctx := options.ToContext(t.Context(), &options.Options{})
	for _, method := range append(disruption.NewMethods(ctx, clock.RealClock{}, nil, nil, nil, nil, nil, nil), &disruption.Repair{}) {
		if _, err := KindOf(method); err != nil {
			t.Error(err)
		}
	}
	if _, err := KindOf(struct{ disruption.Method }{}); !errors.Is(err, ErrChanged) {
		t.Errorf("an unknown method gives %v", err)
	}
}
