package service

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"toolpin/internal/admin"
	"toolpin/internal/operator"
)

func (s *Service) serveAdmin(context.Context) error {
	api := &admin.API{
		// Each start has its own token, so a file left by a crash opens nothing.
		Parts: s.core.Admin(), Token: operator.Own.NewToken(), AuditDir: s.options.State.Audit(), Version: s.options.Version,
		Ready: s.readiness,
	}
	s.onStop(always(api.JoinReplicas()))
	server := &http.Server{Handler: api.Handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn)}
	s.onStop(func(context.Context) error { return server.Close() })

	plain := s.options.Admin
	if s.settings.Load().adminTLS != nil {
		secured, err := tls.Listen("tcp", s.options.Admin, &tls.Config{
			GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.settings.Load().adminTLS, nil },
		})
		if err != nil {
			return fmt.Errorf("listen for operators: %w", err)
		}
		s.background.Go(func() { s.fail(server.Serve(secured)) })
		s.log.Info("the admin address serves TLS", "address", secured.Addr().String())
		// Commands that find toolpin by its state folder know neither the certificate's name nor its authority.
		plain = "127.0.0.1:0"
	}
	listener, err := net.Listen("tcp", plain)
	if err != nil {
		return fmt.Errorf("listen for operators: %w", err)
	}
	s.background.Go(func() { s.fail(server.Serve(listener)) })
	return s.publishAdmin(*listener.Addr().(*net.TCPAddr), api.Token)
}

func (s *Service) publishAdmin(address net.TCPAddr, token string) error {
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	s.Admin = &admin.Client{URL: "http://" + address.String(), Token: token}
	withdraw, err := s.Admin.Publish(string(s.options.State))
	if err == nil {
		s.onStop(func(context.Context) error { return withdraw() })
	}
	return err
}
