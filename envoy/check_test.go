package envoy

import (
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"toolpin/config"
)

// registry knows crm, trial (in observe mode) and billing (by its route).
func registry() *config.Config {
	return must(config.Parse("toolpin.yaml", []byte("version: 1\nservers: {crm: {}, trial: {mode: observe}, billing: {match: {route: billing}}}")))
}

// offline is a proxy that is never sent a request.
func offline() Proxy {
	return Proxy{
		Listen: "127.0.0.1:0", Upstream: must(url.Parse("http://127.0.0.1:3001")),
		Server: "crm", Processor: "127.0.0.1:9002", Limits: config.DefaultLimits(),
	}
}

func settingsFound(t *testing.T, dump []byte) string {
	t.Helper()
	findings, err := CheckDump(dump, registry())
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, f := range findings {
		names = append(names, f.Setting)
	}
	return strings.Join(names, " ")
}

func liveDump(t *testing.T, p *Process) []byte {
	return []byte(must(p.admin.call(t.Context(), http.MethodGet, "/config_dump")))
}

func TestRenderedConfigHasNoFinding(t *testing.T) {
	p := offline()
	if found := settingsFound(t, edited(t, Proxy{Listen: ":10000", Upstream: p.Upstream, Server: p.Server, Processor: p.Processor})); found != "" {
		t.Errorf("on every interface: found %s", found)
	}
	for _, p.FullDuplex = range []bool{false, true} {
		if found := settingsFound(t, edited(t, p)) + settingsFound(t, liveDump(t, start(t, p))); found != "" {
			t.Errorf("duplex %v: found %s", p.FullDuplex, found)
		}
	}
}

func TestEachUnsafeSettingIsFound(t *testing.T) {
	before := func(anchor string, indent int) func(string) []string {
		return func(line string) []string {
			return []string{anchor, line + "\n" + strings.Repeat(" ", indent) + anchor}
		}
	}
	inFilter, inHost := before("failure_mode_allow:", 22), before("domains:", 22)
	inRoute, inAction := before("match: {", 26), before("cluster: mcp", 28)
	perRoute := func(body string) string {
		return `typed_per_filter_config: {toolpin: {"@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExtProcPerRoute, ` + body + "}}"
	}
	jwt := []string{"http_filters:", "http_filters:\n" + strings.Repeat(" ", 18) +
		`- {name: jwt, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication}}`}
	const types = `"@type": type.googleapis.com/envoy.extensions.`
	before18 := func(anchor, filter string) []string { return before(anchor, 18)("- " + filter) }
	rerouting := `{name: authz, typed_config: {` + types + `filters.http.ext_authz.v3.ExtAuthz, clear_route_cache: true}}`
	first, last := []string{"http_filters:", "http_filters:\n" + strings.Repeat(" ", 18) + "- " + rerouting}, before18("- name: "+routerFilter, rerouting)
	otherRoute := func(route string) []string {
		return []string{"routes:", "routes:\n" + strings.Repeat(" ", 24) + "- {match: {prefix: /other}, " + route + "}"}
	}
	const leftOut = `typed_per_filter_config: {toolpin: {"@type": type.googleapis.com/envoy.config.route.v3.FilterConfig, disabled: true}}`
	otherListener := func(filter string) []string {
		return []string{"listeners:", "listeners:\n    - {filter_chains: [{filters: [{typed_config: {" + types + "filters.network." + filter + "}}]}]}"}
	}
	otherManager := func(fields string) []string {
		return otherListener("http_connection_manager.v3.HttpConnectionManager, " + fields)
	}
	otherRoutes := func(action string) []string {
		return otherManager("route_config: {virtual_hosts: [{routes: [{route: {" + action + "}}]}]}")
	}
	mcpRouter := func(cluster string) string {
		return `{name: all, typed_config: {` + types + `filters.http.mcp_router.v3.McpRouter, servers: [{name: a, mcp_cluster: {cluster: ` + cluster + `}}]}}`
	}
	failOpen := []string{"failure_mode_allow: false", "failure_mode_allow: true"}
	// A server given by name has one route, so that one edit changes them all.
	named := offline()
	named.Upstream = must(url.Parse("http://crm.test"))
	for _, c := range []struct {
		want  string
		edits []string
	}{
		{"", jwt},
		{"metadata_options", slices.Concat(jwt, []string{"[" + jwtNamespace + "]", "[other]"})},
		{"metadata_options", slices.Concat(jwt, inRoute(perRoute("overrides: {metadata_options: {forwarding_namespaces: {}}}")))},
		{"failure_mode_allow", failOpen},
		{"failure_mode_allow", []string{"failure_mode_allow: false", "failureModeAllow: true"}},
		{"", slices.Concat(failOpen, []string{`"crm"`, "trial"})},
		{"failure_mode_allow", inRoute(perRoute("overrides: {failure_mode_allow: true}"))},
		{"", slices.Concat(failOpen, inRoute(perRoute("overrides: {failure_mode_allow: false}")))},
		{"allow_mode_override", []string{"allow_mode_override: true", "allow_mode_override: false"}},
		{"allow_mode_override", []string{"response_body_mode: " + fullDuplex, "response_body_mode: BUFFERED"}},
		{"observability_mode", inFilter("observability_mode: true")},
		{"disable_immediate_response", inFilter("disable_immediate_response: true")},
		{"processing_mode.request_header_mode", []string{"request_header_mode: SEND", "request_header_mode: SKIP"}},
		{"processing_mode.response_header_mode", []string{"response_header_mode: SEND", "response_header_mode: 2"}},
		{"processing_mode.request_body_mode", []string{"BUFFERED", "BUFFERED_PARTIAL"}},
		{"processing_mode.request_trailer_mode", []string{"BUFFERED", fullDuplex, "request_trailer_mode: SEND", "request_trailer_mode: SKIP"}},
		{"processing_mode.response_body_mode", []string{"STREAMED", "BUFFERED"}},
		{"processing_mode.response_body_mode processing_mode.response_trailer_mode", inHost(perRoute("overrides: {processing_mode: {request_body_mode: BUFFERED}}"))},
		{"disabled", inRoute(perRoute("disabled: true"))},
		{"disabled", inHost(`typed_per_filter_config: {toolpin: {"@type": type.googleapis.com/envoy.config.route.v3.FilterConfig, disabled: true}}`)},
		{"", slices.Concat(inHost(perRoute("disabled: true")), inRoute(perRoute("overrides: {}")))},
		{"x-toolpin-server", inRoute(perRoute("overrides: {grpc_initial_metadata: [{key: x-toolpin-server, value: typo}]}"))},
		{"request_attributes", []string{"key: x-toolpin-server", "key: other", "name: mcp\n                          match", "name: billing\n                          match"}},
		{"retry_policy", inAction("retry_policy: {retry_on: 'connect-failure,5xx'}")},
		{"retry_policy", inHost("retry_policy: {retry_on: reset}")},
		{"", inAction("retry_policy: {retry_on: reset-before-request, num_retries: 2}")},
		{"", slices.Concat(inHost("retry_policy: {retry_on: reset}"), inAction("retry_policy: {retry_on: reset, num_retries: 0}"))},
		{"hedge_policy", inAction("hedge_policy: {hedge_on_per_try_timeout: true}")},
		{"request_mirror_policies", inHost("request_mirror_policies: [{cluster: mcp}]")},
		{"internal_redirect_policy", inAction("internal_redirect_policy: {}")},
		{"forward_rules", []string{"exact: date", "{prefix: MCP-, ignore_case: true}"}},
		{"forward_rules", []string{"disallowed_headers", "allowed_headers"}},
		{"mutation_rules", inFilter("mutation_rules: {disallow_all: true}")},
		{"mutation_rules", inFilter("mutation_rules: {disallow_expression: {regex: 'x-.*'}}")},
		{"", inFilter("mutation_rules: {disallow_expression: {regex: 'x-'}}")},
		{"message_timeout", []string{"message_timeout: 10s", ""}},
		{"message_timeout", []string{"message_timeout: 10s", "message_timeout: {seconds: 5}"}},
		{"max_receive_message_length", []string{"{cluster_name: toolpin}", "{cluster_name: toolpin, max_receive_message_length: 4096}"}},
		{"timeout", []string{"timeout: 0s", ""}},
		{"stream_idle_timeout", []string{"86400s", "30s"}},
		{"per_connection_buffer_limit_bytes", []string{"per_connection_buffer_limit_bytes: 16777216", ""}},
		{"", slices.Concat([]string{"per_connection_buffer_limit_bytes: 16777216", ""}, inRoute("request_body_buffer_limit: '16777216'"))},
		{"http2_protocol_options.initial_stream_window_size", []string{"stream_window_size: 16777216", "stream_window_size: 65536"}},
		{"retry_policy.per_try_timeout", inAction("retry_policy: {num_retries: 0, per_try_timeout: 2s}")},
		{"retry_policy.per_try_idle_timeout", inHost("retry_policy: {num_retries: 0, per_try_idle_timeout: 2s}")},
		{"grpc_service", []string{"{cluster_name: toolpin}", "{cluster_name: toolpin-typo}"}},
		{"disabled", slices.Concat(first, otherRoute("direct_response: {status: 404}, "+leftOut))},
		{"", slices.Concat(first, otherRoute("direct_response: {status: 404}, "+perRoute("disabled: true")))},
		{"", otherRoute("direct_response: {status: 404}, " + leftOut)},
		{"", last},
		{"http_filters disabled", slices.Concat(last, otherRoute("route: {cluster: mcp}, "+perRoute("disabled: true")))},
		{"mcp_router", otherManager("http_filters: [" + mcpRouter("mcp") + "]")},
		{"", otherManager("http_filters: [" + mcpRouter("site") + "]")},
		{"", before18("- name: "+routerFilter, mcpRouter("mcp"))},
		{"tcp_proxy", otherListener("tcp_proxy.v3.TcpProxy, cluster: mcp")},
		{"request_mirror_policies", otherRoutes("cluster: site, request_mirror_policies: [{cluster: mcp}]")},
		{"http_filters", slices.Concat(otherRoutes("cluster: both"), []string{"  clusters:", "  clusters:\n    - {name: both, cluster_type: {typed_config: {clusters: [site, mcp]}}}"})},
		{"route_config", []string{"route_config:", "scoped_routes:"}},
		{"http_filters", []string{"ext_proc.v3.ExternalProcessor", "unknown.v1.Filter"}},
	} {
		if got := settingsFound(t, edited(t, named, c.edits...)); got != c.want {
			t.Errorf("%q: found %q, want %q", c.edits, got, c.want)
		}
	}
}

func TestDynamicGatewayIsCheckedFromItsLiveDump(t *testing.T) {
	bootstrap := must(os.ReadFile("testdata/gateway/bootstrap.yaml"))
	process := must(Start(t.Context(), binary(t), bootstrap, t.Output(), "--concurrency", "1"))
	defer process.Stop()
	var got []string
	for _, f := range must(CheckDump(liveDump(t, process), registry())) {
		got = append(got, strings.TrimPrefix(f.Where, `listener "gateway", virtual host "all", `)+" "+f.Setting)
	}
	want := []string{`route "open" failure_mode_allow`, `route "back\x1bdoor" disabled`, `route "billing" disabled`}
	if !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}

func TestAMatcherThatCannotBeReadLeavesARouteUnguarded(t *testing.T) {
	r := route{name: "crm/1"}
	for _, c := range []struct {
		predicate mapping
		skips     bool
	}{
		{not(celTest(routeAttribute, startsWith, "crm/")), false},
		{not(celTest(routeAttribute, startsWith, "wiki/")), true},
		{anyOf(celTest(routeAttribute, endsWith, "2"), celTest(routeAttribute, contains, "/")), true},
		{allOf(celTest(routeAttribute, endsWith, "2"), celTest(routeAttribute, contains, "/")), false},
		{celTest("request.path", startsWith, "/open"), true},
		{not(celTest(routeAttribute, "matches", "crm/")), true},
		{allOf(celTest(routeAttribute, contains, "/"), mapping{{"single_predicate", inline{{"value_match", inline{}}}}}), true},
	} {
		text := must(encode(mapping{onAny(c.predicate)}))
		if r.maySkip(must(parseTree(text))) != c.skips {
			t.Errorf("want %v for\n%s", c.skips, text)
		}
	}
}

func TestOtherFilesAreNotTakenForADump(t *testing.T) {
	for _, text := range []string{"", "[1]", "{", "version: 1", "<html>"} {
		if findings, err := CheckDump([]byte(text), registry()); err == nil {
			t.Errorf("%q: no error, findings %v", text, findings)
		}
	}
}
