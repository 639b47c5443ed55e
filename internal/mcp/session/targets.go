package session

import (
	"strings"
	"sync"
	"time"
)

const (
	maxPlainTargets = 1024
	plainTargetTTL  = 10 * time.Second
)

// plainTargets remembers for a while the paths that are no 2024-11-05 endpoint, so
// that a client without a session does not cost a store read for each call.
type plainTargets struct {
	mu    sync.RWMutex
	until map[[2]string]time.Time
}

func (p *plainTargets) has(server, target string) bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return time.Until(p.until[[2]string{server, target}]) > 0
}

func (p *plainTargets) add(server, target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.until == nil || len(p.until) >= maxPlainTargets {
		p.until = map[[2]string]time.Time{}
	}
	if len(target) <= 1024 {
		p.until[[2]string{server, strings.Clone(target)}] = time.Now().Add(plainTargetTTL)
	}
}

// forget is for a server that gives every session the same endpoint.
func (p *plainTargets) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.until = nil
}
