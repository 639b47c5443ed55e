// Package otelenv reads the standard variables that choose an OpenTelemetry exporter.
package otelenv

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
)

// Protocol is how OTLP is sent. The zero Protocol says that it is not.
type Protocol string

// The protocols.
const (
	GRPC Protocol = "grpc"
	HTTP Protocol = "http/protobuf"
)

// Choose returns how to export a signal, which is TRACES or LOGS. Where no exporter is named, it is on if byDefault.
func Choose(signal string, byDefault bool, log *slog.Logger) (Protocol, error) {
	variable := "OTEL_" + signal + "_EXPORTER"
	names := strings.Fields(strings.ReplaceAll(word(variable), ",", " "))
	others := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "otlp" || name == "none" })
	wanted := slices.Contains(names, "otlp") || len(names) == 0 && byDefault
	switch {
	case word("OTEL_SDK_DISABLED") == "true", !wanted && len(others) == 0:
		return "", nil
	case !wanted:
		return "", fmt.Errorf("%s is %q; toolpin supports otlp and none", variable, os.Getenv(variable))
	case len(others) > 0:
		log.Warn("toolpin exports only through otlp", "variable", variable, "ignored", strings.Join(others, ","))
	}
	protocol := Protocol(cmp.Or(word("OTEL_EXPORTER_OTLP_"+signal+"_PROTOCOL"), word("OTEL_EXPORTER_OTLP_PROTOCOL"), string(HTTP)))
	if protocol != GRPC && protocol != HTTP {
		return "", fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q; toolpin supports grpc and http/protobuf", protocol)
	}
	return protocol, nil
}

// word reads a variable whose values ignore case.
func word(variable string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(variable))) }
