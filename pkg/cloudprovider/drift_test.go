package cloudprovider_test

import (
	"testing"
	"time"

	"github.com/samber/lo"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestOnlyWhatChangesTheMachineDrifts(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	lo.Must(f.Sim.AddSubnet(ocisim.Subnet{Name: "more"}))
	f.Sim.AddTagNamespace("ops", "team")
	claim, instance := f.Launch("1")
	for edit, want := range map[string]core.DriftReason{
		"flex: {ocpus: [1, 2, 5], baselines: [BASELINE_1_2]}":       "",
		"subnetSelectorTerms: [{name: more}, {name: workers}]":      "",
		"spot: {priceTolerancePercent: 0}":                          "",
		"disruption: {maintenance: Cordon, drainBefore: 1h}":        "",
		"capacityReservationSelectorTerms: [{name: base}]":          "",
		"bootVolume: {size: 51200Mi, vpusPerGB: 10}":                "",
		"image: {selectorTerms: [{id: " + instance.ImageID + "}]}":  "",
		"subnetSelectorTerms: [{name: a typo must not drift them}]": "",

		"subnetSelectorTerms: [{name: more}]":                                    "SubnetDrifted",
		"networkSecurityGroupSelectorTerms: [{id: " + ocisim.WorkersNSGID + "}]": "SecurityGroupDrifted",

		"bootVolume: {size: 60Gi}":                    "NodeClassDrifted",
		"kubelet: {maxPods: 50}":                      "NodeClassDrifted",
		"userData: '#!/bin/sh'":                       "NodeClassDrifted",
		"image: {family: Ubuntu}":                     "NodeClassDrifted",
		"freeformTags: {a: b}":                        "NodeClassDrifted",
		"definedTags: {ops: {team: b}}":               "NodeClassDrifted",
		"metadata: {a: b}":                            "NodeClassDrifted",
		"sshAuthorizedKeys: [ssh-rsa AAAAB3]":         "NodeClassDrifted",
		"agentPlugins: [{name: Bastion}]":             "NodeClassDrifted",
		"launchOptions: {firmware: UEFI_64}":          "NodeClassDrifted",
		"compartmentID: " + ocisim.OtherCompartmentID: "NodeClassDrifted",
	} {
		f.Ready()
		f.Apply(edit)
		f.Sim.ResetCounts()
		expect.Equal(t, edit, lo.Must(f.Provider.IsDrifted(t.Context(), claim)), want)
		expect.Equal(t, "calls to OCI", f.Sim.State().TotalCalls(), 0)
	}

	f.Ready("kubelet: {maxPods: 50}")
	claim.Annotations[v1alpha1.AnnotationNodeClassHashVersion] = "other"
	expect.Equal(t, "a hash of another version", lo.Must(f.Provider.IsDrifted(t.Context(), claim)), "")
}

func TestANewImageDriftsOnlyNodesThatFollowIt(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	claim, instance := f.Launch("1")
	newer := f.Sim.AddOKEImages("1.34.1", time.Now())[0]
	f.Refresh()
	expect.Equal(t, "following", lo.Must(f.Provider.IsDrifted(t.Context(), claim)), "ImageDrifted")
	young, _ := f.Launch("1")
	f.Ready("image: {minAge: 24h}")
	expect.Equal(t, "already on an image that minAge now holds back", lo.Must(f.Provider.IsDrifted(t.Context(), young)), "")
	f.Ready("image: {selectorTerms: [{id: " + newer + "}, {id: " + instance.ImageID + "}]}")
	expect.Equal(t, "pinned, with one more term", lo.Must(f.Provider.IsDrifted(t.Context(), claim)), "")
}
