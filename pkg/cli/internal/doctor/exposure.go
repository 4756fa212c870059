package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread/exposure"
)

const (
	// mostExposed bounds the workloads that get a warning of their own.
	mostExposed = 10
	podsPerPage = 500
)

// checkExposure names the workloads that would lose every running replica with one spot node or one spot capacity pool.
func (d *doctor) checkExposure(ctx context.Context) {
	t := d.on("exposure", "")
	exposed, err := findExposed(ctx, d.in.Kube)
	if err != nil {
		t.say(Unchecked, "whether losing one spot node or capacity pool would take a workload down: %v. For this check, you need to list NodeClaims, and pods in all namespaces", err)
		return
	}
	if len(exposed) == 0 {
		t.say(OK, "no Deployment or StatefulSet has all of its running replicas on one spot node or in one spot capacity pool")
		return
	}
	single, replicated := lo.FilterReject(exposed, func(e exposure.Exposure, _ int) bool { return e.Cause == exposure.SingleReplica })
	for _, e := range lo.Slice(replicated, 0, mostExposed) {
		d.on("exposure", workloadName(e)).say(Warning, "%s", d.explainExposure(e))
	}
	names := func(list []exposure.Exposure) string {
		return some(lo.Map(list, func(e exposure.Exposure, _ int) string { return workloadName(e) }))
	}
	if len(replicated) > mostExposed {
		t.say(Warning, "these are on one spot node or in one spot capacity pool too, and need the same fixes: %s", names(replicated[mostExposed:]))
	}
	if len(single) > 0 {
		t.say(Warning, "a workload with a single replica on spot is down whenever its node is reclaimed. Where that matters, add replicas, or give the pod the nodeSelector %s: %s. This applies to %s",
			karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand, names(single))
	}
}

func findExposed(ctx context.Context, kube client.Reader) ([]exposure.Exposure, error) {
	claims, err := instance.Claims(ctx, kube)
	// Before the chart is installed there is no such kind as NodeClaim, and so no spot node.
	if err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	census := exposure.NewCensus(claims)
	for next, more := "", census.HasSpotNodes(); more; more = next != "" {
		var page corev1.PodList
		if err := kube.List(ctx, &page, client.Limit(podsPerPage), client.Continue(next)); err != nil {
			return nil, fmt.Errorf("listing pods: %w", err)
		}
		census.Add(page.Items)
		next = page.Continue
	}
	return census.Exposed(), nil
}

func workloadName(e exposure.Exposure) string {
	return fmt.Sprintf("%s %s/%s", e.Kind, e.Namespace, e.Name)
}

// explainExposure says where a workload's replicas are, and gives the fixes that apply to it.
func (d *doctor) explainExposure(e exposure.Exposure) string {
	labels := e.Claim.Labels
	where := "on the spot node " + e.Claim.Status.NodeName
	fix := fmt.Sprintf("give its pods a topologySpreadConstraint on %s with whenUnsatisfiable: DoNotSchedule and minDomains: 3", corev1.LabelHostname)
	switch {
	case e.Cause == exposure.OnePool:
		where = fmt.Sprintf("in one spot capacity pool, %s in %s", labels[v1alpha1.LabelInstanceShape], labels[corev1.LabelTopologyZone])
		fix = fmt.Sprintf("allow more shapes or zones in NodePool %s, or set spot.maxPoolPercent in OCINodeClass %s", labels[karpv1.NodePoolLabelKey], e.Claim.Spec.NodeClassRef.Name)
	case e.OwnSpread:
		fix += " (their own constraints replace the default spreading, and have allowed this)"
	case !d.in.Settings.SpreadWorkloads:
		fix = "turn settings.spreadWorkloads back on, or " + fix
	}
	return fmt.Sprintf("every running replica (%d) is %s, so one reclaim takes it down: %s. Then run `kubectl -n %s rollout restart %s/%s`. To outlast the loss of all spot, keep some replicas on on-demand, as examples/on-demand-floor.yaml does",
		e.Running, where, fix, e.Namespace, strings.ToLower(string(e.Kind)), e.Name)
}
