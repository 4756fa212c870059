package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxPriceListSize is some thirty times the size of Oracle's list.
	maxPriceListSize = 16 << 20
	// Shapes without a price are given a very high one so that they rank last. maxUnitPrice keeps every listed price
	// below that.
	maxUnitPrice = 100
)

type priceList struct {
	Items []priceItem `json:"items"`
}

type priceItem struct {
	PartNumber    string `json:"partNumber"`
	Localizations []struct {
		Currency string `json:"currencyCode"`
		Prices   []struct {
			Model    string  `json:"model"`
			Value    float64 `json:"value"`
			RangeMin float64 `json:"rangeMin"`
		} `json:"prices"`
	} `json:"currencyCodeLocalizations"`
}

// Updated reads a list in Oracle's format, and returns p with the prices that the list gives. A part that it
// lacks, or gives no usable price for, keeps its price.
func (p *Prices) Updated(r io.Reader) (*Prices, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxPriceListSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading the price list: %w", err)
	}
	if len(data) > maxPriceListSize {
		return nil, errors.New("the price list is larger than 16 MiB: check its URL")
	}
	var list priceList
	if err := json.Unmarshal(data, &list); err != nil {
		return nil, fmt.Errorf("the price list is not in Oracle's format: %w", err)
	}
	updated, found := &Prices{byPart: maps.Clone(p.byPart), adjust: p.adjust}, false
	for _, item := range list.Items {
		number := strings.ToUpper(strings.TrimSpace(item.PartNumber))
		if usd := item.lastTier(); p.byPart[number] != 0 && usd > 1e-6 && usd <= maxUnitPrice {
			updated.byPart[number], found = usd, true
		}
	}
	if !found {
		return nil, errors.New("the price list has no USD price for any compute part: check that its URL asks for currencyCode=USD")
	}
	return updated, nil
}

// lastTier skips free tiers, such as A1's, which would make a shape look free at any size.
func (item priceItem) lastTier() float64 {
	usd, from := 0.0, -1.0
	for _, l := range item.Localizations {
		for _, price := range l.Prices {
			if strings.EqualFold(l.Currency, "USD") && strings.EqualFold(price.Model, "PAY_AS_YOU_GO") && price.RangeMin >= from {
				usd, from = price.Value, price.RangeMin
			}
		}
	}
	return usd
}
