package standbynodes_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/standbynodes"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/standby"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	e4, e5  = "VM.Standard.E4.Flex", "VM.Standard.E5.Flex"
	dense   = "VM.DenseIO.E5.Flex"
	keepOne = "standby: {minNodes: 1}"
	keepAll = "standby: {spotPercent: 100}"
	// requestTimeout is how long a test waits for a call that hangs.
	requestTimeout = 6 * time.Second
)

// fixture runs the controller, and plays core for the claims that it makes and deletes.
type fixture struct {
	*testbed.Fixture
	t          *testing.T
	controller *standbynodes.Controller
	pool       *karpv1.NodePool
	pods       int
	// joining is false while new instances are not to become nodes.
	joining bool
}

// newFixture has the NodePool "default", of E4 and E5, and a NodeClass with the fields.
func newFixture(t *testing.T, fields ...string) *fixture {
	return newFixtureWith(t, ocisim.Options{}, hooks.Hooks{}, fields...)
}

func newFixtureWith(t *testing.T, cloud ocisim.Options, custom hooks.Hooks, fields ...string) *fixture {
	t.Parallel()
	cloud.Shapes, cloud.Behaviours.ListLag, cloud.Behaviours.TerminateDelay = ocisim.DefaultShapes(e4, e5, dense), ocisim.None, ocisim.None
	f := &fixture{t: t, pool: testbed.NodePool(testbed.Shape(e4, e5)), joining: true}
	f.Fixture = testbed.NewWithHooks(t, cloud, custom, func(s *settings.Settings) { s.StreamID, s.Timing.RequestTimeout = ocisim.StreamID, requestTimeout })
	f.Ready(fields...)
	f.Store(f.pool)
	f.restart()
	return f
}

func (f *fixture) restart() {
	f.Restart()
	f.controller = f.NewStandbyController(func(ctx context.Context, pods []*corev1.Pod) (scheduling.Results, error) {
		offered, err := f.Provider.GetInstanceTypes(ctx, f.pool)
		ctx = options.ToContext(ctx, &options.Options{FeatureGates: options.DefaultFeatureGates()})
		return f.ScheduleOn(ctx, f.pool, offered, nil, pods), err
	})
}

// step lets a poll interval pass.
func (f *fixture) step() {
	f.t.Helper()
	f.Time.Skip(f.Timing.PollInterval)
	f.Eventually("a cloud at rest", func() bool {
		return !lo.SomeBy(f.Sim.State().Instances, func(in ocisim.Instance) bool {
			return in.State == ocisim.Provisioning || in.State == ocisim.Stopping || in.State == ocisim.Terminating || in.State == ocisim.Running && in.Boots == 0
		})
	})
	f.Must(f.Liveness.Poll(f.t.Context()))
	f.Must(f.controller.Poll(f.t.Context()))
	for _, claim := range f.StoredClaims() {
		switch {
		case !claim.DeletionTimestamp.IsZero():
			f.finalize(claim)
		case standby.PreparedFor(claim) == "":
		case claim.Status.ProviderID == "":
			f.launchPrepared(claim)
		case claim.Status.NodeName == "" && f.joining:
			f.join(claim)
		}
	}
}

func (f *fixture) steps(n int) {
	f.t.Helper()
	for range n {
		f.step()
	}
}

// until takes steps. Its limit only ends a broken test.
func (f *fixture) until(what string, done func() bool) {
	f.t.Helper()
	for i := 0; !done(); i++ {
		if f.step(); i == 60 {
			f.t.Fatalf("never saw %s: the standby nodes are %+v, and the outlook is %+v", what, f.standbyNodes(), f.outlook())
		}
	}
}

func (f *fixture) launchPrepared(claim *karpv1.NodeClaim) {
	f.Edit(claim, func() {
		claim.UID, claim.CreationTimestamp = types.UID("uid-"+claim.Name), metav1.NewTime(f.Time.Now())
	})
	if err := f.Create(f.t.Context(), claim); !cloudprovider.IsInsufficientCapacityError(err) {
		f.Must(err)
		f.Edit(claim, func() { claim.Finalizers = []string{karpv1.TerminationFinalizer} })
	}
}

func (f *fixture) join(claim *karpv1.NodeClaim) {
	node := f.Join(claim)
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(f.Time.Now())}}
	f.Must(f.Kube.Status().Update(f.t.Context(), node))
}

func (f *fixture) finalize(claim *karpv1.NodeClaim) {
	if err := f.Provider.Delete(f.t.Context(), claim); !cloudprovider.IsNodeClaimNotFoundError(err) {
		f.Must(err)
		return
	}
	if node := (&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: claim.Status.NodeName}}); node.Name != "" {
		f.FinishDrain(node)
		f.Remove(node)
	}
	f.Edit(claim, func() { claim.Finalizers = nil })
}

func (f *fixture) status() v1alpha1.OCINodeClassStatus {
	var class v1alpha1.OCINodeClass
	f.Must(f.Kube.Get(f.t.Context(), client.ObjectKey{Name: "default"}, &class))
	return class.Status
}

func (f *fixture) standbyNodes() []v1alpha1.StandbyNode { return f.status().StandbyNodes }
func (f *fixture) outlook() v1alpha1.StormOutlook       { return lo.FromPtr(f.status().Storm) }
func (f *fixture) instance(id string) ocisim.Instance   { return lo.Must(f.Sim.Instance(id)) }

// awaitStandby takes steps until there are n standby nodes, all stopped and none of them among the former ones.
func (f *fixture) awaitStandby(n int, former ...string) (ids []string) {
	f.t.Helper()
	f.until(fmt.Sprint(n, " standby nodes"), func() bool {
		ids = lo.FilterMap(f.standbyNodes(), func(node v1alpha1.StandbyNode, _ int) (string, bool) {
			return node.InstanceID, node.State == v1alpha1.StandbyStopped && !lo.Contains(former, node.InstanceID)
		})
		return len(ids) == n && len(f.standbyNodes()) == n
	})
	return ids
}

// awaitNoLeak takes steps until each live instance is a claim's or a stopped standby node, and each volume has a live instance.
func (f *fixture) awaitNoLeak() {
	f.t.Helper()
	f.until("an owner for each instance and volume", func() bool {
		owned := lo.Map(f.StoredClaims(), func(claim *karpv1.NodeClaim, _ int) string { return claim.Status.ProviderID })
		for _, node := range f.standbyNodes() {
			if owned = append(owned, node.InstanceID); node.State != v1alpha1.StandbyStopped {
				return false
			}
		}
		state := f.Sim.State()
		return lo.ElementsMatch(owned, lo.Map(state.Live(), func(in ocisim.Instance, _ int) string { return in.ID })) &&
			lo.EveryBy(state.LiveVolumes(), func(v ocisim.Volume) bool { return lo.Contains(owned, v.InstanceID) })
	})
}

// addSpotNode returns the claim of a working spot node, and addPods puts pods of one CPU each on it.
func (f *fixture) addSpotNode(requirements ...testbed.Requirement) *karpv1.NodeClaim {
	claim, _ := f.Launch("1", append(requirements, testbed.Spot)...)
	f.join(claim)
	return claim
}

func (f *fixture) addPods(claim *karpv1.NodeClaim, n int, edits ...func(*corev1.Pod)) []client.Object {
	return lo.Times(n, func(int) client.Object {
		f.pods++
		pod := testbed.Pod(fmt.Sprint("pod-", f.pods), "1", "1Gi")
		pod.Spec.NodeName, pod.Status = claim.Status.NodeName, corev1.PodStatus{Phase: corev1.PodRunning}
		for _, edit := range edits {
			edit(pod)
		}
		f.Store(pod)
		return pod
	})
}

// alone keeps a pod from sharing a node with another that is alone.
func alone(pod *corev1.Pod) {
	pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80, ContainerPort: 80}}
}

// setBoot makes it seem that nodes have taken so long to boot.
func (f *fixture) setBoot(d time.Duration) {
	f.Must(f.Standby.Update(f.t.Context(), "default", func(class *v1alpha1.OCINodeClass) { class.Status.Storm.BootSeconds = int32(d.Seconds()) }))
}
