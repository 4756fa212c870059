package oci

import (
	"slices"
	"testing"
)

func TestAnswersAreClassifiedByWhatTheyMean(t *testing.T) {
	for _, c := range []struct {
		status        int
		code, message string
		want          Class
	}{
		{500, "InternalError", "Out of host capacity.", OutOfCapacity},
		{500, "InternalError", "OUT OF CAPACITY for shape VM.Standard.A1.Flex in availability domain AD-1", OutOfCapacity},
		{0, "InternalError", "Out of host capacity.", OutOfCapacity},
		{500, "InternalError", "Internal error", Uncertain},
		{502, "BadErrorResponse", "<html>", Uncertain},
		{429, "TooManyRequests", "Too many requests: limits were exceeded", Throttled},
		{400, "LimitExceeded", "The following service limits were exceeded: standard-e4-core-count.", ServiceLimit},
		{400, "LimitExceeded", "You have reached your daily resource creation limit", DailyLimit},
		{400, "QuotaExceeded", "The following compartment quotas were exceeded: x-y in policy 'p' by 2", Quota},
		{400, "InvalidParameter", "Invalid ratio of memory in GB to OCPUs. Current ratio: 6.0. Valid ratio range: 0 - 0", ServiceLimit},
		{400, "InvalidParameter", "Invalid ratio of memory in GB to OCPUs. Current ratio: 0.5. Valid ratio range: 1 - 64", ShapeRefused},
		{400, "InvalidParameter", "Shape VM.Standard.A2.Flex is not valid for image ocid1.image.x.", ImageRefused},
		{400, "InvalidParameter", "Invalid Preemptible instance shape: VM.Standard.A2.Flex", PreemptibleRefused},
		{400, "InvalidParameter", "Metadata size is 40000 bytes and cannot be larger than 32000 bytes", Rejected},
		{400, "RelatedResourceNotAuthorizedOrNotFound", "", NotFound},
		{404, "NotAuthorizedOrNotFound", "Authorization failed or requested resource not found.", NotFound},
		{404, "NotAuthorizedOrNotFound", "shape VM.Standard.E9.Flex not found", ShapeRefused},
		{400, "InvalidParameter", "Invalid baselineOcpuUtilization: BASELINE_1_8", ShapeRefused},
		{404, "NotAuthorizedOrNotFound", "The tag security-baseline.level is not authorized or not found", NotFound},
		{401, "NotAuthenticated", "", Unauthenticated},
		{409, "IncorrectState", "", Conflict},
		{409, "InvalidatedRetryToken", "", TokenSpent},
		{409, "NotAuthorizedOrResourceAlreadyExists", "", Rejected},
		{0, "vcn-error", "all 29 non-reserved IP addresses of 10.0.0.0/27 for ocid1.subnet.x have already been allocated", SubnetFull},
		{0, "vcn-error", "A problem occurred while preparing the instance's VNIC.", Failed},
	} {
		if got := classify(c.status, c.code, c.message); got != c.want {
			t.Errorf("%d %s %q: got %s, want %s", c.status, c.code, c.message, got, c.want)
		}
	}
}

func TestLimitNamesAreReadFromTheMessage(t *testing.T) {
	e := Error{Message: "The following service limits were exceeded: standard-a1-memory-regional-count, gpu2-count. Request a service limit increase."}
	if got := e.LimitNames(); !slices.Equal(got, []string{"standard-a1-memory-regional-count", "gpu2-count"}) {
		t.Errorf("got %q", got)
	}
}
