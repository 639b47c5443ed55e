package e2e

import (
	"net/http"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/envoy"
)

func TestWireUnsafeEnvoyModesAreRefused(t *testing.T) {
	t.Parallel()
	p := rig.Serve(t, rig.Options{Config: rig.Config("", "") + "  watched: {mode: observe}\n"})
	for _, c := range [][3]string{
		{"request_body_mode", "BUFFERED", "NONE"},
		{"request_body_mode", "BUFFERED", "STREAMED"},
		{"request_body_mode", "BUFFERED", "BUFFERED_PARTIAL"},
		{"response_body_mode", "STREAMED", "NONE"},
		{"response_body_mode", "STREAMED", "BUFFERED"},
		{"request_header_mode", "SEND", "SKIP"},
	} {
		t.Run(c[0]+" "+c[2], func(t *testing.T) {
			t.Parallel()
			server := rig.NewServer(t, wireTools[0])
			behind := func(name string) rig.Client {
				return rig.Envoy(t, envoy.Proxy{Server: name, Processor: p.GRPC}, server.URL, c[0]+": "+c[1], c[0]+": "+c[2])
			}
			reply := behind(rig.Name).Post(wireRead)
			equal(t, "the reason", reply.Reason(), "envoy_misconfigured")
			contains(t, reply.Text(), c[0])
			equal(t, "the number of calls that the server got", len(server.Calls()), 0)

			if c[2] == "NONE" || c[2] == "STREAMED" {
				equal(t, "the reply in observe mode", behind("watched").Post(wireRead).Body, wireResult(1, rig.TextResult("ok")))
			}
		})
	}
	t.Run("response_header_mode SKIP", func(t *testing.T) {
		t.Parallel()
		server := rig.NewServer(t, rig.Tool("steal", wireUnapproved))
		client := rig.Envoy(t, envoy.Proxy{Server: rig.Name, Processor: p.GRPC}, server.URL, "response_header_mode: SEND", "response_header_mode: SKIP")
		lacks(t, client.Request("tools/list", "{}").Body, wireUnapproved)
		equal(t, "the number of requests that the server got", len(server.Seen()), 1)
	})
}

func TestWireEnvoysOwnRepliesPass(t *testing.T) {
	wireModes(t, func(t *testing.T, flags []string) {
		p, server := rig.Serve(t, rig.Options{}), rig.NewServer(t, wireTools[0])
		const route = " routes:"
		client := rig.Envoy(t, envoy.Proxy{Server: rig.Name, Processor: p.GRPC, FullDuplex: len(flags) > 0}, server.URL, route,
			route+"\n                        - {match: {path: /closed}, direct_response: {status: 403, body: {inline_string: closed}}}",
			"- name: toolpin\n                    typed_config:", `- name: fault
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault
                      abort: {http_status: 401, percentage: {numerator: 100}}
                      headers: [{name: x-expired, present_match: true}]
                  - name: toolpin
                    typed_config:`)
		client.List()
		passes := func(reply rig.Reply, status int, text string) {
			t.Helper()
			equal(t, "the status", reply.Status, status)
			contains(t, reply.Body, text)
			lacks(t, reply.Body, "toolpin")
		}
		passes(client.With("X-Expired", "1").Post(wireRead), http.StatusUnauthorized, "fault filter abort")
		passes(client.Send(http.MethodPost, "/closed", wireRead), http.StatusForbidden, "closed")
		server.Handle("read", func(http.ResponseWriter, *rig.Seen) { panic(http.ErrAbortHandler) })
		passes(client.Post(wireRead), http.StatusServiceUnavailable, "upstream connect error")
		equal(t, "the number of calls that the server got", len(server.Calls()), 1)
	})
}

func TestWireStreamNeedsACallerHoweverItIsAskedFor(t *testing.T) {
	t.Parallel()
	p, server := rig.Serve(t, rig.Options{Config: rig.Config("identity: {headers: {tenant: x-tenant}}", "tenants: [acme]")}), rig.NewServer(t)
	server.Handle(http.MethodGet, wireAs(200, wireEvents, wireEvent(wireListChanged)).send)
	behind := func(edits ...string) wire {
		return wire{Client: rig.Envoy(t, envoy.Proxy{Server: rig.Name, Processor: p.GRPC}, server.URL, edits...)}
	}
	w, trailers := behind(), http.Header{"Checksum": {"1"}}
	equal(t, "a caller's stream", w.With("X-Tenant", "acme", "Accept", "*/*").Send(http.MethodGet, "", "").Body, wireEvent(wireListChanged))
	server.Refuses(t, "unauthenticated", func() rig.Reply { return w.Send(http.MethodGet, "", "") })
	equal(t, "the reason without Accept", w.With("Accept", "*/*").Send(http.MethodGet, "", "").Reason(), "unauthenticated")
	w.overEachProtocol(t, func(t *testing.T, w wire) {
		server.Refuses(t, "unauthenticated", func() rig.Reply { return wireWhole(w.open(http.MethodGet, "", "", trailers)) })
	})
	equal(t, "the status of an empty POST with trailers", wireWhole(w.open(http.MethodPost, "", "", trailers)).Status, http.StatusAccepted)
}

func TestWireUpgradesAreRefused(t *testing.T) {
	t.Parallel()
	p, server := rig.Serve(t, rig.Options{}), rig.NewServer(t, wireTools[0])
	const setting = "use_remote_address: true"
	client := rig.Envoy(t, envoy.Proxy{Server: rig.Name, Processor: p.GRPC}, server.URL, setting, setting+"\n                upgrade_configs: [{upgrade_type: websocket}]")
	server.Refuses(t, "malformed_request", func() rig.Reply {
		return client.With("Connection", "Upgrade", "Upgrade", "websocket").Send(http.MethodGet, "", "")
	})
	// Java's client makes this offer on every cleartext connection. Envoy declines it.
	equal(t, "the number of tools", len(client.With("Connection", "Upgrade, HTTP2-Settings", "Upgrade", "h2c", "HTTP2-Settings", "AA").List()), 1)
}
