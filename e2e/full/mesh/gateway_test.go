//go:build full

package mesh

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"toolpin/e2e/rig"
)

// envoyGateway is a model of what Envoy Gateway 1.10 makes of one server's policies, after its
// internal/xds/translator (extproc.go, route.go, listener.go, jsonpatch.go) and internal/gatewayapi.
// The Gateway has a firewall, a per-try timeout and a catch-all route to the neighbour.
type envoyGateway struct {
	*testbed
	server  string
	objects []object
	// recomputeRoute is that of the Gateway's SecurityPolicy.
	recomputeRoute bool
}

const firewall = "envoy.filters.http.lua/envoyextensionpolicy/infra/firewall/lua/0"

func newEnvoyGateway(t *testing.T, server string, edits ...string) *envoyGateway {
	t.Parallel()
	r := newTestbed(t, "")
	cert, key := r.ca.Issue("toolpin.toolpin.svc.cluster.local")
	r.config = write(t, "toolpin.yaml", edited(t, gatewayConfig, append(edits, " crm:\n", " crm:"+onlyAda,
		"/secrets/toolpin-tls/tls.crt", cert, "/secrets/toolpin-tls/tls.key", key, "/secrets/toolpin-tls/ca.crt", r.ca.File)...))
	r.startToolpin()
	return &envoyGateway{testbed: r, server: server, objects: documents(run(t, "", toolpin, "render", "envoy-gateway", "--config", r.config, "--server", server))}
}

// unpatched does without the EnvoyPatchPolicy.
var unpatched = []string{"listeners: [infra/mcp/http]", "listeners: []"}

func (g *envoyGateway) spec(kind string) object { return find(g.objects, kind)["spec"].(object) }

func (g *envoyGateway) routes(filter string) string {
	extension, traffic := g.spec("EnvoyExtensionPolicy"), g.spec("BackendTrafficPolicy")
	on := func(filter string) string {
		return fmt.Sprintf(`%q: {"@type": type.googleapis.com/envoy.config.route.v3.FilterConfig, config: {}},`, filter)
	}
	enabled := on(filter)
	if extension["mergeType"] != nil {
		enabled += on(firewall)
	}
	perTry := at(traffic, "retry.perRetry.timeout")
	if perTry == nil {
		perTry = "0.2s"
	}
	var routes string
	for i, match := range []string{"prefix: /mcp", "prefix: /, headers: [{name: x-plan, string_match: {exact: gold}}]"} {
		routes += fmt.Sprintf(`{name: "httproute/tools/%s/rule/0/match/%d/*", match: {%s}, request_body_buffer_limit: %d, typed_per_filter_config: {%s},
  route: {cluster: server, timeout: %s, retry_policy: {retry_on: "connect-failure,refused-stream,unavailable,cancelled,retriable-status-codes", retriable_status_codes: [503], num_retries: %d, per_try_timeout: %s}}},`,
			at(extension, "targetRefs.0.name"), i, match, at(traffic, "requestBuffer.limit"), enabled, at(traffic, "timeout.http.requestTimeout"), at(traffic, "retry.numRetries"), perTry)
	}
	return routes + fmt.Sprintf(`{name: "httproute/other/site/rule/0/match/0/*", match: {prefix: /}, route: {cluster: site}, typed_per_filter_config: {%s}}`, on(firewall))
}

// start runs the model in a new Envoy, once `toolpin check` has found just these settings unsafe in it.
func (g *envoyGateway) start(findings ...string) {
	g.Helper()
	processor := grpcUpstream("envoyextensionpolicy/tools/toolpin-"+g.server+"/extproc/0", g.grpc)
	processor["transport_socket"] = g.mutualTLS("Upstream", "gateway.example")
	name := fmt.Sprint("envoy.filters.http.ext_proc/", processor["name"])
	filter := object{"name": name, "disabled": true, "typed_config": translate(at(g.spec("EnvoyExtensionPolicy"), "extProc.0"))}
	at(filter, "typed_config.grpc_service").(object)["envoy_grpc"] = object{"cluster_name": processor["name"], "authority": "toolpin.toolpin:9002"}
	if patch := at(find(g.objects, "EnvoyPatchPolicy"), "spec.jsonPatches.0"); patch != nil {
		selected := regexp.MustCompile(`^\.\.http_filters\[\?\(@\.name=='(.*)'\)]$`).FindStringSubmatch(at(patch, "operation.jsonPath").(string))
		if at(patch, "name") == "infra/mcp/http" && at(patch, "operation.op") == "replace" && selected[1] == name {
			filter = at(patch, "operation.value").(object)
		}
	}

	manager := httpProxy(g.routes(name), g.recomputeRoute)
	http := manager["typed_config"].(object)
	http["use_remote_address"], http["http2_protocol_options"] = true, parse(`{initial_stream_window_size: 65536, initial_connection_window_size: 1048576}`)
	http["http_filters"] = slices.Insert(http["http_filters"].([]any), 1, any(parse(`{name: %s, disabled: true, typed_config: {"@type": %sfilters.http.lua.v3.Lua, default_source_code: {
  inline_string: "function envoy_on_request(r) if r:headers():get(':path'):find('blocked') then r:respond({[':status'] = '403'}, 'firewall') end end"}}}`, firewall, types)), any(filter))
	port := freePort()
	l := listener(port, manager)
	l["per_connection_buffer_limit_bytes"] = 32768
	bootstrap := object{"static_resources": object{"listeners": l, "clusters": []any{processor, upstream("server", g.port()), upstream("site", g.neighbour.port())}}}
	g.finds(bootstrap, findings...)
	g.startEnvoy(bootstrap)
	g.dial = plain(local(port))
}

func translate(policy any) object {
	bodies := map[any]string{"Buffered": "BUFFERED", "Streamed": "STREAMED", "FullDuplexStreamed": "FULL_DUPLEX_STREAMED"}
	modes := object{}
	for _, side := range []string{"request", "response"} {
		body := bodies[at(policy, "processingMode."+side+".body")]
		modes[side+"_header_mode"], modes[side+"_body_mode"], modes[side+"_trailer_mode"] = "SEND", body, "SKIP"
		if body == "FULL_DUPLEX_STREAMED" {
			modes[side+"_trailer_mode"] = "SEND"
		}
	}
	return object{
		"@type": types + "filters.http.ext_proc.v3.ExternalProcessor",
		// Envoy Gateway fixes this at 10s. A shorter one than the slow call shows that it does not bound a stream.
		"grpc_service":        object{"timeout": "0.2s"},
		"processing_mode":     modes,
		"failure_mode_allow":  at(policy, "failOpen"),
		"message_timeout":     at(policy, "messageTimeout"),
		"request_attributes":  at(policy, "processingMode.request.attributes"),
		"response_attributes": at(policy, "processingMode.response.attributes"),
		"metadata_options": object{
			"forwarding_namespaces": object{"untyped": at(policy, "metadata.accessibleNamespaces")},
			"receiving_namespaces":  object{"untyped": at(policy, "metadata.writableNamespaces")},
		},
	}
}

// eitherWay runs a test on Envoy Gateway's own filter, and on the one that the patch puts in its place.
func eitherWay(t *testing.T, server string, test func(*envoyGateway), edits ...string) {
	t.Parallel()
	t.Run("patched", func(t *testing.T) { test(newEnvoyGateway(t, server, edits...)) })
	t.Run("unpatched", func(t *testing.T) { test(newEnvoyGateway(t, server, slices.Concat(unpatched, edits)...)) })
}

func TestEnvoyGatewayEnforces(t *testing.T) {
	eitherWay(t, "crm", func(g *envoyGateway) {
		g.start()
		g.enforces("/mcp")
		g.expect(exchange{"/", "", "not MCP", false, "found", 0})
	})
}

func TestEnvoyGatewayFailsOpenInObserveMode(t *testing.T) {
	eitherWay(t, "wiki", func(g *envoyGateway) {
		g.start()
		g.observes("/mcp")
	})
}

func TestEnvoyGatewayChecksACallThatItsTokenReroutes(t *testing.T) {
	g := newEnvoyGateway(t, "crm")
	g.recomputeRoute = true
	g.start()
	g.expect(
		exchange{"/", gold, call("a"), false, "tool_unlisted", 0},
		exchange{"/", gold, list, false, "customer", 0},
		exchange{"/", gold, call("a"), false, "found", 1},
	)
	g.leavesAlone(g.host, "/")
}

func TestEnvoyGatewayWithoutThePatchIsFoundToLetAReroutedCallPass(t *testing.T) {
	g := newEnvoyGateway(t, "crm", unpatched...)
	g.recomputeRoute = true
	g.start("disabled")
	g.expect(exchange{"/", gold, "not MCP", false, "found", 1})
}

func TestEnvoyGatewayThatIgnoresThePatchIsRefused(t *testing.T) {
	g := newEnvoyGateway(t, "crm")
	// So Envoy Gateway does by default, and for a listener whose name is misspelt.
	g.objects = slices.DeleteFunc(g.objects, func(o object) bool { return o["kind"] == "EnvoyPatchPolicy" })
	g.start("x-toolpin-server")
	g.expect(exchange{"/mcp", ada, list, false, "envoy_misconfigured", 0})
	g.logs("enableEnvoyPatchPolicy")
}

func TestEnvoyGatewayKeepsTheGatewaysFirewallAndDropsItsPerTryTimeout(t *testing.T) {
	g := newEnvoyGateway(t, "crm")
	g.start()
	g.expect(exchange{"/mcp", ada, list, false, "lookup", 0}, exchange{"/mcp?blocked", ada, call("a"), false, "firewall", 0})

	delete(g.spec("EnvoyExtensionPolicy"), "mergeType")
	delete(g.spec("BackendTrafficPolicy")["retry"].(object), "perRetry")
	g.start("retry_policy.per_try_timeout", "typed_per_filter_config")
	g.expect(exchange{"/mcp?blocked", ada, call("a"), false, "found", 1})
	if reply := g.post(exchange{path: "/mcp", claims: ada, body: call("slow")}); strings.Contains(reply, "found") {
		t.Errorf("the Gateway's per-try timeout does not cut the call: %s", reply)
	}
}

func TestEnvoyGatewaySaysThatACallNeverRan(t *testing.T) {
	eitherWay(t, "crm", func(g *envoyGateway) {
		g.start()
		g.expect(exchange{"/mcp", ada, list, false, "lookup", 0})
		g.mcpServer.server.Close()
		g.expect(exchange{"/mcp", ada, call("a"), false, "503", 0})
		g.logs(`"outcome":"failed"`)

		// Without the attribute, the 503 could be the server's own.
		walk(find(g.objects, "EnvoyPatchPolicy"), func(o object) { delete(o, "response_attributes") })
		delete(at(g.spec("EnvoyExtensionPolicy"), "extProc.0.processingMode.response").(object), "attributes")
		g.start()
		g.expect(exchange{"/mcp", ada, call("a"), false, "503", 0})
		g.logs(`"outcome":"unknown"`)
	}, "version: 1\n", "version: 1\naudit: {stdout: true}\n")
}

func TestEnvoyGatewayWithAStrangersCertificateIsLogged(t *testing.T) {
	g := newEnvoyGateway(t, "crm")
	// The stranger trusts toolpin, but toolpin's authority did not sign its certificate.
	trusted := g.ca.File
	g.ca = rig.NewAuthority(t)
	g.ca.File = trusted
	g.start()
	g.expect(exchange{"/mcp", ada, call("a"), false, "500", 0})
	g.logs("a certificate that grpc.tls.clientCA signed")
}
