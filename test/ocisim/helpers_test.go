package ocisim_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/oracle/oci-go-sdk/v65/workrequests"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const e5 = "VM.Standard.E5.Flex"

var compartment = new(ocisim.CompartmentID)

// cloud is a simulator with the real SDK's compute client.
type cloud struct {
	*ocisim.Sim
	t       *testing.T
	auth    common.ConfigurationProvider
	compute core.ComputeClient
}

func start(t *testing.T, o ocisim.Options) *cloud {
	t.Helper()
	c := &cloud{Sim: ocisim.Start(t, o), t: t}
	c.auth = get(common.ConfigurationProviderFromFileWithProfile(c.ConfigFile, "DEFAULT", ""))
	c.compute = get(core.NewComputeClientWithConfigurationProvider(c.auth))
	c.aim(&c.compute.BaseClient)
	return c
}

func (c *cloud) aim(client *common.BaseClient) {
	client.Host, client.Configuration.RetryPolicy = c.URL, new(common.NoRetryPolicy())
}

// get unwraps a call that the test needs to succeed.
func get[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func (c *cloud) image(part string) *string {
	for _, im := range c.Images() {
		if strings.Contains(im.Name, part) {
			return &im.ID
		}
	}
	panic("no image named " + part)
}

type request = core.LaunchInstanceRequest

type edit func(*request)

func (c *cloud) launch(edits ...edit) (core.LaunchInstanceResponse, error) {
	r := request{LaunchInstanceDetails: core.LaunchInstanceDetails{
		AvailabilityDomain: new(ocisim.ADName(1)), CompartmentId: compartment, Shape: new(e5),
		SourceDetails:     core.InstanceSourceViaImageDetails{ImageId: c.image("Linux-8.10-2")},
		CreateVnicDetails: &core.CreateVnicDetails{SubnetId: new(ocisim.WorkersSubnetID)},
	}}
	for _, e := range append([]edit{size(2, 16)}, edits...) {
		e(&r)
	}
	return c.compute.LaunchInstance(c.t.Context(), r)
}

func size(ocpus, memoryGB float32) edit {
	return func(r *request) {
		r.ShapeConfig = &core.LaunchInstanceShapeConfigDetails{Ocpus: &ocpus, MemoryInGBs: &memoryGB}
	}
}

func shape(name string) edit { return func(r *request) { r.Shape = &name } }
func inAD(ad int) edit       { return func(r *request) { r.AvailabilityDomain = new(ocisim.ADName(ad)) } }
func token(t string) edit    { return func(r *request) { r.OpcRetryToken = &t } }
func subnet(id string) edit  { return func(r *request) { r.CreateVnicDetails.SubnetId = &id } }

func spot(r *request) {
	r.PreemptibleInstanceConfig = &core.PreemptibleInstanceConfigDetails{PreemptionAction: core.TerminatePreemptionAction{}}
}

// answer renders a call's result as "ok", "dropped" or "status code message".
func answer[T any](_ T, err error) string {
	var service common.ServiceError
	switch {
	case err == nil:
		return "ok"
	case errors.As(err, &service):
		return fmt.Sprintf("%d %s %s", service.GetHTTPStatusCode(), service.GetCode(), service.GetMessage())
	}
	return "dropped"
}

func (c *cloud) want(got, prefix string) {
	c.t.Helper()
	if !strings.HasPrefix(got, prefix) {
		c.t.Errorf("got %q, want %q", got, prefix)
	}
}

func (c *cloud) equal(got any, want string) {
	c.t.Helper()
	if fmt.Sprint(got) != want {
		c.t.Errorf("got %v, want %s", got, want)
	}
}

func (c *cloud) await(id *string, state ocisim.LifecycleState) ocisim.Instance {
	c.t.Helper()
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if in, _ := c.Instance(*id); in.State == state {
			return in
		}
	}
	c.t.Fatalf("the instance never became %s", state)
	return ocisim.Instance{}
}

// lateError waits for an accepted launch to fail and returns its work request's message.
func (c *cloud) lateError(r core.LaunchInstanceResponse) string {
	c.t.Helper()
	c.await(r.Id, ocisim.Terminated)
	client := get(workrequests.NewWorkRequestClientWithConfigurationProvider(c.auth))
	c.aim(&client.BaseClient)
	c.equal(get(client.GetWorkRequest(c.t.Context(), workrequests.GetWorkRequestRequest{WorkRequestId: r.OpcWorkRequestId})).Status, "FAILED")
	return *get(client.ListWorkRequestErrors(c.t.Context(), workrequests.ListWorkRequestErrorsRequest{WorkRequestId: r.OpcWorkRequestId})).Items[0].Message
}

func (c *cloud) list() (core.ListInstancesResponse, error) {
	return c.compute.ListInstances(c.t.Context(), core.ListInstancesRequest{CompartmentId: compartment})
}

func (c *cloud) terminate(id *string) string {
	return answer(c.compute.TerminateInstance(c.t.Context(), core.TerminateInstanceRequest{InstanceId: id}))
}

var quick = ocisim.Options{Behaviours: ocisim.Behaviours{ListLag: ocisim.None, TerminateDelay: ocisim.None}}

// tampering changes a request after it was signed.
type tampering struct{ common.HTTPRequestSigner }

func (s tampering) Sign(r *http.Request) error {
	err := s.HTTPRequestSigner.Sign(r)
	r.URL.RawQuery += "&limit=1"
	return err
}
