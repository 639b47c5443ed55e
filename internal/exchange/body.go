package exchange

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"toolpin/internal/guard"
	"toolpin/internal/mcp"
	"toolpin/internal/strictjson"
)

const headerPrefix = "x-toolpin-"

// RequestBody decides on the whole body, which must never change afterwards.
func (x *Exchange) RequestBody(body []byte) Verdict {
	if x.decided {
		return Verdict{}
	}
	x.decided = true
	if len(body) == 0 {
		if d := x.visit.Admit(x.listens); d != nil {
			return x.refuse(&mcp.Message{}, d)
		}
		return Verdict{}
	}
	target := x.headers.Get(":path")
	path, _, _ := strings.Cut(target, "?")
	if x.method == http.MethodPost && x.visit.IsPassthrough(path) {
		return x.passThrough(body)
	}
	x.rpc, x.legacy = true, x.visit.JoinEndpoint(target)
	verdict := x.decide(body)
	if x.legacy {
		x.legacyCalls, x.awaited = x.awaited, nil
	}
	if !slices.ContainsFunc(x.awaited, (*guard.Call).Retains) {
		x.hold(&x.holding.request, 0)
	}
	return verdict
}

func (x *Exchange) decide(body []byte) Verdict {
	start, text := time.Now(), bytes.TrimPrefix(body, []byte(mcp.BOM))
	root, messages, d := x.readMessages(text)
	if d != nil {
		return x.refuseUnread(text, d)
	}
	decision := x.visit.Decide(messages, start)
	verdict := x.enact(decision)
	if decision.Denied != nil || x.visit.Observing() {
		return verdict
	}
	var patch strictjson.Patch
	for i, rewritten := range decision.Rewritten {
		if rewritten != "" {
			patch.Replace(messages[i].Value, rewritten)
		}
	}
	if !patch.Empty() {
		verdict.Body = patch.Apply(root)
	} else if len(text) < len(body) {
		verdict.Body = text
	}
	verdict.Set = callHeaders(decision.Calls)
	return verdict
}

// refuseUnread denies a body that toolpin cannot vouch for, under its id if one can be made out.
func (x *Exchange) refuseUnread(text []byte, d *mcp.Denial) Verdict {
	m := mcp.Message{ID: strictjson.Guess(text, "id"), Method: strictjson.Guess(text, "method").Text()}
	if d.Status == 0 && (!m.IsRequest() || !mcp.IsID(m.ID)) {
		d.Status = http.StatusRequestEntityTooLarge
	}
	// A ping in place of this body would carry the very headers that were refused.
	x.batch, x.legacy = false, x.legacy && x.checkEncoding() == nil
	return x.refuse(&m, d)
}

func (x *Exchange) readMessages(text []byte) (root strictjson.Value, messages []mcp.Message, d *mcp.Denial) {
	if root, d = x.parseRequest(text); d != nil {
		return root, nil, d
	}
	if x.batch = root.Kind() == strictjson.Array; !x.batch {
		m, cause := mcp.ReadFromClient(root)
		if cause != "" {
			return root, nil, mcp.Malformed(cause)
		}
		return root, []mcp.Message{m}, nil
	}
	messages, d = x.readBatch(root)
	return root, messages, d
}

func (x *Exchange) readBatch(root strictjson.Value) (messages []mcp.Message, d *mcp.Denial) {
	switch n, limit := root.Len(), x.visit.Limits.BatchMessages; {
	case n == 0:
		return nil, mcp.Malformed("the batch is empty")
	case n > limit:
		return nil, mcp.Exceeds("The batch", "limits.batchMessages", limit)
	}
	ids := map[string]bool{}
	for element := range root.Elements() {
		m, cause := mcp.ReadFromClient(element)
		if cause != "" {
			return nil, mcp.Malformed(cause)
		}
		if m.IsRequest() {
			if ids[mcp.IDKey(m.ID)] {
				return nil, mcp.Malformed("two requests in the batch share an id")
			}
			ids[mcp.IDKey(m.ID)] = true
		}
		messages = append(messages, m)
	}
	return messages, nil
}

func (x *Exchange) parseRequest(text []byte) (root strictjson.Value, d *mcp.Denial) {
	if len(text) > int(x.visit.Limits.RequestBytes) {
		return root, x.oversized(true)
	}
	if d := x.checkEncoding(); d != nil {
		return root, d
	}
	if d := x.hold(&x.holding.request, len(text)); d != nil {
		return root, d
	}
	return x.parse(text, "The request", func(fault *strictjson.Error) *mcp.Denial {
		d := mcp.Malformed(fault.Error()).Because("%s", fault.Cause)
		d.Code = mcp.CodeParseError
		return d
	})
}

// parse reads JSON within the limits. malformed words every other refusal.
func (x *Exchange) parse(text []byte, what string, malformed func(*strictjson.Error) *mcp.Denial) (strictjson.Value, *mcp.Denial) {
	root, err := strictjson.Parse(text, x.visit.Limits.JSON())
	switch fault, refused := errors.AsType[*strictjson.Error](err); {
	case !refused:
		return root, nil
	case fault.Limit != "":
		return root, mcp.Deny(mcp.TooLarge, "%s has %s. Use simpler data.", what, fault.Cause).Because("%s", fault.Limit).With("limit", fault.Limit)
	default:
		return root, malformed(fault)
	}
}

// callHeaders tells the server what toolpin approved. A batch gets lists, in its order.
func callHeaders(calls []*guard.Call) (headers []mcp.Header) {
	var tools, digests, ids string
	for _, c := range calls {
		if c.Method == mcp.ToolsCall {
			tools, digests, ids = listed(tools, mcp.EncodeHeaderValue(c.Name)), listed(digests, c.Digest), listed(ids, c.DecisionID)
		}
		headers = append(headers, c.Headers...)
	}
	if len(calls) > 1 {
		// One key cannot speak for several calls.
		headers = slices.DeleteFunc(headers, func(h mcp.Header) bool { return h.Name == "idempotency-key" })
	}
	if ids == "" {
		return headers
	}
	return append(headers,
		mcp.Header{Name: headerPrefix + "tool", Value: tools},
		mcp.Header{Name: headerPrefix + "digest", Value: digests},
		mcp.Header{Name: headerPrefix + "decision-id", Value: ids})
}

func listed(list, item string) string {
	if list == "" {
		return item
	}
	return list + "," + item
}
