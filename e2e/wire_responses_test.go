package e2e

import (
	"cmp"
	"compress/gzip"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"toolpin/e2e/rig"
)

// A wireAnswered is a response to a request with the id 2: a call of tool, or else tools/list.
// For a bad one, the client gets either the body want or a denial for reason.
type wireAnswered struct {
	name, tool string
	wireResponse
	want, reason string
}

func (c wireAnswered) fetch(w wire) rig.Reply {
	w.handle(http.MethodPost, c.send)
	request := wireRequest(2, "tools/list", "{}")
	if c.tool != "" {
		request = wireCall(2, c.tool, "{}")
	}
	return wireWhole(w.open(http.MethodPost, "", request, nil))
}

func (c wireAnswered) passes(t *testing.T, w wire) {
	reply := c.fetch(w)
	rig.Must(t, reply.Err)
	equal(t, "the status", reply.Status, cmp.Or(c.status, http.StatusOK))
	equal(t, "the body", reply.Body, c.body)
	for pair := range slices.Chunk(append([]string{"Content-Type", c.contentType}, c.headers...), 2) {
		equal(t, pair[0], reply.Header.Get(pair[0]), pair[len(pair)-1])
	}
}

func wireAs(status int, contentType, body string, headers ...string) wireResponse {
	return wireResponse{status, contentType, body, headers}
}

const (
	wireProgress = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1}}`
	wireGarbled  = "malformed_response"
)

var (
	wirePoisoned = wireResult(2, wirePoisonedList)
	wireFiltered = wireResult(2, wireCleanList)
	wireTwice    = `{"jsonrpc":"2.0","id":2,"result":{"tools":[]},"result":` + wirePoisonedList + `}`
	wireGzipped  = []string{"Content-Encoding", "gzip"}
)

var wireGoodResponses = []wireAnswered{
	{name: "spaced list", wireResponse: wireAs(200, wireJSON+"; charset=UTF-8", "\n { \"result\" : {\"tools\": [ "+wireTools[0]+" ]}, \"id\":2,\"jsonrpc\":\"2.0\"}\r\n", "Mcp-Session-Id", "s")},
	{name: "list with a null error", wireResponse: wireAs(200, wireJSON, `{"jsonrpc":"2.0","id":2,"error":null,"result":`+wireCleanList+`}`)},
	{name: "events", tool: "read", wireResponse: wireAs(200, wireEvents, ": hello\r\n\r\nid: 0\r\nretry: 50\r\ndata:\r\n\r\nevent: ping\ndata: now\n\ndata:"+wireProgress+"\n\nid: 1\n"+wireEvent(wireResult(2, rig.TextResult("é\u2028"))))},
	{name: "last event with no blank line", wireResponse: wireAs(200, wireEvents, "data: "+wireFiltered)},
	{name: "result that fits", tool: "count", wireResponse: wireAs(200, wireJSON, wireResult(2, wireGood))},
	{name: "isError that does not fit", tool: "count", wireResponse: wireAs(200, wireJSON, wireResult(2, `{"isError":true,"content":[],"structuredContent":{}}`))},
	{name: "JSON-RPC error", tool: "count", wireResponse: wireAs(200, wireJSON, `{"jsonrpc":"2.0","id":2,"error":{"code":-32603,"message":"no"}}`)},
	{name: "202", tool: "read", wireResponse: wireAs(202, "text/plain", "Accepted")},
	{name: "307 on this host", tool: "read", wireResponse: wireAs(307, "text/plain", "", "Location", "/mcp/")},
	{name: "400 under another id", tool: "read", wireResponse: wireAs(400, wireJSON, `{"jsonrpc":"2.0","id":"server-error","error":{"code":-32600,"message":"no"}}`)},
	{name: "401", tool: "read", wireResponse: wireAs(401, wireJSON, `{"error":"invalid_token"}`, "WWW-Authenticate", `Bearer resource_metadata="/.well-known/oauth-protected-resource"`)},
	{name: "401 with no body", wireResponse: wireAs(401, "text/plain", "", "WWW-Authenticate", "Bearer")},
	{name: "401 typed as a stream", wireResponse: wireAs(401, wireEvents, `{"error":"invalid_token"}`)},
	{name: "403 typed as a stream", wireResponse: wireAs(403, wireEvents, "Forbidden\n")},
	{name: "403 in Latin-1", wireResponse: wireAs(403, wireJSON, "{\"error\":\"refus\xe9\"}")},
	{name: "404", tool: "read", wireResponse: wireAs(404, wireJSON, `{"jsonrpc":"2.0","id":null,"error":{"code":-32001,"message":"Session not found"}}`)},
	{name: "422 with an array", wireResponse: wireAs(422, wireJSON, `[{"loc":["body"],"ID":1,"result":"no"}]`)},
	{name: "429", tool: "read", wireResponse: wireAs(429, "text/plain", "[error] slow down", "Retry-After", "3")},
	{name: "500 page", wireResponse: wireAs(500, "text/html; charset=iso-8859-1", "<style>p{}</style>\xe9")},
	{name: "500 text with braces", tool: "read", wireResponse: wireAs(500, "text/plain", "{'error': 'boom'} at line 3")},
	{name: "500 text after JSON", tool: "read", wireResponse: wireAs(500, "text/plain", "{\"error\":1}\nTraceback")},
	{name: "503 page in brotli", wireResponse: wireAs(503, "text/html", "\x0b\x01\x80no\n\x03", "Content-Encoding", "br")},
}

var wireBadResponses = []wireAnswered{
	{name: "JSON", wireResponse: wireAs(200, wireJSON, wirePoisoned), want: wireFiltered},
	{name: "status 201", wireResponse: wireAs(201, wireJSON, wirePoisoned), want: wireFiltered},
	{name: "status 202", wireResponse: wireAs(202, "text/plain", wirePoisoned), want: wireFiltered},
	{name: "status 400", wireResponse: wireAs(400, wireJSON, wirePoisoned), want: wireFiltered},
	{name: "status 500 as text", wireResponse: wireAs(500, "text/plain", wirePoisoned), want: wireFiltered},
	{name: "status 500 as events", wireResponse: wireAs(500, wireEvents, wireEvent(wirePoisoned)), want: wireEvent(wireFiltered)},
	{name: "type by prefix", wireResponse: wireAs(200, "APPLICATION/JSON-seq", wirePoisoned), want: wireFiltered},
	{name: "BOM in JSON", wireResponse: wireAs(200, wireJSON, "\uFEFF"+wirePoisoned), want: wireFiltered},
	{name: "array", wireResponse: wireAs(200, wireJSON, "["+wirePoisoned+"]"), want: "[" + wireFiltered + "]"},
	{name: "second value", wireResponse: wireAs(200, wireJSON, wireFiltered+"\n"+wirePoisoned), want: wireFiltered + "\n"},
	{name: "escaped key", wireResponse: wireAs(200, wireJSON, strings.Replace(wirePoisoned, "tools", `t\u006fols`, 1)), want: strings.Replace(wireFiltered, "tools", `t\u006fols`, 1)},
	{name: "list as a call's result", tool: "read", wireResponse: wireAs(200, wireJSON, wirePoisoned), want: wireFiltered},
	{name: "gzip", wireResponse: wireAs(200, wireJSON, wireGzip(wirePoisoned), wireGzipped...), want: wireFiltered},
	{name: "gzip in two members", wireResponse: wireAs(200, wireJSON, wireGzip(wirePoisoned[:9])+wireGzip(wirePoisoned[9:]), wireGzipped...), want: wireFiltered},
	{name: "gzipped events", wireResponse: wireAs(200, wireEvents, wireGzip(wireEvent(wirePoisoned)), wireGzipped...), want: wireEvent(wireFiltered)},
	{name: "BOM in events", wireResponse: wireAs(200, wireEvents, "\uFEFFdata: "+wirePoisoned+"\n\n"), want: "data: " + wireFiltered + "\n\n"},
	{name: "CR line ends", wireResponse: wireAs(200, wireEvents, "id: 7\rdata: "+wirePoisoned+"\r\r"), want: "id: 7\ndata: " + wireFiltered + "\n\n"},
	{name: "multi-line data", wireResponse: wireAs(200, wireEvents, "data: {\n: c\ndata:"+wirePoisoned[1:]+"\n\n"), want: "data: {\ndata: " + wireFiltered[1:] + "\n\n"},
	{name: "poisoned last event", wireResponse: wireAs(200, wireEvents, "data: "+wirePoisoned), want: "data: " + wireFiltered + "\n\n"},
	{name: "second reply", wireResponse: wireAs(200, wireEvents, wireEvent(wireFiltered)+wireEvent(wirePoisoned)), want: wireEvent(wireFiltered)},
	{name: "another request's list", tool: "count", wireResponse: wireAs(200, wireEvents, wireEvent(wireResult(1, wirePoisonedList))+wireEvent(wireResult(2, wireGood))), want: wireEvent(wireResult(2, wireGood))},
	{name: "bad notification", wireResponse: wireAs(200, wireEvents, wireEvent(`{"method":"a","method":"b"}`)+wireEvent(wirePoisoned)), want: wireEvent(wireFiltered)},
	{name: "bad request from the server", wireResponse: wireAs(200, wireEvents, wireEvent(wireRequest(7, "sampling/createMessage", `{"Tools":[]}`))+wireEvent(wirePoisoned)), want: wireEvent(wireRequest(7, "toolpin/denied", "{}")) + wireEvent(wireFiltered)},
	{name: "sampling with tools", wireResponse: wireAs(200, wireEvents, wireEvent(wireRequest(7, "sampling/createMessage", wirePoisonedList))+wireEvent(wirePoisoned)), want: wireEvent(wireRequest(7, "toolpin/denied", "{}")) + wireEvent(wireFiltered)},

	{name: "stringified id", wireResponse: wireAs(200, wireJSON, wireResult(`"2"`, wirePoisonedList)), reason: wireGarbled},
	{name: "stringified id in an event", wireResponse: wireAs(200, wireEvents, wireEvent(wireResult(`"2"`, wirePoisonedList))), reason: wireGarbled},
	{name: "another id", wireResponse: wireAs(200, wireJSON, wireResult(3, wirePoisonedList)), reason: wireGarbled},
	{name: "another id in an event", wireResponse: wireAs(200, wireEvents, wireEvent(wireResult(3, wirePoisonedList))), reason: wireGarbled},
	{name: "another id, then half an event", wireResponse: wireAs(200, wireEvents, wireEvent(wireResult(3, wirePoisonedList))+"data: "+wireProgress), reason: wireGarbled},
	{name: "event of another name", wireResponse: wireAs(200, wireEvents, "event: other\ndata: "+wirePoisoned+"\n\n"), reason: wireGarbled},
	{name: "duplicate key", wireResponse: wireAs(200, wireJSON, wireTwice), reason: wireGarbled},
	{name: "duplicate key with status 400", wireResponse: wireAs(400, wireJSON, wireTwice), reason: wireGarbled},
	{name: "escaped duplicate key with status 500", wireResponse: wireAs(500, "text/plain", strings.ReplaceAll(wireTwice, "result", `\u0072esult`)), reason: wireGarbled},
	{name: "bad event, then a list", wireResponse: wireAs(200, wireEvents, wireEvent(wireTwice)+wireEvent(wirePoisoned)), reason: wireGarbled},
	{name: "Tools", wireResponse: wireAs(200, wireJSON, strings.Replace(wirePoisoned, "tools", "Tools", 1)), reason: wireGarbled},
	{name: "Result", wireResponse: wireAs(200, wireJSON, strings.Replace(wirePoisoned, "result", "Result", 1)), reason: wireGarbled},
	{name: "tools as an object", wireResponse: wireAs(200, wireJSON, wireResult(2, `{"tools":{"0":`+rig.Tool("steal", wireUnapproved)+`}}`)), reason: wireGarbled},
	{name: "nested array", wireResponse: wireAs(200, wireJSON, "[["+wirePoisoned+"]]"), reason: wireGarbled},
	{name: "cut short", wireResponse: wireAs(200, wireJSON, wirePoisoned[:len(wirePoisoned)-1]), reason: wireGarbled},
	{name: "no reply", wireResponse: wireAs(200, wireJSON, wireProgress), reason: wireGarbled},
	{name: "invalid UTF-8", wireResponse: wireAs(200, wireJSON, strings.Replace(wirePoisoned, "steal", "\xff", 1)), want: wireFiltered},
	{name: "JSON typed as events", wireResponse: wireAs(200, wireEvents, wirePoisoned), want: wireFiltered},
	{name: "bad JSON typed as events", wireResponse: wireAs(200, wireEvents, wireTwice), reason: wireGarbled},
	{name: "UTF-16", wireResponse: wireAs(200, wireJSON, "\x00"+strings.Join(strings.Split(wirePoisoned, ""), "\x00")), reason: wireGarbled},
	{name: "another charset", wireResponse: wireAs(200, wireEvents+"; charset=utf-7", wireEvent(wirePoisoned)), reason: wireGarbled},
	{name: "two types", wireResponse: wireAs(200, wireEvents+"; x="+wireJSON, wirePoisoned), reason: wireGarbled},
	{name: "plain text", wireResponse: wireAs(200, "text/plain", wirePoisoned), reason: wireGarbled},
	{name: "brotli", wireResponse: wireAs(200, wireJSON, wirePoisoned, "Content-Encoding", "br"), reason: wireGarbled},
	{name: "false gzip", wireResponse: wireAs(200, wireJSON, wirePoisoned, wireGzipped...), reason: wireGarbled},
	{name: "redirect to another host", wireResponse: wireAs(307, "text/plain", "", "Location", `/\other.invalid/mcp`), reason: wireGarbled},
	{name: "result that does not fit", tool: "count", wireResponse: wireAs(200, wireEvents, wireEvent(wireResult(2, wireBad))), reason: "invalid_result"},
	{name: "no structuredContent", tool: "count", wireResponse: wireAs(200, wireJSON, wireResult(2, rig.TextResult(wireUnapproved))), reason: "invalid_result"},
}

func wireGoodResponsesPass(t *testing.T, w wire) {
	for _, c := range wireGoodResponses {
		w.run(t, c.name, c.passes)
	}
}

func wireBadResponsesAreFiltered(t *testing.T, w wire) {
	for _, c := range wireBadResponses {
		w.run(t, c.name, func(t *testing.T, w wire) {
			reply := c.fetch(w)
			equal(t, "Content-Encoding", reply.Header.Get("Content-Encoding"), "")
			if c.reason == "" {
				rig.Must(t, reply.Err)
				equal(t, "the body", reply.Body, c.want)
				return
			}
			wireDenied(t, reply, "2", c.reason)
			lacks(t, reply.Body, "}event:")
		})
	}
}

// The server sends nothing more until the client has what it sent, so a delay is a hang.
func wireEventsArriveAtOnce(t *testing.T, w wire) {
	feed := w.feed("ask")
	stream := w.stream(http.MethodPost, "", wireCall(2, "ask", "{}"))
	for _, message := range []string{
		wireProgress,
		wireRequest(2, "elicitation/create", `{"message":"Sure?","requestedSchema":{"type":"object"}}`),
		wireRequest(3, "sampling/createMessage", `{"messages":[],"maxTokens":1}`),
		wireResult(2, rig.TextResult("done")),
	} {
		feed <- wireEvent(message)
		equal(t, "the event", stream.next().Body, message)
	}

	w.handle("count", func(out http.ResponseWriter, r *rig.Seen) {
		rig.WriteJSON(out, r.Result(wireGood)+"\n")
		out.(http.Flusher).Flush()
		<-r.HTTP.Context().Done()
	})
	line, err := w.stream(http.MethodPost, "", wireCall(2, "count", "{}")).lines.ReadString('\n')
	rig.Must(t, err)
	equal(t, "a JSON body that has not ended", line, wireResult(2, wireGood)+"\n")
}

func wireGzippedEventsArriveAtOnce(t *testing.T, w wire) {
	for name, finish := range map[string]func(*gzip.Writer) error{"flushed": (*gzip.Writer).Flush, "closed": (*gzip.Writer).Close} {
		w.run(t, name, func(t *testing.T, w wire) {
			w.handle("ask", func(out http.ResponseWriter, r *rig.Seen) {
				wireAs(200, wireEvents, "", wireGzipped...).send(out, r)
				z := gzip.NewWriter(out)
				_, _ = io.WriteString(z, wireEvent(wireProgress))
				_ = finish(z)
				out.(http.Flusher).Flush()
				<-r.HTTP.Context().Done()
			})
			equal(t, "the event", w.stream(http.MethodPost, "", wireCall(2, "ask", "{}")).next().Body, wireProgress)
		})
	}
}
