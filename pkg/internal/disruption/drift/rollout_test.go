package drift_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/guard"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	wrongKey   = "bootVolume: {kmsKeyID: ocid1.key.oc1..wrong}"
	largerDisk = "bootVolume: {size: 60Gi}"
)

// fleet is a NodeClass with five working nodes.
type fleet struct {
	*testbed.Fixture
	t *testing.T
}

func newFleet(t *testing.T, furtherShapes ...string) fleet {
	t.Helper()
	t.Parallel()
	f := fleet{testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes(append(furtherShapes, "VM.Standard.E4.Flex", "VM.Standard.A1.Flex")...)}), t}
	f.Ready()
	f.Must(f.Kube.Create(t.Context(), testbed.NodePool()))
	f.addNodes(5, "amd64")
	return f
}

func (f fleet) addNodes(n int, arch string) {
	for range n {
		claim, _ := f.Launch("1", testbed.In(corev1.LabelArchStable, arch))
		f.Join(claim)
	}
}

// wantDrifted reconciles the NodeClass, marks the drifted claims as core would, and returns them.
func (f fleet) wantDrifted(want int) []*karpv1.NodeClaim {
	f.t.Helper()
	f.Refresh()
	var drifted []*karpv1.NodeClaim
	for _, claim := range f.StoredClaims() {
		if reason := string(lo.Must(f.Provider.IsDrifted(f.t.Context(), claim))); reason != "" {
			claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, reason, reason)
			drifted = append(drifted, claim)
		} else {
			f.Must(claim.StatusConditions().Clear(karpv1.ConditionTypeDrifted))
		}
		f.Must(f.Kube.Update(f.t.Context(), claim))
	}
	if len(drifted) != want {
		f.t.Fatalf("%d claims have drifted, want %d", len(drifted), want)
	}
	return drifted
}

// probesAfter lets time pass and returns the probe nodes' claims, with the creation time that an API server would give them.
func (f fleet) probesAfter(d time.Duration) []*karpv1.NodeClaim {
	f.Time.Skip(d)
	f.Refresh()
	probes := lo.Filter(f.StoredClaims(), func(claim *karpv1.NodeClaim, _ int) bool { return strings.HasPrefix(claim.Name, "trial-") })
	for _, probe := range probes {
		if probe.CreationTimestamp.IsZero() {
			probe.CreationTimestamp = metav1.NewTime(f.Time.Now())
			f.Must(f.Kube.Update(f.t.Context(), probe))
		}
	}
	return probes
}

func (f fleet) wantProbes(after time.Duration, want int) []*karpv1.NodeClaim {
	f.t.Helper()
	probes := f.probesAfter(after)
	if len(probes) != want {
		f.t.Fatalf("after %s more there are %d probe nodes, want %d", after, len(probes), want)
	}
	return probes
}

func TestAChangeDriftsTwoNodesUntilItHasMadeAWorkingOne(t *testing.T) {
	for name, change := range map[string]func(fleet){
		"the machine":      func(f fleet) { f.Ready(largerDisk) },
		"the image":        func(f fleet) { f.Sim.AddOKEImages("1.34.1", time.Now()) },
		"a security group": func(f fleet) { f.Ready("networkSecurityGroupSelectorTerms: [{id: " + ocisim.WorkersNSGID + "}]") },
		"the subnet": func(f fleet) {
			lo.Must(f.Sim.AddSubnet(ocisim.Subnet{Name: "more"}))
			f.Ready("subnetSelectorTerms: [{name: more}]")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			change(f)
			f.wantDrifted(2)
			replacement, _ := f.Launch("1", testbed.In(corev1.LabelArchStable, "amd64"))
			f.wantDrifted(2)
			f.wantProbes(5*time.Minute, 0)
			f.Join(replacement)
			f.wantDrifted(5)

			f.Must(f.Kube.Delete(t.Context(), replacement))
			f.Restart()
			f.wantDrifted(5)
		})
	}
}

func TestCanariesThatHaveGoneAreNotReplacedWithOthers(t *testing.T) {
	f := newFleet(t)
	f.Ready(wrongKey)
	for _, canary := range f.wantDrifted(2) {
		f.Must(f.Kube.Delete(t.Context(), canary))
	}
	f.wantDrifted(0)
	f.Restart()
	f.wantDrifted(0)
}

func TestAFurtherEditMustBeProvenAnewOnTheSameCanaries(t *testing.T) {
	f := newFleet(t)
	f.Ready(largerDisk)
	f.addNodes(1, "amd64")
	f.wantDrifted(5)
	f.Ready(wrongKey)
	names := func() []string {
		return lo.Map(f.wantDrifted(2), func(c *karpv1.NodeClaim, _ int) string { return c.Name })
	}
	first := names()
	f.Ready(wrongKey, "metadata: {a: b}")
	if second := names(); !slices.Equal(first, second) {
		t.Errorf("one edit touched %v, and the next %v", first, second)
	}
	// The five older nodes prove the NodeClass as it was at first.
	f.Ready()
	f.wantDrifted(1)
}

func TestANewImageIsProvenForEachArchitecture(t *testing.T) {
	for name, edits := range map[string][]string{"alone": nil, "with another change": {largerDisk}} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			f.addNodes(4, "arm64")
			f.Sim.AddOKEImages("1.34.1", time.Now())
			f.Ready(edits...)
			f.wantDrifted(2 + 2)
			f.addNodes(1, "amd64")
			f.wantDrifted(5 + 2)
			probe := f.wantProbes(time.Minute, 1)[0]
			f.Must(f.Create(t.Context(), probe))
			f.Join(probe)
			f.wantDrifted(5 + 4)
		})
	}
}

func TestDisksAreProvenOnTheMachinesThatSetThemUpDifferently(t *testing.T) {
	for shape, edit := range map[string]string{
		"VM.DenseIO.E4.Flex": "localNVMe: Ephemeral",
		"BM.Standard.E4.128": "blockVolumes: [{size: 50Gi, mountPath: /data}]",
	} {
		t.Run(shape, func(t *testing.T) {
			f := newFleet(t, shape)
			for range 4 {
				claim, _ := f.Launch("1", testbed.In(v1alpha1.LabelInstanceShape, shape))
				f.Join(claim)
			}
			f.Ready(edit)
			f.addNodes(1, "amd64")
			f.wantDrifted(5 + 2)
			probe := f.wantProbes(time.Minute, 1)[0]
			f.Must(f.Create(t.Context(), probe))
			f.Join(probe)
			if got := probe.Labels[v1alpha1.LabelInstanceShape]; got != shape {
				t.Errorf("the probe node is a %s", got)
			}
			f.wantDrifted(5 + 4)
		})
	}
}

func TestAProbeNodeProvesAChangeWhoseCanariesLeadToNoLaunch(t *testing.T) {
	f := newFleet(t)
	f.Ready(largerDisk)
	f.wantProbes(0, 0)
	probe := f.wantProbes(time.Minute, 1)[0]
	f.Must(f.Create(t.Context(), probe))
	f.wantProbes(5*time.Minute, 1)
	f.wantDrifted(2)
	f.Join(probe)
	f.wantDrifted(5)
	f.wantProbes(time.Hour, 0)
	f.wantDrifted(5)
}

func TestFailedProbeNodesAreRepeatedEverMoreSlowly(t *testing.T) {
	f := newFleet(t)
	f.Ready(wrongKey)
	for _, pause := range []time.Duration{30 * time.Second, time.Minute, 2 * time.Minute, 4 * time.Minute} {
		f.wantProbes(pause/2, 0)
		f.Must(f.Kube.Delete(t.Context(), f.wantProbes(pause/2, 1)[0]))
	}
	f.wantDrifted(2)
}

func TestAProbeNodeGoesIfItNeverWorksOrTheEditIsUndone(t *testing.T) {
	f := newFleet(t)
	f.Ready(wrongKey)
	f.wantProbes(time.Minute, 1)
	f.wantProbes(21*time.Minute, 0)
	f.wantProbes(5*time.Minute, 1)
	f.Ready()
	f.wantProbes(0, 0)
	f.wantDrifted(0)
}

// armOnly stands for a distribution that hides some instance types.
type armOnly struct{ core.CloudProvider }

func (d armOnly) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*core.InstanceType, error) {
	types, err := d.CloudProvider.GetInstanceTypes(ctx, pool)
	return lo.Filter(types, func(t *core.InstanceType, _ int) bool { return t.Requirements.Get(corev1.LabelArchStable).Has("arm64") }), err
}

func TestAProbeNodeLaunchesOnlyWhatADecoratorOffers(t *testing.T) {
	f := newFleet(t)
	f.Decorated = guard.Decorate(armOnly{f.Provider}, f.Unavailable, f.Time, f.Timing)
	f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: "VM.Standard.A1.Flex"}, 0))
	f.Ready(largerDisk)
	f.wantProbes(0, 0)
	if err := f.Create(t.Context(), f.wantProbes(time.Minute, 1)[0]); !core.IsInsufficientCapacityError(err) {
		t.Errorf("with all that the decorator offers exhausted, the probe node gave %v", err)
	}
}
