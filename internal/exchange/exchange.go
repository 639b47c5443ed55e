// Package exchange follows one HTTP request and its response, without knowing
// Envoy. It frames bodies into JSON-RPC messages, matches replies to requests,
// and turns the guard's decisions into bytes.
package exchange

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync/atomic"

	"toolpin/internal/guard"
	"toolpin/internal/mcp"
)

// Exchange is not safe for concurrent use. Call its methods in the order of the
// traffic, and [Exchange.Close] last.
type Exchange struct {
	tracker *Tracker
	visit   *guard.Visit
	request
	response
	// awaited holds the requests whose reply belongs on this exchange's response.
	awaited []*guard.Call
	// blind is set in observe mode for traffic that cannot be followed.
	blind bool
	idle  bool
	// busy is the tracker's count that includes the exchange, until it has no reply to come.
	busy    atomic.Pointer[atomic.Int64]
	holding holding
	interrupts
}

// Verdict says what to do with headers or a request body. The zero Verdict changes nothing.
type Verdict struct {
	// Reply, if set, goes to the client in place of everything else.
	Reply *Reply
	// Body, if set, replaces the request's.
	Body   []byte
	Set    []mcp.Header
	Remove []string
	// Call, if set, is the decision to show in Envoy's access log.
	Call *guard.Call
}

// Reply is a denial, or with no Reason the replay of an earlier result, as an HTTP response with a JSON body.
type Reply struct {
	Status int
	Reason mcp.Reason
	Body   string
}

// Begin starts an exchange. The origin's headers are nil if Envoy sent none.
func (t *Tracker) Begin(ctx context.Context, origin *guard.Origin) *Exchange {
	x := &Exchange{tracker: t, visit: t.guard.Begin(ctx, origin)}
	x.headers = origin.Headers
	busy := t.busy.Load()
	busy.Add(1)
	x.busy.Store(busy)
	t.open.Add(1)
	return x
}

// Close settles the calls that got no reply, and frees what the exchange held.
func (x *Exchange) Close() {
	defer x.tracker.open.Add(-1)
	defer x.countAsIdle()
	x.holdNothing()
	x.stopWatching()
	x.inflater.close()
	x.leaveUnanswered(false)
	if x.listens {
		x.visit.SaveEvents()
		x.visit.StopListening()
		x.visit.CloseEndpoint()
	}
}

func (x *Exchange) leaveUnanswered(whole bool) {
	for _, c := range x.awaited {
		x.visit.Unanswered(c, whole)
	}
	x.awaited = nil
}

// Misconfigured refuses an exchange because of an unsafe setting in Envoy.
func (x *Exchange) Misconfigured(setting string) Verdict {
	d := mcp.Deny(mcp.EnvoyMisconfigured, "Envoy's ext_proc filter is not set up safely: %s. An operator must correct it.", setting).Because("%s", setting)
	d.Status = http.StatusInternalServerError
	verdict := x.refuse(&mcp.Message{}, d)
	x.blind = true
	return verdict
}

// refuse denies a request before its messages are read. m holds what is known of it.
func (x *Exchange) refuse(m *mcp.Message, d *mcp.Denial) Verdict {
	x.decided = true
	return x.enact(x.visit.Refuse(m, d))
}

// enact turns a decision into a reply, or starts waiting for the server's.
func (x *Exchange) enact(decision guard.Decision) Verdict {
	denied := decision.Denied
	if denied == nil {
		for _, c := range decision.Calls {
			if c.Awaits() {
				x.awaited = append(x.awaited, c)
			}
		}
		if len(x.awaited) == 1 && !x.legacy && x.awaited[0].Address.Session != "" {
			x.awaited[0].WhenCancelled(x.countAsIdle)
		}
		return Verdict{Call: decision.Calls[0]}
	}
	var replies []string
	for _, c := range decision.Calls {
		if c.Awaits() {
			replies = append(replies, c.Reply(c.Denial))
		}
	}
	reply := &Reply{Status: denied.Denial.HTTPStatus(), Reason: denied.Denial.Reason}
	switch {
	case len(replies) == 0:
		reply.Status, reply.Body = cmp.Or(denied.Denial.Status, http.StatusForbidden), denied.Reply(denied.Denial)
	case x.legacy:
		for i := range replies {
			replies[i] = x.visit.Courier(replies[i])
		}
		return Verdict{Body: []byte(join(replies, x.batch)), Call: denied}
	default:
		reply.Body = join(replies, x.batch)
	}
	return Verdict{Reply: reply, Call: denied}
}

// join returns messages as one JSON text.
func join(messages []string, array bool) string {
	if len(messages) == 1 && !array {
		return messages[0]
	}
	return "[" + strings.Join(messages, ",") + "]"
}

// Observing reports whether traffic passes unchanged, whatever the verdict.
func (x *Exchange) Observing() bool { return x.visit.Observing() }
