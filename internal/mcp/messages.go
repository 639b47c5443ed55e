package mcp

import (
	"strconv"
	"strings"

	"toolpin/internal/decision"
	"toolpin/internal/mcp/session"
	"toolpin/internal/mcp/wire"
	"toolpin/internal/strictjson"
)

// inspect returns the messages to send for one JSON text from the server, and
// whether they differ from it. heard says that clients act on the text.
func (t *conversation) inspect(root strictjson.Value, heard bool) (messages []string, changed bool) {
	if t.isLong(root) {
		return t.sealer.elements(root)
	}
	changed = root.IsMended()
	add := func(v strictjson.Value) {
		text := t.inspectOne(v, heard)
		changed = changed || text != v.Raw()
		if text != "" {
			messages = append(messages, text)
		}
	}
	if root.Kind() != strictjson.Array {
		add(root)
	}
	for element := range root.Elements() {
		add(element)
	}
	return messages, changed
}

// isLong reports whether a value from the server is an array with more elements than a batch may have.
func (t *conversation) isLong(root strictjson.Value) bool {
	return root.Kind() == strictjson.Array && root.Len() > t.visit.Limits.BatchMessages
}

// checkLength denies a long array, unless it is plain data, as the body of an HTTP error can be.
func (t *conversation) checkLength(root strictjson.Value) *decision.Denial {
	if !t.isLong(root) {
		return nil
	}
	for element := range root.Elements() {
		if !t.isForeign(element) {
			return decision.Exceeds("The server's batch", "limits.batchMessages", t.visit.Limits.BatchMessages)
		}
	}
	return nil
}

// isForeign reports whether a value is plainly no JSON-RPC: it holds no object, or is some other kind of HTTP error body.
func (t *conversation) isForeign(v strictjson.Value) bool {
	if v.Kind() == strictjson.Object {
		return !t.stream.Succeeded() && !wire.LooksLikeMessage(v)
	}
	return v.Kind() == strictjson.String || !strings.Contains(v.Raw(), "{")
}

// inspectOne returns the text to send for one value, or "" to send nothing.
func (t *conversation) inspectOne(v strictjson.Value, heard bool) string {
	if t.isForeign(v) {
		return t.sealer.foreign(v)
	}
	m, cause := wire.Read(v)
	switch {
	case cause != "":
		return t.denyMessage(&m, decision.BadResponse(cause))
	case m.Method != "":
		return t.checker.screen(&m)
	case !m.IsReply():
		return t.sealer.foreign(v)
	case !heard:
		return t.drop(decision.BadResponse("it came in an event that clients ignore"))
	default:
		return t.inspectReply(&m)
	}
}

func (t *conversation) inspectReply(m *wire.Message) string {
	if denial := t.stream.UnwrapDenial(m.ID.Text()); denial != "" {
		return denial
	}
	c, d := t.match(m.ID)
	isTransportsError := !m.Result.IsSet() && m.Error.IsSet() && (!t.stream.Succeeded() || !m.ID.IsSet())
	switch {
	case d != nil:
		t.checker.pinUndelivered(m)
		return t.checker.reject(m.ID, d)
	case c != nil || t.host.Listens() || isTransportsError:
		t.answered++
		return t.checker.settle(m, c)
	default:
		t.checker.pinUndelivered(m)
		return t.denyMessage(m, decision.BadResponse("its id is not the request's"))
	}
}

// match returns the call that a reply with this id answers.
func (t *conversation) match(id strictjson.Value) (*session.Call, *decision.Denial) {
	if t.host.Listens() {
		return t.stream.MatchInSession(id)
	}
	return t.stream.MatchOwn(id), nil
}

// denyMessage drops a message. If some client would have taken it for a reply, that call gets an error in its place.
func (t *conversation) denyMessage(m *wire.Message, d *decision.Denial) string {
	if m.Method != "" {
		// Without an id it was no reply, and the real one may yet come on a resumed stream.
		if m.ID.Exists() {
			t.dropped = d
		}
		return t.checker.decline(m, d)
	}
	c, _ := t.match(m.ID)
	if c == nil && m.ID.Exists() {
		c = t.stream.Take(func(c *session.Call) bool { return sameNumber(c.Labels.RequestID, m.ID.Raw()) })
	}
	switch {
	case c != nil:
		t.answered++
		return t.checker.fail(c, d)
	case t.host.Listens() && wire.IsID(m.ID):
		return t.checker.reject(m.ID, d)
	default:
		return t.drop(d)
	}
}

// sameNumber compares two ids as JavaScript's Number does, by which "2" answers 2.
func sameNumber(a, b string) bool {
	x, errA := strconv.ParseFloat(strings.Trim(a, `" `), 64)
	y, errB := strconv.ParseFloat(strings.Trim(b, `" `), 64)
	return errA == nil && errB == nil && x == y
}

// unreadable returns errors for the calls that a denied event may have answered, so that no client hangs.
func (t *conversation) unreadable(text []byte, d *decision.Denial) (replies []string) {
	m := wire.Message{ID: strictjson.Guess(text, "id"), Method: strictjson.Guess(text, "method").Text()}
	switch {
	case m.Method != "", t.host.Listens() && wire.IsID(m.ID):
		// A request answers no call, but the server may wait for an answer, and a call for the server.
		if instead := t.denyMessage(&m, d); instead != "" {
			return []string{instead}
		}
		return nil
	case t.host.Listens():
		for _, c := range t.stream.Outstanding() {
			replies = append(replies, t.checker.fail(c, d))
		}
	default:
		replies = t.abandon(d)
	}
	if len(replies) == 0 {
		t.drop(d)
	}
	return replies
}

func (t *conversation) drop(d *decision.Denial) string {
	t.dropped = d
	t.visit.Withhold(nil, d)
	return ""
}
