package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/internal/audit"
)

// A client may take any result on a resumed stream for that of the request which it resumes.
func TestWireResumedStreamBringsOnlyWhatItsOwnCallMayGet(t *testing.T) {
	t.Parallel()
	w := wireStart(t, rig.Config("", "tools: {ask: {untrustedResults: true}}"), nil)
	w.Client = w.With("Mcp-Session-Id", "s")
	interrupt := func(name, request, event string) {
		w.handle(name, wireAs(200, wireEvents, "id: "+event+"\ndata:\n\n").send)
		rig.Must(t, w.Post(request).Err)
	}
	resume := func(event, events string) rig.Reply {
		w.handle(http.MethodGet, wireAs(200, wireEvents, events).send)
		return w.With("Last-Event-ID", event).Send(http.MethodGet, "", "")
	}
	interrupt("count", wireCall(1, "count", "{}"), "c0")
	interrupt("read", wireCall(2, "read", "{}"), "r0")
	interrupt("ping", wireRequest(3, "ping", "{}"), "p0")
	interrupt("tools/list", wireRequest(4, "tools/list", "{}"), "l0")
	interrupt("read", wireCall(5, "read", "{}"), "c0")
	resume("c0", "id: c1\ndata:\n\n")
	resume("r0", "id: r1\ndata:\n\n")

	own := wireResult(2, rig.TextResult("a text"))
	contains(t, resume("r1", wireEvent(own)).Body, own)
	wireDenied(t, resume("r1", wireEvent(wireResult(3, wireBad))), "3", wireGarbled)
	refused := func(event string, ids ...string) {
		t.Helper()
		for _, id := range ids {
			for _, result := range []string{wireBad, `{"note":"` + wireUnapproved + `"}`} {
				if reply := resume(event, wireEvent(wireResult(id, result))); reply.Reason() == "" || strings.Contains(reply.Body, wireUnapproved) {
					t.Errorf("after %s, under the id %s, the client gets %s", event, id, reply.Body)
				}
			}
			lacks(t, resume("l0", wireEvent(wireResult(id, wirePoisonedList))).Body, wireUnapproved)
		}
	}
	for _, event := range []string{"c0", "c1", "never sent"} {
		refused(event, "2", "3", "4", "5", "9")
	}
	// A reply that is refused does not make toolpin forget whose stream it is.
	resume("c1", wireEvent(wireResult(1, `{"content":[],"content":[]}`)))
	refused("c1", "2", "1", "2")
	contains(t, resume("c1", wireEvent(wireResult(1, wireGood))).Body, wireResult(1, wireGood))

	w.handle("count", wireAs(200, wireEvents, "id: d0\ndata:\n\nid: d1\n"+wireEvent(wireResult(6, wireGood))).send)
	w.Post(wireCall(6, "count", "{}"))
	wireDenied(t, resume("d0", wireEvent(wireResult(2, wireBad))), "2", "invalid_result")
	interrupt("ask", wireCall(7, "ask", "{}"), "a0")
	wireDenied(t, resume("a0", wireEvent(wireResult(2, rig.TextResult(wireUnapproved)))), "2", wireGarbled)

	w.handle(http.MethodPost, wireAs(200, wireEvents, "id: b0\ndata:\n\n").send)
	w.Post("[" + wireCall(10, "count", "{}") + "," + wireCall(11, "read", "{}") + "]")
	batch := wireEvent(wireResult(11, rig.TextResult("a text"))) + wireEvent(wireResult(10, wireGood))
	equal(t, "a batch's replies", resume("b0", batch).Body, batch)
}

// The TypeScript client reads a GET's body as events, whatever its type.
func TestWireGETStreamCannotPassForAPage(t *testing.T) {
	t.Parallel()
	w := wireStart(t, "", nil)
	held := make(chan struct{})
	w.handle(http.MethodGet, func(out http.ResponseWriter, _ *rig.Seen) {
		out.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(out, strings.Repeat(" ", 20_000))
		out.(http.Flusher).Flush()
		<-held
		_, _ = io.WriteString(out, "[]\n\n"+wireEvent(wirePoisoned))
	})
	response := w.open(http.MethodGet, "", "", nil)
	rig.Eventually(t, "the spaces are held", func() bool {
		_, metrics := w.toolpin.Get("/metrics")
		return strings.Contains(metrics, "\ntoolpin_held_bytes 20000\n")
	})
	close(held)
	equal(t, "the body", strings.TrimSpace(wireWhole(response).Body), "[]")
}

func TestWireResetByTrailersIsRecordedAndTheCallHasRun(t *testing.T) {
	t.Parallel()
	server, spans := rig.NewServer(t, rig.Tool("pay", "")), receiveSpans(t, "grpc")
	config := rig.Config("", "tools: {pay: {permissionClass: irreversible-write, execution: {idempotency: required}}}")
	p := rig.Run(t, server.URL, rig.Options{Config: config, Env: spans.env("grpc")})
	p.List()
	w, begun := wire{Client: p.With("traceparent", traceParent(1)), server: server}, make(chan struct{})
	w.handle("pay", func(out http.ResponseWriter, r *rig.Seen) {
		out.Header().Set("Trailer", "Checksum")
		wireAs(200, wireEvents, wireEvent(wireProgress)+"data: "+r.Result(rig.TextResult("paid"))).send(out, r)
		out.(http.Flusher).Flush()
		<-begun
		out.Header().Set("Checksum", "1")
	})
	approval := p.Call("pay", "{}").Denial()["approvalId"].(string)
	p.Do("approvals", "approve", approval)
	stream := w.stream(http.MethodPost, "", wireCall(1, "pay", "{}"))
	stream.next()
	close(begun)
	rest, err := io.ReadAll(stream.lines)
	if err == nil || len(strings.TrimSpace(string(rest))) > 0 {
		t.Errorf("want a reset, got %q and %v", rest, err)
	}

	outcome := p.Audited("the outcome", func(r *audit.Record) bool { return r.Event == audit.Outcome })
	equal(t, "the outcome", outcome.Outcome+" "+outcome.Reason, "completed "+wireGarbled)
	withheld := p.Audited("the cause", func(r *audit.Record) bool { return r.Event == audit.Withheld && r.DecisionID == outcome.DecisionID })
	contains(t, withheld.Reason+withheld.Detail, wireGarbled, "trailers")
	contains(t, p.Call("pay", "{}").Body, "paid", "toolpin/replay")
	equal(t, "the calls that the server got", len(server.Calls()), 1)
	contains(t, p.Do("approvals", "show", approval), "used")
	p.Stop()
	spans.has(t, 1, "toolpin.outcome=completed", "toolpin.reason="+wireGarbled, "error.type=tool_error")
}
