//go:build full

package fleet_test

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"

	"toolpin/e2e/rig"
)

// A legacyStream is a GET stream of the 2024-11-05 transport. The test sends the server's messages.
type legacyStream struct {
	send  chan string
	lines *bufio.Scanner
	io.Closer
}

func (f *fleet) legacy(c rig.Client, endpoint string) legacyStream {
	f.Helper()
	send := make(chan string, 10)
	f.server.Handle(http.MethodGet, func(w http.ResponseWriter, r *rig.Seen) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "event: endpoint\ndata: "+endpoint+"\n\n")
		for w.(http.Flusher).Flush(); ; {
			select {
			case message := <-send:
				rig.WriteEvent(w, message)
			case <-r.HTTP.Context().Done():
				return
			}
		}
	})
	response, err := (&http.Client{Transport: c.With("Accept", "text/event-stream"), Timeout: rig.Patience}).Get(c.URL + "/sse")
	rig.Must(f, err)
	f.Cleanup(func() { _ = response.Body.Close() })
	s := legacyStream{send, bufio.NewScanner(response.Body), response.Body}
	contains(f, s.next(), endpoint)
	return s
}

func (s legacyStream) next() string {
	for s.lines.Scan() && !strings.HasPrefix(s.lines.Text(), "data:") {
	}
	return s.lines.Text()
}

// relay returns what the client gets when the server sends a message.
func (s legacyStream) relay(message string) string {
	s.send <- message
	return s.next()
}

// legacyPair returns two replicas in front of a server that only accepts what is posted.
func legacyPair(t *testing.T, section string) (f *fleet, a, b *rig.Toolpin) {
	f = newFleet(t, section)
	f.server.SetTools(countTool, rig.Tool("write", ""))
	a, b = f.pair()
	f.server.Handle(http.MethodPost, accepted)
	return f, a, b
}

// post calls a tool under the id 1, as every new client does, and returns what the server got.
func (f *fleet) post(c rig.Client, endpoint, tool, arguments string) *rig.Seen {
	f.Helper()
	reply := c.With("Accept", "*/*").Send(http.MethodPost, endpoint, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+tool+`","arguments":`+arguments+`}}`)
	equal(f, "the status of a POST", reply.Status, http.StatusAccepted)
	seen := f.server.Seen()
	return seen[len(seen)-1]
}

const counted = `{"content":[],"structuredContent":{"n":1}}`

// works requires that a result, a bad result and a denial each reach the stream as they should.
func (f *fleet) works(s legacyStream, c rig.Client, endpoint string) {
	f.Helper()
	contains(f, s.relay(f.post(c, endpoint, "count", "{}").Result(counted)), counted)
	contains(f, s.relay(f.post(c, endpoint, "count", "{}").Result(`{"content":[]}`)), "invalid_result")
	seen := f.post(c, endpoint, "unlisted", "{}")
	if seen.Method != "ping" {
		f.Fatalf("in place of a denied call, the server got %q", seen.Body)
	}
	contains(f, s.relay(seen.Result("{}")), "tool_unlisted")
}

func awaitStreams(p *rig.Toolpin, n float64) {
	p.T.Helper()
	rig.Eventually(p.T, "the stream has closed", func() bool { return metric(p, "toolpin_open_streams") == n })
}

func TestSessionOf20241105SpansReplicas(t *testing.T) {
	t.Parallel()
	f, a, b := legacyPair(t, "")
	for _, endpoint := range []string{"/messages?session=1", "/messages", "/sse"} {
		f.works(f.legacy(a.Client, endpoint), b.Client, endpoint)
	}
}

func TestFixedEndpointIsKnownToAReplicaThatSawAPostBeforeItsStream(t *testing.T) {
	t.Parallel()
	f, a, b := legacyPair(t, "")
	f.post(b.Client, "/messages", "count", "{}")
	f.works(f.legacy(a.Client, "/messages"), b.Client, "/messages")
}

func TestFixedEndpointLastsAsLongAsAnyOfItsStreams(t *testing.T) {
	t.Parallel()
	f, a, b := legacyPair(t, "")
	old, current := f.legacy(a.Client, "/messages"), f.legacy(b.Client, "/messages")
	running := f.post(a.Client, "/messages", "count", "{}")
	rig.Must(t, old.Close())
	awaitStreams(a, 0)
	contains(t, current.relay(running.Result(counted)), counted)
	f.works(current, a.Client, "/messages")

	f.post(a.Client, "/messages", "write", "{}")
	rig.Must(t, current.Close())
	awaitStreams(b, 0)
	f.works(f.legacy(b.Client, "/messages"), a.Client, "/messages")

	// a admitted those calls, and has not seen them end.
	contains(t, f.legacy(a.Client, "/messages").relay(f.post(a.Client, "/messages", "write", "{}").Result(rig.TextResult("written"))), "written")
}

func TestClientsOfAFixedEndpointDoNotGetEachOthersCalls(t *testing.T) {
	t.Parallel()
	f, a, b := legacyPair(t, "tools: {write: {permissionClass: draft, execution: {idempotency: required}}}")
	ann, bob := a.With("x-user", "ann"), b.With("x-user", "bob")
	anns, bobs := f.legacy(ann, "/messages"), f.legacy(bob, "/messages")
	first, second := f.post(ann, "/messages", "write", "{}"), f.post(bob, "/messages", "write", "{}")
	contains(t, bobs.relay(second.Result(rig.TextResult("for bob"))), "for bob")
	contains(t, anns.relay(first.Result(rig.TextResult("for ann"))), "for ann")
	contains(t, anns.relay(f.post(ann, "/messages", "write", "{}").Result("{}")), "for ann", "toolpin/replay")

	// Nothing tells one caller's two clients apart.
	first, second = f.post(ann, "/messages", "write", `{"n":1}`), f.post(ann, "/messages", "write", `{"n":2}`)
	contains(t, anns.relay(second.Result(rig.TextResult("two"))), "malformed_response")
	contains(t, anns.relay(first.Result(rig.TextResult("one"))), "malformed_response")
	contains(t, anns.relay(f.post(ann, "/messages", "write", `{"n":1}`).Result("{}")), "outcome_unknown")
	f.works(anns, ann, "/messages")
}

func TestProgressDuringAnOutageStillHoldsOffARepeat(t *testing.T) {
	t.Parallel()
	f, a, b := legacyPair(t, "tools: {write: {permissionClass: draft, execution: {idempotency: required}}}")
	stream := f.legacy(b.Client, "/messages")
	write := func() *rig.Seen { return f.post(a.Client, "/messages", "write", `{},"_meta":{"progressToken":7}`) }
	running := write()
	f.db.Kill()
	contains(t, stream.relay(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":7,"progress":1}}`), "progress")
	f.awaitStore(false)
	f.db.Restart()
	f.awaitStore(true)
	contains(t, stream.relay(running.Result(`{"content":[],"isError":true}`)), "isError")
	contains(t, stream.relay(write().Result("{}")), "outcome_unknown")
	equal(t, "the calls that the server saw", len(f.server.Calls()), 1)
}

func TestOutageRunsNoCallOf20241105WhoseResultCouldNotArrive(t *testing.T) {
	t.Parallel()
	f, a, b := legacyPair(t, "")
	const endpoint = "/messages?session=1"
	stream := f.legacy(a.Client, endpoint)
	f.db.Kill()
	f.awaitStore(false)
	f.works(stream, a.Client, endpoint)

	seen := f.post(b.Client, endpoint, "count", "{}")
	equal(t, "what the server got from the other replica", seen.Method, "ping")
	contains(t, stream.relay(seen.Result("{}")), "store_unavailable")
}
