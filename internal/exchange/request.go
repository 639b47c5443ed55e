package exchange

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"toolpin/internal/guard"
	"toolpin/internal/mcp"
)

type request struct {
	headers mcp.Headers
	method  string
	// listens is set for a GET that asks for an event stream, or gets one.
	listens bool
	// legacy is set for a POST of the 2024-11-05 transport, whose replies come on a GET stream.
	legacy      bool
	legacyCalls []*guard.Call
	// rpc says that the body is JSON-RPC, and batch that it is an array.
	rpc, batch bool
	decided    bool
	// body is what has arrived of a request that comes in pieces.
	body rope
}

// RequestHeaders starts the request. Unless end is set, its verdict is not yet leave to forward.
func (x *Exchange) RequestHeaders(end bool) Verdict {
	x.method = x.headers.Get(":method")
	x.listens = x.method == http.MethodGet && strings.Contains(strings.ToLower(x.headers.Get("accept")), "text/event-stream")
	length, _ := strconv.Atoi(x.headers.Get("content-length"))
	var verdict Verdict
	switch {
	case x.method == http.MethodConnect || x.headers.Get("upgrade") != "":
		verdict = x.refuse(&mcp.Message{}, mcp.Malformed("protocol upgrades cannot be inspected"))
	case length > x.visit.Limits.RequestBuffer():
		verdict = x.refuse(&mcp.Message{}, x.oversized(false))
	case end:
		verdict = x.RequestBody(nil)
	case x.method != http.MethodPost && x.visit.Admit(x.listens) != nil:
		// If only trailers follow, Envoy may forward the request without asking again.
		verdict = x.refuse(&mcp.Message{}, x.visit.Admit(x.listens))
	}
	if verdict.Reply == nil {
		x.editHeaders(&verdict)
	}
	return verdict
}

func (x *Exchange) editHeaders(verdict *Verdict) {
	verdict.Remove = x.visit.SecretHeaders()
	for _, h := range x.headers {
		// CGI and WSGI servers read an underscore as a dash.
		if len(h.Name) > len(headerPrefix) && h.Name[0] == 'x' && strings.ReplaceAll(h.Name[:len(headerPrefix)], "_", "-") == headerPrefix && !slices.Contains(verdict.Remove, h.Name) {
			verdict.Remove = append(verdict.Remove, h.Name)
		}
	}
	if !x.visit.Observing() && (x.method == http.MethodPost || x.listens) && x.headers.Get("accept-encoding") != "identity" {
		verdict.Set = append(verdict.Set, mcp.Header{Name: "accept-encoding", Value: "identity"})
	}
	verdict.Set = append(verdict.Set, x.visit.OpenLastEventID()...)
}

// Decided reports whether the request has had its verdict.
func (x *Exchange) Decided() bool { return x.decided }

// BodyTimeout is how long a body that comes in pieces may take.
func (x *Exchange) BodyTimeout() time.Duration { return x.visit.Limits.BodyTimeout.Std() }

// RequestPiece adds to a body that comes in pieces. Until [Exchange.Decided],
// the verdict is empty. After that, the caller forwards [Exchange.Pieces] unless the verdict says otherwise.
func (x *Exchange) RequestPiece(piece []byte, end bool) Verdict {
	if x.body.add(piece); x.body.size > x.visit.Limits.RequestBuffer() {
		return x.refuse(&mcp.Message{}, x.oversized(false))
	}
	if end {
		whole := x.body.take(nil)
		x.body.add(whole)
		return x.RequestBody(whole)
	}
	if d := x.hold(&x.holding.request, x.body.size); d != nil {
		d.Status = http.StatusServiceUnavailable
		return x.refuse(&mcp.Message{}, d)
	}
	return Verdict{}
}

// Pieces hands over what [Exchange.RequestPiece] has gathered.
func (x *Exchange) Pieces() []byte { return x.body.take(nil) }

// oversized refuses a request for its size. One whose id is known gets an ordinary denial, which clients survive.
func (x *Exchange) oversized(addressed bool) *mcp.Denial {
	d := mcp.Exceeds("The request", "limits.requestBytes", x.visit.Limits.RequestBytes)
	if !addressed {
		d.Status = http.StatusRequestEntityTooLarge
	}
	return d
}
