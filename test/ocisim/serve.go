package ocisim

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const maxBodyBytes = 1 << 20

// call is one authenticated request.
type call struct {
	op     Operation
	id     string
	query  url.Values
	header http.Header
	body   []byte
	// request and launch are set for LaunchInstance only.
	request *LaunchRequest
	launch  *Launch
}

// object is a JSON object on the wire.
type object map[string]any

// reply is an answer and the way in which it is, or is not, delivered.
type reply struct {
	status int
	header map[string]string
	body   any
	delay  time.Duration
	hang   <-chan struct{}
	drop   bool
}

type apiError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func ok(body any) reply { return reply{status: http.StatusOK, body: body} }

func refuse(status int, code, format string, args ...any) reply {
	return reply{status: status, body: apiError{code, fmt.Sprintf(format, args...)}}
}

func invalid(format string, args ...any) reply {
	return refuse(http.StatusBadRequest, "InvalidParameter", format, args...)
}

func notFound() reply {
	return refuse(http.StatusNotFound, "NotAuthorizedOrNotFound", "Authorization failed or requested resource not found.")
}

func tooManyRequests() reply {
	return refuse(http.StatusTooManyRequests, "TooManyRequests", "Too many requests for the user")
}

// pass is the zero reply, which a check returns when it has no objection.
var pass reply

func (r reply) refused() bool { return r.status >= http.StatusBadRequest }

func (r reply) message() string {
	e, _ := r.body.(apiError)
	return e.Message
}

func (r reply) with(header, value string) reply {
	if r.header == nil {
		r.header = map[string]string{}
	}
	r.header[header] = value
	return r
}

func (r reply) write(w http.ResponseWriter) {
	w.Header().Set("opc-request-id", rand.Text())
	w.Header().Set("Content-Type", "application/json")
	for k, v := range r.header {
		w.Header().Set(k, v)
	}
	w.WriteHeader(r.status)
	// A failed write means that the client has gone.
	switch body := r.body.(type) {
	case nil:
	case []byte:
		_, _ = w.Write(body)
	default:
		_ = json.NewEncoder(w).Encode(body)
	}
}

func (s *Sim) serve(rt route, w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		refuse(http.StatusRequestEntityTooLarge, "RequestEntityTooLarge", "The request is larger than %d bytes.", maxBodyBytes).write(w)
		return
	}
	if rt.op != GetPriceList && !s.creds.verify(r, body) {
		refuse(http.StatusUnauthorized, "NotAuthenticated", "The required information to complete authentication was not provided or was incorrect.").write(w)
		return
	}
	answer := s.answer(rt, &call{op: rt.op, id: r.PathValue("id"), query: r.URL.Query(), header: r.Header, body: body})
	if answer.hang != nil {
		select {
		case <-answer.hang:
		case <-r.Context().Done():
		}
	}
	if answer.delay > 0 {
		select {
		case <-time.After(answer.delay):
		case <-r.Context().Done():
		}
	}
	if answer.drop {
		panic(http.ErrAbortHandler) // net/http's way to close a connection without a reply.
	}
	answer.write(w)
}

func (s *Sim) answer(rt route, c *call) reply {
	defer s.lock()()
	s.calls[c.op]++
	if c.op == LaunchInstance {
		if r := s.recordLaunch(c); r.refused() {
			return r
		}
	}
	r, outcome := s.intercept(c)
	if outcome == "" {
		r = rt.handle(s, c)
		r, outcome = s.spoil(c, r)
	}
	if f := s.takeFault(c, Slow); f != nil {
		r.delay = f.Delay
	}
	if c.launch != nil && outcome != "" {
		c.launch.Outcome, c.launch.Message = outcome, r.message()
	}
	if r.status == http.StatusTooManyRequests {
		s.throttled++
	}
	return r
}

func (c *call) decode(into any) reply {
	if err := json.Unmarshal(c.body, into); err != nil {
		return refuse(http.StatusBadRequest, "CannotParseRequest", "Unable to process JSON input: %v", err)
	}
	return pass
}

// wants reports whether an optional query filter admits a value.
func (c *call) wants(filter, value string) bool {
	return !c.query.Has(filter) || c.query.Get(filter) == value
}

func checkCompartment(id string) reply {
	switch id {
	case "":
		return refuse(http.StatusBadRequest, "MissingParameter", "compartmentId is required")
	case TenancyID, CompartmentID, OtherCompartmentID:
		return pass
	}
	return notFound()
}

// window returns where the requested page starts and how long it may be.
func (s *Sim) window(c *call) (start, size int, r reply) {
	size = s.behave().PageSize
	if c.query.Has("limit") {
		limit, err := strconv.Atoi(c.query.Get("limit"))
		most := s.behave().MaxLimit
		if c.op == ListInstances {
			most = 1000
		}
		if err != nil || limit < 1 || limit > most {
			return 0, 0, invalid("limit must be between 1 and %d", most)
		}
		size = min(size, limit)
	}
	if token := c.query.Get("page"); token != "" {
		if _, err := fmt.Sscanf(token, pageToken, &start); err != nil || start < 0 {
			return 0, 0, invalid("Invalid page token")
		}
	}
	return start, size, pass
}

const pageToken = "AAAAAAAA%d"

func page[T any](s *Sim, c *call, items []T) reply {
	start, size, r := s.window(c)
	if r.refused() {
		return r
	}
	start = min(start, len(items))
	end := min(start+size, len(items))
	r = ok(append([]T{}, items[start:end]...))
	if end < len(items) {
		r = r.with("opc-next-page", fmt.Sprintf(pageToken, end))
	}
	return r
}

// list answers a list call that needs a compartment.
func list[T any](s *Sim, c *call, items []T) reply {
	if r := checkCompartment(c.query.Get("compartmentId")); r.refused() {
		return r
	}
	return page(s, c, items)
}

// stamp formats a time as OCI does, and the zero time as null.
func stamp(t time.Time) *string {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC().Format("2006-01-02T15:04:05.000Z"))
}

// orNull turns a zero value into JSON's null.
func orNull[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}
