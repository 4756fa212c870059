package ocisim_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/core"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestLaunchRefusesWhatOCIRefuses(t *testing.T) {
	c := start(t, quick)
	c.AddTagNamespace("Ops", "team")
	tags := func(tags map[string]string) edit { return func(r *request) { r.FreeformTags = tags } }
	defined := func(ns string) edit {
		return func(r *request) { r.DefinedTags = map[string]map[string]any{ns: {"team": "a"}} }
	}
	eleven := map[string]string{}
	for i := range 11 {
		eleven[fmt.Sprint("k", i)] = "v"
	}
	arm := func(r *request) { r.SourceDetails = core.InstanceSourceViaImageDetails{ImageId: c.image("aarch64")} }
	burstable := func(r *request) { r.ShapeConfig.BaselineOcpuUtilization = "BASELINE_1_8" }
	const bad = "400 InvalidParameter "
	for name, test := range map[string]struct {
		want  string
		edits []edit
	}{
		"spot":                   {"ok", []edit{spot}},
		"burstable":              {"ok", []edit{burstable}},
		"a dense size":           {"ok", []edit{shape("VM.DenseIO.E4.Flex"), size(8, 128)}},
		"a slash in a tag":       {"ok", []edit{tags(map[string]string{"a/b": "c"}), defined("ops")}},
		"too little memory":      {bad + "Invalid ratio of memory in GB to OCPUs. Current ratio: 0.5. Valid ratio range: 1 - 64", []edit{size(2, 1)}},
		"too many OCPUs":         {bad + "Invalid OCPUs", []edit{size(127, 254)}},
		"no size":                {bad + "Invalid ShapeConfig: null", []edit{func(r *request) { r.ShapeConfig = nil }}},
		"an unsold dense size":   {bad + "Invalid ShapeConfig", []edit{shape("VM.DenseIO.E4.Flex")}},
		"a sized fixed shape":    {bad + "Invalid ShapeConfig", []edit{shape("VM.Standard2.4")}},
		"spot A2":                {bad + "Invalid Preemptible instance shape: VM.Standard.A2.Flex", []edit{shape("VM.Standard.A2.Flex"), arm, spot}},
		"spot over a socket":     {bad + "An extended memory", []edit{size(96, 96), spot}},
		"burstable spot":         {bad + "A burstable", []edit{burstable, spot}},
		"burstable Optimized3":   {"404 NotAuthorizedOrNotFound shape", []edit{shape("VM.Optimized3.Flex"), burstable}},
		"a sized name":           {"404 NotAuthorizedOrNotFound shape", []edit{shape(e5 + "-2-16")}},
		"an Arm image":           {bad + "Shape " + e5 + " is not valid for image", []edit{arm}},
		"a zone as AD":           {bad + "Invalid availabilityDomain", []edit{func(r *request) { r.AvailabilityDomain = new("PHX-AD-1") }}},
		"a period in a tag":      {bad + "Invalid tags", []edit{tags(map[string]string{"karpenter.sh/nodepool": "a"})}},
		"eleven tags":            {bad + "Invalid tags", []edit{tags(eleven)}},
		"an unknown namespace":   {"400 RelatedResource", []edit{defined("other")}},
		"large metadata":         {bad + "Metadata size is 32009", []edit{func(r *request) { r.Metadata = map[string]string{"user_data": strings.Repeat("A", 32000)} }}},
		"a missing subnet":       {"404", []edit{subnet("ocid1.subnet.oc1..none")}},
		"a missing NSG":          {"400 RelatedResource", []edit{func(r *request) { r.CreateVnicDetails.NsgIds = []string{"none"} }}},
		"public IP when private": {bad + "Public IP", []edit{func(r *request) { r.CreateVnicDetails.AssignPublicIp = new(true) }}},
		"a long token":           {bad + "opc-retry-token", []edit{token(strings.Repeat("t", 65))}},
	} {
		if got := answer(c.launch(test.edits...)); !strings.HasPrefix(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestOnlyTheRightKeyOrSessionTokenIsAccepted(t *testing.T) {
	c := start(t, quick)
	c.compute.Signer = common.DefaultRequestSigner(get(common.ConfigurationProviderForSessionTokenWithProfile(c.ConfigFile, ocisim.SessionProfile, "")))
	c.want(answer(c.launch()), "ok")
	signer := c.compute.Signer
	c.compute.Signer = common.DefaultRequestSigner(common.NewRawConfigurationProvider(ocisim.TenancyID, ocisim.UserID, ocisim.Region, "aa:bb", string(c.KeyPEM()), nil))
	c.want(answer(c.list()), "401 NotAuthenticated")
	c.compute.Signer = tampering{signer}
	c.want(answer(c.list()), "401 NotAuthenticated")
}

func TestCapacityIsPerPoolAndReturnsOnTermination(t *testing.T) {
	c := start(t, quick)
	const out = "500 InternalError Out of host capacity."
	check(c.SetCapacity(ocisim.Pool{CapacityType: ocisim.Spot}, 3))
	first := get(c.launch(spot))
	c.want(answer(c.launch(spot)), out)
	for _, other := range [][]edit{{spot, size(1, 8)}, {spot, inAD(2)}, {spot, shape("VM.Standard.E4.Flex")}, {}} {
		c.want(answer(c.launch(other...)), "ok")
	}
	c.terminate(first.Id)
	c.equal(c.await(first.Id, ocisim.Terminated).TerminatedBy, "api")
	c.want(answer(c.launch(spot)), "ok")
	c.equal(len(c.State().Failed()), "1")

	check(c.SetCapacity(ocisim.Pool{AD: 3}, 0))
	check(c.SetCapacity(ocisim.Pool{AD: 3, FaultDomain: 2}, ocisim.Unlimited))
	c.equal(*get(c.launch(inAD(3))).FaultDomain, "FAULT-DOMAIN-2")
	c.want(answer(c.launch(inAD(3), func(r *request) { r.FaultDomain = new("FAULT-DOMAIN-1") })), out)

	c.SetBehaviours(ocisim.Behaviours{SharedCapacity: true, ConsoleCapacityWording: true})
	c.want(answer(c.launch()), "500 InternalError Out of capacity for shape")
	c.SetBehaviours(ocisim.Behaviours{LateCapacityErrors: true})
	c.want(c.lateError(get(c.launch(spot))), "Out of host capacity.")
}

func TestRetryTokens(t *testing.T) {
	c := start(t, quick)
	check(c.AddFault(ocisim.Fault{Kind: ocisim.LostReply}))
	c.want(answer(c.launch(token("a"))), "dropped")
	replayed := get(c.launch(token("a")))
	c.equal(len(c.State().Instances), "1")
	c.ClearFaults()
	c.want(answer(c.launch(token("a"), inAD(2))), "400")
	c.terminate(replayed.Id)
	c.await(replayed.Id, ocisim.Terminated)
	c.want(answer(c.launch(token("a"))), "409 InvalidatedRetryToken")
	c.SetBehaviours(ocisim.Behaviours{TokenAfterTermination: ocisim.TokenReturnsDeadInstance, TokenReplaysError: true})
	c.equal(get(c.launch(token("a"))).LifecycleState, "TERMINATED")
	check(c.AddFault(ocisim.Fault{Kind: ocisim.Limit, Count: 1}))
	for range 2 {
		c.want(answer(c.launch(token("b"))), "400 LimitExceeded")
	}
	c.SetBehaviours(ocisim.Behaviours{TokenAfterTermination: ocisim.TokenLaunchesAgain})
	c.equal(get(c.launch(token("a"))).LifecycleState, "PROVISIONING")
}

func TestEachFaultStrikesOnlyWhatItsFiltersMatch(t *testing.T) {
	for kind, want := range map[ocisim.FaultKind]string{
		ocisim.Limit: "exceeded: standard-e5-core-count.", ocisim.ZeroLimit: "0 - 0", ocisim.DailyLimit: "daily", ocisim.Quota: "400 QuotaExceeded",
		ocisim.NotPreemptible: "Invalid Preemptible", ocisim.ShapeNotFound: "404", ocisim.Throttle: "429", ocisim.Outage: "503", ocisim.Denied: "404",
		ocisim.LostReply: "dropped", ocisim.ErrorAfterLaunch: "500", ocisim.LateCapacity: "late Out of host", ocisim.LateLimit: "late The following service",
		ocisim.LateQuota: "late The following compartment", ocisim.SubnetFull: "all 4093 non-reserved IP addresses of 10.0.16.0/20",
	} {
		t.Run(string(kind), func(t *testing.T) {
			c := start(t, quick)
			check(c.AddFault(ocisim.Fault{Kind: kind, Shape: e5, AD: 2, CapacityType: ocisim.Spot, Count: 1}))
			c.want(answer(c.list()), "ok")
			for _, spared := range [][]edit{{spot}, {inAD(2)}, {spot, inAD(2), shape("VM.Standard.E4.Flex")}} {
				c.await(get(c.launch(spared...)).Id, ocisim.Running)
			}
			response, err := c.launch(spot, inAD(2))
			got := answer(response, err)
			if err == nil {
				got = "late " + c.lateError(response)
			}
			if !strings.Contains(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
			c.await(get(c.launch(spot, inAD(2))).Id, ocisim.Running)
			c.equal(c.State().Launches[3].Outcome, string(kind))
		})
	}
}

func TestHangingAndSlowCallsBlockNothingElse(t *testing.T) {
	c := start(t, quick)
	check(c.AddFault(ocisim.Fault{Kind: ocisim.Hang, Operation: ocisim.ListInstances}))
	check(c.AddFault(ocisim.Fault{Kind: ocisim.Slow, Operation: ocisim.TerminateInstance, Delay: time.Hour}))
	ctx, cancel := context.WithCancel(t.Context())
	answers := make(chan string, 2)
	go func() {
		answers <- answer(c.compute.ListInstances(ctx, core.ListInstancesRequest{CompartmentId: compartment}))
	}()
	id := get(c.launch()).Id
	go func() {
		answers <- answer(c.compute.TerminateInstance(ctx, core.TerminateInstanceRequest{InstanceId: id}))
	}()
	c.await(id, ocisim.Terminated)
	for c.State().Calls[ocisim.ListInstances] == 0 {
		time.Sleep(time.Millisecond)
	}
	cancel()
	c.equal([]string{<-answers, <-answers}, "[dropped dropped]")
}

func TestThrottleAnswers429BeyondItsBurst(t *testing.T) {
	c := start(t, quick)
	c.SetThrottle(2, 0.001)
	for _, want := range []string{"ok", "ok", "429", "429"} {
		c.want(answer(c.launch()), want)
	}
	c.equal(c.State().Throttled, "2")
}

func TestSubnetsRunOutAndBindTheirAD(t *testing.T) {
	c := start(t, quick)
	tiny := get(c.AddSubnet(ocisim.Subnet{CIDR: "10.9.0.0/30", AD: 1, Public: true}))
	c.want(c.lateError(get(c.launch(subnet(tiny), inAD(2)))), "A problem occurred while preparing the instance's VNIC.\n(Subnet")
	first := c.await(get(c.launch(subnet(tiny))).Id, ocisim.Running)
	c.equal([]any{first.PrivateIP, first.PublicIP}, "[10.9.0.2 true]")
	if got := c.lateError(get(c.launch(subnet(tiny)))); !strings.Contains(got, "all 1 non-reserved") {
		t.Errorf("got %q, want a full subnet", got)
	}
	check(c.Kill(first.ID))
	c.await(&first.ID, ocisim.Terminated)
	c.equal(c.FreeAddresses(tiny), "1")
}

func TestReservationsCountAndTheDefaultOneIsUsedUnasked(t *testing.T) {
	c := start(t, quick)
	id := c.AddReservation(ocisim.Reservation{Default: true, Configs: []ocisim.ReservationConfig{{Shape: e5, OCPUs: 2, MemoryGB: 16, Count: 2}}})
	in := func(id string) edit { return func(r *request) { r.CapacityReservationId = &id } }
	c.want(answer(c.launch(in(id), size(4, 16))), "400 InvalidParameter The instance matches no")
	c.equal(get(c.launch(in(""))).CapacityReservationId, "<nil>")
	c.equal(*get(c.launch()).CapacityReservationId, id)
	c.want(answer(c.launch(in(id))), "ok")
	c.want(answer(c.launch(in(id))), "400 InvalidParameter Not enough")
	c.equal(*get(c.compute.GetComputeCapacityReservation(t.Context(), core.GetComputeCapacityReservationRequest{CapacityReservationId: &id})).InstanceReservationConfigs[0].UsedCount, "2")
}

func TestListsLagArePagedAndKeepTerminatedInstances(t *testing.T) {
	c := start(t, ocisim.Options{Behaviours: ocisim.Behaviours{ListLag: time.Minute, PageSize: 7, TerminateAgainStatus: 409}})
	ids := c.InjectMany(50, func(int) ocisim.Instance { return ocisim.Instance{} })
	c.want(c.terminate(&ids[0]), "ok")
	c.want(c.terminate(&ids[0]), "409")
	seen := map[string]bool{}
	for r := (core.ListInstancesRequest{CompartmentId: compartment}); ; {
		get(c.launch())
		page := get(c.compute.ListInstances(t.Context(), r))
		for _, in := range page.Items {
			seen[*in.Id] = true
		}
		if r.Page = page.OpcNextPage; r.Page == nil {
			break
		}
	}
	c.equal([]int{len(seen), c.State().Calls[ocisim.ListInstances]}, "[50 8]")
}
