package telemetry

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// exporting returns a Telemetry whose collector is handler, under these further variables.
func exporting(t *testing.T, handler http.HandlerFunc, variables string) (*Telemetry, error) {
	collector := httptest.NewServer(handler)
	t.Cleanup(collector.Close)
	for variable := range strings.FieldsSeq("OTEL_EXPORTER_OTLP_ENDPOINT=URL " + variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, strings.Replace(value, "URL", collector.URL, 1))
	}
	return New(t.Context(), "test", slog.New(slog.DiscardHandler))
}

func ping(telemetry *Telemetry) {
	telemetry.Ended(Request{Start: time.Now(), Labels: &Labels{Method: "ping", Known: true}}, Ending{Outcome: "completed"}, time.Now())
}

func TestVariablesSayWhetherSpansAreExported(t *testing.T) {
	for variables, want := range map[string]int64{
		"OTEL_TRACES_EXPORTER=": 1, "OTEL_TRACES_EXPORTER=otlp": 1, "OTEL_EXPORTER_OTLP_ENDPOINT= OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=URL": 1,
		"OTEL_EXPORTER_OTLP_ENDPOINT=": 0, "OTEL_TRACES_EXPORTER=none": 0, "OTEL_SDK_DISABLED=TRUE": 0, "OTEL_TRACES_SAMPLER=always_off": 0,
	} {
		t.Run(variables, func(t *testing.T) {
			var exports atomic.Int64
			telemetry, err := exporting(t, func(http.ResponseWriter, *http.Request) { exports.Add(1) }, variables)
			if err != nil {
				t.Fatal(err)
			}
			ping(telemetry)
			if err := telemetry.Close(t.Context()); err != nil || exports.Load() != want {
				t.Errorf("got %d exports and %v, want %d", exports.Load(), err, want)
			}
		})
	}
}

func TestUnsupportedVariableIsNamed(t *testing.T) {
	for _, variable := range []string{"OTEL_TRACES_EXPORTER=zipkin", "OTEL_EXPORTER_OTLP_PROTOCOL=http/json"} {
		t.Run(variable, func(t *testing.T) {
			name, _, _ := strings.Cut(variable, "=")
			if _, err := exporting(t, http.NotFound, variable); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestStalledCollectorHoldsUpNoRequest(t *testing.T) {
	stalled, release := make(chan struct{}, 16), make(chan struct{})
	telemetry, err := exporting(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		stalled <- struct{}{}
		<-release
	}, "OTEL_BSP_MAX_QUEUE_SIZE=2 OTEL_BSP_MAX_EXPORT_BATCH_SIZE=1")
	if err != nil {
		t.Fatal(err)
	}
	ping(telemetry)
	<-stalled
	for range 1000 {
		ping(telemetry)
	}
	if len(stalled) > 0 {
		t.Error("requests waited until the export timed out")
	}
	close(release)
	if err := telemetry.Close(t.Context()); err != nil {
		t.Error(err)
	}
}
