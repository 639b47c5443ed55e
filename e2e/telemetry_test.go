package e2e

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"toolpin/e2e/rig"
	"toolpin/envoy"
	"toolpin/internal/audit"
)

// A spanReceiver is an OTLP receiver.
type spanReceiver struct {
	collector.UnimplementedTraceServiceServer
	address string

	mu      sync.Mutex
	batches []*otlp.ResourceSpans
}

func (r *spanReceiver) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batches = append(r.batches, request.GetResourceSpans()...)
	return &collector.ExportTraceServiceResponse{}, nil
}

func (r *spanReceiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var spans collector.ExportTraceServiceRequest
	body, _ := io.ReadAll(request.Body)
	if request.URL.Path != "/v1/traces" || proto.Unmarshal(body, &spans) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	_, _ = r.Export(request.Context(), &spans)
}

func receiveSpans(t *testing.T, protocol string) *spanReceiver {
	r := new(spanReceiver)
	if protocol != "grpc" {
		server := httptest.NewServer(r)
		t.Cleanup(server.Close)
		r.address = server.Listener.Addr().String()
		return r
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	server := grpc.NewServer()
	collector.RegisterTraceServiceServer(server, r)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	r.address = listener.Addr().String()
	return r
}

func (r *spanReceiver) env(protocol string) []string {
	return []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + r.address, "OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol, "OTEL_SERVICE_NAME=crm-guard"}
}

// text returns all that has arrived.
func (r *spanReceiver) text() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return fmt.Sprint(r.batches)
}

// in returns the spans of a trace, each as lines of key=value.
func (r *spanReceiver) in(trace int) (spans []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, batch := range r.batches {
		for _, scope := range batch.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				if hex.EncodeToString(s.GetTraceId()) != traceID(trace) {
					continue
				}
				text := fmt.Sprintf("\nname=%s\nid=%x\nparent=%x\nkind=%s\nstatus=%s\n", s.GetName(), s.GetSpanId(), s.GetParentSpanId(), s.GetKind(), s.GetStatus().GetCode())
				for _, a := range slices.Concat(s.GetAttributes(), batch.GetResource().GetAttributes()) {
					text += a.GetKey() + "=" + attributeText(a.GetValue()) + "\n"
				}
				for _, link := range s.GetLinks() {
					text += fmt.Sprintf("link=%x\n", link.GetTraceId())
				}
				spans = append(spans, text)
			}
		}
	}
	return spans
}

func attributeText(v *common.AnyValue) string {
	switch value := v.GetValue().(type) {
	case *common.AnyValue_IntValue:
		return fmt.Sprint(value.IntValue)
	case *common.AnyValue_BoolValue:
		return fmt.Sprint(value.BoolValue)
	default:
		return v.GetStringValue()
	}
}

// has requires that a trace has exactly one span, with these lines.
func (r *spanReceiver) has(t *testing.T, trace int, lines ...string) {
	t.Helper()
	spans := r.in(trace)
	if len(spans) != 1 {
		t.Errorf("trace %d has the spans %q", trace, spans)
		return
	}
	for _, line := range lines {
		contains(t, spans[0], "\n"+line+"\n")
	}
}

const callerSpan = "00f067aa0ba902b7"

func traceID(n int) string     { return fmt.Sprintf("%032x", n) }
func traceParent(n int) string { return "00-" + traceID(n) + "-" + callerSpan + "-01" }

func tracedCall(c rig.Client, trace int, tool, arguments string) rig.Reply {
	return c.Request("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s,"_meta":{"traceparent":%q}}`, tool, arguments, traceParent(trace)))
}

const telemetryConfig = `deny: [{resources: ["crm://closed/*"]}]
tools: {lookup: {rules: [{require: 'int(args.?n.orValue(0)) < 9 && {"a": true}[args.?key.orValue("a")]'}], egress: {domains: [acme.example], urls: [url]}}}`

func TestSpansJoinTheCallersTraceAndHoldNoValues(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"grpc", "http/protobuf"} {
		t.Run(protocol, func(t *testing.T) {
			receiver := receiveSpans(t, protocol)
			server := rig.NewServer(t, `{"name":"lookup","inputSchema":{"type":"object","properties":{"id":{"pattern":"^[0-9]+$"},"url":{}}}}`, rig.Tool("broken", ""))
			server.Handle("lookup", func(w http.ResponseWriter, r *rig.Seen) { rig.WriteEvent(w, r.Result(rig.TextResult("s3cr3t"))) })
			server.Handle("broken", func(w http.ResponseWriter, r *rig.Seen) {
				rig.WriteJSON(w, `{"jsonrpc":"2.0","id":`+string(r.ID)+`,"error":{"code":-32603,"message":"s3cr3t"}}`)
			})
			p := rig.Run(t, server.URL, rig.Options{Config: rig.Config("audit: {stdout: true}", telemetryConfig), Env: receiver.env(protocol), Flags: []string{"--access-log", "/dev/stdout"}})
			p.With("traceparent", traceParent(1)).List()
			tracedCall(p.With("traceparent", traceParent(99), "Mcp-Protocol-Version", "2025-06-18"), 2, "lookup", `{"note":"s3cr3t"}`)
			denied := tracedCall(p.Client, 3, "lookup", `{"id":"s3cr3t"}`)
			tracedCall(p.Client, 4, "broken", "{}")
			tracedCall(p.Client, 5, "made-up", "{}")
			// One request's odd bytes or size must not cost the other spans in its batch.
			p.With("traceparent", traceParent(6), "tracestate", "a=\xff", "Mcp-Session-Id", "\xff", "Mcp-Protocol-Version", "\xff").Request("ping", "{}")
			p.With("traceparent", traceParent(7)).Post(`{"jsonrpc":"2.0","method":"ping","id":"` + strings.Repeat("x", 5<<20) + `"}`)
			for _, arguments := range []string{`{"n":"s3cr3t"}`, `{"key":"s3cr3t"}`, `{"url":"https://s3cr3t.example"}`, `{"url":"s3cr3t://"}`, `"s3cr3t"`, `{"s3cr3t":1,"s3cr3t":2}`, `{"a":s3cr3t}`} {
				equal(t, "whether "+arguments+" is denied", p.Call("lookup", arguments).Reason() != "", true)
			}
			p.Request("resources/read", `{"uri":"crm://s3cr3t"}`)
			p.Request("resources/read", `{"uri":"crm://closed/s3cr3t"}`)
			p.With("Mcp-Name", "crm://s3cr3t").Request("resources/read", `{"uri":"crm://s3cr3t/2"}`)
			_, metrics := p.Get("/metrics")
			p.Stop()

			header := server.Calls()[0].HTTP.Header
			receiver.has(t, 1, "name=tools/list", "parent="+callerSpan, "service.name=crm-guard")
			receiver.has(t, 2, "name=tools/call lookup", "parent="+callerSpan, "link="+traceID(99), "kind=SPAN_KIND_SERVER", "status=STATUS_CODE_UNSET",
				"mcp.method.name=tools/call", "gen_ai.operation.name=execute_tool", "gen_ai.tool.name=lookup", "mcp.protocol.version=2025-06-18",
				"jsonrpc.request.id="+string(server.Calls()[0].ID), "toolpin.server=crm", "toolpin.decision=allow", "toolpin.outcome=completed",
				"toolpin.digest="+header.Get("x-toolpin-digest"), "toolpin.decision_id="+header.Get("x-toolpin-decision-id"))
			receiver.has(t, 3, "status=STATUS_CODE_ERROR", "toolpin.decision=deny", "toolpin.reason=invalid_arguments", "toolpin.outcome=denied", fmt.Sprint("toolpin.decision_id=", denied.Denial()["decisionId"]))
			receiver.has(t, 4, "status=STATUS_CODE_ERROR", "toolpin.outcome=failed", "error.type=-32603", "rpc.status_code=-32603")
			receiver.has(t, 5, "name=tools/call", "toolpin.reason=tool_unlisted")
			receiver.has(t, 6, "name=ping")
			receiver.has(t, 7, "name=ping")
			p.Audited("the trace", func(r *audit.Record) bool { return r.TraceID == traceID(3) && r.Reason == "invalid_arguments" })
			lacks(t, receiver.text()+p.Traces()+metrics, "s3cr3t")
		})
	}
}

func TestSpanFallsUnderEnvoysOwn(t *testing.T) {
	t.Parallel()
	receiver, server := receiveSpans(t, "grpc"), rig.NewServer(t)
	p := rig.Serve(t, rig.Options{Env: append(receiver.env("grpc"), "OTEL_BSP_SCHEDULE_DELAY=10")})
	c := rig.Envoy(t, envoy.Proxy{Server: rig.Name, Processor: p.GRPC}, server.URL,
		"static_resources:", "layered_runtime: {layers: [{name: test, static_layer: {tracing.opentelemetry.min_flush_spans: 1}}]}\nstatic_resources:",
		"generate_request_id: false", `tracing: {provider: {name: envoy.tracers.opentelemetry, typed_config: {"@type": type.googleapis.com/envoy.config.trace.v3.OpenTelemetryConfig, `+
			`service_name: envoy, grpc_service: {google_grpc: {stat_prefix: otlp, target_uri: "`+receiver.address+`"}}}}}`)
	c.With("traceparent", traceParent(1)).Request("ping", "{}")
	parent := regexp.MustCompile(`name=ping\nid=\w+\nparent=(\w+)`)
	rig.Eventually(t, "toolpin's span has one of Envoy's as its parent", func() bool {
		spans := strings.Join(receiver.in(1), "")
		match := parent.FindStringSubmatch(spans)
		return match != nil && strings.Contains(spans, "\nid="+match[1])
	})
}

// metricLines returns the samples that mention a text.
func metricLines(p *rig.Toolpin, text string) (lines string) {
	_, all := p.Get("/metrics")
	for line := range strings.Lines(all) {
		if line[0] != '#' && strings.Contains(line, text) {
			lines += line
		}
	}
	return lines
}

func TestNoClientCanMultiplyTheMetrics(t *testing.T) {
	t.Parallel()
	server := rig.NewServer(t, rig.Tools("lookup")...)
	p := rig.Run(t, server.URL, rig.Options{Config: rig.Config(trustedHeaders, "")})
	p.List()
	server.SetTools(rig.Tools("lookup", "late")...)
	p.List()
	p.Reconfigure(rig.Config(trustedHeaders, "owner: support"))
	noise := func(n int) int {
		word := fmt.Sprint("noise", n)
		c := p.With("x-user", word, "x-tenant", word, "x-toolpin-server", word, "Mcp-Session-Id", word, "Mcp-Protocol-Version", word)
		server.Allows(c, "lookup", `{"`+word+`":1}`)
		c.Call(word, "{}")
		c.Request(word, "{}")
		c.Request("prompts/get", `{"name":"`+word+`"}`)
		c.Request("resources/read", `{"uri":"crm://`+word+`"}`)
		c.Send(http.MethodPost, "/"+word, word)
		return strings.Count(metricLines(p, "server="), "\n")
	}
	series := noise(0)
	for n := 1; n < 10; n++ {
		equal(t, "the number of series", noise(n), series)
	}
	_, metrics := p.Get("/metrics")
	lacks(t, metrics, "noise")
	contains(t, metrics,
		`toolpin_decisions_total{decision="allow",method="tools/call",reason="",server="crm",tool="lookup"} 10`+"\n",
		`toolpin_decisions_total{decision="deny",method="tools/call",reason="tool_unlisted",server="crm",tool=""} 10`+"\n",
		`mcp_server_operation_duration_seconds_count{mcp_method_name="tools/call",outcome="completed",server="crm"} 10`+"\n",
		`toolpin_withheld_total{decision="deny",reason="tool_pending",server="crm"} 1`+"\n",
		`toolpin_pins{kind="tool",server="crm",state="pending"} 1`+"\n")
}
