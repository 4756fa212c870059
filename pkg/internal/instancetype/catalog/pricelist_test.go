package catalog

import (
	"bytes"
	"maps"
	"testing"
)

func FuzzPriceList(f *testing.F) {
	const list = `{"items":[{"partNumber":"b93297 ","currencyCodeLocalizations":[{"currencyCode":"USD","prices":[{"model":"PAY_AS_YOU_GO","value":0.02,"rangeMin":3000},{"model":"PAY_AS_YOU_GO","value":0}]}]}]}`
	for _, seed := range []string{list, "\ufeff" + list} {
		if p, err := BuiltInPrices().Updated(bytes.NewReader([]byte(seed))); err != nil || p.byPart["B93297"] != 0.02 {
			f.Fatalf("the last tier was not read: %v", err)
		}
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		before := BuiltInPrices()
		after, err := before.Updated(bytes.NewReader(data))
		if !maps.Equal(before.byPart, BuiltInPrices().byPart) {
			t.Error("the prices in use were changed")
		}
		if err != nil {
			return
		}
		for number := range before.byPart {
			if usd := after.byPart[number]; !(usd > 0 && usd <= maxUnitPrice) {
				t.Errorf("%s costs %v", number, usd)
			}
		}
	})
}
