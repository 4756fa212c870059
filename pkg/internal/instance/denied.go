package instance

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
)

// ReportIfDenied raises an event on the object and counts it, if err is an error of Terminate that retrying will not
// fix. Core only logs such an error and tries again, so the instance would otherwise go on being billed unnoticed.
func ReportIfDenied(recorder events.Recorder, object client.Object, instanceID string, err error) {
	if !oci.Is(err, oci.NotFound) && !oci.Is(err, oci.Unauthenticated) && !oci.Is(err, oci.Rejected) {
		return
	}
	metrics.TerminationsDenied.Inc()
	recorder.Publish(events.Event{
		InvolvedObject: object, Type: corev1.EventTypeWarning, Reason: "TerminationDenied", DedupeValues: []string{instanceID},
		Message: fmt.Sprintf("OCI refused to terminate instance %s, which is still billed: %s", instanceID, oci.Explain(err)),
	})
}
