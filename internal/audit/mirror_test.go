package audit

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	logs "go.opentelemetry.io/proto/slim/otlp/collector/logs/v1"
	"google.golang.org/protobuf/proto"
)

func TestStuckMirrorHoldsUpNothingAndCatchesUpAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		unread, pipe := io.Pipe()
		l := open(t, dir, Options{Mirror: pipe})
		for i := range 3 {
			must(t, errors.Join(l.Commit(allowed(i)), l.Err()))
			time.Sleep(time.Minute)
		}
		must(t, errors.Join(l.Close(), unread.Close()))
		var stdout bytes.Buffer
		run(t, dir, Options{Mirror: &stdout}, 1)
		if stdout.String() != content(t, nth(t, dir, 0))+content(t, nth(t, dir, 1)) {
			t.Fatal(stdout.String())
		}
	})
}

func TestOTLPBodiesVerify(t *testing.T) {
	bodies := make(chan string, 100)
	var refusing atomic.Bool
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request logs.ExportLogsServiceRequest
		if body, _ := io.ReadAll(r.Body); refusing.Load() || r.URL.Path != "/v1/logs" || proto.Unmarshal(body, &request) != nil {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		for _, record := range request.ResourceLogs[0].ScopeLogs[0].LogRecords {
			bodies <- record.Body.GetStringValue()
		}
	}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	run(t, t.TempDir(), Options{}, 1)
	if len(bodies) != 0 {
		t.Fatal("an endpoint for traces got records")
	}

	t.Setenv("OTEL_LOGS_EXPORTER", "otlp")
	dir := t.TempDir()
	for _, refuse := range []bool{true, false} {
		refusing.Store(refuse)
		run(t, dir, Options{}, 3)
	}
	var lines []string
	for range 6 {
		select {
		case body := <-bodies:
			lines = append(lines, body)
		case <-time.After(time.Minute):
			t.Fatal(lines)
		}
	}
	report, err := VerifyCollected(strings.NewReader(strings.Join(lines, "\n")), keys, Collected{})
	if expect(t, report, err).Records != 6 {
		t.Fatalf("%+v", report)
	}
}
