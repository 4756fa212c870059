package oci

import (
	"errors"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func failure[T any](_ T, err error) error { return err }

func TestListsAskForNoPageSizeThatOCIMayRefuse(t *testing.T) {
	sim := ocisim.Start(t, ocisim.Options{Behaviours: ocisim.Behaviours{MaxLimit: 1}})
	c, ctx := lo.Must(New(against(sim), time.Minute)), t.Context()
	const in = ocisim.CompartmentID
	if err := errors.Join(
		failure(c.Instances(ctx, in, "")), failure(c.Shapes(ctx, in, ocisim.ADName(1))), failure(c.Images(ctx, in)),
		failure(c.ImageFits(ctx, sim.Images()[0].ID)), failure(c.Subnets(ctx, in)), failure(c.SecurityGroups(ctx, in)),
		failure(c.Reservations(ctx, in)), failure(c.MaintenanceEvents(ctx, in)),
	); err != nil {
		t.Error(err)
	}
}
