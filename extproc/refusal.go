package extproc

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"syscall"

	"google.golang.org/grpc/credentials"

	"toolpin/internal/printable"
)

// A refusal is why a proxy is not served. Its clients see only an empty 500, so the log must say the rest.
type refusal struct{ cause, remedy string }

var (
	noCertificate = &refusal{"it showed no client certificate", "give it one that grpc.tls.clientCA signed"}
	aroundSidecar = &refusal{"the connection did not come through toolpin's sidecar", "inject a sidecar into toolpin's pod, and let it take the gRPC port's traffic"}
	notForwarded  = &refusal{
		"toolpin's sidecar put no identity in x-forwarded-client-cert",
		"use mutual TLS outside ambient mode's tunnel, and set proxyHeaders.forwardedClientCert to SANITIZE_SET on toolpin's pod, as the chart does",
	}
)

// report keeps to one message, since the log bounds the rate of each.
func (r *refusal) report(log *slog.Logger, from net.Addr) {
	log.Warn("a proxy is refused", "address", from.String(), "cause", r.cause, "remedy", r.remedy)
}

// loggedHandshakes reports the proxies that fail before they can open a stream.
type loggedHandshakes struct {
	credentials.TransportCredentials
	log *slog.Logger
}

func (l loggedHandshakes) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := l.TransportCredentials.ServerHandshake(raw)
	// A TCP probe connects and leaves.
	left := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, net.ErrClosed)
	if err != nil && !left {
		failed := refusal{printable.Clip(err.Error(), 256), "have it speak TLS, trust grpc.tls.cert, and show a certificate that grpc.tls.clientCA signed, if that is set"}
		failed.report(l.log, raw.RemoteAddr())
	}
	return conn, info, err
}
