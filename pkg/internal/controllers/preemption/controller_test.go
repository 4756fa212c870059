package preemption_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/preemption"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestNoticeWaitsForANodeToGetItsClaimBack(t *testing.T) {
	for name, c := range map[string]struct {
		missingFor time.Duration
		evacuated  bool
	}{"in time": {30 * time.Second, true}, "after the instance's end": {3 * time.Minute, false}} {
		t.Run(name, func(t *testing.T) {
			f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes("VM.Standard.E4.Flex")})
			f.Ready()
			controller := &preemption.Controller{
				Kube: f.Kube, Clock: f.Time, Timing: f.Timing, Cloud: f.Cloud, Reclaimer: f.Reclaimer, StreamID: ocisim.StreamID, ClusterID: ocisim.ClusterID,
			}
			claim, instance := f.Launch("1", testbed.In(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot))
			f.Join(claim)
			f.Must(f.Kube.Delete(t.Context(), claim))
			f.Must(controller.Poll(t.Context()))
			lo.Must(f.Sim.Preempt(ocisim.Preemption{InstanceID: instance.ID, Notice: ocisim.DefaultNotice}))
			f.Must(controller.Poll(t.Context()))
			latest := f.Time.Now().Add(f.Timing.PreemptionNotice)

			f.Time.Skip(c.missingFor)
			claim.ResourceVersion = ""
			f.Must(f.Kube.Create(t.Context(), claim))
			f.Must(controller.Poll(t.Context()))
			f.Must(f.Kube.Get(t.Context(), client.ObjectKeyFromObject(claim), claim))
			if record, evacuated := drain.Of(claim); evacuated != c.evacuated || record.Deadline.After(latest) {
				t.Errorf("evacuated is %t, with the deadline %s; want %t, and no later than %s", evacuated, record.Deadline, c.evacuated, latest)
			}
		})
	}
}

func TestClaimThatCannotBeWrittenDelaysNoOtherNotice(t *testing.T) {
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes("VM.Standard.E4.Flex")})
	f.Ready()
	spot := testbed.In(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot)
	stuck, _ := f.Launch("1", spot)
	other, _ := f.Launch("1", spot)
	refused, reclaimer := stuck.Name, f.Reclaimer
	reclaimer.Kube = interceptor.NewClient(f.Kube.(client.WithWatch), interceptor.Funcs{
		Patch: func(ctx context.Context, kube client.WithWatch, object client.Object, patch client.Patch, opts ...client.PatchOption) error {
			if object.GetName() == refused {
				return errors.New("denied by a webhook")
			}
			return kube.Patch(ctx, object, patch, opts...)
		},
	})
	controller := &preemption.Controller{
		Kube: f.Kube, Clock: f.Time, Timing: f.Timing, Cloud: f.Cloud, Reclaimer: reclaimer, StreamID: ocisim.StreamID, ClusterID: ocisim.ClusterID,
	}
	evacuated := func(claim *karpv1.NodeClaim) bool {
		f.Must(f.Kube.Get(t.Context(), client.ObjectKeyFromObject(claim), claim))
		_, evacuated := drain.Of(claim)
		return evacuated
	}

	for _, claim := range []*karpv1.NodeClaim{stuck, other} {
		lo.Must(f.Sim.Preempt(ocisim.Preemption{InstanceID: claim.Status.ProviderID, Notice: ocisim.DefaultNotice}))
		if controller.Poll(t.Context()) == nil {
			t.Error("the refused write is not reported")
		}
	}
	if !evacuated(other) {
		t.Error("the later notice waits behind the claim that cannot be written")
	}
	refused = ""
	f.Must(controller.Poll(t.Context()))
	if !evacuated(stuck) {
		t.Error("the notice was dropped, although its claim can be written now")
	}
}

func TestTwoClustersWithOneIDAndOneStreamBothGetANotice(t *testing.T) {
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes("VM.Standard.E4.Flex")})
	f.Ready()
	reading := func(kube client.Client) *preemption.Controller {
		return &preemption.Controller{
			Kube: kube, Clock: f.Time, Timing: f.Timing, Cloud: f.Cloud, Reclaimer: f.Reclaimer, StreamID: ocisim.StreamID, ClusterID: ocisim.ClusterID,
		}
	}
	twin := testbed.New(t, ocisim.Options{})
	system := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}}
	twin.Edit(system, func() { system.UID = "another" })

	claim, instance := f.Launch("1", testbed.Spot)
	lo.Must(f.Sim.Preempt(ocisim.Preemption{InstanceID: instance.ID, Notice: ocisim.DefaultNotice}))
	f.Must(reading(twin.Kube).Poll(t.Context()))
	f.Must(reading(f.Kube).Poll(t.Context()))
	f.Must(f.Kube.Get(t.Context(), client.ObjectKeyFromObject(claim), claim))
	if _, evacuated := drain.Of(claim); !evacuated {
		t.Error("the other cluster has consumed the notice")
	}
}
