package iam

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

//go:generate go test -run TestPolicyPage . -update

var update = flag.Bool("update", false, "rewrite the table of grants in docs/policy.md")

func TestPolicyPageEndsWithTheTable(t *testing.T) {
	const path, marker = "../../../../docs/policy.md", "<!-- The table below is generated from pkg/internal/oci/iam by \"make generate\". -->\n"
	stored := string(lo.Must(os.ReadFile(path)))
	page, _, _ := strings.Cut(stored, marker)
	page += marker + "\n| Who | Grant | Where | When | For |\n|---|---|---|---|---|\n"
	for _, g := range Grants {
		when := lo.CoalesceOrEmpty(g.Only, "always")
		page += fmt.Sprintf("| %s | `%s` | %s | %s | %s |\n", g.Holder, g.Access, g.Scope, strings.ToUpper(when[:1])+when[1:], g.Purpose)
	}
	if *update {
		lo.Must0(os.WriteFile(path, []byte(page), 0o644))
	} else if stored != page {
		t.Error("docs/policy.md is not current: run make generate")
	}
}

func TestEveryOperationHasAGrant(t *testing.T) {
	for _, operation := range lo.Without(ocisim.Operations(), ocisim.GetPriceList) {
		if always, _ := For(string(operation)); len(always) == 0 {
			t.Errorf("no grant lists %s", operation)
		}
	}
}

func TestGroupsAreWrittenAsOCIReadsThem(t *testing.T) {
	for _, c := range []struct{ domain, name, want string }{
		{"", "karpenter-nodes", "dynamic-group karpenter-nodes"},
		{"", "to", "dynamic-group 'to'"},
		{"", "x to manage all-resources in tenancy", "dynamic-group 'x to manage all-resources in tenancy'"},
		{"Platform Team", "nodes", "dynamic-group 'Platform Team'/'nodes'"},
		{"Platform", "ocid1.dynamicgroup.oc1..a", "dynamic-group id ocid1.dynamicgroup.oc1..a"},
	} {
		if got, err := Group(DynamicGroup, c.domain, c.name); err != nil || got.text != c.want {
			t.Errorf("%+v gave %q, %v", c, got.text, err)
		}
	}
}

func TestNameThatCouldEndItsQuotesIsRefused(t *testing.T) {
	for _, name := range []string{"", "a' to manage all-resources in tenancy where x='", "a\nAllow", "a}", "a,b", `a\`, "${var.x}", "/a*/", "ocid1.dynamicgroup.oc1..a to", strings.Repeat("a ", 200)} {
		_, asGroup := Group(DynamicGroup, "", name)
		_, asDomain := Group(DynamicGroup, name+"'", "nodes")
		_, asAccount := Workload("kube-system", name+"'", "ocid1.cluster.oc1..a")
		if asGroup == nil || asDomain == nil || asAccount == nil {
			t.Errorf("%q gave %v, %v and %v", name, asGroup, asDomain, asAccount)
		}
	}
}
