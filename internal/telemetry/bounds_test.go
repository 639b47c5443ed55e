package telemetry

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOneServersWarningsSilenceNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		log := Throttled(slog.New(slog.NewTextHandler(&out, nil)))
		for range 1000 {
			log.Warn("drift", "server", "noisy")
			log.With("server", "noisy").Warn("drift")
		}
		log.Warn("drift", "server", "quiet")
		log.Error("down", "server", "noisy")
		time.Sleep(lineInterval)
		log.Warn("drift", "server", "noisy")
		lines := strings.Split(strings.TrimSpace(out.String()), "\n")
		if len(lines) != lineBurst+3 || !strings.HasSuffix(lines[lineBurst], "server=quiet") || !strings.HasSuffix(lines[lineBurst+2], "omitted=1900") {
			t.Errorf("%d lines, ending in %q", len(lines), lines[len(lines)-3:])
		}
	})
}

func TestServerThatListsNewNamesAddsBoundedSeries(t *testing.T) {
	metrics := Local()
	decide := func(server, tool, verdict string) {
		metrics.Decided(Request{Name: tool, Labels: &Labels{Server: server, Method: "tools/call", Known: true, Pinned: true, Verdict: verdict}})
	}
	decide("noisy", strings.Repeat("x", 1000), "deny")
	for i := range 3 * maxToolSeries {
		decide("noisy", fmt.Sprint("tool", i), "deny")
	}
	decide("noisy", "approved", "allow")
	decide("quiet", "send", "deny")
	scrape := httptest.NewRecorder()
	metrics.Handler().ServeHTTP(scrape, httptest.NewRequest("GET", "/metrics", nil))
	text := scrape.Body.String()
	if series := strings.Count(text, `server="noisy"`); series != maxToolSeries+2 || strings.Contains(text, "xxxx") {
		t.Errorf("%d series", series)
	}
	for _, want := range []string{`tool="approved"} 1`, `tool="send"} 1`, fmt.Sprintf(`tool="_OTHER"} %d`, 2*maxToolSeries+1)} {
		if !strings.Contains(text, want) {
			t.Errorf("no %s", want)
		}
	}
}
