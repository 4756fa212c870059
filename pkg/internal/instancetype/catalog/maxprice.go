package catalog

import (
	"fmt"
	"regexp"
	"strconv"
)

// MaxPrice is the most that a node may cost an hour, in USD. Zero is no limit.
type MaxPrice float64

var decimal = regexp.MustCompile(`^[0-9]*\.?[0-9]+$`)

// ParseMaxPrice reads a NodeClass's maxHourlyPrice. The API server makes the same check, but not of a file.
func ParseMaxPrice(written string) (MaxPrice, error) {
	if written == "" {
		return 0, nil
	}
	usd, err := strconv.ParseFloat(written, 64)
	if err != nil || usd <= 0 || !decimal.MatchString(written) {
		return 0, fmt.Errorf(`maxHourlyPrice is %.40q: give a positive number of US dollars with no currency sign, such as "2.50"`, written)
	}
	return MaxPrice(usd), nil
}

// Allows reports whether a price is within the limit. Unit prices are rounded, so it compares to a millionth, as a node's
// price is shown. A limit that is copied from a node then allows that node.
func (limit MaxPrice) Allows(price float64) bool { return limit == 0 || price < float64(limit)+0.5e-6 }
