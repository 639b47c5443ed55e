//go:build full

package fleet_test

import (
	"bufio"
	"net/http"
	"strings"
	"testing"
	"time"

	"toolpin/e2e/rig"
)

// notices opens a GET stream, and returns a function that waits for its next list_changed.
func notices(t *testing.T, c rig.Client) (await func()) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, c.URL, nil)
	rig.Must(t, err)
	response, err := (&http.Client{Transport: c.With("Accept", "text/event-stream"), Timeout: rig.Patience}).Do(request)
	rig.Must(t, err)
	lines := bufio.NewScanner(response.Body)
	return func() {
		t.Helper()
		began := time.Now()
		for lines.Scan() {
			if strings.Contains(lines.Text(), "notifications/tools/list_changed") {
				t.Logf("a notice took %v", time.Since(began))
				return
			}
		}
		t.Fatalf("the stream ended without a notice: %v", lines.Err())
	}
}

func TestAClientHearsOfChangesMadeAtAnotherReplica(t *testing.T) {
	f := newFleet(t, "", "read", "send")
	a, b := f.pair()
	f.server.Handle(http.MethodGet, greetAndIdle)
	connected := notices(t, b.With("Mcp-Session-Id", "connected"))

	f.serve("read!", "send")
	equal(t, "the list during drift", strings.Join(a.With("Mcp-Session-Id", "away").List(), " "), "send")
	connected()
	a.Approve("read")
	connected()
	notices(t, b.With("Mcp-Session-Id", "away"))()
	equal(t, "the list after the approval", strings.Join(b.List(), " "), "read send")
}
