package audit

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"toolpin/internal/otelenv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploggrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/log"
	sdk "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"
)

// A collector takes lines as OTLP log records. Each body is the line itself, so that it can still be verified.
//
// It is its own [sdk.Processor], because the SDK's batching one drops what it cannot send.
type collector struct {
	exporter sdk.Exporter
	logger   log.Logger
	batch    []sdk.Record
}

// collectorFromEnv returns nil unless the variables ask for logs by name: records
// name people, and an endpoint that was set for traces should not get them.
func collectorFromEnv(chain string, warnings *slog.Logger) (*collector, error) {
	ctx := context.Background()
	exporter, err := exporterFromEnv(ctx, warnings)
	if exporter == nil || err != nil {
		return nil, err
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "toolpin")), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	c := &collector{exporter: exporter}
	c.logger = sdk.NewLoggerProvider(sdk.WithProcessor(c), sdk.WithResource(service)).
		Logger("toolpin/audit", log.WithInstrumentationAttributes(attribute.String("toolpin.audit.chain", chain)))
	return c, nil
}

func exporterFromEnv(ctx context.Context, warnings *slog.Logger) (sdk.Exporter, error) {
	switch protocol, err := otelenv.Choose("LOGS", os.Getenv("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT") != "", warnings); protocol {
	case otelenv.GRPC:
		return otlploggrpc.New(ctx)
	case otelenv.HTTP:
		return otlploghttp.New(ctx)
	default:
		return nil, err
	}
}

func (c *collector) export(ctx context.Context, lines []byte) error {
	c.batch = nil
	for line := range bytes.Lines(lines) {
		var r log.Record
		stamp, _, _ := bytes.Cut(bytes.TrimPrefix(line, []byte(opening)), []byte{'"'})
		if at, err := time.Parse(time.RFC3339Nano, string(stamp)); err == nil {
			r.SetTimestamp(at)
		}
		r.SetEventName("toolpin.audit")
		r.SetSeverity(log.SeverityInfo)
		r.SetBody(attribute.StringValue(string(trimLine(line))))
		c.logger.Emit(ctx, r)
	}
	return c.exporter.Export(ctx, c.batch)
}

func (c *collector) close() {
	if c != nil {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		_ = c.exporter.Shutdown(ctx) // It holds nothing back, and the next start sends what is left.
	}
}

func (c *collector) OnEmit(_ context.Context, r *sdk.Record) error {
	c.batch = append(c.batch, r.Clone())
	return nil
}

func (*collector) Enabled(context.Context, sdk.EnabledParameters) bool { return true }
func (*collector) ForceFlush(context.Context) error                    { return nil }
func (*collector) Shutdown(context.Context) error                      { return nil }
