//go:build full

package sdks_test

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/internal/admin"
	"toolpin/pinning"
)

// An expected step has an answer that holds some text.
type expected struct {
	step
	holds string
}

var adderSteps = []expected{
	{step{Op: "list"}, "Adds two numbers."},
	{call("add", `{"a":2,"b":3}`), `"total":5`},
	{call("fail", `{}`), `"isError":true`},
	{step{Op: "prompts"}, "Greets the user."},
	{step{Op: "prompt", Name: "greet"}, "Say hello."},
	{step{Op: "read", Name: "test://notes"}, "s notes"},
}

var everythingSteps = []expected{
	{step{Op: "list"}, "trigger-elicitation-request"},
	{call("get-sum", `{"a":2,"b":3}`), "is 5"},
	{call("echo", `{"message":"a\r\ndata: \u2028 é 😀"}`), "Echo: a"},
	{call("get-tiny-image", `{}`), "image/png"},
	{call("get-structured-content", `{"location":"Chicago"}`), `"humidity":`},
	{call("get-annotated-message", `{"messageType":"error"}`), `"priority":1`},
	{call("get-resource-links", `{"count":2}`), "resource_link"},
	{call("trigger-long-running-operation", `{"duration":0.02,"steps":2}`), "completed"},
	{step{Op: "call", Name: "trigger-elicitation-request", Arguments: json.RawMessage(`{}`), User: json.RawMessage(`{"action":"decline"}`)}, "declined"},
	{step{Op: "prompts"}, "simple-prompt"},
	{step{Op: "prompt", Name: "simple-prompt"}, "simple prompt"},
	{step{Op: "read", Name: "demo://resource/static/document/architecture.md"}, "Architecture"},
}

func TestPythonServer(t *testing.T) {
	t.Parallel()
	server := rig.NewServer(t)
	server.Handle("*", relay(t, python(t, "server.py")))
	checkServer(t, server, []string{oldest, "2025-11-25", newest}, adderSteps)
}

func TestTypeScriptServer(t *testing.T) {
	t.Parallel()
	server := rig.NewServer(t)
	server.Handle("*", relay(t, node(t, "server.mjs")))
	checkServer(t, server, []string{"2025-11-25", newest}, adderSteps)
}

func TestEverythingServer(t *testing.T) {
	t.Parallel()
	start := func(transport string) rig.Handler {
		return relay(t, exec.Command(rig.SDKs(t, "node"), rig.SDKs(t, "node_modules/@modelcontextprotocol/server-everything/dist/index.js"), transport))
	}
	server, streamable, sse := rig.NewServer(t), start("streamableHttp"), start("sse")
	server.Handle("*", func(w http.ResponseWriter, r *rig.Seen) {
		if r.HTTP.URL.Path == "/mcp" {
			streamable(w, r)
		} else {
			sse(w, r)
		}
	})
	checkServer(t, server, []string{oldest, "2025-11-25"}, everythingSteps)
}

// relay starts a server on a Unix socket, and returns a handler that passes requests to it.
// Given a port number, server-everything would listen on every interface.
func relay(t *testing.T, cmd *exec.Cmd) rig.Handler {
	dir, err := os.MkdirTemp("", "tp") //nolint:usetesting // A socket's path must be short.
	rig.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "server")
	cmd.Env = []string{"PORT=" + socket}
	rig.Spawn(t, cmd)
	rig.AwaitListener(t, "unix", socket)
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "server" },
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}},
		ErrorLog: log.New(io.Discard, "", 0), // It would log each stream that a client closes.
	}
	return func(w http.ResponseWriter, r *rig.Seen) { proxy.ServeHTTP(w, r.HTTP) }
}

// checkServer requires that each client gets the same answers through toolpin as directly.
// One toolpin serves all, so a definition that differs by client or revision would show as drift.
// The second step is a call that takes a number, a.
func checkServer(t *testing.T, server *rig.Server, revisions []string, steps []expected) {
	p := rig.Run(t, server.URL, rig.Options{})
	for _, sdk := range sdks {
		t.Run(sdk.name, func(t *testing.T) {
			client := sdk.start(t)
			for _, revision := range revisions {
				if revision > sdk.newest {
					continue
				}
				direct, through := transcript(t, client, server.URL, revision, steps), transcript(t, client, p.URL, revision, steps)
				for i := range direct {
					if direct[i] != through[i] {
						t.Errorf("in %s, directly:\n%.3000s\nthrough toolpin:\n%.3000s", revision, direct[i], through[i])
					}
				}
				s := &session{t: t, client: client, server: server, revision: revision}
				s.denies(call(steps[1].Name, `{"a":"two","b":3}`), "invalid_arguments")
				s.denies(call("absent", `{}`), "tool_unlisted")
				s.allows(steps[1].step)
			}
		})
	}
	if pins := rig.JSON[[]admin.Pin](p, "pins", "list"); slices.ContainsFunc(pins, func(pin admin.Pin) bool { return pin.State != pinning.Approved }) {
		t.Errorf("an unchanged server has pins to review: %+v", pins)
	}
}

// transcript opens a session and takes the steps. It returns the answers, with keys sorted.
func transcript(t *testing.T, client driver, base, revision string, steps []expected) (answers []string) {
	for _, s := range slices.Concat([]expected{{connect(base, revision, true), `"instructions":"`}}, steps) {
		a := client.must(t, s.step)
		a.Result = json.RawMessage(sorted(t, a.Result))
		answers = append(answers, a.String())
		if !strings.Contains(a.String(), s.holds) {
			t.Errorf("%s %s at %s in %s lacks %q: %.3000s", s.Op, s.Name, base, revision, s.holds, a)
		}
	}
	return answers
}
