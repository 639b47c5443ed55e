package service

import (
	"errors"
	"fmt"

	"toolpin/config"
)

// readiness returns why proxies should prefer another replica, or nil.
//
// A store that is down is no such reason: replicas lose it together, and with none
// ready, Envoy would fail the calls that known pins still allow.
func (s *Service) readiness() error {
	switch health := s.core.Store.Health(); {
	case !s.serving.Load():
		return errors.New("toolpin is starting or draining")
	case s.Envoy != nil && !s.Envoy.Ready():
		return errors.New("the local Envoy is down")
	case health.Stale && !servesWhenStale(s.settings.Load().Config):
		return errors.Join(fmt.Errorf("pins are older than store.maxStale (%s)", s.settings.Load().Store.MaxStale), health.Err)
	default:
		return s.core.Audit.Err()
	}
}

// servesWhenStale reports whether some calls pass however long the store is away.
func servesWhenStale(cfg *config.Config) bool {
	for _, server := range cfg.Servers {
		if server.Mode == config.Observe {
			return true
		}
	}
	return cfg.Pins.LockFile != ""
}

// announceReadiness makes the gRPC health check agree with /readyz.
func (s *Service) announceReadiness() {
	s.announcing.Lock()
	defer s.announcing.Unlock()
	s.processor.SetReady(s.readiness() == nil)
}
