package exchange

import (
	"bytes"
	"net/url"
	"strings"

	"toolpin/internal/mcp"
	"toolpin/internal/strictjson"
)

func (x *Exchange) readEvents(chunk []byte, end bool) {
	for event := range x.events.Read(chunk, end) {
		x.visit.SealFields(&event)
		if event.HasID {
			x.resumable = true
			for id := range event.IDs {
				x.visit.NoteEvent(id, x.awaited)
			}
		}
		switch {
		case x.lapsed != nil && !canHoldMessage(event.Data):
		case event.TooLarge:
			x.emitEvents(x.unreadable(nil, x.oversizedReply()))
		case strings.TrimSpace(event.Name) == "endpoint" && x.listens && !canHoldMessage(event.Data):
			x.openEndpoint(&event)
		case !canHoldMessage(event.Data):
			x.releaseText(&event)
		default:
			x.releaseEvent(&event)
		}
	}
}

func (x *Exchange) releaseText(event *mcp.Event) {
	if sealed := x.visit.SealText(event.Data); bytes.Equal(sealed, event.Data) {
		x.emit(event.Raw)
	} else {
		x.emit(event.WithData(sealed))
	}
}

func (x *Exchange) releaseEvent(event *mcp.Event) {
	// Clients skip events of other names. They are inspected all the same, but answer nothing.
	heard := event.Name == "" || event.Name == "message"
	var messages []string
	changed := true
	if root, d := x.parseReply(event.Data); d == nil {
		messages, changed = x.inspect(root, heard)
	} else if heard {
		messages = x.unreadable(event.Data, d)
	} else {
		x.drop(d)
	}
	switch {
	case !changed:
		x.emit(event.Raw)
	case len(messages) == 0:
		x.emit(event.WithData(nil))
	default:
		x.emit(event.WithData([]byte(messages[0])))
		x.emitEvents(messages[1:])
	}
}

func (x *Exchange) emitEvents(messages []string) {
	for _, message := range messages {
		event := mcp.Event{Raw: []byte("event: message\n")}
		x.emit(event.WithData([]byte(message)))
	}
}

// unreadable returns errors for the calls that a refused event may have answered, so that no client hangs.
func (x *Exchange) unreadable(text []byte, d *mcp.Denial) (replies []string) {
	id, method := strictjson.Guess(text, "id"), strictjson.Guess(text, "method").Text()
	switch {
	case method != "":
		// It answers no call, but the server may wait for an answer, and a call for the server.
		if declined := x.refuseMessage(&mcp.Message{ID: id, Method: method}, d); declined != "" {
			return []string{declined}
		}
		return nil
	case !x.listens:
		replies = x.abandon(d)
	case mcp.IsID(id):
		if c, _ := x.visit.Claim(id); c != nil {
			return []string{x.visit.Fail(c, d)}
		}
		return []string{x.visit.Reject(id, d)}
	default:
		for _, c := range x.visit.Outstanding() {
			replies = append(replies, x.visit.Fail(c, d))
		}
	}
	if len(replies) == 0 {
		x.drop(d)
	}
	return replies
}

// openEndpoint starts a session of the 2024-11-05 transport. It is on record before the client learns where to post.
func (x *Exchange) openEndpoint(event *mcp.Event) {
	location := strings.TrimSpace(string(event.Data))
	base, err := url.ParseRequestURI(x.headers.Get(":path"))
	if err == nil {
		base, err = base.Parse(location)
	}
	if err != nil || !x.staysHere(location) {
		x.breakOff(mcp.Garbled("its endpoint is not a URL on this host"))
	} else if err := x.visit.OpenEndpoint(base); err != nil {
		x.breakOff(mcp.Unavailable(err))
	} else {
		x.emit(event.Raw)
	}
}
