package drain

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// reportBlockedAfter keeps a PodDisruptionBudget that merely sets the pace from being reported.
const reportBlockedAfter = 10 * time.Second

// reportBlocked names, on each claim whose evacuation gets no further, what protects its pods.
func (e *Mover) reportBlocked(ctx context.Context, moves []move, owners *workloads) error {
	blockers := map[*source][]string{}
	for _, m := range moves {
		if m.source.announced() || e.Clock.Since(m.source.progressed) < reportBlockedAfter || isReleased(m.pod) {
			continue
		}
		switch b, err := owners.budgetOf(ctx, m.pod); {
		case err != nil:
			return err
		case podutils.IsDoNotDisruptActive(m.pod, e.Clock, nil):
			blockers[m.source] = append(blockers[m.source], fmt.Sprintf("pod %s/%s has the annotation %s", m.pod.Namespace, m.pod.Name, karpv1.DoNotDisruptAnnotationKey))
		case b != nil && b.closed:
			blockers[m.source] = append(blockers[m.source], fmt.Sprintf("PodDisruptionBudget %s/%s allows no eviction", m.pod.Namespace, b.name))
		}
	}
	for s, found := range blockers {
		const mostNamed = 5
		named := lo.Slice(sets.List(sets.New(found...)), 0, mostNamed)
		e.Publish(s.claim, corev1.EventTypeWarning, "DrainBlocked", fmt.Sprintf("Node %s keeps running while %s", s.claim.Status.NodeName, strings.Join(named, ", and ")))
	}
	return nil
}
