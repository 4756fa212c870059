package drain

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
)

func TestARouteExplainsOnlyItsOwnPodAndOnlyWhileItHolds(t *testing.T) {
	clock, mover := clocktesting.NewFakeClock(time.Now()), &Mover{}
	mover.Clock = clock
	mover.SetRoutes([]Route{{Pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "crowding"}}, Cause: CauseSpreading}})
	if own, other := mover.CauseOfRoute("crowding"), mover.CauseOfRoute("other"); own != CauseSpreading || other != "" {
		t.Errorf("got %q, and %q for another pod", own, other)
	}
	clock.Step(routesLast + time.Second)
	if cause := mover.CauseOfRoute("crowding"); cause != "" {
		t.Errorf("an expired route gave %q", cause)
	}
}
