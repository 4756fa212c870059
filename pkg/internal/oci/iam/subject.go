package iam

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// OCI's policy language has no way to escape a character. So every name that a user gives is checked here, and one that
// could end its quotes or its statement is refused.
var (
	bareName     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	quotableName = regexp.MustCompile(`^[\pL\pN ._+@:-]{1,255}$`)
	ocid         = regexp.MustCompile(`^ocid1\.[a-z0-9]+\.[a-z0-9._-]{1,240}$`)
)

// keywords are read as part of the statement where a name is expected, unless they are quoted.
var keywords = regexp.MustCompile(`(?i)^(id|to|in|of|as|where|any|all|any-user|any-group|group|dynamic-group|service|tenancy|compartment)$`)

func quoted(what, name string) (string, error) {
	if !quotableName.MatchString(name) {
		return "", fmt.Errorf("%s is %.80q, which a policy statement cannot hold: use up to 255 letters, digits, spaces and . _ + @ : -", what, name)
	}
	return "'" + name + "'", nil
}

// CheckOCID returns an error that names what the text is, unless it is an OCID of one of the kinds.
func CheckOCID(what, text string, kinds ...string) error {
	if ocid.MatchString(text) && slices.Contains(kinds, strings.Split(text, ".")[1]) {
		return nil
	}
	return fmt.Errorf("%s is %.80q: give an OCID that starts with ocid1.%s", what, text, kinds[0])
}

// Condition is a comparison in a statement's where clause. Only Equals makes one.
type Condition struct{ text string }

// Equals compares a variable of the policy language with a user's text. What says what that text is, for the error.
func Equals(variable, what, text string) (Condition, error) {
	value, err := quoted(what, text)
	return Condition{variable + "=" + value}, err
}

// Subject is whom a statement allows something.
type Subject struct {
	text       string
	conditions []Condition
}

// GroupKind tells a group of users from one of instances.
type GroupKind string

// The kinds of group.
const (
	UserGroup    GroupKind = "group"
	DynamicGroup GroupKind = "dynamic-group"
)

// Group is a group with a name or an OCID. The identity domain is empty for the default one.
func Group(kind GroupKind, domain, name string) (Subject, error) {
	what := "the name of the " + string(kind)
	if strings.HasPrefix(name, "ocid1.") {
		return Subject{text: fmt.Sprintf("%s id %s", kind, name)}, CheckOCID(what, name, strings.ReplaceAll(string(kind), "-", ""))
	}
	if domain == "" && bareName.MatchString(name) && !keywords.MatchString(name) {
		return Subject{text: fmt.Sprintf("%s %s", kind, name)}, nil
	}
	text, err := quoted(what, name)
	if err != nil || domain == "" {
		return Subject{text: fmt.Sprintf("%s %s", kind, text)}, err
	}
	prefix, err := quoted("the identity domain", domain)
	return Subject{text: fmt.Sprintf("%s %s/%s", kind, prefix, text)}, err
}

// UnknownGroup stands for a group whose name the reader must fill in.
func UnknownGroup(kind GroupKind, description string) Subject {
	return Subject{text: fmt.Sprintf("%s <%s>", kind, description)}
}

// Workload is the pods of one ServiceAccount, under OKE's workload identity.
func Workload(namespace, serviceAccount, clusterID string) (Subject, error) {
	s := Subject{text: "any-user"}
	for _, c := range []struct{ variable, what, text string }{
		{"type", "the kind of principal", "workload"}, {"namespace", "the namespace", namespace},
		{"service_account", "the service account", serviceAccount}, {"cluster_id", "the cluster's ID", clusterID},
	} {
		condition, err := Equals("request.principal."+c.variable, c.what, c.text)
		if err != nil {
			return Subject{}, err
		}
		s.conditions = append(s.conditions, condition)
	}
	return s, nil
}

// OKECluster is the cluster itself, which acts in OCI when it sets up the network of pods.
func OKECluster(id string) (Subject, error) {
	condition, err := Equals("request.principal.id", "the cluster's ID", id)
	return Subject{text: "any-user", conditions: []Condition{condition}}, err
}
