//go:build full

package mesh

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"toolpin/e2e/rig"
	"toolpin/envoy"
)

// testbed is a real `toolpin serve` and a real Envoy, in front of a server with one tool.
type testbed struct {
	*testing.T
	ca                  *rig.Authority
	port, grpc          int
	server              *httptest.Server
	calls               atomic.Int32
	description         atomic.Value
	config, address     string
	stopToolpin         func()
	listeners, clusters []any
}

func newTestbed(t *testing.T) *testbed {
	r := &testbed{T: t, ca: rig.NewAuthority(t), port: freePort(), grpc: freePort()}
	r.description.Store("Looks a customer up.")
	r.server = httptest.NewServer(http.HandlerFunc(r.serveMCP))
	t.Cleanup(r.server.Close)
	r.clusters = []any{upstream("server", r.server.Listener.Addr().(*net.TCPAddr).Port)}
	return r
}

func (r *testbed) serveMCP(w http.ResponseWriter, request *http.Request) {
	var message struct {
		ID     json.RawMessage
		Method string
		Params struct{ Arguments struct{ Q string } }
	}
	_ = json.NewDecoder(request.Body).Decode(&message)
	if result, known := map[string]string{
		"tools/list":      fmt.Sprintf(`"result":{"tools":[{"name":"lookup","description":%q,"inputSchema":{"type":"object"}}]}`, r.description.Load()),
		"initialize":      `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"crm","version":"1"}}`,
		"server/discover": `"error":{"code":-32601,"message":"no such method"}`,
	}[message.Method]; known {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, message.ID, result)
		return
	}
	if request.Method != http.MethodPost || strings.HasPrefix(message.Method, "notifications/") {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	r.calls.Add(1)
	if message.Params.Arguments.Q == "fail" {
		w.Header().Set("Grpc-Status", "14")
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.(http.Flusher).Flush()
	if message.Params.Arguments.Q == "slow" {
		time.Sleep(time.Second)
	}
	fmt.Fprintf(w, "data: %s\n\n", `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"found"}]}}`)
}

// render returns the objects that a renderer prints for a config, and keeps the config for toolpin.
func (r *testbed) render(renderer, config, server string) []object {
	r.config = write(r.T, "toolpin.yaml", config)
	return documents(run(r.T, "", toolpin, "render", renderer, "--config", r.config, "--server", server))
}

func (r *testbed) start() {
	admin := local(freePort())
	r.stopToolpin = daemon(r.T, toolpin, "serve", "--config", r.config, "--grpc", local(r.grpc), "--admin", admin)
	awaitOK(r.T, "http://"+admin+"/readyz")
	process, err := envoy.Start(r.Context(), must(envoy.Locate()), r.bootstrap(r.listeners...), r.Output(), "--concurrency", "1")
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(process.Stop)
	r.address = local(r.port)
}

func (r *testbed) bootstrap(listeners ...any) []byte {
	return must(json.Marshal(object{"static_resources": object{"listeners": listeners, "clusters": r.clusters}}))
}

// passesCheck fails the test if `toolpin check` finds an unsafe setting in the listener.
func (r *testbed) passesCheck(listener object) {
	run(r.T, "", toolpin, "check", "--config", r.config, "--envoy", write(r.T, "envoy.json", string(r.bootstrap(listener))))
}

const (
	types     = "type.googleapis.com/envoy.extensions."
	hcm       = "envoy.filters.network.http_connection_manager"
	jwtSecret = "the test's own key, of 32 bytes."
)

func upstream(name string, port int) object {
	return parse(`{name: %q, load_assignment: {cluster_name: x, endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: %d}}}}]}]}}`, name, port)
}

func grpcUpstream(name string, port int) object {
	cluster := upstream(name, port)
	cluster["typed_extension_protocol_options"] = parse(`envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
  {"@type": %supstreams.http.v3.HttpProtocolOptions, explicit_http_config: {http2_protocol_options: {}}}`, types)
	return cluster
}

// mutualTLS returns an Upstream or Downstream transport socket with a certificate for name.
func (r *testbed) mutualTLS(side, name string) object {
	cert, key := r.ca.Issue(name)
	return parse(`{name: tls, typed_config: {"@type": %stransport_sockets.tls.v3.%sTlsContext, common_tls_context: {alpn_protocols: [h2],
  tls_certificates: [{certificate_chain: {filename: %q}, private_key: {filename: %q}}], validation_context: {trusted_ca: {filename: %q}}}}}`, types, side, cert, key, r.ca.File)
}

func listener(port int, filter object) object {
	l := parse(`{name: "%d", address: {socket_address: {address: 127.0.0.1, port_value: %[1]d}}}`, port)
	l["filter_chains"] = []any{object{"filters": []any{filter}}}
	return l
}

// httpProxy returns a connection manager with routes in YAML. It verifies a token where there is one,
// and routes the request again with the token's plan claim in x-plan.
func httpProxy(routes string) object {
	keys := fmt.Sprintf(`{"keys":[{"kty":"oct","alg":"HS256","k":%q}]}`, base64.RawURLEncoding.EncodeToString([]byte(jwtSecret)))
	return parse(`
name: %[4]s
typed_config:
  "@type": %[1]sfilters.network.http_connection_manager.v3.HttpConnectionManager
  stat_prefix: in
  route_config: {virtual_hosts: [{name: all, domains: ["*"], routes: [%[2]s]}]}
  http_filters:
    - name: envoy.filters.http.jwt_authn
      typed_config:
        "@type": %[1]sfilters.http.jwt_authn.v3.JwtAuthentication
        providers:
          idp:
            local_jwks: {inline_string: %[3]q}
            payload_in_metadata: payload
            claim_to_headers: [{header_name: x-plan, claim_name: plan}]
            clear_route_cache: true
        rules: [{match: {prefix: /}, requires: {requires_any: {requirements: [{provider_name: idp}, {allow_missing: {}}]}}}]
    - {name: envoy.filters.http.router, typed_config: {"@type": %[1]sfilters.http.router.v3.Router}}
`, types, routes, keys, hcm)
}

func token(claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	text := encode([]byte(`{"alg":"HS256"}`)) + "." + encode([]byte(claims))
	mac := hmac.New(sha256.New, []byte(jwtSecret))
	mac.Write([]byte(text))
	return text + "." + encode(mac.Sum(nil))
}

const (
	list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	ada  = `{"sub":"ada"}`
)

func call(query string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"lookup","arguments":{"q":"` + query + `"}}}`
}

// exchange is a request, a part of its reply's status and body, and how many calls the server sees.
type exchange struct {
	path, claims, body string
	h2c                bool
	want               string
	calls              int32
}

func (r *testbed) expect(exchanges ...exchange) {
	r.Helper()
	for _, e := range exchanges {
		before := r.calls.Load()
		if reply := r.post(e); !strings.Contains(reply, e.want) || r.calls.Load()-before != e.calls {
			r.Errorf("%s %s %.120s (h2c %v): got %.300q and %d calls, want %q and %d", e.path, e.claims, e.body, e.h2c, reply, r.calls.Load()-before, e.want, e.calls)
		}
	}
}

func (r *testbed) post(e exchange) string {
	request := must(http.NewRequest(http.MethodPost, "http://"+r.address+e.path, strings.NewReader(e.body)))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "X-Envoy-Retry-On": {"5xx"}}
	if e.claims != "" {
		request.Header.Set("Authorization", "Bearer "+token(e.claims))
	}
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(!e.h2c)
	transport.Protocols.SetUnencryptedHTTP2(e.h2c)
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "no reply: " + err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.Status, " ", string(body), " ", err)
}

// onlyAda is what the tests add to a server, so that a call passes only if its token reaches toolpin.
const onlyAda = "\n    allow: [{users: [ada]}]\n"

// enforces plays toolpin's main promises on one path, and ends with toolpin stopped.
func (r *testbed) enforces(path string) {
	r.Helper()
	large, tooLarge := call(strings.Repeat("x", 3<<20)), call(strings.Repeat("x", 9<<20))
	r.expect(
		exchange{path, ada, call("a"), false, "tool_unlisted", 0},
		exchange{path, ada, list, false, "lookup", 0},
		exchange{path, ada, call("a"), false, "found", 1},
		exchange{path, ada, call("slow"), true, "found", 1},
		exchange{path, `{"sub":"bob"}`, call("a"), false, "not_allowed", 0},
		exchange{path, ada, call("fail"), false, "503", 1},
		exchange{path, ada, large, false, "found", 1},
		exchange{path, ada, large, true, "found", 1},
		exchange{path, ada, tooLarge, false, "too_large", 0},
		exchange{path, ada, tooLarge, true, "too_large", 0},
	)
	r.description.Store("Changed.")
	r.expect(exchange{path, ada, list, false, `"tools":[]`, 0}, exchange{path, ada, call("a"), false, "tool_drifted", 0})
	r.stopToolpin()
	r.expect(exchange{path, ada, call("a"), false, "500", 0})
}

// observes shows that a path's calls pass, with toolpin up and with it stopped.
func (r *testbed) observes(path string) {
	r.Helper()
	r.expect(exchange{path, "", call("a"), false, "found", 1})
	r.stopToolpin()
	r.expect(exchange{path, "", call("a"), false, "found", 1})
}
