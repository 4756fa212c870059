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
	if e, ok := errors.AsType[*Error](err); ok {
		return err.Error() + e.Advice()
	}
	return err.Error()
}

// Advice is the sentence to add to the error's text, if its class tells what to do.
func (e *Error) Advice() string {
	switch e.Class {
	case NotFound:
		return ". Check that what it refers to exists in this region, and that an IAM policy allows the controller to " + grantsFor(e.Op)
	case Unauthenticated:
		return ". Check auth.mode, the credentials and the clock"
	case Uncertain, Throttled:
		return ". OCI is not answering; this is retried"
	default:
		return ""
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
