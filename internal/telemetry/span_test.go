package telemetry

import (
	"log/slog"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
)

// spanOf returns the attributes of an ending's span, and whether it is an error.
func spanOf(t *testing.T, e Ending) (get func(key string) string, failed bool) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:0")
	telemetry, err := New(t.Context(), "test", slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	// Closing the exporter first keeps the span from being sent anywhere.
	if err := telemetry.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	recorder := tracetest.NewSpanRecorder()
	telemetry.tracer = sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder)).Tracer("test")
	telemetry.Ended(Request{Labels: new(Labels), User: "ann"}, e, time.Now())
	span := recorder.Ended()[0]
	attributes := attribute.NewSet(span.Attributes()...)
	return func(key string) string {
		value, _ := attributes.Value(attribute.Key(key))
		return value.AsString()
	}, span.Status().Code == codes.Error
}

func TestErrorsFollowTheConventions(t *testing.T) {
	for ending, want := range map[Ending]string{
		{ErrorType: "-32603", Code: "-32603"}: "-32603", {ErrorType: "-32601", Code: "-32601"}: "", {ErrorType: "-32002", Code: "-32002"}: "",
		{ErrorType: HTTPError + "503"}: "503", {ErrorType: ToolError}: "tool_error", {ErrorType: ToolError, Code: "-31000"}: "-31000", {}: "",
	} {
		if get, failed := spanOf(t, ending); get("error.type") != want || get("rpc.status_code") != ending.Code || failed != (want != "") {
			t.Errorf("%+v has the type %q and the code %q, and is an error: %v", ending, get("error.type"), get("rpc.status_code"), failed)
		}
	}
}

func TestSpanNamesTheUserOnlyWhenAsked(t *testing.T) {
	for setting, want := range map[string]string{"": "", "false": "", "true": "ann"} {
		t.Setenv(userVariable, setting)
		if get, _ := spanOf(t, Ending{}); get("user.id") != want {
			t.Errorf("under %q the user is %q", setting, get("user.id"))
		}
	}
}
