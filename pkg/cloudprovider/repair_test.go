package cloudprovider_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/node/health"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestUsersRepairPoliciesAddToTheBuiltInOnesOrReplaceThem(t *testing.T) {
	const given = `[{conditionType: GpuUnhealthy, after: 2m}, {conditionType: KernelDeadlock}, {conditionType: Ready, conditionStatus: False, action: reboot}]`
	f := testbed.Parallel(t, ocisim.Options{}, func(s *settings.Settings) {
		lo.Must0(s.ReadEnv(func(name string) string { return lo.Ternary(name == "REPAIR_POLICIES", given, "") }))
	})
	expect.Equal(t, "the policies", strings.Join(lo.Map(f.Provider.RepairPolicies(), func(p core.RepairPolicy, _ int) string {
		return fmt.Sprint(p.ConditionType, "=", p.ConditionStatus, " ", p.Action, " ", p.TolerationDuration)
	}), ", "), "Ready=False ReplaceNode 10m0s, Ready=Unknown ReplaceNode 10m0s, ReadonlyFilesystem=True ReplaceNode 10m0s, "+
		"GpuUnhealthy=True ReplaceNode 2m0s, KernelDeadlock=True ReplaceNode 10m0s, Ready=False RebootNode 10m0s")
	_, err := health.NewRepairPolicyMatcher(options.ToContext(t.Context(), &options.Options{FeatureGates: options.FeatureGates{NodeRepair: true}}), f.Provider)
	expect.Equal(t, "core's verdict", err, nil)
}
