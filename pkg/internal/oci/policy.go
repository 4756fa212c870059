package oci

import (
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/iam"
)

// Explain is the error's text, followed by what to do about it where its class tells.
func Explain(err error) string {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return err.Error()
	}
	switch e.Class {
	case NotFound:
		return fmt.Sprintf("%v. Check that what it refers to exists in this region, and that an IAM policy allows the controller to %s", err, grantsFor(e.Op))
	case Unauthenticated:
		return fmt.Sprintf("%v. Check auth.mode, the credentials and the clock", err)
	case Uncertain, Throttled:
		return fmt.Sprintf("%v. OCI is not answering; this is retried", err)
	default:
		return err.Error()
	}
}

// grantsFor lists all that an operation may need, because OCI does not say which grant is missing.
func grantsFor(op string) string {
	always, sometimes := iam.For(op)
	text := strings.Join(lo.Map(always, func(g iam.Grant, _ int) string { return g.Access }), ", ") + " in its compartment"
	if len(sometimes) > 0 {
		text += ", and to " + strings.Join(lo.Map(sometimes, func(g iam.Grant, _ int) string { return fmt.Sprintf("%s (%s)", g.Access, g.Only) }), ", ")
	}
	return text + ". `karpenter-oci policy` prints the statements"
}
