package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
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
			f.Policy = append(f.Policy, t.d.allow(compartment, oci.Grants(e.Op)...)...)
		}
	case oci.IsPassing(err):
		t.say(status, "%v. OCI is not answering: check the region and your network, and run this again", err)
	default:
		t.say(status, "%s", oci.Explain(err))
	}
}

// allow writes the statements that give the controller the grants.
func (d *doctor) allow(compartment string, grants ...string) []string {
	who, condition := "group <controller's group>", ""
	switch d.in.Settings.OCI.Auth {
	case "instance-principal":
		who = "dynamic-group <controller's dynamic group>"
	case "workload-identity", "":
		namespace, account := cmp.Or(d.namespace, "kube-system"), "karpenter"
		if deployment := d.in.Deployment; deployment != nil {
			namespace, account = deployment.Namespace, deployment.Spec.Template.Spec.ServiceAccountName
		}
		who = "any-user"
		condition = fmt.Sprintf(" where all {request.principal.type='workload', request.principal.namespace='%s', request.principal.service_account='%s', request.principal.cluster_id='%s'}",
			namespace, account, d.in.Settings.Cluster.ID)
	}
	return lo.Map(grants, func(grant string, _ int) string {
		return fmt.Sprintf("Allow %s to %s in %s%s", who, grant, location(compartment), condition)
	})
}

func location(compartment string) string {
	switch {
	case strings.HasPrefix(compartment, "ocid1.tenancy"):
		return "tenancy"
	case compartment == "":
		return "compartment <its compartment>"
	default:
		return "compartment id " + compartment
	}
}

// some joins the first few names.
func some(names []string) string {
	const most = 6
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
