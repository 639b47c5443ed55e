package session

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"toolpin/internal/calls"
	"toolpin/internal/decision"
	"toolpin/internal/guard"
	"toolpin/internal/header"
	"toolpin/internal/mcp/wire"
	"toolpin/internal/telemetry"
)

const sessionHeader = "mcp-session-id"

// Stream is one exchange's part in its session, if it has one. It is not safe for concurrent use.
type Stream struct {
	table     *Table
	visit     *guard.Visit
	headers   header.List
	transport transport
	// session is empty if no reply can come on another stream, and unsure is why toolpin cannot tell whether one can.
	session string
	unsure  error

	// forwarded are the calls that the server got, and awaited those whose reply belongs on this response.
	forwarded, awaited []*Call
	// status is the response's, or 0 until there is one.
	status int
	// listening is the session for whose waiting calls this stream can bring replies.
	listening address

	resumption resumption
	progress   progress
}

// Open returns the stream of a request. lastEvent is the server's id of the event after which it resumes, if any.
func (t *Table) Open(v *guard.Visit, headers header.List, lastEvent string) Stream {
	s := Stream{table: t, visit: v, headers: headers, transport: sessionless{}, session: headers.Get(sessionHeader)}
	if s.session != "" {
		s.transport, s.resumption.after = streamable{}, lastEvent
	}
	return s
}

func (s *Stream) addressOf(id string) address { return address{s.visit.ServerName(), s.session, id} }

// InSession reports whether the request names a session.
func (s *Stream) InSession() bool { return s.session != "" }

// EndsSession reports whether the session lasts only as long as this stream.
func (s *Stream) EndsSession() bool { return s.transport.endsSession() }

// Forward notes that the server gets a call.
func (s *Stream) Forward(c *Call) {
	s.forwarded = append(s.forwarded, c)
	if c.Awaits() {
		s.transport.expect(s, c)
	}
}

// Respond notes the response's status.
func (s *Stream) Respond(status int) {
	s.status = status
	switch {
	case !s.Succeeded():
		s.transport.refused(s)
	case s.Resumes():
		s.listen()
	}
}

// Status returns the response's.
func (s *Stream) Status() int { return s.status }

// Succeeded reports whether the response's status is 2xx.
func (s *Stream) Succeeded() bool { return s.status/100 == 2 }

// Awaited returns the calls whose reply belongs on this response. The slice must not be changed.
func (s *Stream) Awaited() []*Call { return s.awaited }

// Take returns the first awaited call that matches, or nil, and stops waiting for it.
func (s *Stream) Take(match func(*Call) bool) *Call {
	i := slices.IndexFunc(s.awaited, match)
	if i < 0 {
		return nil
	}
	c := s.awaited[i]
	s.awaited = slices.Delete(s.awaited, i, i+1)
	return c
}

// TakeAll is [Stream.Take] for every awaited call.
func (s *Stream) TakeAll() []*Call {
	awaited := s.awaited
	s.awaited = nil
	return awaited
}

// Fail ends a call whose reply toolpin has denied unread.
func (s *Stream) Fail(c *Call, d *decision.Denial) {
	s.visit.Settle(c.Call, guard.Ending{State: calls.Unknown, ErrorType: string(d.Reason), Denial: d})
}

// GiveBack ends the awaited calls as not run, but for those that have reported progress. They stay awaited, since the response may answer them.
func (s *Stream) GiveBack() {
	for _, c := range s.awaited {
		if !s.Progressed(c) {
			s.visit.Settle(c.Call, guard.Ending{State: calls.NotRun, ErrorType: s.errorType()})
		}
	}
}

func (s *Stream) errorType() string { return telemetry.HTTPError + strconv.Itoa(s.status) }

// HidesOutcome reports whether an error under the response's status may be that of a proxy or an API which gave up while the tool ran.
func (s *Stream) HidesOutcome(c *Call) bool {
	return s.status >= http.StatusInternalServerError || s.status >= http.StatusMultipleChoices && c != nil && c.Durable
}

// Leave deals with the calls that the response has left unanswered. whole says that it came to its end.
func (s *Stream) Leave(whole bool) {
	// The client may resume as soon as the stream has ended.
	s.saveEvents()
	for _, c := range s.TakeAll() {
		switch {
		case s.HidesOutcome(c):
			c.lose(s.visit, s.errorType(), 0)
		case s.status >= http.StatusMultipleChoices:
			s.visit.Settle(c.Call, guard.Ending{State: calls.Failed, ErrorType: s.errorType()})
		case c.Method() == wire.Listen:
			s.visit.Settle(c.Call, guard.Ending{State: calls.Completed})
		default:
			s.transport.unanswered(s, c, whole && s.Succeeded())
		}
	}
}

// Close ends the stream.
func (s *Stream) Close() {
	s.Leave(false)
	if s.listening != (address{}) {
		s.table.countListeners(s.listening, -1)
	}
	s.transport.close(s)
}

// listen notes that this stream can bring the replies of its session's waiting calls.
func (s *Stream) listen() {
	if s.listening == (address{}) {
		s.listening = s.addressOf("")
		s.table.countListeners(s.listening, 1)
	}
}

// Linger returns how long a reply that comes on this stream may come again on another.
func (s *Stream) Linger() time.Duration {
	if s.resumption.possible {
		return replayWindow
	}
	return 0
}

// sessionCalls returns the session's stored calls and notes, and its enrolled calls.
func (s *Stream) sessionCalls() ([]*Call, error) {
	if !s.InSession() {
		return nil, nil
	}
	return s.table.inSession(context.WithoutCancel(s.visit.Context()), s.addressOf(""))
}

func recordsUnavailable(err error) *decision.Denial {
	return decision.Deny(decision.StoreUnavailable, "The server's message was withheld, because toolpin cannot use the call records that it needs for it. The request did reach the server, so do not repeat one that changes anything.").
		Because("%v", err)
}
