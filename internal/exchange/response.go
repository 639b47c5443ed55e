package exchange

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"toolpin/internal/guard"
	"toolpin/internal/mcp"
)

// A framing is how a response body is divided into messages.
type framing uint8

const (
	// discard lets nothing through. It is the zero value, so a body without headers is not released.
	discard framing = iota
	// opaque is a body that no MCP client reads as messages.
	opaque
	// page is such a body where it must be sealed, and so is held until it is whole.
	page
	// unknownFraming waits for the body's first bytes.
	unknownFraming
	document
	// trailing is what follows a whole document.
	trailing
	events
)

type response struct {
	status       int
	framing      framing
	declaredJSON bool
	// doubtfulEvents is set for an HTTP error that is typed as an event stream, and is more often plain text or JSON.
	doubtfulEvents bool
	inflater       *inflater
	documentReader
	events mcp.EventReader
	// resumable says that the stream has event ids, so the client can ask for its events again.
	resumable bool
	// answered counts the replies that went to the client.
	answered int
	// dropped is why a reply was dropped. A request still unanswered at the end then gets an error.
	dropped *mcp.Denial
	// cutOff is why nothing more can reach the client.
	cutOff *mcp.Denial
	// out gathers what the current chunk releases.
	out []byte
	// broken is set where the client can only be told by a reset.
	broken error
	// refusal is set while the body is held to see whether the calls have run.
	refusal *refusal
}

func (r *response) succeeded() bool { return r.status >= 200 && r.status < 300 }

// isErrorPage reports whether the body is an HTTP error that is not typed as JSON. No client takes a result from one.
func (r *response) isErrorPage() bool { return !r.succeeded() && !r.declaredJSON }

// ResponseHeaders starts the response. unsent says that Envoy itself answers, having sent the server nothing.
func (x *Exchange) ResponseHeaders(headers mcp.Headers, end, unsent bool) Verdict {
	x.status, _ = strconv.Atoi(headers.Get(":status"))
	x.visit.Responding(x.status)
	contentType := strings.ToLower(headers.Get("content-type"))
	// Clients match the type by substring or prefix.
	isEvents := strings.Contains(contentType, eventsType)
	x.declaredJSON, x.framing, x.events.Limit = strings.Contains(contentType, jsonType), opaque, int(x.visit.Limits.ResponseBytes)
	if x.legacy && !x.succeeded() {
		x.awaited = x.legacyCalls
	}
	if unsent {
		x.giveBack()
	} else {
		x.suspectRefusal(headers)
	}
	if x.refusal != nil && end {
		x.judgeRefusal(nil, true)
	}
	switch {
	case x.blind:
		return Verdict{}
	case !x.decided && x.succeeded() && (isEvents || x.declaredJSON || x.method == http.MethodPost):
		return x.Misconfigured("request_header_mode must be SEND, and request_body_mode BUFFERED or FULL_DUPLEX_STREAMED")
	case !x.decided, !x.rpc && !x.listens && !isEvents:
		return Verdict{} // Envoy's own reply, or that of a health check or of OAuth.
	case x.method == http.MethodGet && isEvents && !x.listens:
		x.listens = true
		if d := x.visit.Admit(true); d != nil {
			return x.refuse(&mcp.Message{}, d)
		}
	}
	if d := x.chooseFraming(headers, contentType, isEvents, end); d != nil {
		return x.refuseResponse(d)
	}
	if end {
		x.leaveUnanswered(true)
	} else if x.framing == events || x.listens {
		x.noteIdle()
		x.watchCaller()
	}
	if x.inflater != nil && !x.visit.Observing() {
		return Verdict{Remove: []string{"content-encoding", "content-length"}}
	}
	return Verdict{}
}

func (x *Exchange) chooseFraming(headers mcp.Headers, contentType string, isEvents, end bool) *mcp.Denial {
	switch {
	case x.status >= 300 && x.status < 400 && !x.staysHere(headers.Get("location")):
		return mcp.Garbled("it redirects to another host, where toolpin would not see the traffic")
	case end:
		return nil
	case isEvents && x.declaredJSON:
		return mcp.Garbled("its Content-Type names both JSON and an event stream")
	case x.succeeded() && (isEvents || x.declaredJSON || x.listens) && !isUTF8(contentType):
		return mcp.Garbled("its charset is not UTF-8")
	case x.expectsReply() && !isEvents && !x.declaredJSON:
		return mcp.Garbled("it is neither JSON nor an event stream")
	}
	if name := coding(headers); name != "" {
		if x.inflater = newInflater(name, x.events.Limit); x.inflater == nil {
			if x.isErrorPage() && !x.visit.Seals() {
				x.refusal = nil // Its body cannot be read, and so shows nothing.
				return nil
			}
			return mcp.Garbled("it is compressed with something other than gzip or deflate")
		}
	}
	if x.framing, x.doubtfulEvents = unknownFraming, isEvents && !x.succeeded(); isEvents && x.succeeded() {
		x.framing = events
	}
	return nil
}

func (x *Exchange) expectsReply() bool {
	return len(x.awaited) > 0 && x.succeeded() && x.status != http.StatusAccepted
}

// staysHere reports whether a client that follows a redirect comes back through this proxy.
func (x *Exchange) staysHere(location string) bool {
	// Browsers and Node read a backslash as a slash, and any number of slashes as two.
	location = strings.ReplaceAll(location, `\`, "/")
	target, err := url.Parse(location)
	if err != nil {
		return false
	}
	return target.Scheme == "" && !strings.HasPrefix(location, "//") || target.Host != "" && strings.EqualFold(target.Host, x.headers.Get(":authority"))
}

// refuseResponse answers in the server's place, while its headers are still held.
func (x *Exchange) refuseResponse(d *mcp.Denial) Verdict {
	reply := &Reply{Status: http.StatusOK, Reason: d.Reason}
	replies := x.abandon(d)
	if len(replies) == 0 {
		reply.Status, replies = http.StatusBadGateway, []string{x.visit.Reject(noID, d)}
	}
	x.framing, x.refusal = discard, nil
	if x.visit.Observing() {
		return Verdict{}
	}
	reply.Body = join(replies, x.batch)
	return Verdict{Reply: reply}
}

// abandon gives up on the awaited replies, and returns errors to send in their place.
func (x *Exchange) abandon(d *mcp.Denial) (replies []string) {
	for _, c := range x.awaited {
		replies = append(replies, x.visit.Fail(c, d))
	}
	x.awaited = nil
	return replies
}

// noteIdle marks a stream that only listens, which a shutdown need not wait for.
func (x *Exchange) noteIdle() {
	if !x.idle && !slices.ContainsFunc(x.awaited, func(c *guard.Call) bool { return c.Method != mcp.Listen }) {
		x.idle = true
		x.countAsIdle()
		x.visit.Listen()
	}
}
