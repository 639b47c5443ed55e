package exchange

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"toolpin/internal/guard"
	"toolpin/internal/mcp"
	"toolpin/internal/strictjson"
)

var noID strictjson.Value

func (x *Exchange) parseReply(text []byte) (strictjson.Value, *mcp.Denial) {
	root, d := x.parse(text, "The server's reply", func(fault *strictjson.Error) *mcp.Denial {
		// Not the key: that would be the server's text, reaching the model unchecked.
		return mcp.Garbled("it is not strict JSON (" + fault.Cause + ")")
	})
	return root, cmp.Or(d, x.checkLength(root))
}

// inspect returns the messages to send for one JSON text from the server, and
// whether they differ from it. heard says that clients act on the text.
func (x *Exchange) inspect(root strictjson.Value, heard bool) (messages []string, changed bool) {
	if x.isLong(root) {
		return x.inspectData(root)
	}
	visit := func(v strictjson.Value) {
		text := x.inspectOne(v, heard)
		if changed = changed || text != v.Raw(); text != "" {
			messages = append(messages, text)
		}
	}
	if root.Kind() != strictjson.Array {
		visit(root)
	}
	for element := range root.Elements() {
		visit(element)
	}
	return messages, changed
}

// inspectOne returns the text to send for one value, or "" to send nothing.
func (x *Exchange) inspectOne(v strictjson.Value, heard bool) string {
	if x.isForeign(v) {
		return x.visit.SealForeign(v)
	}
	m, cause := mcp.Read(v)
	switch {
	case cause != "":
		return x.refuseMessage(&m, mcp.Garbled(cause))
	case m.Method != "":
		if text, send := x.visit.Screen(&m); send {
			return cmp.Or(text, v.Raw())
		}
		return ""
	case !m.IsReply():
		return x.visit.SealForeign(v)
	case !heard:
		return x.drop(mcp.Garbled("it came in an event that clients ignore"))
	default:
		return x.inspectReply(&m)
	}
}

// isForeign reports whether a value is plainly no JSON-RPC: it holds no object, or is some other kind of HTTP error body.
func (x *Exchange) isForeign(v strictjson.Value) bool {
	if v.Kind() != strictjson.Object || x.succeeded() {
		return v.Kind() != strictjson.Object && !strings.Contains(v.Raw(), "{") || v.Kind() == strictjson.String
	}
	return !mcp.LooksLikeMessage(v)
}

func (x *Exchange) inspectReply(m *mcp.Message) string {
	if x.listens {
		if reply, ok := x.visit.Delivered(m.ID); ok {
			return reply
		}
	}
	c, d := x.claim(m.ID)
	switch {
	case d != nil:
		x.visit.Overhear(m)
		return x.visit.Reject(m.ID, d)
	case c != nil || x.listens:
		x.answered++
		return cmp.Or(x.visit.Settle(m, c, x.resumable), m.Value.Raw())
	case !m.Result.IsSet() && m.Error.IsSet() && (!x.succeeded() || !m.ID.IsSet()):
		x.answered++
		return cmp.Or(x.visit.Settle(m, nil, false), m.Value.Raw())
	default:
		// The message goes nowhere, but drift in it counts.
		x.visit.Overhear(m)
		return x.refuseMessage(m, mcp.Garbled("its id is not the request's"))
	}
}

// claim returns the call that a reply with this id answers, and stops waiting for it.
func (x *Exchange) claim(id strictjson.Value) (*guard.Call, *mcp.Denial) {
	if x.listens {
		return x.visit.Claim(id)
	}
	if !mcp.IsID(id) {
		return nil, nil
	}
	if c := x.takeAwaited(func(c *guard.Call) bool { return c.ID == id.Raw() }); c != nil {
		return c, nil
	}
	return x.takeAwaited(func(c *guard.Call) bool { return c.Key() == mcp.IDKey(id) }), nil
}

func (x *Exchange) takeAwaited(match func(*guard.Call) bool) *guard.Call {
	i := slices.IndexFunc(x.awaited, match)
	if i < 0 {
		return nil
	}
	c := x.awaited[i]
	x.awaited = slices.Delete(x.awaited, i, i+1)
	return c
}

// refuseMessage drops a message. If some client would have taken it for a reply, that call gets an error in its place.
func (x *Exchange) refuseMessage(m *mcp.Message, d *mcp.Denial) string {
	if m.Method != "" {
		// Without an id it was no reply, and the real one may yet come on a resumed stream.
		if m.ID.Exists() {
			x.dropped = d
		}
		return x.visit.Decline(m, d)
	}
	c, _ := x.claim(m.ID)
	if c == nil && m.ID.Exists() {
		c = x.takeAwaited(func(c *guard.Call) bool { return sameNumber(c.ID, m.ID.Raw()) })
	}
	switch {
	case c != nil:
		x.answered++
		return x.visit.Fail(c, d)
	case x.listens && mcp.IsID(m.ID):
		return x.visit.Reject(m.ID, d)
	default:
		return x.drop(d)
	}
}

// sameNumber compares two ids as JavaScript's Number does, by which "2" answers 2.
func sameNumber(a, b string) bool {
	x, errA := strconv.ParseFloat(strings.Trim(a, `" `), 64)
	y, errB := strconv.ParseFloat(strings.Trim(b, `" `), 64)
	return errA == nil && errB == nil && x == y
}

func (x *Exchange) drop(d *mcp.Denial) string {
	x.dropped = d
	x.visit.Withhold(nil, d)
	return ""
}
