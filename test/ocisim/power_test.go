package ocisim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/oracle/oci-go-sdk/v65/core"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func (c *cloud) act(id *string, action core.InstanceActionActionEnum, retryToken string) string {
	return answer(c.compute.InstanceAction(c.t.Context(), core.InstanceActionRequest{InstanceId: id, Action: action, OpcRetryToken: &retryToken}))
}

// stopped launches an instance and stops it.
func (c *cloud) stopped(edits ...edit) *string {
	c.t.Helper()
	id := get(c.launch(edits...)).Id
	c.await(id, ocisim.Running)
	c.want(c.act(id, "SOFTSTOP", "stop"), "ok")
	c.await(id, ocisim.Stopped)
	return id
}

func TestStoppedInstanceHoldsItsLimitAndNoCapacity(t *testing.T) {
	c := start(t, quick)
	check(c.SetCapacity(ocisim.Pool{}, 2))
	check(c.SetLimit("standard-e5-core-count", 0, 4))
	id := c.stopped()
	other := get(c.launch()).Id
	c.want(answer(c.launch()), "400 LimitExceeded")
	c.want(c.act(id, "START", "start"), "500 InternalError Out of host capacity")

	c.terminate(other)
	c.await(other, ocisim.Terminated)
	c.want(c.act(id, "START", "stop"), "ok")
	c.equal(c.await(id, ocisim.Stopped).Actions, "[SOFTSTOP]")
	c.want(c.act(id, "START", "start"), "ok")
	c.equal(c.await(id, ocisim.Running).Actions, "[SOFTSTOP START]")
	c.want(answer(c.launch()), "500 InternalError Out of host capacity")
	c.want(c.act(get(c.launch(spot, inAD(2))).Id, "STOP", "spot"), "400")
}

func TestStartCanFailLateStickHangOrLoseItsReply(t *testing.T) {
	c := start(t, quick)
	late, stuck, unheard := c.stopped(inAD(2)), c.stopped(), c.stopped()

	c.SetBehaviours(ocisim.Behaviours{LateCapacityErrors: true})
	check(c.SetCapacity(ocisim.Pool{AD: 2}, 0))
	c.want(c.act(late, "START", "late"), "ok")
	c.equal(c.await(late, ocisim.Stopped).Actions, "[SOFTSTOP START]")

	check(c.AddFault(ocisim.Fault{Kind: ocisim.StuckStart, Count: 1}))
	c.want(c.act(stuck, "START", "stuck"), "ok")

	check(c.AddFault(ocisim.Fault{Kind: ocisim.Hang, Operation: ocisim.InstanceAction, Count: 1}))
	calls, hung := c.State().Calls[ocisim.InstanceAction], make(chan string)
	go func() { hung <- c.act(unheard, "START", "hung") }()
	for c.State().Calls[ocisim.InstanceAction] == calls {
		time.Sleep(time.Millisecond)
	}
	c.ClearFaults()
	c.want(<-hung, "dropped")
	c.equal(c.await(unheard, ocisim.Stopped).Actions, "[SOFTSTOP]")

	check(c.AddFault(ocisim.Fault{Kind: ocisim.LostReply, Operation: ocisim.InstanceAction, Count: 1}))
	c.want(c.act(unheard, "START", "lost"), "dropped")
	c.await(unheard, ocisim.Running)
	c.want(c.act(stuck, "START", "again"), "409")
}

func TestStartTakesItsOwnTimeAndNotABoot(t *testing.T) {
	c := start(t, quick)
	fast, slow := c.stopped(), c.stopped()
	c.SetStart(time.Hour)
	c.want(c.act(slow, "START", "slow"), "ok")
	c.SetBoot(time.Hour)
	c.SetStart(time.Millisecond)
	c.want(c.act(fast, "START", "fast"), "ok")
	c.await(fast, ocisim.Running)
	c.await(slow, ocisim.Starting)
}

func TestStoppedStandardShapeIsBilledOnlyForItsBootVolume(t *testing.T) {
	c := start(t, quick)
	get(c.launch())
	get(c.launch(spot))
	c.stopped()
	c.stopped(shape("VM.DenseIO.E5.Flex"), size(8, 96))
	for i, want := range []string{"0.0947", "0.0487", "0.0027", "0.8508"} {
		c.equal(fmt.Sprintf("%.4f", c.State().Instances[i].HourlyCost), want)
	}
}
