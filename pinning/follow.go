package pinning

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Reload reads what other replicas wrote: these store keys, or everything for
// nil. It ignores keys that are not its own. Unsaved drift stays in force. Where the store
// has lost a pin or has an older one, drift and rejections stay for [Registry.Flush], and lost approvals go back to review.
//
// It does not wait for the keys of a server that is busy or has many. Those are read in the background, and after a failure
// again at each [Registry.Flush].
func (r *Registry) Reload(ctx context.Context, keys []string) error {
	if keys == nil {
		return r.reloadAll(ctx)
	}
	changed := map[*roster][]string{}
	for _, key := range keys {
		if server, ours := serverOf(key); ours {
			roster := r.roster(server)
			changed[roster] = append(changed[roster], key)
		}
	}
	return together(slices.Collect(maps.Keys(changed)), func(r *roster) error { return r.follow(ctx, changed[r]) })
}

// serverOf returns the server that a store key belongs to, if it is a registry's.
func serverOf(storeKey string) (server string, ours bool) {
	prefix, rest, _ := strings.Cut(storeKey, "/")
	server, _, _ = strings.Cut(rest, "/")
	return strings.Clone(server), prefix+"/" == PinPrefix || prefix+"/" == BaselinePrefix || prefix+"/" == ListedPrefix
}

// reloadAll reads twice. The first reading only finds the servers, since one outside a server's turn can be older than its last commit.
func (r *Registry) reloadAll(ctx context.Context) error {
	for _, prefix := range []string{BaselinePrefix, PinPrefix, ListedPrefix} {
		entries, err := r.store.Scan(ctx, prefix)
		if err != nil {
			return fmt.Errorf("load pins: %w", err)
		}
		for _, e := range entries {
			server, _ := serverOf(e.Key)
			r.roster(server)
		}
	}
	return together(r.all(), func(r *roster) error {
		return r.inTurn(ctx, func() error {
			return r.scan(ctx, BaselinePrefix+r.server+"/", serverPrefix(r.server), ListedPrefix+r.server+"/")
		})
	})
}

// follow reads changed keys. The store reports all servers' changes on one goroutine, so only quick work is done on it.
func (r *roster) follow(ctx context.Context, keys []string) error {
	if len(keys) <= maxGets {
		select {
		case r.turn <- struct{}{}:
			defer func() { <-r.turn }()
			return r.fetch(ctx, keys)
		default:
		}
	}
	r.backlog.add(keys)
	return r.catchUp(ctx)
}

// catchUp has the backlog read in the background. It returns why the last reading failed, until one succeeds.
func (r *roster) catchUp(ctx context.Context) error {
	b := &r.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.keys) > 0 && !b.awaited {
		b.awaited = true
		go r.readBacklog(context.WithoutCancel(ctx))
	}
	return b.failure
}

func (r *roster) readBacklog(ctx context.Context) {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	keys := r.backlog.take()
	err := surviving(func() error { return r.fetch(ctx, keys) })
	if err != nil {
		r.backlog.add(keys)
	}
	r.backlog.mu.Lock()
	defer r.backlog.mu.Unlock()
	r.backlog.failure = err
}

// A backlog holds the store keys that have changed and are still to be read.
type backlog struct {
	mu   sync.Mutex
	keys map[string]bool
	// awaited says that a goroutine waits for the turn to read them.
	awaited bool
	failure error
}

func (b *backlog) add(keys []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.keys == nil {
		b.keys = map[string]bool{}
	}
	for _, key := range keys {
		b.keys[key] = true
	}
}

func (b *backlog) take() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	keys := slices.Collect(maps.Keys(b.keys))
	b.keys, b.awaited = nil, false
	return keys
}
