package resolve

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// finder evaluates selector terms for one kind of resource.
type finder[R identified] struct {
	// field and kind are for messages.
	field, kind string
	get         func(context.Context, string) (R, error)
	list        func(context.Context, string) ([]R, error)
	usable      func(R) bool
	// near filters the results of a search by name or tags. It does not apply to a term that gives an id.
	near func(R) bool
}

// all returns what any of the terms finds, in the order of the terms. It is an error if they find nothing.
func (f finder[R]) all(ctx context.Context, c *Class, terms []v1alpha1.SelectorTerm) ([]R, error) {
	byTerm, err := f.byTerm(ctx, c, terms)
	found := distinct(byTerm...)
	if err == nil && len(found) == 0 && len(terms) > 0 {
		err = f.nothing(c, terms)
	}
	return found, err
}

// byTerm returns what each term finds. If an id cannot be read, it returns the other terms' finds with the error.
func (f finder[R]) byTerm(ctx context.Context, c *Class, terms []v1alpha1.SelectorTerm) ([][]R, error) {
	listed := map[string][]R{}
	found := make([][]R, len(terms))
	var missing error
	for i, term := range terms {
		if term.ID != "" {
			r, err := f.get(ctx, term.ID)
			if err != nil {
				missing = cmp.Or(missing, fmt.Errorf("%s[%d] names the %s %s: %w", f.field, i, f.kind, term.ID, err))
			} else if f.usable(r) {
				found[i] = []R{r}
			}
			continue
		}
		for _, compartment := range c.compartments(term) {
			if _, ok := listed[compartment]; !ok {
				all, err := f.list(ctx, compartment)
				if err != nil {
					return nil, fmt.Errorf("%s[%d] searches compartment %s: %w", f.field, i, compartment, err)
				}
				listed[compartment] = all
			}
			found[i] = append(found[i], lo.Filter(listed[compartment], func(r R, _ int) bool {
				return f.usable(r) && (f.near == nil || f.near(r)) && matches(term, r.Identity())
			})...)
		}
		slices.SortFunc(found[i], func(a, b R) int { return strings.Compare(a.Identity().ID, b.Identity().ID) })
	}
	return found, missing
}

func (f finder[R]) nothing(c *Class, terms []v1alpha1.SelectorTerm) error {
	searched := lo.Uniq(lo.FlatMap(terms, func(term v1alpha1.SelectorTerm, _ int) []string { return c.compartments(term) }))
	where := "compartment " + strings.Join(searched, " or ")
	if f.near != nil && c.Cluster.VCNID != "" {
		where = "the cluster's VCN in " + where
	}
	return fmt.Errorf("no %s matches %s (%s) in %s: correct the term, or give it the compartmentID of the %s",
		f.kind, f.field, strings.Join(lo.Map(terms, describe), "; "), where, f.kind)
}

func (c *Class) compartments(term v1alpha1.SelectorTerm) []string {
	if term.CompartmentID != "" {
		return []string{term.CompartmentID}
	}
	return lo.Uniq([]string{c.CompartmentID, c.Cluster.CompartmentID})
}

func describe(term v1alpha1.SelectorTerm, _ int) string {
	switch {
	case term.ID != "":
		return "id " + term.ID
	case term.Name != "":
		return fmt.Sprintf("name %q", term.Name)
	default:
		return "tags " + strings.Join(lo.Map(slices.Sorted(maps.Keys(term.Tags)), func(key string, _ int) string { return key + "=" + term.Tags[key] }), ",")
	}
}

func matches(term v1alpha1.SelectorTerm, r oci.Resource) bool {
	if term.Name != "" {
		return strings.TrimSpace(term.Name) == strings.TrimSpace(r.Name)
	}
	for key, want := range term.Tags {
		if value, ok := tag(r, key); !ok || want != "*" && want != value {
			return false
		}
	}
	return len(term.Tags) > 0
}

// tag reads a freeform or a defined tag. Freeform keys cannot contain a period, so a key with one is taken as the
// namespace and name of a defined tag.
func tag(r oci.Resource, key string) (string, bool) {
	namespace, name, defined := strings.Cut(key, ".")
	if !defined {
		value, ok := r.FreeformTags[key]
		return value, ok
	}
	for haveNamespace, tags := range r.DefinedTags {
		for haveName, value := range tags {
			if strings.EqualFold(haveNamespace, namespace) && strings.EqualFold(haveName, name) {
				return value, true
			}
		}
	}
	return "", false
}
