//go:build full

package servers_test

import (
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/e2e/rig/drive"
)

func TestPlaywright(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(rig.Installed(t, "servers", "node"), rig.Installed(t, "servers", "node_modules/@playwright/mcp/cli.js"), "--port", "0")
	cmd.Dir = t.TempDir()
	isolate(t, cmd)
	log, listening, server := rig.Spawn(t, cmd), regexp.MustCompile(`Listening on (http://\S+)\n`), ""
	rig.Eventually(t, "the server listens", func() bool {
		if line := listening.FindStringSubmatch(log.String()); line != nil {
			server = line[1]
		}
		return server != ""
	})

	p := onDefaults(t, server)
	p.eachClient(t, script(list.Holds("browser_navigate")), []string{drive.Oldest, lastWithSessions, drive.Newest}, func(t *testing.T, client drive.Client) {
		meets(t, client, drive.Call("absent", `{}`), "tool_unlisted")
	})

	for _, base := range []string{p.direct, p.URL} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, base+"/mcp", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
		rig.Must(t, err)
		request.Host = "rebound.test:" + request.URL.Port()
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultTransport.RoundTrip(request)
		rig.Must(t, err)
		rig.Must(t, response.Body.Close())
		if response.StatusCode != http.StatusForbidden {
			t.Errorf("under a rebound name, %s answers %s", base, response.Status)
		}
	}
}
