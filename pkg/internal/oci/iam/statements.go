package iam

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// okeTenancy is Oracle's tenancy that holds OKE's Ubuntu images.
const okeTenancy = "ocid1.tenancy.oc1..aaaaaaaa5vrtu4bjcqpjvbworiwffgccrgrbkum64mtn33yrccjrqpzuyara"

// WholeTenancy is a Target's compartment when the tenancy's OCID is not known.
const WholeTenancy = "ocid1.tenancy"

// Target is one place in which a grant is needed.
type Target struct {
	// Compartment is an OCID that has been checked, or WholeTenancy. If it is empty, the statement leaves a gap for it.
	Compartment string
	// Only narrows the grant to one resource, unless it is zero.
	Only Condition
}

// Setup is who and what an installation has. A scope without targets needs no statement.
type Setup struct {
	Subjects map[Holder]Subject
	Targets  map[Scope][]Target
}

// Statements returns those of the grants that wanted picks, in the order of the table.
func (s Setup) Statements(wanted func(Grant) bool) []string {
	var all []string
	for _, g := range Grants {
		for _, target := range lo.Ternary(wanted(g), s.Targets[g.Scope], nil) {
			switch g.Holder {
			case Tenancy:
				all = append(all, "Define tenancy oke as "+okeTenancy, fmt.Sprintf("Endorse any-user to %s in tenancy oke", g.Access))
			case BlockStorage:
				all = append(all, Subject{text: "service blockstorage"}.Allow(g, target))
			default:
				all = append(all, s.Subjects[g.Holder].Allow(g, target))
			}
		}
	}
	return lo.Uniq(all)
}

// Allow writes the statement that gives the subject a grant.
func (s Subject) Allow(g Grant, target Target) string {
	statement := fmt.Sprintf("Allow %s to %s in %s", s.text, g.Access, target.location())
	conditions := lo.Map(lo.Compact(slices.Concat(s.conditions, []Condition{target.Only})), func(c Condition, _ int) string { return c.text })
	switch len(conditions) {
	case 0:
		return statement
	case 1:
		return statement + " where " + conditions[0]
	default:
		return fmt.Sprintf("%s where all {%s}", statement, strings.Join(conditions, ", "))
	}
}

func (t Target) location() string {
	switch {
	case strings.HasPrefix(t.Compartment, WholeTenancy):
		return "tenancy"
	case t.Compartment == "":
		return "compartment <its compartment>"
	default:
		return "compartment id " + t.Compartment
	}
}
