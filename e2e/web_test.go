package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/envoy"
)

// webOnce makes one request, and follows no redirect. headers are pairs of a name and a value, and may name the Host.
func webOnce(t *testing.T, method, url, body string, headers ...string) rig.Reply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	rig.Must(t, err)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[len(pair)-1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultTransport.RoundTrip(request)
	rig.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return rig.Reply{Status: response.StatusCode, Header: response.Header, Body: string(text), Err: err}
}

func TestWebRedirectOfANamedServerLeadsThroughTheProxy(t *testing.T) {
	t.Parallel()
	p, server := rig.Serve(t, rig.Options{Config: rig.Config("", "") + "  watched: {mode: observe}\n"}), rig.NewServer(t, wireTools[0])
	own := strings.Replace(server.URL, "127.0.0.1", "crm.test", 1)
	server.Handle("ping", func(w http.ResponseWriter, r *rig.Seen) {
		if r.HTTP.URL.Path == "/mcp/" {
			rig.WriteJSON(w, r.Result("{}"))
			return
		}
		w.Header().Set("Location", strings.ReplaceAll(r.HTTP.Header.Get("To"), "HOST", r.HTTP.Host))
		w.WriteHeader(http.StatusTemporaryRedirect)
	})
	ping := wireRequest(1, "ping", "{}")
	for _, name := range []string{rig.Name, "watched"} {
		// The edit stands in for DNS.
		c := rig.Envoy(t, envoy.Proxy{Server: name, Processor: p.GRPC}, own, `address: "crm.test"`, `address: "127.0.0.1"`)
		equal(t, "the reply after the redirect", c.With("To", "http://HOST/mcp/").Send(http.MethodPost, "/mcp", ping).Body, wireResult(1, "{}"))
		for to, want := range map[string]string{
			"http://HOST/mcp/?a=%2f#b":   "/mcp/?a=%2f#b",
			strings.ToUpper(own) + "?a":  "/?a",
			"//HOST/mcp/":                "/mcp/",
			"http://HOST//other.invalid": c.URL + "//other.invalid",
			`http://HOST/\other.invalid`: c.URL + `/\other.invalid`,
		} {
			equal(t, "the location for "+to, webOnce(t, http.MethodPost, c.URL+"/mcp", ping, "To", to).Header.Get("Location"), want)
		}
		behindTLS := webOnce(t, http.MethodPost, c.URL+"/mcp", ping, "To", "https://HOST/mcp/", "X-Forwarded-Proto", "https")
		equal(t, "the location behind a TLS proxy", behindTLS.Header.Get("Location"), "/mcp/")
		if name != rig.Name {
			continue
		}
		for _, to := range []string{"http://HOST@other.invalid/", "http://crm.test:1/", "https://HOST/mcp"} {
			equal(t, "the reason for "+to, webOnce(t, http.MethodPost, c.URL+"/mcp", ping, "To", to).Reason(), "malformed_response")
		}
	}
}

func TestWebLocalServerGetsItsOwnHostUnlessItNeedsTheClients(t *testing.T) {
	t.Parallel()
	server := rig.NewServer(t)
	p := rig.Run(t, server.URL, rig.Options{})
	own, proxy := strings.TrimPrefix(server.URL, "http://"), strings.TrimPrefix(p.URL, "http://")
	server.Handle("ping", func(w http.ResponseWriter, r *rig.Seen) {
		if r.HTTP.Host != own {
			http.Error(w, "wrong Host", http.StatusForbidden)
			return
		}
		rig.WriteJSON(w, r.Result("{}"))
	})
	for host, want := range map[string]int{
		proxy: 200, "LocalHost:10000": 200, "[::1]:10000": 200,
		"rebound.test:10000": 403, "localhost.rebound.test": 403, "127.0.0.1.rebound.test": 403, "rebound.localhost.test": 403,
	} {
		equal(t, "the status for "+host, webOnce(t, http.MethodPost, p.URL+"/mcp", wireRequest(1, "ping", "{}"), "Host", host).Status, want)
	}

	server.Handle("*", func(w http.ResponseWriter, r *rig.Seen) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="https://idp.test", resource_metadata="http://`+r.HTTP.Host+`/.well-known/x"`)
		w.Header().Set("Location", "http://"+r.HTTP.Host+"/next")
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, r.HTTP.Host, " ", r.HTTP.Header.Get("X-Forwarded-Host"))
	})
	challenged := p.Request("tools/list", "{}")
	equal(t, "the hosts of a call", challenged.Body, own+" "+proxy)
	equal(t, "the location", challenged.Header.Get("Location"), "/next")
	equal(t, "the challenge", challenged.Header.Get("WWW-Authenticate"), `Bearer realm="https://idp.test", resource_metadata="`+p.URL+`/.well-known/x"`)
	contains(t, p.With("X-Forwarded-Proto", "https").Request("tools/list", "{}").Header.Get("WWW-Authenticate"), `"https://`+proxy+"/")
	for what, reply := range map[string]rig.Reply{
		"metadata":           webOnce(t, http.MethodGet, p.URL+"/.well-known/oauth-protected-resource/mcp", ""),
		"a page":             webOnce(t, http.MethodGet, p.URL+"/authorize", "", "Accept", "text/html,*/*"),
		"a form":             webOnce(t, http.MethodPost, p.URL+"/token", "code=1", wireAsForm...),
		"a page's own fetch": webOnce(t, http.MethodGet, p.URL+"/status", "", "Sec-Fetch-Site", "same-origin"),
	} {
		equal(t, "the hosts of "+what, reply.Body, proxy+" ")
	}
	equal(t, "the hosts behind a proxy", webOnce(t, http.MethodGet, p.URL, "", "X-Forwarded-Host", "mcp.test").Body, proxy+" mcp.test")

	server.Handle(http.MethodGet, func(w http.ResponseWriter, r *rig.Seen) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: endpoint\ndata: http://%s/messages?session=1\n\n", r.HTTP.Host)
	})
	equal(t, "the endpoint", p.Send(http.MethodGet, "/sse", "").Body, "event: endpoint\ndata: /messages?session=1\n\n")
	observed := rig.Run(t, server.URL, rig.Options{Config: rig.Config("mode: observe", "")})
	equal(t, "the endpoint in observe mode", observed.Send(http.MethodGet, "/sse", "").Body, "event: endpoint\ndata: /messages?session=1\n\n")
}

func TestWebOnlyAPeerOnThisMachineSetsTheScheme(t *testing.T) {
	t.Parallel()
	server := rig.NewServer(t)
	server.Handle("*", func(w http.ResponseWriter, r *rig.Seen) { fmt.Fprint(w, r.HTTP.Header.Get("X-Forwarded-Proto")) })
	scheme := func(c rig.Client, headers ...string) string {
		return webOnce(t, http.MethodGet, c.URL, "", headers...).Body
	}
	local := rig.Run(t, server.URL, rig.Options{}).Client
	equal(t, "the scheme of a plain client", scheme(local), "http")
	equal(t, "the scheme from a TLS proxy", scheme(local, "X-Forwarded-Proto", "https"), "https")

	// The edits keep the listener on loopback, and then make its peer count as another machine's.
	open := envoy.Proxy{Server: rig.Name, Processor: rig.Serve(t, rig.Options{}).GRPC, Listen: ":0"}
	near := rig.Envoy(t, open, server.URL, `address: "0.0.0.0"`, `address: "127.0.0.1"`)
	far := rig.Envoy(t, open, server.URL, `address: "0.0.0.0"`, `address: "127.0.0.1"`, "SAME_IP_OR_LOOPBACK", "EXTERNAL")
	equal(t, "the scheme from this machine", scheme(near, "X-Forwarded-Proto", "https"), "https")
	equal(t, "the scheme from another", scheme(far, "X-Forwarded-Proto", "https"), "http")
}

func TestWebSignInFormsPassButHideNoCall(t *testing.T) {
	t.Parallel()
	server := rig.NewServer(t)
	p := rig.Run(t, server.URL, rig.Options{})
	server.Handle("*", func(w http.ResponseWriter, r *rig.Seen) {
		w.Header().Set("Location", "https://idp.test/authorize?"+r.Body)
		w.WriteHeader(http.StatusFound)
	})
	post := func(path, body string) rig.Reply { return webOnce(t, http.MethodPost, p.URL+path, body, wireAsForm...) }
	const form = "txn_id=a-1&code_challenge_method=S256&action=approve&details=%7B%22method%22%3A1%7D"
	for _, path := range []string{"/consent?txn_id=a-1", "/authorize"} {
		equal(t, "where "+path+" leads", post(path, form).Header.Get("Location"), "https://idp.test/authorize?"+form)
		for _, body := range []string{wireRead, "null" + wireRead, "a=1&%6dethod=tools/call", "a=1\n" + wireRead} {
			server.Refuses(t, "malformed_request", func() rig.Reply { return post(path, body) })
		}
	}
	contains(t, server.Refuses(t, "malformed_request", func() rig.Reply { return post("/login", form) }).Text(), "passthrough")
}

func TestWebPageReadsADenialOnlyIfTheServerAllowsItsOrigin(t *testing.T) {
	wireModes(t, func(t *testing.T, flags []string) {
		const app, stranger, forbidden = "https://app.test", "https://stranger.test", "https://forbidden.test"
		const allowOrigin = "Access-Control-Allow-Origin"
		server := rig.NewServer(t, wireTools[0])
		p := rig.Run(t, server.URL, rig.Options{Flags: flags})
		p.List()
		server.Handle("*", func(w http.ResponseWriter, r *rig.Seen) {
			switch origin := r.HTTP.Header.Get("Origin"); {
			case r.HTTP.URL.Path == "/token":
				w.Header().Set(allowOrigin, "*")
			case origin != stranger:
				w.Header().Set(allowOrigin, origin)
				w.Header().Set("Access-Control-Allow-Credentials", "true")
				w.Header().Set("Access-Control-Expose-Headers", "mcp-session-id")
			}
			if r.Method != "" && r.HTTP.Header.Get("Origin") == forbidden {
				w.WriteHeader(http.StatusForbidden)
			}
			_, _ = io.WriteString(w, "no reply")
		})
		preflight := func(origin, path string) { webOnce(t, http.MethodOptions, p.URL+path, "", "Origin", origin) }
		denial := func(origin string) http.Header {
			return server.Denies(p.With("Origin", origin), "read", `{"path":[]}`, "invalid_arguments").Header
		}
		equal(t, "who may read before the server has said", denial(app).Get(allowOrigin), "")
		preflight(app, "")
		got := denial(app)
		equal(t, "who may read", got.Get(allowOrigin), app)
		equal(t, "with credentials", got.Get("Access-Control-Allow-Credentials"), "true")
		contains(t, got.Get("Access-Control-Expose-Headers"), "mcp-session-id", "x-toolpin-reason")

		withheld := p.With("Origin", "https://new.test").Post(wireRead)
		equal(t, "the reason", withheld.Reason(), "malformed_response")
		equal(t, "who may read of a withheld reply", strings.Join(withheld.Header.Values(allowOrigin), " "), "https://new.test")

		preflight(stranger, "")
		preflight(stranger, "/token")
		equal(t, "what a stranger may read", denial(stranger).Get(allowOrigin), "")
		equal(t, "the server's refusal", p.With("Origin", forbidden).Post(wireRead).Status, http.StatusForbidden)
		preflight(forbidden, "")
		equal(t, "what a refused origin may read", denial(forbidden).Get(allowOrigin), "")

		server.Handle("*", nil)
		preflight(app, "")
		equal(t, "who may read once the server has stopped allowing it", denial(app).Get(allowOrigin), "")
	})
}
