package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolpin/e2e/rig"
)

func wireText(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

// wireSDKServer lists one tool to a page. Its progress tool finishes only once heard delivers.
func wireSDKServer(heard <-chan string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "crm", Version: "1"}, &mcp.ServerOptions{PageSize: 1, Instructions: "Be brief."})
	add := func(name, schema string, handler mcp.ToolHandler) {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(schema)}, handler)
	}
	add("locate", `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return wireText(string(r.Params.Arguments)), nil
	})
	add("progress", `{"type":"object"}`, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		err := r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: "p", Message: "halfway"})
		select {
		case message := <-heard:
			return wireText(message), err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
	// Before 2026-07-28, the SDK sends these as requests of the server's own.
	add("ask", `{"type":"object"}`, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if r.Params.RequestState != "" {
			answers, err := json.Marshal(r.Params.InputResponses)
			return wireText(r.Params.RequestState + string(answers)), err
		}
		return &mcp.CallToolResult{RequestState: "round 1", InputRequests: mcp.InputRequestMap{
			"user":  &mcp.ElicitParams{Message: "Sure?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{}}`)},
			"model": &mcp.CreateMessageParams{MaxTokens: 1, Messages: []*mcp.SamplingMessage{}}, //nolint:staticcheck // Clients still sample.
		}}, nil
	})
	add("poll", `{"type":"object"}`, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if r.Extra != nil && r.Extra.CloseSSEStream != nil {
			r.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{RetryAfter: time.Millisecond})
		}
		return wireText("resumed"), nil
	})
	return server
}

func TestWireOfficialSDKSpeaksEveryRevision(t *testing.T) {
	wireModes(t, func(t *testing.T, flags []string) {
		upstream := rig.NewServer(t)
		p := rig.Run(t, upstream.URL, rig.Options{Flags: flags})
		for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
			t.Run(revision, func(t *testing.T) { wireSDKSession(t, p.URL, upstream, revision) })
		}
		lacks(t, p.Do("pins", "list"), "drifted")
	})
}

func wireSDKSession(t *testing.T, url string, upstream *rig.Server, revision string) {
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	heard, changed := make(chan string, 1), make(chan struct{}, 16)
	server := wireSDKServer(heard)
	serve := func(*http.Request) *mcp.Server { return server }
	var handler http.Handler = mcp.NewStreamableHTTPHandler(serve, &mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)})
	var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: url + "/mcp"}
	switch revision {
	case "2024-11-05":
		handler, transport = mcp.NewSSEHandler(serve, nil), &mcp.SSEClientTransport{Endpoint: url + "/sse"}
	case "2026-07-28":
		handler = mcp.NewStreamableHTTPHandler(serve, &mcp.StreamableHTTPOptions{Stateless: true})
	}
	upstream.Handle("*", func(w http.ResponseWriter, r *rig.Seen) { handler.ServeHTTP(w, r.HTTP) })

	session, err := mcp.NewClient(&mcp.Implementation{Name: "e2e", Version: "1"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { heard <- r.Params.Message },
		ToolListChangedHandler:      func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "decline"}, nil
		},
		CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) { //nolint:staticcheck // Clients still sample.
			return &mcp.CreateMessageResult{Role: "assistant", Model: "m", Content: &mcp.TextContent{Text: "sampled"}}, nil //nolint:staticcheck // Likewise.
		},
	}).Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	rig.Must(t, err)
	defer session.Close()
	equal(t, "the revision", session.InitializeResult().ProtocolVersion, revision)
	equal(t, "the instructions", session.InitializeResult().Instructions, "Be brief.")

	list := func() (names []string) {
		for tool, err := range session.Tools(ctx, nil) {
			rig.Must(t, err)
			names = append(names, tool.Name)
		}
		return names
	}
	call := func(tool, arguments string) string {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
		rig.Must(t, err)
		return result.Content[0].(*mcp.TextContent).Text
	}
	equal(t, "the four pages", strings.Join(list(), " "), "ask locate poll progress")
	calls := len(upstream.Calls())
	contains(t, call("progress", `[]`), "Denied by toolpin (invalid_arguments)")
	contains(t, call("none", `{}`), "Denied by toolpin (tool_unlisted)")
	equal(t, "the number of calls that the server got", len(upstream.Calls()), calls)
	equal(t, "the result", call("locate", `{"region":"Zürich"}`), `{"region":"Zürich"}`)
	equal(t, "the progress", call("progress", "{}"), "halfway")
	contains(t, call("ask", "{}"), "round 1{", "decline", "sampled")
	if revision == "2025-11-25" {
		equal(t, "the result", call("poll", "{}"), "resumed")
		equal(t, "whether the client resumed", slices.ContainsFunc(upstream.Seen(), func(r *rig.Seen) bool { return r.HTTP.Header.Get("Last-Event-ID") != "" }), true)
	}

	// toolpin may have sent a notice of its own, while the baseline grew page by page.
	earlier := len(changed)
	rig.Eventually(t, "the client hears of a new tool", func() bool {
		server.AddTool(&mcp.Tool{Name: "later", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
		for wait := time.Now().Add(time.Second); len(changed) == earlier && time.Now().Before(wait); {
			time.Sleep(10 * time.Millisecond) // The SDK sends one notification once changes pause.
		}
		return len(changed) > earlier
	})
	equal(t, "the list with an empty page", strings.Join(list(), " "), "ask locate poll progress")
	contains(t, call("later", "{}"), "tool_pending")
}

func TestWireContinuationIsPaidForOnceAndCannotBeForged(t *testing.T) {
	wireModes(t, func(t *testing.T, flags []string) {
		w := wireStart(t, rig.Config("identity: {headers: {user: x-user}}", "rateLimits: [{per: [user], limit: 1, window: 24h}]"), flags)
		call := func(user, tool, arguments, state string) rig.Reply {
			fields := fmt.Sprintf(`"name":%q,"arguments":%s`, tool, arguments)
			if state != "" {
				fields += fmt.Sprintf(`,"requestState":%q`, state)
			}
			client, body := wireModern(w, "tools/call", tool, fields)
			return client.With("X-User", user).Post(body)
		}
		const arguments = `{"n":9007199254740993}`
		w.answer("ask", `{"resultType":"input_required","requestState":"first"}`)
		envelope := call("ada", "ask", arguments, "").Message().Result.RequestState
		call("bob", "read", "{}", "")
		for _, attempt := range [][4]string{
			{"ada", "ask", arguments, "first"},
			{"ada", "ask", arguments, "toolpin.forged"},
			{"ada", "ask", arguments, envelope[:len(envelope)-4]},
			{"ada", "ask", `{"n":9007199254740992}`, envelope},
			{"ada", "read", arguments, envelope},
			{"bob", "ask", arguments, envelope},
		} {
			w.server.Refuses(t, "rate_limited", func() rig.Reply { return call(attempt[0], attempt[1], attempt[2], attempt[3]) })
		}

		w.answer("ask", `{"resultType":"input_required","inputRequests":{"a":{"method":"roots/list"}}}`)
		second := call("ada", "ask", arguments, envelope).Message().Result.RequestState
		contains(t, w.lastSeen().Body, `"requestState":"first"`, arguments)
		w.server.Refuses(t, "rate_limited", func() rig.Reply { return call("ada", "ask", arguments, envelope) })

		w.answer("ask", rig.TextResult("done"))
		equal(t, "the last round", call("ada", "ask", arguments, second).Text(), "done")
		lacks(t, w.lastSeen().Body, "requestState")
	})
}
