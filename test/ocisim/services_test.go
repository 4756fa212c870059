package ocisim_test

import (
	"encoding/binary"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/containerengine"
	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/oracle/oci-go-sdk/v65/identity"
	"github.com/oracle/oci-go-sdk/v65/limits"
	"github.com/oracle/oci-go-sdk/v65/streaming"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestShapesComeOncePerADAndFollowTheImage(t *testing.T) {
	c := start(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e5, "VM.Standard.A1.Flex", "VM.GPU.A10.1")})
	count := func(ad, image *string) int {
		return len(get(c.compute.ListShapes(t.Context(), core.ListShapesRequest{CompartmentId: compartment, AvailabilityDomain: ad, ImageId: image})).Items)
	}
	ad := new(ocisim.ADName(2))
	c.equal([]int{count(nil, nil), count(ad, nil), count(ad, c.image("aarch64")), count(ad, c.image("Gen2-GPU")), count(ad, c.image("8.10-2"))}, "[9 3 1 1 2]")
	entries := get(c.compute.ListImageShapeCompatibilityEntries(t.Context(), core.ListImageShapeCompatibilityEntriesRequest{ImageId: c.image("aarch64")}))
	c.equal(*entries.Items[0].OcpuConstraints.Max, "80")
	derived := c.AddImage(ocisim.Image{Name: "hardened", BaseImageID: *c.image("aarch64")})
	c.equal(*get(c.compute.ListImages(t.Context(), core.ListImagesRequest{CompartmentId: compartment, Shape: new("VM.Standard.A1.Flex")})).Items[0].Id, derived)
}

func TestClusterNetworkAndIdentityDecodeInTheSDK(t *testing.T) {
	c := start(t, ocisim.Options{ADs: 1, Cluster: ocisim.Cluster{CNI: ocisim.VCNNative, DualStack: true}})
	oke := get(containerengine.NewContainerEngineClientWithConfigurationProvider(c.auth))
	network := get(core.NewVirtualNetworkClientWithConfigurationProvider(c.auth))
	iam := get(identity.NewIdentityClientWithConfigurationProvider(c.auth))
	for _, client := range []*common.BaseClient{&oke.BaseClient, &network.BaseClient, &iam.BaseClient} {
		c.aim(client)
	}
	ctx, id := t.Context(), new(ocisim.ClusterID)
	cluster := get(oke.GetCluster(ctx, containerengine.GetClusterRequest{ClusterId: id}))
	_, native := cluster.ClusterPodNetworkOptions[0].(containerengine.OciVcnIpNativeClusterPodNetworkOptionDetails)
	c.equal([]any{native, cluster.Type, *cluster.Endpoints.PrivateEndpoint, cluster.Options.IpFamilies}, "[true ENHANCED_CLUSTER 10.0.0.10:6443 [IPv4 IPv6]]")
	options := get(oke.GetNodePoolOptions(ctx, containerengine.GetNodePoolOptionsRequest{NodePoolOptionId: id, NodePoolOsArch: "AARCH64", NodePoolOsType: "OL8", NodePoolK8sVersion: new("v1.34.1")}))
	c.equal(len(options.Sources), "4") // Three builds and a platform image.
	c.equal(len(get(iam.ListAvailabilityDomains(ctx, identity.ListAvailabilityDomainsRequest{CompartmentId: compartment})).Items), "1")
	c.equal(*get(network.ListSubnets(ctx, core.ListSubnetsRequest{CompartmentId: compartment, DisplayName: new("pods")})).Items[0].Id, ocisim.PodsSubnetID)
	c.equal(len(get(network.ListNetworkSecurityGroups(ctx, core.ListNetworkSecurityGroupsRequest{CompartmentId: compartment})).Items), "3")
	check(c.SetFreeAddresses(ocisim.PodsSubnetID, 0))
	use := get(network.GetSubnetCidrUtilization(ctx, core.GetSubnetCidrUtilizationRequest{SubnetId: new(ocisim.PodsSubnetID)}))
	c.equal(*use.IpInventoryCidrUtilizationSummary[0].Utilization, "100")
}

func TestLimitsBindInTheirScopeAndAreReported(t *testing.T) {
	c := start(t, quick)
	client := get(limits.NewLimitsClientWithConfigurationProvider(c.auth))
	c.aim(&client.BaseClient)
	const name = "standard-e5-core-count"
	available := func(ad *string) (limits.GetResourceAvailabilityResponse, error) {
		return client.GetResourceAvailability(t.Context(), limits.GetResourceAvailabilityRequest{ServiceName: new("compute"), LimitName: new(name), CompartmentId: compartment, AvailabilityDomain: ad})
	}
	check(c.SetLimit(name, 0, 3))
	get(c.launch(spot))
	c.want(answer(c.launch()), "400 LimitExceeded The following service limits were exceeded: "+name)
	c.want(answer(c.launch(inAD(2))), "ok")
	c.equal(*get(available(new(ocisim.ADName(1)))).Available, "1")
	c.want(answer(available(nil)), "400 InvalidParameter")
	check(c.AddFault(ocisim.Fault{Kind: ocisim.Limit, AD: 3}))
	c.equal(*get(available(new(ocisim.ADName(3)))).Available, "0")
	check(c.AddFault(ocisim.Fault{Kind: ocisim.Limit, Regional: true}))
	c.want(answer(c.launch()), "400 LimitExceeded The following service limits were exceeded: standard-e5-core-regional-count")
}

func TestPreemptionIsAnnouncedOnTheStreamAtLeastOnce(t *testing.T) {
	c := start(t, quick)
	ctx, stream := t.Context(), new(ocisim.StreamID)
	admin := get(streaming.NewStreamAdminClientWithConfigurationProvider(c.auth))
	c.aim(&admin.BaseClient)
	c.equal(*get(admin.GetStream(ctx, streaming.GetStreamRequest{StreamId: stream})).MessagesEndpoint, c.URL)
	client := get(streaming.NewStreamClientWithConfigurationProvider(c.auth, c.URL))
	c.aim(&client.BaseClient)
	join := func(member string) *string {
		return get(client.CreateGroupCursor(ctx, streaming.CreateGroupCursorRequest{StreamId: stream, CreateGroupCursorDetails: streaming.CreateGroupCursorDetails{
			Type: "LATEST", GroupName: new("g"), InstanceName: &member,
		}})).Value
	}
	read := func(cursor *string) (streaming.GetMessagesResponse, error) {
		return client.GetMessages(ctx, streaming.GetMessagesRequest{StreamId: stream, Cursor: cursor})
	}
	c.Publish([]byte("before the group"))
	cursor := join("a")
	warned, silent, _ := get(c.launch(spot)).Id, get(c.launch(spot, inAD(2))).Id, get(c.launch())
	c.equal(get(c.Preempt(ocisim.Preemption{AD: 1, Notice: time.Hour})), "["+*warned+"]")
	get(c.Preempt(ocisim.Preemption{InstanceID: *silent, LoseEvent: true}))
	c.equal(c.await(silent, ocisim.Terminated).TerminatedBy, "preemption")
	c.await(warned, ocisim.Running)

	c.equal(len(get(read(join("b"))).Items), "0") // The first member holds the partition.
	batch := get(read(cursor))
	if len(batch.Items) != 1 || !strings.Contains(string(batch.Items[0].Value), `"resourceId":"`+*warned) {
		t.Fatalf("messages = %v, want the notice", batch.Items)
	}
	c.ExpireCursors()
	c.want(answer(read(batch.OpcNextCursor)), "400")
	batch = get(read(join("a")))
	c.equal(len(batch.Items), "1") // It was never committed.
	get(read(batch.OpcNextCursor)) // The next read commits it.
	c.equal(len(get(read(join("a"))).Items), "0")
}

func TestMaintenanceMovesOnlyWithinItsHardDueDateAndThenHappens(t *testing.T) {
	c := start(t, quick)
	instance, now := get(c.launch()).Id, time.Now()
	event := ocisim.Maintenance{InstanceID: *instance, Start: now.Add(time.Hour), HardDue: now.Add(3 * time.Hour)}
	id := get(c.ScheduleMaintenance(event))
	move := func(d time.Duration) string {
		return answer(c.compute.UpdateInstanceMaintenanceEvent(t.Context(), core.UpdateInstanceMaintenanceEventRequest{
			InstanceMaintenanceEventId:            &id,
			UpdateInstanceMaintenanceEventDetails: core.UpdateInstanceMaintenanceEventDetails{TimeWindowStart: &common.SDKTime{Time: now.Add(d)}},
		}))
	}
	c.want(move(2*time.Hour), "400")
	event.CanReschedule, event.Action = true, ocisim.StopAction
	get(c.ScheduleMaintenance(event))
	c.want(move(4*time.Hour), "400")
	c.want(move(2*time.Hour), "ok")
	listed := get(c.compute.ListInstanceMaintenanceEvents(t.Context(), core.ListInstanceMaintenanceEventsRequest{CompartmentId: compartment, LifecycleState: "SCHEDULED"}))
	c.equal(listed.Items[0].TimeWindowStart.Sub(now).Round(time.Minute), "2h0m0s")
	check(c.RescheduleMaintenance(*instance, now))
	c.await(instance, ocisim.Stopped)
	c.equal(c.CancelMaintenance(*instance) != nil, "true")
}

func TestPriceListHasAFreeFirstTierAndNeedsNoSignature(t *testing.T) {
	c := start(t, quick)
	c.SetPrice("B93297", 0.02)
	response := get(http.DefaultClient.Do(get(http.NewRequestWithContext(t.Context(), http.MethodGet, c.PriceListURL()+"&partNumber=B93297", nil))))
	defer func() { check(response.Body.Close()) }()
	if body := string(get(io.ReadAll(response.Body))); !strings.Contains(body, `"rangeMax":3000,"rangeMin":0,"value":0}`) || !strings.Contains(body, `"value":0.02`) {
		t.Errorf("price list = %s", body)
	}
}

func TestShapeFilesLoadHoweverTheyWereSaved(t *testing.T) {
	const raw = `[{"shape":"A","memoryOptions":{"maxInGBs":64}},{"shape":"A"}]`
	const cli = "{\r\n \"data\": [{\"shape\": \"A\", \"memory-options\": {\"max-in-g-bs\": 64.0}, \"gpus\": null}]}\r\n"
	load := func(data []byte) ([]ocisim.Shape, error) {
		path := filepath.Join(t.TempDir(), "shapes.json")
		check(os.WriteFile(path, data, 0o600))
		return ocisim.LoadShapes(path)
	}
	wide := get(binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\uFEFF"+cli))))
	for _, data := range [][]byte{[]byte(raw), []byte("\uFEFF" + cli), wide} {
		if shapes, err := load(data); err != nil || len(shapes) != 1 || shapes[0].MemoryOptions.Max != 64 {
			t.Errorf("%q gave %v, %v", data, shapes, err)
		}
	}
	for _, text := range []string{"", "[]", `[{"ocpus":1}]`, "shape: A"} {
		if _, err := load([]byte(text)); err == nil || !strings.Contains(err.Error(), "oci compute shape list") {
			t.Errorf("%q gave %v, want an error with the fix", text, err)
		}
	}
}
