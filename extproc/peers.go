package extproc

import (
	"context"
	"crypto/tls"
	"net"
	"regexp"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
)

// Peers says how proxies prove who they are. Whoever can open a stream can forge lists and identities.
type Peers struct {
	// TLS is nil for plaintext. ClientCerts says that it requires and verifies client certificates.
	TLS         *tls.Config
	ClientCerts bool
	// Mesh trusts the x-forwarded-client-cert header of the sidecar on this host.
	Mesh bool
}

// Authenticates reports whether every proxy has a verified identity.
func (p Peers) Authenticates() bool { return p.ClientCerts || p.Mesh }

// identify returns the verified names of the proxy that opened a stream.
func (p Peers) identify(ctx context.Context) (names []string, refused *refusal) {
	if !p.Authenticates() {
		return nil, nil
	}
	from, _ := peer.FromContext(ctx)
	if info, ok := from.AuthInfo.(credentials.TLSInfo); ok && len(info.State.VerifiedChains) > 0 {
		leaf := info.State.VerifiedChains[0][0]
		for _, uri := range leaf.URIs {
			names = append(names, uri.String())
		}
		names = append(names, leaf.DNSNames...)
		if len(names) == 0 {
			names = []string{leaf.Subject.CommonName}
		}
		return names, nil
	}
	switch {
	case !p.Mesh:
		return nil, noCertificate
	case !isSidecar(from.Addr):
		return nil, aroundSidecar
	}
	if names = forwardedIdentity(metadata.ValueFromIncomingContext(ctx, "x-forwarded-client-cert")); names == nil {
		return nil, notForwarded
	}
	return names, nil
}

// IsLocal reports whether only this host can reach or be at an address.
func IsLocal(addr net.Addr) bool {
	tcp, isTCP := addr.(*net.TCPAddr)
	return !isTCP || tcp.IP.IsLoopback()
}

// The sidecar appends its element last, so what a peer put before it must not matter.
var lastForwardedURI = regexp.MustCompile(`(?:^|,)By=[^,;"]+(?:;By=[^,;"]+)*;Hash=[0-9a-f]+(?:;(?:Cert|Chain|Subject)="[^"]*")*;URI=([^,;"]+)(?:;(?:URI|DNS)=[^,;"]*)*$`)

func forwardedIdentity(values []string) []string {
	if len(values) == 0 {
		return nil
	}
	if match := lastForwardedURI.FindStringSubmatch(values[len(values)-1]); match != nil {
		return match[1:]
	}
	return nil
}

// isSidecar also accepts ::6, from which Istio's sidecar connects on IPv6 as it does from 127.0.0.6 on IPv4.
func isSidecar(addr net.Addr) bool {
	return IsLocal(addr) || addr.(*net.TCPAddr).IP.Equal(net.ParseIP("::6"))
}
