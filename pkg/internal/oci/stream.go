package oci

import (
	"context"
	"fmt"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/streaming"
	"github.com/samber/lo"
)

// Stream is a stream of OCI Streaming.
type Stream struct {
	Name     string
	Endpoint string
	Active   bool
}

// Stream reads a stream's description.
func (c *Client) Stream(ctx context.Context, id string) (Stream, error) {
	resp, err := call(ctx, c, c.streamAdmin.GetStream, streaming.GetStreamRequest{StreamId: &id})
	return Stream{
		Name: lo.FromPtr(resp.Name), Endpoint: lo.FromPtr(resp.MessagesEndpoint),
		Active: resp.LifecycleState == streaming.StreamLifecycleStateActive || resp.LifecycleState == streaming.StreamLifecycleStateUpdating,
	}, err
}

// StreamReader reads a stream as the only member of a consumer group. It is not safe for concurrent use.
type StreamReader struct {
	client   *Client
	id       string
	group    string
	backfill time.Duration
	// Streaming has a limit of its own, and a notice must not queue behind other calls.
	limiter *rateLimiter
	stream  *streaming.StreamClient
	cursor  *string
}

// StreamReader returns a reader. A group that does not exist yet starts backfill before the present.
func (c *Client) StreamReader(id, group string, backfill time.Duration) *StreamReader {
	return &StreamReader{client: c, id: id, group: group, backfill: backfill, limiter: newRateLimiter(4, 2)}
}

// Read returns the next messages, and commits those that the call before returned. A message may come twice.
func (r *StreamReader) Read(ctx context.Context) ([][]byte, error) {
	messages, err := r.read(ctx)
	if err != nil && !IsTransient(err) && r.cursor != nil {
		// Which error an expired cursor gives is not documented, so any refusal gets a new one.
		r.cursor = nil
		messages, err = r.read(ctx)
	}
	return messages, r.client.Denials.observe(activity{doing: "reading preemption notices"}, err)
}

func (r *StreamReader) read(ctx context.Context) ([][]byte, error) {
	if r.cursor == nil {
		if err := r.join(ctx); err != nil {
			return nil, err
		}
	}
	resp, err := once(ctx, r.client, r.limiter, r.stream.GetMessages, streaming.GetMessagesRequest{StreamId: &r.id, Cursor: r.cursor})
	if err != nil {
		return nil, err
	}
	r.cursor = resp.OpcNextCursor
	return convert(resp.Items, func(m streaming.Message) []byte { return m.Value }), nil
}

func (r *StreamReader) join(ctx context.Context) error {
	if r.stream == nil {
		described, err := r.client.Stream(ctx, r.id)
		if err != nil {
			return err
		}
		stream, err := streaming.NewStreamClientWithConfigurationProvider(r.client.credentials, described.Endpoint)
		if err != nil {
			return fmt.Errorf("building the stream's client: %w", err)
		}
		takeControl(&stream.BaseClient)
		r.stream = &stream
	}
	// Every replica uses one member name, so that a new leader need not wait for the old one's partitions.
	resp, err := once(ctx, r.client, r.limiter, r.stream.CreateGroupCursor, streaming.CreateGroupCursorRequest{
		StreamId: &r.id,
		CreateGroupCursorDetails: streaming.CreateGroupCursorDetails{
			Type: streaming.CreateGroupCursorDetailsTypeAtTime, Time: &common.SDKTime{Time: time.Now().Add(-r.backfill).UTC()},
			GroupName: &r.group, InstanceName: new("leader"), CommitOnGet: new(true),
		},
	})
	r.cursor = resp.Value
	return err
}
