package otelenv

import (
	"log/slog"
	"strings"
	"testing"
)

func TestExportersAreAListInAnyCase(t *testing.T) {
	t.Setenv("OTEL_SDK_DISABLED", "")
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "GRPC")
	for names, want := range map[string]Protocol{"OTLP": GRPC, "otlp, console": GRPC, "None": "", "": ""} {
		t.Setenv("OTEL_TRACES_EXPORTER", names)
		var logged strings.Builder
		got, err := Choose("TRACES", false, slog.New(slog.NewTextHandler(&logged, nil)))
		if got != want || err != nil || strings.Contains(logged.String(), "ignored=console") != strings.Contains(names, "console") {
			t.Errorf("%q gives %q, %v and the log %q", names, got, err, logged.String())
		}
	}
}
