// Package envoy configures, runs and checks the Envoy in front of toolpin.
//
// [Bootstrap] renders a configuration, [Start] and [Supervise] run one on this
// machine, and [CheckDump] finds the unsafe settings in anybody's. [Istio],
// [EnvoyGateway] and [Egress] render the Kubernetes objects for a mesh.
package envoy

import (
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"toolpin/config"
)

// Proxy is one listener in front of one MCP server.
type Proxy struct {
	// Listen is host:port. An empty host is every IPv4 interface, and port 0 is a free port.
	Listen string
	// Upstream is an http or https URL. Every path goes to its host and port.
	Upstream *url.URL
	// Server is the server's name in toolpin's config. If it is empty, toolpin is
	// sent the route and cluster names instead, which are both "mcp".
	Server string
	// Processor is toolpin's gRPC address: host:port or unix:PATH.
	Processor string
	// ProcessorTLS is nil for plaintext.
	ProcessorTLS *ClientTLS
	// FullDuplex selects FULL_DUPLEX_STREAMED bodies in both directions.
	FullDuplex bool
	// Timed selects it for responses alone, where it lets a timeout be answered in a stream that has begun.
	Timed bool
	// AccessLog is the path for JSON lines with toolpin's decisions, or empty for none.
	AccessLog string
	// Limits are toolpin's own. The zero value stands for the defaults.
	Limits config.Limits
}

// Fit takes from a config what Envoy's must agree with.
func (p *Proxy) Fit(c *config.Config) {
	server := c.Find(p.Server, "mcp", "mcp")
	p.Limits, p.Timed = c.Limits, server != nil && server.Timed()
}

// ClientTLS is how Envoy verifies a peer and proves itself to it.
type ClientTLS struct {
	// CA is a PEM file. It defaults to $SSL_CERT_FILE, else the system's bundle.
	CA string
	// Cert and Key are the PEM files of an optional client certificate.
	Cert, Key string
	// ServerName must be in the peer's certificate. It defaults to the peer's host.
	ServerName string
}

// bootstrap is a [Proxy] with its addresses parsed.
type bootstrap struct {
	settings
	Listen, Upstream, Processor endpoint
	Host                        string // the server's own
	AccessLog                   string
}

// Bootstrap returns Envoy's configuration for p, as YAML.
func Bootstrap(p Proxy) ([]byte, error) {
	if strings.ContainsFunc(p.Server, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, fmt.Errorf("server name %q: gRPC metadata takes only visible ASCII", p.Server)
	}
	if p.Limits.RequestBytes == 0 {
		p.Limits = config.DefaultLimits()
	}
	b := bootstrap{settings: newSettings(p.Server, p.FullDuplex, p.Limits), AccessLog: p.AccessLog}
	b.Timed = p.Timed
	var err error
	if b.Listen, err = listenEndpoint(p.Listen); err != nil {
		return nil, fmt.Errorf("listen address %q: %w", p.Listen, err)
	}
	if b.Upstream, err = upstreamEndpoint(p.Upstream); err != nil {
		return nil, fmt.Errorf("upstream %q: %w", p.Upstream.Redacted(), err)
	}
	if b.Processor, err = processorEndpoint(p.Processor, p.ProcessorTLS); err != nil {
		return nil, fmt.Errorf("processor address %q: %w", p.Processor, err)
	}
	b.Host = p.Upstream.Host
	if net.ParseIP(p.Upstream.Hostname()).IsUnspecified() {
		b.Host = net.JoinHostPort(b.Upstream.Host, strconv.FormatUint(b.Upstream.Port, 10))
	}
	b.UpstreamOrigin = p.Upstream.Scheme + "://" + b.Host
	return encode(b.document())
}

func (b bootstrap) document() mapping {
	return mapping{
		{"static_resources", mapping{
			{"listeners", list{b.listener()}},
			{"clusters", list{b.upstreamCluster(), b.processorCluster()}},
		}},
		{"overload_manager", b.overloadManager()},
	}
}

// extension returns a named filter, logger or other extension. Its message starts with [typed].
func extension(name string, message mapping) mapping {
	return mapping{{"name", name}, {"typed_config", message}}
}

// typed names the type of a message under envoy.extensions.
func typed(name string) field { return field{"@type", "type.googleapis.com/envoy.extensions." + name} }

// seconds writes d as a protobuf duration.
func seconds(d time.Duration) string {
	return strconv.FormatFloat(float64(d.Milliseconds())/1000, 'f', -1, 64) + "s"
}
