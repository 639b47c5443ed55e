//go:build full

package mesh

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
)

// recording returns what istiod made for one proxy.
func recording(t *testing.T, name string) object {
	return parse("%s", edited(t, recordings+name+".yaml"))
}

// mesh is a testbed in which stock Envoys run recorded configs. The first is toolpin's own sidecar.
type mesh struct {
	*testbed
	// toolpinPort leads to port 9002 of toolpin's pod.
	toolpinPort int
}

// newMesh takes edits to the scenario's config.
func newMesh(t *testing.T, edits ...string) *mesh {
	t.Parallel()
	m := &mesh{testbed: newTestbed(t, edited(t, write(t, "edited.yaml", edited(t, scenarioConfig, edits...)), "#allow", strings.TrimSpace(onlyAda)))}
	m.startToolpin()
	m.startOwnSidecar(recording(t, "toolpin"))
	return m
}

func (m *mesh) startOwnSidecar(dump object) {
	m.toolpinPort = m.listen(m.replay(dump, "toolpin/sa/toolpin").redirected("192.0.2.1:9002"))
}

// proxy is a running Envoy: the local address of each of its listeners, by the port that was recorded.
type proxy map[int]string

// replay starts stock Envoy on a recording, as a workload. It keeps the filter chains and routes, and replaces what needs a cluster.
func (m *mesh) replay(recorded object, account string) proxy {
	dump, running := parse("%s", asJSON(recorded)), proxy{}
	walk(dump, forStockEnvoy)
	walk(dump, func(manager object) {
		for _, table := range routesOf(dump) {
			if at(manager, "rds.routeConfigName") == table["name"] {
				manager["routeConfig"] = table
				delete(manager, "rds")
			}
		}
	})
	for _, l := range listenersOf(dump) {
		if port, bound := at(l, "address.socketAddress.portValue").(int); bound {
			own := freePort()
			running[port], l["address"] = local(own), loopback(own)
			// The PROXY protocol brings the original destination, as iptables would.
			filters, _ := l["listenerFilters"].([]any)
			l["listenerFilters"] = append([]any{parse(`{name: proxy, typedConfig: {"@type": %sfilters.listener.proxy_protocol.v3.ProxyProtocol}}`, types)},
				slices.DeleteFunc(filters, func(f any) bool { return at(f, "name") == "envoy.filters.listener.original_dst" })...)
		}
	}
	for _, cluster := range clustersOf(dump) {
		m.localise(cluster, dump)
	}
	cert, key := m.ca.Issue("spiffe://cluster.local/ns/" + account)
	bootstrap := parse(`
bootstrapExtensions: [{name: internal, typedConfig: {"@type": %sbootstrap.internal_listener.v3.InternalListener}}]
staticResources:
  secrets:
    - {name: default, tlsCertificate: {certificateChain: {filename: %q}, privateKey: {filename: %q}}}
    - {name: ROOTCA, validationContext: {trustedCa: {filename: %q}}}`, types, cert, key, m.ca.File)
	static := bootstrap["staticResources"].(object)
	static["listeners"], static["clusters"] = listenersOf(dump), clustersOf(dump)
	m.startEnvoy(bootstrap)
	return running
}

// forStockEnvoy drops the filters that only Istio's build has, and has secrets come from the bootstrap.
func forStockEnvoy(o object) {
	for _, key := range []string{"filters", "httpFilters"} {
		if filters, ok := o[key].([]any); ok {
			o[key] = slices.DeleteFunc(filters, func(f any) bool { return !strings.HasPrefix(at(f, "typedConfig.@type").(string), types) })
		}
	}
	if o["factoryKey"] == "istio.hashable_string" {
		o["factoryKey"] = "envoy.string"
	}
	delete(o, "sdsConfig")
}

func loopback(port int) object {
	return parse(`socketAddress: {address: 127.0.0.1, portValue: %d}`, port)
}

// localise leaves a cluster one endpoint, on loopback. Only toolpin's keeps its TLS, since no other has a proxy behind it.
func (m *mesh) localise(cluster, dump object) {
	name := cluster["name"].(string)
	if name == "main_internal" {
		return
	}
	for _, key := range []string{"type", "edsClusterConfig", "lbPolicy", "originalDstLbConfig", "upstreamBindConfig", "commonLbConfig"} {
		delete(cluster, key)
	}
	endpoint, port := object{}, m.port()
	switch {
	case name == toolpinCluster:
		// Its metadata picks the transport socket.
		own := slices.IndexFunc(endpointsOf(dump), func(e object) bool { return e["clusterName"] == name })
		endpoint["metadata"], port = at(endpointsOf(dump)[own], "endpoints.0.lbEndpoints.0.metadata"), m.toolpinPort
	case name == "inbound|9002||":
		port = m.grpc
	case strings.Contains(name, "shop.") || strings.Contains(name, "partner."):
		port = m.neighbour.port()
	}
	if name != toolpinCluster {
		delete(cluster, "transportSocket")
		delete(cluster, "transportSocketMatches")
	}
	endpoint["endpoint"] = object{"address": loopback(port)}
	cluster["loadAssignment"] = object{"clusterName": name, "endpoints": []any{object{"lbEndpoints": []any{endpoint}}}}
}

// redirected connects to the listener that a pod's traffic to a destination arrives at.
func (p proxy) redirected(destination string) dialer {
	to := netip.MustParseAddrPort(destination)
	address, bound := p[int(to.Port())]
	if !bound {
		address = p[15006]
	}
	return func(bool) (net.Conn, error) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			_, err = fmt.Fprintf(conn, "PROXY TCP4 192.0.2.200 %s 40000 %d\r\n", to.Addr(), to.Port())
		}
		return conn, err
	}
}

// listen returns a local port that leads to where dial does.
func (m *mesh) listen(dial dialer) int {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	m.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				if out, err := dial(false); err == nil {
					go pour(out, conn)
					pour(conn, out)
				}
			}()
		}
	}()
	return l.Addr().(*net.TCPAddr).Port
}

func pour(to io.WriteCloser, from io.Reader) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}

// as adds a workload's mutual TLS, and offers the protocols that its sidecar would if none is given.
func (m *mesh) as(account string, dial dialer, protocols ...string) dialer {
	cert := must(tls.LoadX509KeyPair(m.ca.Issue("spiffe://cluster.local/ns/" + account)))
	return func(h2 bool) (net.Conn, error) {
		conn, err := dial(h2)
		config := &tls.Config{Certificates: []tls.Certificate{cert}, NextProtos: protocols, InsecureSkipVerify: true} //nolint:gosec // The test's own Envoy has a SPIFFE id, not a host name.
		if protocols == nil {
			config.NextProtos = []string{map[bool]string{false: "istio-http/1.1", true: "istio-h2"}[h2]}
		}
		return tls.Client(conn, config), err
	}
}

// tunnelled reaches a destination through a proxy as a workload's ztunnel does: by CONNECT, over HTTP/2 and mutual TLS.
func (m *mesh) tunnelled(account string, p proxy, destination string) dialer {
	outer := m.as(account, p.redirected("192.0.2.31:15008"), "h2")
	return func(bool) (net.Conn, error) {
		transport := &http.Transport{Protocols: new(http.Protocols), DialContext: outer.inContext(true)}
		transport.Protocols.SetUnencryptedHTTP2(true)
		near, far := net.Pipe()
		response, err := transport.RoundTrip(&http.Request{Method: http.MethodConnect, URL: &url.URL{Scheme: "http", Host: destination}, Header: http.Header{}, Body: io.NopCloser(far)})
		if err != nil {
			return nil, err
		}
		if response.StatusCode != http.StatusOK {
			return nil, errors.New(response.Status)
		}
		go pour(far, response.Body)
		return near, nil
	}
}
