package ocisim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Policy is the tenancy's IAM policy, and who is in which group. Without one, everything is allowed.
type Policy struct {
	Statements []string
	// Caller is whom the signed requests stand for. Nodes is every instance.
	Caller, Nodes Principal
}

// Principal is someone whom statements can name.
type Principal struct {
	// Subject is one way to write its group in a statement, such as "dynamic-group nodes" or "group 'domain'/'name'".
	Subject string
	// Variables are those that a where clause can ask about, such as request.principal.type.
	Variables map[string]string
}

// Workload is a pod under OKE's workload identity.
func Workload(namespace, serviceAccount string) Principal {
	return Principal{Variables: map[string]string{
		"request.principal.type": "workload", "request.principal.namespace": namespace,
		"request.principal.service_account": serviceAccount, "request.principal.cluster_id": ClusterID,
	}}
}

// okeTenancyID is Oracle's tenancy of OKE images.
const okeTenancyID = "ocid1.tenancy.oc1..aaaaaaaa5vrtu4bjcqpjvbworiwffgccrgrbkum64mtn33yrccjrqpzuyara"

// statement is an Allow or an Endorse statement, in lower case.
type statement struct {
	subject string
	// verb is empty if the statement names a permission, which is then its resource.
	verb, resource string
	// place is a compartment, this tenancy or another.
	place      string
	conditions map[string]string
}

type enforcedPolicy struct {
	Policy
	statements []statement
}

// The part of OCI's policy language that the simulator reads. It refuses the rest, so that no statement is silently ignored.
const (
	namePattern       = `(?:[a-z0-9._-]+|'[^']+')`
	subjectPattern    = `any-user|service [a-z]+|(?:dynamic-)?group (?:id ocid1\.\S+|(?:` + namePattern + `/)?` + namePattern + `)`
	accessPattern     = `(?:(inspect|read|use|manage) ([a-z0-9-]+)|(\{[a-z_]+\}))`
	comparisonPattern = `([a-z._-]+) ?= ?'([^']*)'`
)

var (
	defineStatement  = regexp.MustCompile(`^define tenancy (\w+) as (ocid1\.tenancy\.\S+)$`)
	endorseStatement = regexp.MustCompile(`^endorse (` + subjectPattern + `) to ` + accessPattern + ` in tenancy (\w+)$`)
	allowStatement   = regexp.MustCompile(`^allow (` + subjectPattern + `) to ` + accessPattern + ` in (?:tenancy|compartment id (ocid1\.compartment\.\S+))` +
		`(?: where (` + comparisonPattern + `|all \{ ?` + comparisonPattern + `(?:, ?` + comparisonPattern + `)* ?\}))?$`)
	comparison = regexp.MustCompile(comparisonPattern)
)

// SetPolicy has the simulator refuse whatever the policy does not allow. Nil allows everything again.
func (s *Sim) SetPolicy(p *Policy) error {
	defer s.lock()()
	if p == nil {
		s.policy = nil
		return nil
	}
	enforced, tenancies := &enforcedPolicy{Policy: *p}, map[string]string{}
	for _, written := range p.Statements {
		text := strings.ToLower(strings.Join(strings.Fields(written), " "))
		if m := defineStatement.FindStringSubmatch(text); m != nil {
			tenancies[m[1]] = m[2]
		} else if m := endorseStatement.FindStringSubmatch(text); m != nil && tenancies[m[5]] != "" {
			enforced.statements = append(enforced.statements, statement{subject: m[1], verb: m[2], resource: m[3] + m[4], place: tenancies[m[5]]})
		} else if m := allowStatement.FindStringSubmatch(text); m != nil && (m[5] == "" || !checkCompartment(m[5]).refused()) {
			allow := statement{subject: m[1], verb: m[2], resource: m[3] + m[4], place: m[5], conditions: map[string]string{}}
			for _, c := range comparison.FindAllStringSubmatch(m[6], -1) {
				allow.conditions[c[1]] = c[2]
			}
			enforced.statements = append(enforced.statements, allow)
		} else {
			return fmt.Errorf("the statement %q is malformed, or names an unknown compartment or tenancy", written)
		}
	}
	s.policy = enforced
	return nil
}

// verbs are cumulative: each allows what those before it do.
var verbs = []string{"inspect", "read", "use", "manage"}

// families are the aggregate resource types, with those of their members that the simulator asks for.
var families = map[string][]string{
	"instance-family":        {"instances", "instance-images", "app-catalog-listing"},
	"volume-family":          {"volumes", "volume-attachments"},
	"virtual-network-family": {"subnets", "vnics", "network-security-groups", "security-lists", "route-tables", "private-ips", "ipv6s", "ipam"},
	"stream-family":          {"streams", "stream-pull"},
	"cluster-family":         {"clusters", "cluster-node-pools"},
}

// need is one thing that a call must be allowed. Its verb is empty if the resource is a permission in braces.
type need struct {
	verb, resource, compartment string
	// variable and value say which resource it is, for statements that ask.
	variable, value string
}

// allows reports whether each need is met by some statement.
func (p *enforcedPolicy) allows(who Principal, needs ...need) bool {
	return !slices.ContainsFunc(needs, func(n need) bool {
		return !slices.ContainsFunc(p.statements, func(st statement) bool { return st.names(who) && st.grants(n) && st.holds(who, n) })
	})
}

func (st statement) names(who Principal) bool {
	plain := strings.NewReplacer("'", "")
	return st.subject == "any-user" && !strings.HasPrefix(who.Subject, "service ") || plain.Replace(st.subject) == plain.Replace(strings.ToLower(who.Subject))
}

func (st statement) grants(n need) bool {
	there := st.place == n.compartment || st.place == "" && n.compartment != okeTenancyID
	covered := strings.EqualFold(st.resource, n.resource) || slices.Contains(families[st.resource], n.resource) || st.resource == "all-resources"
	return there && covered && slices.Index(verbs, st.verb) >= slices.Index(verbs, n.verb)
}

// holds is false for a condition on a variable that the request lacks, as in OCI.
func (st statement) holds(who Principal, n need) bool {
	for variable, want := range st.conditions {
		have, known := who.Variables[variable]
		if variable == n.variable {
			have, known = n.value, true
		}
		if !known || !strings.EqualFold(have, want) {
			return false
		}
	}
	return true
}
