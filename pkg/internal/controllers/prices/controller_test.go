package prices_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	e4 = "VM.Standard.E4.Flex"
	a1 = "VM.Standard.A1.Flex"
)

func TestPricesFollowTheListAndSurviveItsFailures(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, a1)})
	f.PriceListURL = f.Sim.PriceListURL()
	refresher := f.NewPriceController()
	both := func() string {
		return fmt.Sprintf("%.4f %.4f", lo.Must(f.Types()[e4+"-1-4"].OfferingPrice("PHX-AD-1", "on-demand")), lo.Must(f.Types()[a1+"-1-4"].OfferingPrice("PHX-AD-1", "on-demand")))
	}
	expect.Equal(t, "built in", both(), "0.0310 0.0160")
	f.Sim.SetPrice("B93113", 0.05)
	f.Must(refresher.Refresh(t.Context()))
	expect.Equal(t, "refreshed, without A1's free tier", both(), "0.0560 0.0160")

	f.Time.Skip(24 * time.Hour)
	for body, words := range map[string]string{
		"<html>": "not in Oracle's format", `{"items":[]}`: "no USD price", string(bytes.Repeat([]byte(" "), 17<<20)): "larger than 16 MiB",
		`{"items":[{"partNumber":"B93113","currencyCodeLocalizations":[{"currencyCode":"USD","prices":[{"model":"PAY_AS_YOU_GO","value":0}]}]}]}`: "no USD price",
	} {
		f.Sim.SetPriceListBody([]byte(body))
		expect.Says(t, fmt.Sprint(refresher.Refresh(t.Context())), words)
	}
	f.Sim.SetPriceListBody(nil)
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Outage, Operation: ocisim.GetPriceList}))
	expect.Says(t, fmt.Sprint(refresher.Refresh(t.Context())), "503")
	expect.Equal(t, "after the failures", both(), "0.0560 0.0160")
}
