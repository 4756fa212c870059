package notice

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	preemptionEvent = "com.oraclecloud.computeapi.instancepreemptionaction"
	// maxEventSize is the most that OCI Streaming carries in one message.
	maxEventSize = 1 << 20
)

// Preemption is OCI's warning that it is about to reclaim a spot instance.
type Preemption struct {
	InstanceID string
	// Sent is zero if the event gives no readable time.
	Sent time.Time
}

// ParsePreemption reads one message of OCI Events. It reports false for an event of another type. Its errors never
// quote the message, since anything can be put on a stream.
func ParsePreemption(message []byte) (Preemption, bool, error) {
	if len(message) > maxEventSize {
		return Preemption{}, false, errors.New("the message is larger than 1 MiB")
	}
	var event struct {
		Type string          `json:"eventType"`
		Time string          `json:"eventTime"`
		Data json.RawMessage `json:"data"`
	}
	if err := json.Unmarshal(bytes.TrimPrefix(message, []byte("\ufeff")), &event); err != nil || event.Type == "" {
		return Preemption{}, false, fmt.Errorf("a message of %d bytes is not an OCI event", len(message))
	}
	if !strings.EqualFold(strings.TrimSpace(event.Type), preemptionEvent) {
		return Preemption{}, false, nil
	}
	var data struct {
		ResourceID string `json:"resourceId"`
	}
	if err := json.Unmarshal(event.Data, &data); err != nil || !strings.HasPrefix(data.ResourceID, "ocid1.instance.") {
		return Preemption{}, false, errors.New("a preemption event names no instance")
	}
	sent, _ := time.Parse(time.RFC3339, event.Time)
	return Preemption{InstanceID: data.ResourceID, Sent: sent}, true, nil
}

// Deadline is when the instance ends. An event without a time, or from a clock that is ahead, counts as sent now.
func (p Preemption) Deadline(now time.Time, notice time.Duration) time.Time {
	if p.Sent.IsZero() || p.Sent.After(now) {
		return now.Add(notice)
	}
	return p.Sent.Add(notice)
}
