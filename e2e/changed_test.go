package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"toolpin/e2e/rig"
)

func TestListeningClientsHearThatAListHasChanged(t *testing.T) {
	wireModes(t, func(t *testing.T, flags []string) {
		server := rig.NewServer(t, rig.Tools("read", "send")...)
		p := rig.Run(t, server.URL, rig.Options{Config: rig.Config("limits: {decisionTimeout: 1m}", ""), Flags: flags})
		w := wire{Client: p.Client, toolpin: p, server: server}
		w.answer("initialize", `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`)
		if reply := p.Call("read", "{}"); reply.Text() != "ok" {
			t.Fatalf("a call before any list got %s", reply)
		}

		w.handle(http.MethodGet, func(out http.ResponseWriter, r *rig.Seen) {
			if r.HTTP.URL.Path == "/refused" {
				http.Error(out, "POST only", http.StatusMethodNotAllowed)
				return
			}
			out.Header().Set("Content-Type", wireEvents)
			_, _ = io.WriteString(out, map[string]string{"/sse": "event: endpoint\ndata: /messages?session=1\n\n", "/greeted": ": ok\n\n"}[r.HTTP.URL.Path])
			out.(http.Flusher).Flush()
			<-r.HTTP.Context().Done()
		})
		w.handle("subscriptions/listen", func(out http.ResponseWriter, r *rig.Seen) {
			rig.WriteEvent(out, `{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged","params":{"notifications":{}}}`)
			rig.WriteEvent(out, r.Result("{}"))
		})
		with := func(headers ...string) wire { return wire{Client: w.With(headers...)} }
		oldest := w.stream(http.MethodGet, "/sse", "")
		contains(t, oldest.next().Body, "/messages")
		subscription := with("Mcp-Method", "subscriptions/listen").
			stream(http.MethodPost, "", `{"jsonrpc":"2.0","id":"s","method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true}}}`)
		contains(t, subscription.next().Body, `"toolsListChanged":true`)
		streams := []wireStream{
			oldest, subscription,
			with("Mcp-Session-Id", "1").stream(http.MethodGet, "/greeted", ""), with("Mcp-Session-Id", "2").stream(http.MethodGet, "/refused", ""),
		}
		quiet := with("Mcp-Session-Id", "3")
		silent := quiet.open(http.MethodGet, "/silent", "", nil)

		p.Do("block", rig.Name, "send")
		for _, stream := range streams {
			contains(t, stream.next().Body, "notifications/tools/list_changed")
		}
		wireWhole(silent)
		next := wireWhole(quiet.open(http.MethodGet, "/silent", "", nil))
		contains(t, next.Header.Get("Content-Type")+next.Body, wireEvents, "notifications/tools/list_changed")
		_, id, _ := strings.Cut(next.Body, "id: ")
		with("Mcp-Session-Id", "3", "Last-Event-ID", strings.Fields(id)[0]).open(http.MethodGet, "/silent", "", nil)
		if seen := w.lastSeen().HTTP; seen.URL.Path != "/silent" || seen.Header.Get("Last-Event-ID") != "" {
			t.Errorf("the server got %s with %v", seen.URL, seen.Header)
		}

		p.Do("unblock", rig.Name, "send")
		for _, stream := range streams {
			contains(t, stream.next().Body, "notifications/tools/list_changed")
			rig.Must(t, stream.Close())
		}
		rig.Eventually(t, "the streams have ended", func() bool {
			_, metrics := p.Get("/metrics")
			return strings.Contains(metrics, "\ntoolpin_open_streams 0\n")
		})
	})
}
