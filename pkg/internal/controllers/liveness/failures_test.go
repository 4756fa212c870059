package liveness_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	e4 = "VM.Standard.E4.Flex"
	e5 = "VM.Standard.E5.Flex"
)

var zone1 = testbed.In(corev1.LabelTopologyZone, ocisim.Zone(1))

func TestLateFailuresAreMarkedAndTheirClaimsDeleted(t *testing.T) {
	for kind, cause := range map[ocisim.FaultKind]string{
		ocisim.LateCapacity: "OutOfCapacity", ocisim.LateLimit: "ServiceLimit", ocisim.LateQuota: "Quota", ocisim.SubnetFull: "SubnetFull",
	} {
		for _, forgotten := range []bool{false, true} {
			t.Run(fmt.Sprint(kind, " work request forgotten ", forgotten), func(t *testing.T) {
				f := testbed.Parallel(t, ocisim.Options{Behaviours: ocisim.Behaviours{ListLag: ocisim.None}})
				f.Must(f.Sim.AddFault(ocisim.Fault{Kind: kind}))
				claim, _ := f.Launch("1")
				if forgotten {
					delete(claim.Annotations, v1alpha1.AnnotationWorkRequestID)
					f.Must(f.Kube.Update(t.Context(), claim))
				}
				f.Eventually("the claim go", func() bool {
					f.Must(f.Liveness.Poll(t.Context()))
					return len(f.Events("LaunchFailed")) > 0
				})
				expect.Says(t, f.Events("LaunchFailed")[0], cause)
				expect.Equal(t, "cause", f.Refresh().Status.UnavailableOfferings[0].Cause, cause)
				expect.Equal(t, "claim deleted", f.Create(t.Context(), claim) != nil, true)
			})
		}
	}
}

func TestAnInstanceThatNeverJoinsIsMarkedBeforeCoreGivesUpAndOnlyForItsClass(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Boot: time.Hour})
	f.Launch("1", zone1, testbed.Shape(e4))
	f.Must(f.Liveness.Poll(t.Context()))
	f.Time.Skip(14 * time.Minute)
	f.Must(f.Liveness.Poll(t.Context()))
	expect.Says(t, fmt.Sprint(f.Events("NotJoining")), "CLUSTER_JOIN")
	expect.Equal(t, "for its class", testbed.UnavailableIn(f.Types()[e4+"-1-4"]), allOfZone1)

	f.Launch("1", zone1, testbed.Shape(e5))
	f.Must(f.Liveness.Poll(t.Context()))
	f.Ready("userData: '#!/bin/sh'")
	expect.Equal(t, "for another", testbed.UnavailableIn(f.Types()[e4+"-1-4"]), "")
	f.Time.Skip(14 * time.Minute)
	f.Must(f.Liveness.Poll(t.Context()))
	expect.Equal(t, "claims given up", len(f.Events("NotJoining")), 2)
	expect.Equal(t, "after a launch from before the edit failed", testbed.UnavailableIn(f.Types()[e5+"-1-4"]), "")
}

const allOfZone1 = "PHX-AD-1 on-demand, PHX-AD-1 spot"
