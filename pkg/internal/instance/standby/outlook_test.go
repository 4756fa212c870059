package standby

import (
	"strings"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

func TestOutlookSaysWhetherAStormIsSurvivedAndWhatToSet(t *testing.T) {
	for name, c := range map[string]struct {
		edit       func(*Situation)
		survivable bool
		says       string
	}{
		"covered":            {func(*Situation) {}, true, "start in 45s"},
		"never started":      {func(s *Situation) { s.StartSeconds = 0 }, true, "not known"},
		"quick boots":        {func(s *Situation) { s.BootSeconds, s.SpotPercent, s.Covered = 75, 0, 0 }, true, "boot in 75s"},
		"no spot":            {func(s *Situation) { s.SpotPods, s.Notice = 0, 0 }, true, "No pod"},
		"no stream":          {func(s *Situation) { s.Notice = 0 }, false, "settings.streamID"},
		"pods need spot":     {func(s *Situation) { s.SpotOnly = 1 }, false, "allow on-demand"},
		"a spot NodePool":    {func(s *Situation) { s.SpotOnlyNodePool = "spot" }, false, "NodePool spot"},
		"no standby":         {func(s *Situation) { s.BootSeconds, s.SpotPercent, s.Covered = 76, 0, 0 }, false, "standby.spotPercent: 100"},
		"nothing measured":   {func(s *Situation) { s.BootSeconds, s.SpotPercent, s.Covered = 0, 0, 0 }, false, "No boot has been measured"},
		"slow starts":        {func(s *Situation) { s.StartSeconds = 76 }, false, "headroom"},
		"one pod is missing": {func(s *Situation) { s.Covered, s.Obstacle = 13, "The reason." }, false, "all spot pods. The reason."},
	} {
		s := Situation{Notice: 2 * time.Minute, BootSeconds: 165, StartSeconds: 45, SpotPercent: 100, SpotPods: 14, Covered: 14}
		c.edit(&s)
		if got := s.Outlook(); got.Survivable != c.survivable || !strings.Contains(got.Message, c.says) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestMeasureTakesTheMedianOfTheLatestBootsAndStartsApart(t *testing.T) {
	var claims []*karpv1.NodeClaim
	add := func(started bool, seconds ...int) {
		for _, took := range seconds {
			record := placement.Record{InstanceType: "type", Time: time.Unix(int64(len(claims)), 0), Started: started}
			claims = append(claims, &karpv1.NodeClaim{
				ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.AnnotationLaunch: record.Annotation()}},
				Status: karpv1.NodeClaimStatus{Conditions: []status.Condition{{
					Type: karpv1.ConditionTypeInitialized, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(record.Time.Add(time.Duration(took) * time.Second)),
				}}},
			})
		}
	}
	add(false, 10, 10, 10, 10, 160, 900, 165, 170, 20)
	add(true, 45, 86400, 600, 600)
	claims[len(claims)-1].Annotations[v1alpha1.AnnotationAdoptedAt] = "now"
	claims[len(claims)-2].Status.Conditions = nil
	if boot, start := Measure(claims); boot != 165 || start != 45 {
		t.Errorf("got a boot of %d s and a start of %d s", boot, start)
	}
}
