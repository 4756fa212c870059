package catalog

import (
	"slices"
	"strings"
)

// ShapeOrder is a NodeClass's shapePreference.order, as the user wrote it.
type ShapeOrder []string

// Rank returns a shape's place in the order, from 0 for the best. All shapes that are not listed share the last place.
func (o ShapeOrder) Rank(shape string) int {
	if i := slices.IndexFunc(o, func(written string) bool { return NamesShape(written, shape) }); i >= 0 {
		return i
	}
	return len(o)
}

// Lists reports whether the shape is in the order.
func (o ShapeOrder) Lists(shape string) bool { return o.Rank(shape) < len(o) }

// NamesShape reports whether what a user wrote is the shape's name, apart from letter case and surrounding spaces.
func NamesShape(written, shape string) bool {
	return strings.EqualFold(strings.TrimSpace(written), shape)
}
