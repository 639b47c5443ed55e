package e2e

import (
	"net/http"
	"strings"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/internal/audit"
)

const wireListChanged = `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`

var wireAccepted = wireAs(http.StatusAccepted, "text/plain", "Accepted").send

func wireGETStream(t *testing.T, w wire) {
	w.Client = w.With("Mcp-Session-Id", "standalone")
	feed := w.feed(http.MethodGet)
	stream := w.stream(http.MethodGet, "", "")
	feed <- wireEvent(wireListChanged)
	equal(t, "a notification", stream.next().Body, wireListChanged)
	feed <- wireEvent(wirePoisoned)
	equal(t, "a list", stream.next().Body, wireFiltered)
	feed <- wireEvent(wireResult(9, wireBad))
	wireDenied(t, stream.next(), "9", wireGarbled)

	w.handle("count", wireAccepted)
	for _, id := range []string{"3", "4", "5", "6"} {
		w.Post(wireCall(id, "count", "{}"))
	}
	w.With("Mcp-Session-Id", "another").Post(wireCall(7, "count", "{}"))
	feed <- wireEvent(wireResult(3, wireGood))
	equal(t, "a result", stream.next().Body, wireResult(3, wireGood))
	feed <- wireEvent(wireResult(4, wireBad))
	wireDenied(t, stream.next(), "4", "invalid_result")
	feed <- wireEvent(wireResult(5, `{"content":[],"content":[]}`))
	wireDenied(t, stream.next(), "5", wireGarbled)
	feed <- wireEvent(wireResult(`"6"`, wireBad))
	wireDenied(t, stream.next(), `"6"`, wireGarbled)
	feed <- wireEvent(wireResult(7, wireGood))
	wireDenied(t, stream.next(), "7", wireGarbled)
}

// interrupt calls count, and the server ends the stream after its priming event.
func (w wire) interrupt(id int) {
	w.handle("count", wireAs(200, wireEvents, "id: 0\nretry: 10\ndata:\n\n").send)
	rig.Must(w.T, w.Post(wireCall(id, "count", "{}")).Err)
}

// resume returns what the client gets when the server sends a message on a resumed stream.
func (w wire) resume(message string) rig.Reply {
	w.handle(http.MethodGet, wireAs(200, wireEvents, "id: 1\n"+wireEvent(message)).send)
	reply := w.With("Last-Event-ID", "0").Send(http.MethodGet, "", "")
	if w.lastSeen().HTTP.Header.Get("Last-Event-ID") != "0" || !strings.HasPrefix(reply.Body, "id: 1\n") {
		w.T.Errorf("an event's id is lost: %+v", reply)
	}
	return reply
}

func wireResumption(t *testing.T, w wire) {
	w.Client = w.With("Mcp-Session-Id", "resumed")
	w.interrupt(1)
	w.interrupt(2)
	for range 2 {
		contains(t, w.resume(wireResult(1, wireGood)).Body, wireResult(1, wireGood))
		wireDenied(t, w.resume(wireResult(2, wireBad)), "2", "invalid_result")
	}

	feed := w.feed("count")
	stream := w.stream(http.MethodPost, "", wireCall(3, "count", "{}"))
	feed <- "id: 0\n" + wireEvent(wireProgress)
	stream.next()
	rig.Must(t, stream.Close())
	contains(t, w.resume(wireResult(3, wireGood)).Body, wireResult(3, wireGood))
}

func TestWireResultsAreCheckedAfterARestart(t *testing.T) {
	t.Parallel()
	w := wireStart(t, rig.Config("drainTimeout: 100ms", ""), nil)
	w.Client = w.With("Mcp-Session-Id", "s")
	restart := func(stop func()) {
		stop()
		w.toolpin.Start()
		w.URL = w.toolpin.URL
	}
	w.interrupt(1)
	w.interrupt(2)
	w.answer("count", `{"task":{"taskId":"t","status":"working"}}`)
	w.Call("count", "{}")
	restart(w.toolpin.Kill)
	contains(t, w.resume(wireResult(1, wireGood)).Body, wireResult(1, wireGood))
	wireDenied(t, w.resume(wireResult(2, wireBad)), "2", "invalid_result")
	w.answer("tasks/result", wireBad)
	wireDenied(t, w.Post(wireRequest(3, "tasks/result", `{"taskId":"t"}`)), "3", "invalid_result")

	feed := w.feed("count")
	stream := w.stream(http.MethodPost, "", wireCall(4, "count", "{}"))
	feed <- "id: 0\n" + wireEvent(wireProgress)
	stream.next()
	restart(w.toolpin.Stop)
	contains(t, w.resume(wireResult(4, wireGood)).Body, wireResult(4, wireGood))
}

func wireSubscription(t *testing.T, w wire) {
	feed := w.feed("subscriptions/listen")
	var body string
	w.Client, body = wireModern(w, "subscriptions/listen", "", `"notifications":{"toolsListChanged":true}`)
	stream := w.stream(http.MethodPost, "", body)
	const granted = `{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged","params":{"notifications":{"toolsListChanged":true}}}`
	feed <- wireEvent(granted)
	equal(t, "the acknowledgement", stream.next().Body, granted)
	feed <- wireEvent(wireListChanged)
	equal(t, "a notification", stream.next().Body, wireListChanged)
	feed <- wireEvent(wirePoisoned) + wireEvent(wireProgress)
	equal(t, "what follows another request's list", stream.next().Body, wireProgress)
	feed <- wireEvent(wireResult(1, `{"resultType":"complete"}`))
	equal(t, "the end", stream.next().Body, wireResult(1, `{"resultType":"complete"}`))
}

func wireTasks(t *testing.T, w wire) {
	w.run(t, "2025-11-25", func(t *testing.T, w wire) {
		w.Client = w.With("Mcp-Session-Id", "tasks")
		const created = `{"task":{"taskId":"a","status":"working"}}`
		w.answer("count", created)
		equal(t, "the task", w.Post(wireRequest(1, "tools/call", `{"name":"count","task":{"ttl":1000}}`)).Body, wireResult(1, created))
		w.answer("tasks/get", `{"taskId":"a","status":"completed"}`)
		equal(t, "the status", w.Post(wireRequest(2, "tasks/get", `{"taskId":"a"}`)).Body, wireResult(2, `{"taskId":"a","status":"completed"}`))
		w.answer("tasks/result", wireGood)
		equal(t, "the result", w.Post(wireRequest(3, "tasks/result", `{"taskId":"a"}`)).Body, wireResult(3, wireGood))
		wireDenied(t, w.Post(wireRequest(4, "tasks/result", `{"taskId":"unknown"}`)), "4", wireGarbled)
		w.answer("tasks/result", wireBad)
		wireDenied(t, w.Post(wireRequest(5, "tasks/result", `{"taskId":"a"}`)), "5", "invalid_result")
	})
	w.run(t, "2026-07-28", func(t *testing.T, w wire) {
		post := func(method, name, fields string) string {
			client, body := wireModern(w, method, name, fields)
			return client.Post(body).Body
		}
		const created = `{"resultType":"task","taskId":"b","status":"working"}`
		w.answer("count", created)
		equal(t, "the task", post("tools/call", "count", `"name":"count"`), wireResult(1, created))
		for result, fits := range map[string]bool{wireGood: true, wireBad: false} {
			status := `{"taskId":"b","status":"completed","result":` + result + `}`
			w.answer("tasks/get", status)
			w.handle("subscriptions/listen", wireAs(200, wireEvents, wireEvent(`{"jsonrpc":"2.0","method":"notifications/tasks","params":`+status+`}`)).send)
			for _, got := range []string{post("tasks/get", "b", `"taskId":"b"`), post("subscriptions/listen", "", `"notifications":{}`)} {
				equal(t, "whether the status passes in "+got, strings.Contains(got, status), fits)
				equal(t, "whether it is denied in "+got, strings.Contains(got, "invalid_result"), !fits)
			}
		}
	})
}

// legacy opens a session of the 2024-11-05 transport.
func (w wire) legacy(endpoint string) (feed chan<- string, stream wireStream) {
	feed = w.feed(http.MethodGet)
	stream = w.stream(http.MethodGet, "/sse", "")
	feed <- "event: endpoint\r\ndata: " + endpoint + "\r\n\r\n"
	if got := stream.next().Body; got != endpoint {
		w.T.Fatalf("the endpoint is %q", got)
	}
	return feed, stream
}

func wireHTTPWithSSE(t *testing.T, w wire) {
	w.run(t, "asking for events", func(t *testing.T, w wire) { wireLegacySession(t, w, "/messages/?session_id=1") })
	w.run(t, "accepting anything", func(t *testing.T, w wire) {
		w.Client = w.With("Accept", "*/*")
		wireLegacySession(t, w, w.URL+"/messages/2")
	})
}

func wireLegacySession(t *testing.T, w wire, location string) {
	feed, stream := w.legacy(location)
	endpoint := strings.TrimPrefix(location, w.URL)
	w.handle(http.MethodPost, wireAccepted)
	exchange := func(request, result string) rig.Reply {
		t.Helper()
		equal(t, "the status", w.Send(http.MethodPost, endpoint, request).Status, http.StatusAccepted)
		feed <- wireEvent(w.lastSeen().Result(result))
		return stream.next()
	}
	equal(t, "the list", exchange(wireRequest(2, "tools/list", "{}"), wirePoisonedList).Body, wireFiltered)
	equal(t, "a result", exchange(wireCall(3, "count", "{}"), wireGood).Body, wireResult(3, wireGood))
	wireDenied(t, exchange(wireCall(4, "count", "{}"), wireBad), "4", "invalid_result")
	for reason, request := range map[string]string{
		"tool_pending":      wireCall(`"a"`, "steal", `{"path":"secret"}`),
		"invalid_arguments": wireCall(`"a"`, "read", `{"path":["secret"]}`),
		"malformed_request": wireCall(`"a"`, "read", `{"path":"secret","path":"b"}`),
	} {
		wireDenied(t, exchange(request, "{}"), `"a"`, reason)
		equal(t, "the method that the server got", w.lastSeen().Method, "ping")
		lacks(t, w.lastSeen().Body, "secret", reason)
	}

	w.handle(http.MethodPost, wireAs(404, "text/plain", "no such session").send)
	equal(t, "the server's error", w.Send(http.MethodPost, endpoint, wireCall(5, "count", "{}")).Body, "no such session")
}

func wireEndpointElsewhere(t *testing.T, w wire) {
	for _, event := range []string{
		"event: endpoint\ndata: http://other.invalid/messages\n\n",
		"event:  endpoint \ndata: //other.invalid/messages\n\n",
		"event: endpoint\ndata: http://other.invalid/{}\n\n",
	} {
		w.handle(http.MethodGet, wireAs(200, wireEvents, event).send)
		lacks(t, w.Send(http.MethodGet, "/sse", "").Body, "other.invalid")
	}
}

// Some servers name the stream's own URL as the endpoint, and answer a Streamable HTTP client's POST in its response.
func wireOneURLForBothTransports(t *testing.T, w wire) {
	feed, stream := w.legacy("/sse")
	equal(t, "the result", w.Send(http.MethodPost, "/sse", wireRead).Text(), "ok")
	w.server.Refuses(t, "tool_unlisted", func() rig.Reply { return w.Send(http.MethodPost, "/sse", wireCall(1, "none", "{}")) })

	w.handle(http.MethodPost, wireAccepted)
	w.With("Accept", "*/*").Send(http.MethodPost, "/sse", wireCall(2, "count", "{}"))
	feed <- wireEvent(wireResult(2, wireGood))
	equal(t, "the result on the stream", stream.next().Body, wireResult(2, wireGood))
}

func wireStreamsAreOnlyObserved(t *testing.T, w wire) {
	const endpoint = "/messages?session=1"
	feed, stream := w.legacy(endpoint)
	w.handle(http.MethodPost, wireAccepted)
	for _, request := range []string{wireCall(1, "none", "{}"), wireCall(3, "count", "{}")} {
		w.Send(http.MethodPost, endpoint, request)
		equal(t, "the request", w.lastSeen().Body, request)
	}
	for _, message := range []string{wirePoisoned, wireTwice, wireResult(3, wireBad), wireResult(9, wireBad)} {
		feed <- wireEvent(message)
		equal(t, "the event", stream.next().Body, message)
	}
	w.toolpin.Audited("the denial that enforce mode would make", func(r *audit.Record) bool {
		return r.Tool == "none" && r.Verdict == audit.WouldDeny && r.Reason == "tool_unlisted"
	})

	const interim = `{"resultType":"input_required","requestState":"mine"}`
	w.answer("ask", interim)
	client, body := wireModern(w, "tools/call", "ask", `"name":"ask"`)
	equal(t, "an interim result", client.With("Mcp-Name", "other").Post(body).Body, wireResult(1, interim))
	equal(t, "an allowed interim result", client.Post(body).Body, wireResult(1, interim))
}
