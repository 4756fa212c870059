package oci

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/common"
)

// Class says what a failure means for the caller.
type Class string

// The classes.
const (
	// Uncertain is a time-out, a lost reply or a server fault. The call may or may not have taken effect.
	Uncertain Class = "Uncertain"
	// Throttled calls had no effect, and say nothing about what they asked for.
	Throttled Class = "Throttled"
	// Conflict calls had no effect, because something that they need is busy or in the wrong state.
	Conflict Class = "Conflict"
	// OutOfCapacity means that no host has room for this size of the shape.
	OutOfCapacity Class = "OutOfCapacity"
	// ServiceLimit is a limit of the tenancy.
	ServiceLimit Class = "ServiceLimit"
	// DailyLimit is the tenancy's limit on new resources of any shape.
	DailyLimit Class = "DailyLimit"
	// Quota is a limit of one compartment.
	Quota Class = "Quota"
	// ShapeRefused means that the shape, or this size of it, is not on offer there.
	ShapeRefused Class = "ShapeRefused"
	// PreemptibleRefused means that the shape is not sold as spot.
	PreemptibleRefused Class = "PreemptibleRefused"
	// ImageRefused means that the image does not run on the shape.
	ImageRefused Class = "ImageRefused"
	// SubnetFull means that the subnet has no address left.
	SubnetFull Class = "SubnetFull"
	// TokenSpent means that the instance which the retry token once made has been deleted.
	TokenSpent Class = "TokenSpent"
	// NotFound is a missing resource or a missing permission. OCI does not say which.
	NotFound Class = "NotFound"
	// Unauthenticated is a bad signature or token.
	Unauthenticated Class = "Unauthenticated"
	// Rejected is any other refusal, which repeating will not change.
	Rejected Class = "Rejected"
	// Failed is a launch that was accepted and then failed for a reason that no other class covers.
	Failed Class = "Failed"
)

// Error is a failed call or a failed work request. It never holds the body of the request.
type Error struct {
	Op    string
	Class Class
	// Status is the HTTP status, or 0 if there was none.
	Status  int
	Code    string
	Message string
	cause   error
}

func (e *Error) Error() string {
	text := e.Op + ": " + e.Message
	if e.Status != 0 {
		text += fmt.Sprintf(" (%d %s)", e.Status, e.Code)
	}
	return text
}

func (e *Error) Unwrap() error { return e.cause }

var limitName = regexp.MustCompile(`\b[a-z0-9]+(?:-[a-z0-9]+)+\b`)

// LimitNames returns the service limits or quotas that the message names.
func (e *Error) LimitNames() []string {
	_, names, _ := strings.Cut(e.Message, "exceeded:")
	return limitName.FindAllString(strings.ToLower(names), -1)
}

// AsError returns the Error in err's chain. Any other error is taken as Uncertain.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Op: "OCI", Class: Uncertain, Message: err.Error(), cause: err}
}

// Is reports whether err is a failure of the given class.
func Is(err error, class Class) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Class == class
}

// IsTransient reports whether the same call may succeed later.
func IsTransient(err error) bool {
	return Is(err, Uncertain) || Is(err, Throttled) || Is(err, Conflict)
}

// wrap keeps only the SDK error's code and message: its own text runs to a dozen lines.
func wrap(op string, err error) *Error {
	var service common.ServiceError
	if !errors.As(err, &service) {
		return &Error{Op: op, Class: Uncertain, Message: clip(err.Error()), cause: err}
	}
	status, code, message := service.GetHTTPStatusCode(), service.GetCode(), service.GetMessage()
	return &Error{Op: op, Class: classify(status, code, message), Status: status, Code: code, Message: clip(message)}
}

func clip(message string) string {
	const longest = 400
	message = strings.Join(strings.Fields(message), " ")
	if len(message) > longest {
		return strings.ToValidUTF8(message[:longest], "") + "..."
	}
	return message
}

// wordings classify failures by their message, because different failures can share a status and code. For example, OCI
// reports a capacity shortage as a plain 500 InternalError.
var wordings = []struct {
	pattern *regexp.Regexp
	class   Class
}{
	{regexp.MustCompile(`(?i)out of (host )?capacity`), OutOfCapacity},
	{regexp.MustCompile(`(?i)daily resource creation limit`), DailyLimit},
	{regexp.MustCompile(`(?i)quotas? (was|were) exceeded|QuotaExceeded`), Quota},
	{regexp.MustCompile(`(?i)limits? (was|were) exceeded|LimitExceeded`), ServiceLimit},
	// A range of "0 - 0" is how a service limit of zero shows on a flexible shape.
	{regexp.MustCompile(`(?i)valid ratio range: 0 - 0\b`), ServiceLimit},
	{regexp.MustCompile(`(?i)invalid preemptible|preemptible.* not supported`), PreemptibleRefused},
	{regexp.MustCompile(`(?i)is not valid for image`), ImageRefused},
	{regexp.MustCompile(`(?i)shape \S+ not found|invalid ratio of memory|invalid shape|baselineOcpuUtilization`), ShapeRefused},
	{regexp.MustCompile(`(?i)IP addresses of .* have already been allocated`), SubnetFull},
}

// classify serves both the answer to a call and, with status 0, the error of a work request.
func classify(status int, code, message string) Class {
	if status == http.StatusTooManyRequests {
		return Throttled
	}
	for _, wording := range wordings {
		if wording.pattern.MatchString(code + " " + message) {
			return wording.class
		}
	}
	switch {
	case status == 0:
		return Failed
	case code == "InvalidatedRetryToken":
		return TokenSpent
	case status == http.StatusUnauthorized:
		return Unauthenticated
	case status == http.StatusNotFound, code == "RelatedResourceNotAuthorizedOrNotFound":
		return NotFound
	case status == http.StatusConflict && code != "NotAuthorizedOrResourceAlreadyExists":
		return Conflict
	case status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		return Uncertain
	default:
		return Rejected
	}
}
