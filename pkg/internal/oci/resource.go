package oci

import (
	"fmt"

	"github.com/samber/lo"
)

// Resource is what a selector can match on.
type Resource struct {
	ID           string
	Name         string
	FreeformTags map[string]string
	DefinedTags  map[string]map[string]string
}

// Identity returns the resource itself, so that generic code can reach it in the types that embed it.
func (r Resource) Identity() Resource { return r }

func resourceFrom(id, name *string, freeform map[string]string, defined map[string]map[string]any) Resource {
	return Resource{
		ID: lo.FromPtr(id), Name: lo.FromPtr(name), FreeformTags: freeform,
		DefinedTags: lo.MapValues(defined, func(tags map[string]any, _ string) map[string]string {
			return lo.MapValues(tags, func(value any, _ string) string { return fmt.Sprint(value) })
		}),
	}
}
