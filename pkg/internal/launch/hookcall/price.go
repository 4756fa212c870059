package hookcall

import (
	"fmt"
	"math"
	"time"

	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// Price makes the Price hook safe to call. It returns nil if there is none.
func Price(hook func(hooks.Offering) (float64, error)) catalog.Adjustment {
	if hook == nil {
		return nil
	}
	// A catalog has thousands of prices, and a hook that fails for one tends to fail for all.
	complain := &rate.Sometimes{Interval: time.Minute}
	return func(m catalog.Machine, capacityType string, list float64) float64 {
		var price float64
		err := Run("Price", func() (err error) {
			if price, err = hook(Offering(m, capacityType, "", list)); err == nil && (price <= 0 || math.IsNaN(price) || math.IsInf(price, 0)) {
				err = fmt.Errorf("%v is not a price above zero", price)
			}
			return err
		})
		if err != nil {
			complain.Do(func() {
				log.Log.Error(err, "using the list price", "instance-type", m.Name(), "capacity-type", capacityType)
			})
			return list
		}
		return price
	}
}
