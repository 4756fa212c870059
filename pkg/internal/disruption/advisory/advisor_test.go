package advisory

import (
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/notice"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

func testClaim(maintenance bool) *karpv1.NodeClaim {
	claim := &karpv1.NodeClaim{Spec: karpv1.NodeClaimSpec{NodeClassRef: &karpv1.NodeClassReference{Name: "class"}}}
	if maintenance {
		notice.Maintenance{EventID: "event"}.Annotate(claim)
	}
	return claim
}

func TestAdvisorReportsMaintenanceAndTheExpiryOfMembers(t *testing.T) {
	for name, c := range map[string]struct {
		maintenance    bool
		policy         v1alpha1.Policy
		lifetime, node string
		age            time.Duration
		want           cloudprovider.DriftReason
	}{
		"maintenance by default":   {maintenance: true, want: MaintenanceDue},
		"maintenance under Cordon": {maintenance: true, policy: v1alpha1.PolicyCordon},
		"maintenance under Ignore": {maintenance: true, policy: v1alpha1.PolicyIgnore},
		"member within the lead":   {lifetime: "720h", age: 714 * time.Hour, node: "member", want: ExpiryDue},
		"member before the lead":   {lifetime: "720h", age: 713 * time.Hour, node: "member"},
		"last quarter":             {lifetime: "4h", age: 3 * time.Hour, node: "member", want: ExpiryDue},
		"before the last quarter":  {lifetime: "4h", age: 2 * time.Hour, node: "member"},
		"never expires":            {age: 9999 * time.Hour, node: "member"},
		"not a member":             {lifetime: "720h", age: 719 * time.Hour, node: "outsider"},
		"node is gone":             {lifetime: "720h", age: 719 * time.Hour, node: "gone"},
	} {
		t.Run(name, func(t *testing.T) {
			kube := fake.NewClientBuilder().WithObjects(
				&v1alpha1.OCINodeClass{ObjectMeta: metav1.ObjectMeta{Name: "class"}, Spec: v1alpha1.OCINodeClassSpec{Disruption: v1alpha1.Disruption{Maintenance: c.policy}}},
				&v1alpha1.DrainGroup{ObjectMeta: metav1.ObjectMeta{Name: "tier"}, Spec: v1alpha1.DrainGroupSpec{NodeSelector: v1alpha1.NodeSelector{
					MatchExpressions: []v1alpha1.LabelRequirement{{Key: "tier", Operator: metav1.LabelSelectorOpIn, Values: []v1alpha1.LabelValue{"db"}}},
				}}},
				&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "member", Labels: map[string]string{"tier": "db"}}},
				&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "outsider"}},
			).Build()
			clock := clocktesting.NewFakeClock(time.Now())
			claim := testClaim(c.maintenance)
			claim.CreationTimestamp = metav1.NewTime(clock.Now().Add(-c.age))
			claim.Spec.ExpireAfter = karpv1.MustParseNillableDuration(lo.CoalesceOrEmpty(c.lifetime, "Never"))
			claim.Status.NodeName = c.node
			if got, err := NewAdvisor(kube, clock, settings.Defaults().Timing).IsDrifted(t.Context(), claim); got != c.want || err != nil {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}

func TestCordonWinsOverReplace(t *testing.T) {
	const cordon, replace = v1alpha1.PolicyCordon, v1alpha1.PolicyReplace
	for _, c := range []struct {
		onMaintenance, onDrift v1alpha1.Policy
		maintenance            bool
		drift, want            cloudprovider.DriftReason
	}{
		{cordon, cordon, false, "", ""},
		{cordon, replace, true, "", MaintenanceDue},
		{cordon, replace, true, "Image", MaintenanceDue},
		{cordon, replace, false, "Image", ""},
		{replace, cordon, true, "Image", "Image"},
		{replace, cordon, true, MaintenanceDue, ""},
		{replace, cordon, false, ExpiryDue, ExpiryDue},
	} {
		claim := testClaim(c.maintenance)
		if c.drift != "" {
			claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, string(c.drift), "")
		}
		if got := (Policies{"class": {Maintenance: c.onMaintenance, Drift: c.onDrift}}).CordonReason(claim); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
