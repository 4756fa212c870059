package doctor

import (
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/iam"
)

// Status is the outcome of a check.
type Status string

// The outcomes.
const (
	OK        Status = "ok"
	Warning   Status = "warning"
	Failed    Status = "failed"
	Unchecked Status = "unchecked"
)

// Finding is the outcome of one check of one thing. Its JSON form is the CLI's output, and so a promise.
type Finding struct {
	Status  Status `json:"status"`
	Check   string `json:"check"`
	Subject string `json:"subject,omitempty"`
	// Message says what was found and, unless all is well, how to fix it.
	Message string `json:"message"`
	// Policy holds the IAM statements that bear on it.
	Policy []string `json:"policy,omitempty"`
}

// topic is what a finding is about.
type topic struct {
	d              *doctor
	check, subject string
}

func (d *doctor) on(check, subject string) topic { return topic{d, check, subject} }

func (t topic) say(status Status, format string, args ...any) *Finding {
	f := &Finding{Status: status, Check: t.check, Subject: t.subject, Message: strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "; ")}
	t.d.findings = append(t.d.findings, f)
	return f
}

func (t topic) warn(warnings []string) {
	for _, warning := range warnings {
		t.say(Warning, "%s", warning)
	}
}

// refused reports an error. If a missing policy in one of the compartments can be the cause, it gives the statements.
func (t topic) refused(status Status, err error, compartments ...string) {
	e, fromOCI := errors.AsType[*oci.Error](err)
	switch {
	case fromOCI && e.Class == oci.NotFound:
		f := t.say(status, "%v. It does not exist in this region, or you may not read it. The controller needs:", err)
		for _, compartment := range lo.Uniq(compartments) {
			f.Policy = append(f.Policy, allow(t.d.controller, e.Op, compartment)...)
		}
		f.Policy = lo.Union(f.Policy, t.d.plan.Statements(func(g iam.Grant) bool { return g.Only != "" && g.Serves(e.Op) }))
	case oci.IsTransient(err):
		t.say(status, "%v. OCI is not answering: check the region and your network, and run this again", err)
	default:
		t.say(status, "%s", oci.Explain(err))
	}
}

// allow writes the statements that let a subject make a call in a compartment.
func allow(who iam.Subject, operation, compartment string) []string {
	grants, _ := iam.For(operation)
	return lo.Map(grants, func(g iam.Grant, _ int) string { return who.Allow(g, iam.Target{Compartment: compartment}) })
}

// forCaller writes the statements for an operation that only the doctor makes.
func forCaller(operation, compartment string) []string {
	return allow(iam.UnknownGroup(iam.UserGroup, "your group"), operation, compartment)
}

// some joins the first few names.
func some(names []string) string {
	const most = 6
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
