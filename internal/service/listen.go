package service

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"toolpin/config"
	"toolpin/envoy"
	"toolpin/extproc"
	"toolpin/internal/admin"
	"toolpin/internal/operator"
)

func (s *Service) serveProcessor(context.Context) error {
	if s.options.Proxy != nil {
		// A private folder keeps other users from forging traffic.
		dir, err := os.MkdirTemp("", "toolpin")
		if err != nil {
			return err
		}
		s.onStop(func(context.Context) error { return os.RemoveAll(dir) })
		s.options.GRPC = "unix:" + filepath.Join(dir, "grpc")
	}
	listener, err := listen(s.options.GRPC)
	if err != nil {
		return fmt.Errorf("listen for Envoy: %w", err)
	}
	s.grpcAddr = listener.Addr()
	current := s.settings.Load()
	if err := s.checkReach(current.Config); err != nil {
		return errors.Join(err, listener.Close())
	}
	s.processor = extproc.New(s.core.Exchanges, s.peers(current), s.log)
	s.background.Go(func() { s.fail(s.processor.Serve(listener)) })
	return nil
}

func (s *Service) checkReach(cfg *config.Config) error {
	if extproc.IsLocal(s.grpcAddr) {
		return nil
	}
	return checkExposed(cfg, s.options.GRPC)
}

// peers leaves out authentication where the only proxy is toolpin's own.
func (s *Service) peers(current *settings) (p extproc.Peers) {
	if s.options.Proxy != nil {
		return p
	}
	p.Mesh = current.GRPC.MeshIdentity
	if current.tls != nil {
		p.ClientCerts = current.tls.ClientCAs != nil
		p.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.settings.Load().tls, nil }}
	}
	return p
}

// listen takes host:port or unix:PATH.
func listen(address string) (net.Listener, error) {
	path, unix := strings.CutPrefix(address, "unix:")
	if !unix {
		return net.Listen("tcp", address)
	}
	path = strings.TrimPrefix(path, "//")
	// A killed process leaves its socket behind.
	if info, err := os.Stat(path); err == nil && info.Mode().Type() == os.ModeSocket {
		if conn, err := net.Dial("unix", path); errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // Listen reports what is left.
		} else if err == nil {
			_ = conn.Close()
		}
	}
	return net.Listen("unix", path)
}

func (s *Service) serveAdmin(context.Context) error {
	listener, err := net.Listen("tcp", s.options.Admin)
	if err != nil {
		return fmt.Errorf("listen for operators: %w", err)
	}
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	// Each start has its own token, so a file left by a crash opens nothing.
	s.Admin = &admin.Client{URL: "http://" + address.String(), Token: operator.Own.NewToken()}
	api := &admin.API{Parts: s.core.Admin(), Token: s.Admin.Token, AuditDir: s.options.State.Audit(), Version: s.options.Version, Ready: s.readiness}
	server := &http.Server{Handler: api.Handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn)}
	s.onStop(func(context.Context) error { return server.Close() })
	s.background.Go(func() { s.fail(server.Serve(listener)) })
	withdraw, err := s.Admin.Publish(string(s.options.State))
	if err == nil {
		s.onStop(func(context.Context) error { return withdraw() })
	}
	return err
}

func (s *Service) startEnvoy(ctx context.Context) error {
	if s.options.Proxy == nil {
		return nil
	}
	binary, err := envoy.Locate()
	if err != nil {
		return err
	}
	proxy := *s.options.Proxy
	proxy.Processor = s.options.GRPC
	proxy.Fit(s.settings.Load().Config)
	if s.Envoy, err = envoy.Supervise(ctx, binary, proxy, s.options.Stderr); err != nil {
		return err
	}
	s.onStop(always(s.Envoy.Stop))
	return nil
}
