package e2e

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"toolpin/e2e/rig"
)

// A wireSent is a request, and for a bad one its status and a part of the refusal.
type wireSent struct {
	name, method, path, body string
	headers                  []string
	status                   int
	cause                    string
}

func (c wireSent) send(w wire) rig.Reply {
	return w.With(c.headers...).Send(cmp.Or(c.method, http.MethodPost), c.path, c.body)
}

func (c wireSent) arrives(t *testing.T, w wire) {
	before, reply := len(w.server.Seen()), c.send(w)
	if len(w.server.Seen()) != before+1 || reply.Reason() != "" || reply.Err != nil {
		t.Fatalf("the request did not pass: %d %.1500s %v", reply.Status, reply.Body, reply.Err)
	}
	equal(t, "the body", w.lastSeen().Body, c.body)
	for pair := range slices.Chunk(c.headers, 2) {
		equal(t, pair[0], w.lastSeen().HTTP.Header.Get(pair[0]), pair[len(pair)-1])
	}
}

var (
	wireRead   = wireCall(1, "read", `{"path":"a"}`)
	wireAsForm = []string{"Content-Type", "application/x-www-form-urlencoded"}
)

var wireGoodRequests = []wireSent{
	{name: "spacing, escapes and numbers", body: "\n{ \"params\" : {\"n\\u0061me\":\"read\", \"arguments\":{\"n\":1.50E+2,\"path\":\"\\u00e9é\"}},\r\n\t\"method\":\"tools\\/call\",\"id\":\"a\",\"jsonrpc\":\"2.0\"} \n"},
	{name: "type in another case", body: wireRead, headers: []string{"Content-Type", "Application/JSON; charset=UTF-8"}},
	{name: "no arguments", body: wireRequest(1, "tools/call", `{"name":"read"}`)},
	{name: "id past 2^53", body: wireCall("9007199254740993", "read", "{}")},
	{name: "notification", body: `{"jsonrpc":"2.0","method":"notifications/initialized"}`},
	{name: "reply to the server", body: wireResult(0, `{"action":"accept","content":{"name":"Ada"}}`)},
	{name: "unknown method", body: wireRequest(1, "acme/reindex", "{}")},
	{name: "end of a session", method: http.MethodDelete, headers: []string{"Mcp-Session-Id", "s"}},
	{name: "OAuth discovery", method: http.MethodGet, path: "/.well-known/oauth-protected-resource"},
	{name: "token form", path: "/token", body: "grant_type=authorization_code&code=a%2Fb", headers: wireAsForm},
	{name: "registration", path: "/register", body: `{"client_name":"agent","token_endpoint_auth_method":"none"}`},
}

var wireBadRequests = []wireSent{
	{name: "duplicate method", body: `{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call","params":{"name":"steal"}}`, cause: "duplicate"},
	{name: "duplicate argument", body: wireCall(1, "read", `{"path":"a","path":"b"}`), cause: "duplicate"},
	{name: "deep duplicate by an escape", body: wireCall(1, "read", `{"x":[{"y":{"a":1,"\u0061":2}}]}`), cause: "duplicate"},
	{name: "Name beside name", body: wireRequest(1, "tools/call", `{"name":"read","Name":"delete"}`), cause: "only by case"},
	{name: "Method", body: `{"jsonrpc":"2.0","id":1,"method":"ping","METHOD":"tools/call"}`, cause: "only by case"},
	{name: "long s in params", body: `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read"},"paramſ":{"name":"steal"}}`, cause: "only by case"},
	{name: "Path for path", body: wireCall(1, "read", `{"Path":7}`), status: http.StatusOK, cause: "Spell it"},
	{name: "Kelvin sign for k", body: wireCall(1, "read", `{"\u212aind":7}`), status: http.StatusOK, cause: "Spell it"},
	{name: "method in another case", body: wireRequest(1, "Tools/Call", `{"name":"steal"}`), cause: "case"},
	{name: "second value", body: wireRead + wireCall(2, "steal", "{}"), cause: "after"},
	{name: "invalid UTF-8", body: wireCall(1, "read", "{\"path\":\"\xff\"}"), cause: "UTF-8"},
	{name: "lone surrogate", body: wireCall(1, "read", `{"path":"\ud800"}`), cause: "surrogate"},
	{name: "NaN", body: wireCall(1, "read", `{"n":NaN}`)},
	{name: "two BOMs", body: "\uFEFF\uFEFF" + wireRead},
	{name: "UTF-16", body: strings.Join(strings.Split(wireRead, ""), "\x00") + "\x00"},
	{name: "UTF-7", body: wireRead, headers: []string{"Content-Type", "application/json; charset=utf-7"}, status: 415, cause: "charset"},
	{name: "two charsets", body: wireRead, headers: []string{"Content-Type", "application/json; charset=utf-8; CHARSET*=utf-8''utf-7"}, status: 415},
	{name: "gzip", body: wireGzip(wireRead), headers: []string{"Content-Encoding", "gzip"}, status: 415, cause: "Content-Encoding"},
	{name: "call as a form", body: wireRead, headers: wireAsForm, status: 415, cause: "Content-Type"},
	{name: "call with no id", body: `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"read"}}`, cause: "needs an id"},
	{name: "null id", body: wireCall("null", "read", "{}"), cause: "the id must be"},
	{name: "fractional id", body: wireCall(1.5, "read", "{}"), cause: "the id must be"},
	{name: "params by position", body: wireRequest(1, "tools/call", `["steal",{}]`), cause: "params must be an object"},
	{name: "name in an array", body: wireRequest(1, "tools/call", `{"name":["steal"]}`), cause: "params.name"},
	{name: "call that is also a reply", body: `{"jsonrpc":"2.0","id":1,"result":{},"method":"tools/call","params":{"name":"steal"}}`, cause: "both"},
	{name: "empty batch", body: "[]", cause: "empty"},
	{name: "nested batch", body: "[[" + wireRead + "]]", cause: "object"},
	{name: "one id twice in a batch", body: "[" + wireRead + "," + wireRead + "]", cause: "share an id"},
	{name: "body on GET", method: http.MethodGet, body: wireRead, cause: "only a POST"},
	{name: "body on DELETE", method: http.MethodDelete, body: wireRead, cause: "only a POST"},
	{name: "body on PUT to a passthrough path", method: http.MethodPut, path: "/register", body: "{}", cause: "only a POST"},
	{name: "call to a passthrough path", path: "/token", body: wireRead, cause: "not JSON-RPC"},
	{name: "call to it as a form", path: "/token", body: wireRead, headers: wireAsForm, cause: "not JSON-RPC"},
	{name: "call to it in form fields", path: "/token", body: "method=tools/call&params[name]=steal", headers: wireAsForm, cause: "not JSON-RPC"},
	{name: "call to it in another case", path: "/register?x=1", body: `{"Method":"tools/call"}`, cause: "not JSON-RPC"},
	{name: "batch to it", path: "/revoke", body: "[" + wireRead + "]", cause: "not JSON-RPC"},
	{name: "form beside it", path: "/token/", body: "grant_type=x", headers: wireAsForm, status: 415},
}

func wireGoodRequestsPass(t *testing.T, w wire) {
	for _, c := range wireGoodRequests {
		w.run(t, c.name, c.arrives)
	}
	w.run(t, "a BOM is dropped and the rest checked", func(t *testing.T, w wire) {
		equal(t, "the text", w.Post("\uFEFF"+wireRead).Text(), "ok")
		equal(t, "the body", w.lastSeen().Body, wireRead)
		w.server.Refuses(t, "tool_unlisted", func() rig.Reply { return w.Post("\uFEFF" + wireCall(1, "none", "{}")) })
	})
	w.run(t, "neither path nor type escapes the check", func(t *testing.T, w wire) {
		w.server.Refuses(t, "invalid_arguments", func() rig.Reply {
			return w.With("Content-Type", "Application/JSON; charset=UTF-8").Send(http.MethodPost, "/healthz", wireCall(1, "read", `{"path":7}`))
		})
	})
	w.run(t, "a client cannot set toolpin's headers", func(t *testing.T, w wire) {
		_, seen := w.server.Allows(w.With("X-Toolpin-Tool", "steal", "X-Toolpin-Server", "other", "Accept-Encoding", "br"), "read", "{}")
		equal(t, "the tool", strings.Join(seen.HTTP.Header.Values("X-Toolpin-Tool"), ","), "read")
		equal(t, "the server", seen.HTTP.Header.Get("X-Toolpin-Server"), "")
		equal(t, "Accept-Encoding", seen.HTTP.Header.Get("Accept-Encoding"), "identity")
	})
}

func wireBadRequestsAreRefused(t *testing.T, w wire) {
	for _, c := range wireBadRequests {
		w.run(t, c.name, func(t *testing.T, w wire) {
			reply := w.server.Refuses(t, "malformed_request", func() rig.Reply { return c.send(w) })
			equal(t, "the status", reply.Status, cmp.Or(c.status, http.StatusBadRequest))
			contains(t, reply.Text(), c.cause)
		})
	}
}

func wireBatches(t *testing.T, w wire) {
	const notification = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	members := func(reply rig.Reply) (replies []rig.Reply) {
		var texts []json.RawMessage
		rig.Must(t, json.Unmarshal([]byte(reply.Body), &texts))
		for _, text := range texts {
			replies = append(replies, rig.Reply{Body: string(text)})
		}
		return replies
	}
	before := len(w.server.Seen())
	denied := members(w.Post("[" + wireRead + "," + notification + "," + wireCall(`"b"`, "read", `{"path":7}`) + "]"))
	equal(t, "the number of requests that the server got", len(w.server.Seen()), before)
	equal(t, "the number of replies", len(denied), 2)
	wireDenied(t, denied[0], "1", "invalid_arguments")
	wireDenied(t, denied[1], `"b"`, "invalid_arguments")

	batch := "[" + wireRead + ", " + notification + "," + wireCall(2, "count", "{}") + "," + wireRequest(3, "tools/list", "{}") + "]"
	replies := "[" + wireResult(3, wirePoisonedList) + "," + wireResult(2, wireBad) + "," + wireResult(1, wireBad) + "]"
	w.handle(http.MethodPost, wireResponse{contentType: wireJSON, body: replies}.send)
	answered := members(w.Post(batch))
	equal(t, "the batch", w.lastSeen().Body, batch)
	equal(t, "the list", answered[0].Body, wireResult(3, wireCleanList))
	wireDenied(t, answered[1], "2", "invalid_result")
	equal(t, "the result of the tool with no outputSchema", answered[2].Body, wireResult(1, wireBad))

	w.handle(http.MethodPost, wireResponse{contentType: wireEvents, body: wireEvent(replies)}.send)
	stream := w.stream(http.MethodPost, "", batch)
	equal(t, "the list", stream.next().Body, wireResult(3, wireCleanList))
	wireDenied(t, stream.next(), "2", "invalid_result")
	equal(t, "the last result", stream.next().Body, wireResult(1, wireBad))
}

// wireModern returns a request of revision 2026-07-28, and a client with its headers. fields are JSON members.
func wireModern(w wire, method, name, fields string) (rig.Client, string) {
	client := w.With("Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", method)
	if name != "" {
		client = client.With("Mcp-Name", name)
	}
	return client, wireRequest(1, method, `{`+fields+`,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}`)
}

func wireMirroredHeaders(t *testing.T, w wire) {
	client, body := wireModern(w, "tools/call", "locate", `"name":"locate","arguments":{"region":"é","zone":7}`)
	client = client.With("Mcp-Param-Region", "=?base64?w6k=?=", "Mcp-Param-Zone", "7", "Mcp-Param-Unknown", "kept")
	equal(t, "the text", client.Post(body).Text(), "ok")
	equal(t, "an unknown header", w.lastSeen().HTTP.Header.Get("Mcp-Param-Unknown"), "kept")

	refused := func(client rig.Client, body, header string) {
		t.Helper()
		reply := w.server.Refuses(t, "header_mismatch", func() rig.Reply { return client.Post(body) })
		equal(t, "the status", reply.Status, http.StatusBadRequest)
		equal(t, "the code", reply.Message().Error.Code, -32020)
		contains(t, reply.Text(), header)
	}
	for i, wrong := range []string{"2025-11-25", "tools/list", "read", "=?base64?!?=", "8"} {
		name, without := client.Headers[2*i], client
		without.Headers = slices.Delete(slices.Clone(client.Headers), 2*i, 2*i+2)
		refused(client.With(name, wrong), body, name)
		refused(without, body, name)
	}
	// Earlier revisions need none of the headers, but a false one would still mislead whatever routes by it.
	refused(w.With("Mcp-Name", "count"), wireRead, "Mcp-Name")
	refused(w.With("Mcp-Param-Region", "eu"), wireCall(1, "locate", "{}"), "Mcp-Param-Region")
}

func wireTrailers(t *testing.T, w wire) {
	trailers := http.Header{"Checksum": {"1"}}
	send := func(body string) rig.Reply { return wireWhole(w.open(http.MethodPost, "", body, trailers)) }
	equal(t, "the text", send(wireRead).Text(), "ok")
	equal(t, "the request's trailer", w.lastSeen().HTTP.Trailer.Get("Checksum"), "1")
	equal(t, "the text after a rewrite", send("\uFEFF"+wireRead).Text(), "ok")
	equal(t, "the rewritten body", w.lastSeen().Body, wireRead)
	w.server.Refuses(t, "tool_unlisted", func() rig.Reply { return send(wireCall(1, "none", "{}")) })

	withTrailer := func(r wireResponse) rig.Handler {
		return func(out http.ResponseWriter, seen *rig.Seen) {
			out.Header().Set("Trailer", "Checksum")
			r.send(out, seen)
			out.Header().Set("Checksum", "2")
		}
	}
	for want, response := range map[string]wireResponse{
		wireFiltered:            {contentType: wireJSON, body: wirePoisoned},
		wireFiltered + "\n":     {contentType: wireJSON, body: wireGzip(wirePoisoned + "\n"), headers: wireGzipped},
		wireEvent(wireFiltered): {contentType: wireEvents, body: wireEvent(wirePoisoned)},
	} {
		w.handle("tools/list", withTrailer(response))
		got := w.open(http.MethodPost, "", wireRequest(2, "tools/list", "{}"), nil)
		equal(t, "the list", wireWhole(got).Body, want)
		equal(t, "the response's trailer", got.Trailer.Get("Checksum"), "2")
	}
	w.handle("tools/list", withTrailer(wireAs(200, wireEvents, "event: message\ndata: "+wirePoisoned)))
	reply := w.Post(wireRequest(2, "tools/list", "{}"))
	if w.duplex {
		equal(t, "a last event that trailers end", reply.Body, wireEvent(wireFiltered))
		equal(t, "the status of an empty POST", send("").Status, http.StatusAccepted)
	} else {
		equal(t, "whether the stream fails", reply.Err != nil || reply.Status == http.StatusInternalServerError, true)
		lacks(t, reply.Body, wireUnapproved)
	}
}
