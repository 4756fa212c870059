package ocisim

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"time"

	"golang.org/x/time/rate"
)

const (
	readsPerSecond = 5
	maxGroups      = 50
	// offsetGap spaces the offsets, which are not consecutive on OCI either.
	offsetGap = 7
)

// stream has one partition, so one member of each group reads it at a time.
type stream struct {
	messages []message
	groups   map[string]*group
	// epoch rises when all cursors are expired.
	epoch int
}

type message struct {
	value []byte
	time  time.Time
}

type group struct {
	committed int
	owner     string
	heldUntil time.Time
	reads     *rate.Limiter
}

type cursor struct {
	Group, Member string
	// Position is the index of the next message, or -1 to start from the group's commit.
	Position    int
	CommitOnGet bool
	Timeout     time.Duration
	Issued      time.Time
	Epoch       int
}

// Publish appends a raw message to the event stream.
func (s *Sim) Publish(value []byte) {
	defer s.lock()()
	s.stream.messages = append(s.stream.messages, message{slices.Clone(value), time.Now()})
}

// ExpireCursors makes every cursor that has been handed out too old to use.
func (s *Sim) ExpireCursors() {
	defer s.lock()()
	s.stream.epoch++
}

func (s *Sim) getStream(c *call) reply {
	if c.id != StreamID {
		return notFound()
	}
	return ok(object{
		"id": StreamID, "name": "karpenter-events", "partitions": 1, "retentionInHours": 24, "compartmentId": CompartmentID, "lifecycleState": "ACTIVE",
		"streamPoolId": "ocid1.streampool.oc1.phx.aaaaaaaasim", "timeCreated": "2025-01-01T00:00:00.000Z", "messagesEndpoint": s.URL,
	})
}

func (s *Sim) createGroupCursor(c *call) reply {
	var details struct {
		Type, GroupName, InstanceName string
		Time                          time.Time
		TimeoutInMs                   int
		CommitOnGet                   *bool
	}
	if c.id != StreamID {
		return notFound()
	}
	if r := c.decode(&details); r.refused() {
		return r
	}
	start := len(s.stream.messages)
	switch {
	case details.GroupName == "":
		return invalid("groupName is required")
	case details.Type == "TRIM_HORIZON":
		start = 0
	case details.Type == "AT_TIME" && !details.Time.IsZero():
		start, _ = slices.BinarySearchFunc(s.stream.messages, details.Time, func(m message, t time.Time) int { return m.time.Compare(t) })
	case details.Type != "LATEST":
		return invalid("type must be LATEST, TRIM_HORIZON, or AT_TIME with a time")
	}
	g := s.stream.groups[details.GroupName]
	if g == nil {
		if len(s.stream.groups) == maxGroups {
			return refuse(http.StatusBadRequest, "LimitExceeded", "A stream can have %d consumer groups", maxGroups)
		}
		g = &group{committed: start, reads: rate.NewLimiter(readsPerSecond, readsPerSecond)}
		s.stream.groups[details.GroupName] = g
	}
	if s.behaviours.NewestConsumerWins {
		g.heldUntil = time.Time{}
	}
	cur := cursor{
		Group: details.GroupName, Member: cmp.Or(details.InstanceName, s.newID("consumer")), Position: -1,
		CommitOnGet: details.CommitOnGet == nil || *details.CommitOnGet,
		Timeout:     time.Duration(cmp.Or(details.TimeoutInMs, 30000)) * time.Millisecond,
	}
	g.hold(&cur)
	return ok(object{"value": s.issue(cur)})
}

// hold gives the member the partition if it may have it, and settles where the cursor reads.
func (g *group) hold(cur *cursor) bool {
	if g.owner != cur.Member && time.Now().Before(g.heldUntil) {
		cur.Position = -1
		return false
	}
	if g.owner != cur.Member || cur.Position < 0 {
		cur.Position = g.committed
	}
	g.owner, g.heldUntil = cur.Member, time.Now().Add(cur.Timeout)
	return true
}

func (s *Sim) issue(cur cursor) string {
	cur.Issued, cur.Epoch = time.Now(), s.stream.epoch
	data, _ := json.Marshal(cur) // A cursor holds nothing that cannot be encoded.
	return base64.RawURLEncoding.EncodeToString(data)
}

func (s *Sim) openCursor(c *call) (cur cursor, g *group, r reply) {
	if c.id != StreamID {
		return cur, nil, notFound()
	}
	data, err := base64.RawURLEncoding.DecodeString(c.query.Get("cursor"))
	if err != nil || json.Unmarshal(data, &cur) != nil || s.stream.groups[cur.Group] == nil || cur.Position > len(s.stream.messages) {
		return cur, nil, invalid("The cursor is not valid")
	}
	if b := s.behave(); cur.Epoch != s.stream.epoch || time.Since(cur.Issued) > b.CursorLifetime {
		return cur, nil, refuse(b.ExpiredCursorStatus, codeFor(b.ExpiredCursorStatus), "The cursor has expired")
	}
	return cur, s.stream.groups[cur.Group], pass
}

func (s *Sim) getMessages(c *call) reply {
	cur, g, r := s.openCursor(c)
	if r.refused() {
		return r
	}
	limit, err := strconv.Atoi(cmp.Or(c.query.Get("limit"), "10000"))
	if err != nil || limit < 1 || limit > 10000 {
		return invalid("limit must be between 1 and 10000")
	}
	if !g.reads.Allow() {
		return tooManyRequests()
	}
	items := []object{}
	if g.hold(&cur) {
		if cur.CommitOnGet {
			g.committed = cur.Position
		}
		for ; cur.Position < len(s.stream.messages) && len(items) < limit; cur.Position++ {
			m := s.stream.messages[cur.Position]
			items = append(items, object{
				"stream": "karpenter-events", "partition": "0", "key": nil, "value": m.value, "offset": cur.Position * offsetGap, "timestamp": stamp(m.time),
			})
		}
	}
	return ok(items).with("opc-next-cursor", s.issue(cur))
}
