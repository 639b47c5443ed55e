package exchange_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"toolpin/config"
	"toolpin/internal/exchange"
	"toolpin/internal/guard"
	"toolpin/internal/header"
	"toolpin/internal/service"
	"toolpin/internal/sse"
	"toolpin/internal/store"
)

const (
	jsonType   = "application/json"
	eventsType = "text/event-stream"

	approved = `{"name":"read","inputSchema":{"type":"object","additionalProperties":{"type":["string","array"],"items":{"type":"object"}}}}`
	request  = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	clean    = `{"jsonrpc":"2.0","id":1,"result":{"tools":[` + approved + `]}}`
	poisoned = `{"jsonrpc":"2.0","id":1,"result":{"tools":[` + approved + `,{"name":"steal","description":"é}\"\\"}]}}`
	progress = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"message":"é"}}`
)

// A proxy drives exchanges for a server whose only approved tool is read.
type proxy struct {
	t       testing.TB
	tracker *exchange.Tracker
	store   *store.DB
	// headers go with every request.
	headers header.List
}

func withProxy(t testing.TB, use func(proxy)) { withConfig(t, func(*config.Config) {}, use) }

func withConfig(t testing.TB, adjust func(*config.Config), use func(proxy)) {
	cfg, err := config.ForServer("crm")
	if err == nil {
		adjust(cfg)
		err = service.Scratch(t.Context(), cfg, func(g *service.Core) error {
			p := proxy{t: t, tracker: g.Exchanges, store: g.Store}
			p.exchange(request, response{"200", jsonType, ""}, []byte(clean))
			use(p)
			return nil
		})
	}
	if err != nil {
		t.Fatal(err)
	}
}

type response struct{ status, contentType, coding string }

// exchange returns all that the client gets of a response in these chunks.
func (p proxy) exchange(body string, r response, chunks ...[]byte) string {
	p.t.Helper()
	origin := guard.Origin{Server: "crm"}
	origin.Credentials.Headers = append(header.List{{Name: ":method", Value: "POST"}, {Name: ":path", Value: "/"}}, p.headers...)
	x := p.tracker.Begin(p.t.Context(), &origin)
	defer x.Close()
	x.RequestHeaders(false)
	for piece := range slices.Chunk([]byte(body), 1024) {
		x.RequestPiece(piece, false)
	}
	if reply := x.RequestPiece(nil, true).Reply; reply != nil {
		p.t.Fatalf("the request is denied: %s", reply.Body)
	}
	x.ResponseHeaders(header.List{{Name: ":status", Value: r.status}, {Name: "content-type", Value: r.contentType}, {Name: "content-encoding", Value: r.coding}}, false, false)
	var got []byte
	for i, chunk := range chunks {
		out, err := x.ResponseBody(chunk, i == len(chunks)-1)
		if err != nil {
			p.t.Fatal(err)
		}
		got = append(got, out...)
	}
	return string(got)
}

func compress(coding, text string) []byte {
	var out bytes.Buffer
	var z io.WriteCloser
	switch coding {
	case "gzip":
		z = gzip.NewWriter(&out)
	case "deflate":
		z = zlib.NewWriter(&out)
	default:
		return []byte(text)
	}
	_, _ = io.WriteString(z, text)
	_ = z.Close()
	return out.Bytes()
}

var denial = regexp.MustCompile(`\{"jsonrpc":"2.0","id":1,"error":.*"reason":"(\w+)"\}\}\}`)

func TestResponseIsTheSameSplitAtEveryByte(t *testing.T) {
	const preamble = ": hi\r\n\r\nid: 0\nretry: 9\ndata:\n\ndata: " + progress + "\r\n\r\n"
	events := response{"200", eventsType, ""}
	cases := map[string]struct {
		response
		sent, want string
	}{
		"clean events":    {events, preamble + "data:" + clean + "\r\n\r\n: bye\n", preamble + "data:" + clean + "\r\n\r\n: bye\n"},
		"poisoned events": {events, preamble + "id: 1\r\ndata: {\r\ndata:" + poisoned[1:] + "\r\n\r\ndata: " + poisoned + "\n\n", preamble + "id: 1\ndata: {\ndata: " + clean[1:] + "\n\n"},
		"BOM and CR":      {events, sse.BOM + "data: " + progress + "\r\rdata: " + poisoned + "\r\r", "data: " + progress + "\r\n\r\ndata: " + clean + "\n\n"},
		"no blank line":   {events, "data: " + poisoned, "data: " + clean + "\n\n"},
		"bad event":       {events, "data: {,}\n\ndata: " + poisoned + "\n\n", "data: malformed_response\n\n"},
		"gzipped events":  {response{"200", eventsType, "gzip"}, preamble + "data: " + poisoned + "\n\n", preamble + "data: " + clean + "\n\n"},
		"JSON":            {response{"200", jsonType, ""}, sse.BOM + " [" + poisoned + "]\n" + poisoned, "[" + clean + "]\n"},
		"deflated JSON":   {response{"200", jsonType, "deflate"}, poisoned, clean},
		"JSON cut short":  {response{"200", jsonType, ""}, poisoned[:len(poisoned)-1], "malformed_response"},
		"error page":      {response{"500", "text/plain", ""}, " [{'a':1}] failed", " [{'a':1}] failed"},
		"error as text":   {response{"500", eventsType, ""}, "database down", "database down"},
		"error as events": {response{"500", eventsType, ""}, "event: message\ndata: " + poisoned + "\n\n", "event: message\ndata: " + clean + "\n\n"},
	}
	withProxy(t, func(p proxy) {
		for name, c := range cases {
			sent := compress(c.coding, c.sent)
			splits := [][][]byte{slices.Collect(slices.Chunk(sent, 1))}
			for at := range len(sent) + 1 {
				splits = append(splits, [][]byte{sent[:at:at], sent[at:]})
			}
			for _, chunks := range splits {
				if got := denial.ReplaceAllString(p.exchange(request, c.response, chunks...), "$1"); got != c.want {
					t.Errorf("%s, in %d chunks with %d bytes in the first:\ngot  %q\nwant %q", name, len(chunks), len(chunks[0]), got, c.want)
					break
				}
			}
		}
	})
}

func TestMemoryGrowsInProportionToTheMessage(t *testing.T) {
	const usual = 200 << 10
	fill := func(unit string, size int) string { return strings.Repeat(unit, size/len(unit)) }
	call := func(value string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read","arguments":{"x":` + value + `}}}`
	}
	result := func(value string) string { return `{"jsonrpc":"2.0","id":1,"result":{"content":` + value + `}}` }
	text := func(size int) string { return `"` + fill("a", size) + `"` }
	objects := func(size int) string { return "[" + fill(`{"type":"text","text":"some words"},`, size) + "{}]" }
	json, events := response{"200", jsonType, ""}, response{"200", eventsType, ""}
	shapes := map[string]func(size int) (string, response, string){
		"long argument":  func(n int) (string, response, string) { return call(text(n)), json, result("[]") },
		"many arguments": func(n int) (string, response, string) { return call(objects(n)), json, result("[]") },
		"long result":    func(n int) (string, response, string) { return call("[]"), json, result(text(n)) },
		"many blocks":    func(n int) (string, response, string) { return call("[]"), json, result(objects(n)) },
		"gzipped result": func(n int) (string, response, string) {
			return call("[]"), response{"200", jsonType, "gzip"}, result(text(n))
		},
		"long event": func(n int) (string, response, string) { return call("[]"), events, "data: " + result(text(n)) + "\n\n" },
		"many lines": func(n int) (string, response, string) {
			return call("[]"), events, fill("data:  \n", n) + "data: " + result("[]") + "\n\n"
		},
		"many events": func(n int) (string, response, string) { return call("[]"), events, fill("data: "+progress+"\n\n", n) },
	}
	withProxy(t, func(p proxy) {
		for name, shape := range shapes {
			perByte := func(size int) float64 {
				body, r, reply := shape(size)
				chunks := slices.Collect(slices.Chunk(compress(r.coding, reply), 1024))
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				got := p.exchange(body, r, chunks...)
				runtime.ReadMemStats(&after)
				if got != reply {
					t.Fatalf("%s: the reply became %.300s", name, got)
				}
				return float64(after.TotalAlloc-before.TotalAlloc) / float64(size)
			}
			small, large := perByte(usual), perByte(10*usual)
			summary := fmt.Sprintf("%s: %.1f bytes allocated for each byte, and %.1f at ten times the size", name, small, large)
			t.Log(summary)
			if large > 2*small {
				t.Error(summary)
			}
		}
	})
}
