package cloudprovider

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// longestStory leaves room, within an event's 1024 bytes, for what comes before it.
const longestStory = 800

// report leaves one event for a whole fallback. One for each try would be cut off by Kubernetes' spam filter.
func (c *CloudProvider) report(ctx context.Context, claim *karpv1.NodeClaim, result launch.Result, plan *placement.Plan) {
	publish := func(reason, message string) {
		log.FromContext(ctx).Info(message)
		c.recorder.Publish(events.Event{
			InvolvedObject: claim, Type: corev1.EventTypeWarning, Reason: reason, Message: message, DedupeValues: []string{string(claim.UID)},
		})
	}
	if text := story(result.Failures, plan.SkippedFor(result.Placement)); text != "" {
		publish("FellBack", fmt.Sprintf("%s %s. %s", lo.Ternary(result.Record.Started, "Started", "Launched"), result.Record, text))
	}
	if !result.Placement.Entry.Machine.Shape.Priced() {
		publish("PriceUnknown", fmt.Sprintf("The price of %s is not known, so it ranks after every other shape. A NodeOverlay can give it one.", result.Record.Shape))
	}
	if warning := catalog.VolumeSpeedWarning(plan.Class().Spec, result.Placement.Entry.Machine); warning != "" {
		publish("VolumeSpeedLimited", warning)
	}
}

func whyNothingLaunched(result launch.Result, plan *placement.Plan) error {
	text := story(result.Failures, plan.SkippedPools())
	if plan.WithheldHardware() {
		text = strings.TrimSpace("GPU or bare metal shapes are left, but the pods do not need them: to allow them, name them in the NodePool. " + text)
	}
	if plan.OverShare() {
		text = strings.TrimSpace("More spot would exceed the NodeClass's spot.maxPercent or spot.maxPoolPercent: raise it, or let the pods use on-demand. " + text)
	}
	return fmt.Errorf("%w. %s", result.Err, lo.CoalesceOrEmpty(text, "No instance type with an image and room meets the NodeClaim's requirements."))
}

// story says what was tried and what was passed over, grouped by reason.
func story(failures []launch.Failure, skipped []placement.SkippedPool) string {
	type heading struct {
		verb string
		unavailable.Reason
	}
	var headings []heading
	places := map[heading][]string{}
	add := func(h heading, place string) {
		if places[h] == nil {
			headings = append(headings, h)
		}
		places[h] = append(places[h], place)
	}
	for _, f := range failures {
		add(heading{"Tried", f.Reason}, f.Record.String())
	}
	for _, d := range skipped {
		key := unavailable.NewKey(d.Shape, d.Zone, d.CapacityType)
		if !slices.ContainsFunc(failures, func(f launch.Failure) bool { return f.Record.Request().Key == key }) {
			add(heading{"Passed over", d.Reason}, fmt.Sprintf("%s %s in %s", d.CapacityType, d.Shape, d.Zone))
		}
	}
	sentences := lo.Map(headings, func(h heading, _ int) string {
		const named = 3
		list := strings.Join(lo.Slice(places[h], 0, named), ", ")
		if more := len(places[h]) - named; more > 0 {
			list += fmt.Sprintf(" and %d more", more)
		}
		return fmt.Sprintf("%s %s: %s (%s).", h.verb, list, h.Cause, strings.TrimRight(h.Message, ". "))
	})
	return lo.Ellipsis(strings.Join(sentences, " "), longestStory)
}
