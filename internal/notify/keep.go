package notify

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"toolpin/internal/codec"
	"toolpin/internal/keyring"
	"toolpin/internal/store"
)

// Storage says where webhooks wait, so that they outlast the process.
type Storage struct {
	Store *store.DB
	// Shared says that other replicas use the store.
	Shared bool
	// File holds what the store cannot take.
	File string
	// Keyring hides which receiver an item is for.
	Keyring *keyring.Keyring
}

// Keep makes webhooks survive a crash, and takes on what earlier runs have left. Call it once, after [Notifier.Use] and before any event.
func (n *Notifier) Keep(k Storage) {
	n.outbox = newOutbox(k, n.log)
	n.owner = n.outbox.owner
	for _, key := range k.Keyring.Keys {
		n.routeKeys = append(n.routeKeys, string(key.Derive("webhook/route")))
	}
	if err := n.resume(); err != nil {
		n.log.Warn("cannot read the webhooks that the last run left", "file", k.File, "error", err)
	}
	swept := n.adopt() == nil
	n.saver.Go(func() { n.keep(swept) })
}

// keep saves changes as they come, and looks for what others have left, until the workers have ended.
func (n *Notifier) keep(swept bool) {
	var cutOff time.Time
	for renewals := time.Tick(renewInterval); ; {
		select {
		case <-n.outbox.wake:
			n.outbox.commit(false)
		case <-n.ended:
			n.outbox.commit(true)
			return
		case <-renewals:
			n.outbox.commit(false)
			switch {
			case n.outbox.Store.Health().Err != nil:
				cutOff = time.Now()
			case time.Since(cutOff) < leaseTTL:
				// An outage lets every lease lapse, so the others get time to renew theirs.
			case n.outbox.Shared || !swept:
				swept = n.adopt() == nil
			}
		}
	}
}

// resume takes on what the last run could not give to the store.
func (n *Notifier) resume() error {
	text, err := os.ReadFile(n.outbox.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var values map[string][]byte
	if err == nil {
		err = codec.Unmarshal(text, &values)
	}
	n.outbox.spilled = true
	routes := n.routesByName()
	var kept, dropped []*item
	for key, value := range values {
		if e := decode(key, value, routes); e != nil {
			n.own(e)
			kept = append(kept, e)
		} else {
			dropped = append(dropped, &item{key: key})
		}
	}
	// The store may have any of them.
	n.outbox.hold(slices.Concat(kept, dropped))
	n.outbox.edit(kept, dropped, true)
	n.enqueue(kept, routes)
	return err
}

// adopt takes on the items that no living process delivers. Of several replicas that try, one succeeds.
func (n *Notifier) adopt() error {
	routes := n.routesByName()
	if len(routes) == 0 {
		return nil
	}
	entries, err := n.outbox.Store.Scan(n.closing, itemPrefix)
	var tx store.Tx
	var orphans []*item
	living := map[string]bool{}
	for _, entry := range entries {
		if n.outbox.knows(entry.Key) {
			continue
		}
		if e := decode(entry.Key, entry.Value, routes); e != nil && n.isOrphan(e, living) {
			n.own(e)
			write := e.write()
			write.Conditional, write.Version = true, entry.Version
			orphans, tx.Writes = append(orphans, e), append(tx.Writes, write)
		}
	}
	if len(orphans) == 0 {
		return err
	}
	if n.outbox.Shared {
		tx.Writes, n.outbox.leased = append(tx.Writes, n.outbox.lease(true)), true
	}
	if err := n.outbox.Store.Commit(context.Background(), tx); err != nil {
		return err
	}
	n.outbox.hold(orphans)
	n.enqueue(orphans, routes)
	return nil
}

// isOrphan reports whether an item's process has ended. living remembers the leases that were read.
func (n *Notifier) isOrphan(e *item, living map[string]bool) bool {
	switch {
	case !n.outbox.Shared || e.Owner == n.owner:
		return true
	case e.Owner == "":
		return time.Since(e.Time) > leaseTTL
	}
	if _, read := living[e.Owner]; !read {
		lease, err := n.outbox.Store.Get(n.closing, leasePrefix+e.Owner)
		living[e.Owner] = err != nil || lease.Version != 0
	}
	return !living[e.Owner]
}

// decode returns nil for an item that is for none of the routes. Another replica's config may have its webhook.
func decode(key string, text []byte, routes map[string]route) *item {
	e := &item{key: key}
	if codec.Unmarshal(text, e) != nil || routes[e.Route] == (route{}) {
		return nil
	}
	return e
}

func (n *Notifier) own(e *item) {
	e.Owner = n.owner
	e.encode()
}

// enqueue has items that the outbox holds delivered, the oldest first.
func (n *Notifier) enqueue(items []*item, routes map[string]route) {
	slices.SortFunc(items, func(a, b *item) int { return a.Time.Compare(b.Time) })
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, e := range items {
		if n.closing.Err() != nil {
			return
		}
		r := routes[e.Route]
		l := n.lane(r)
		switch {
		case e.Body != nil:
			l.messages = append(l.messages, e)
		case e.Event != nil:
			n.admit(r, e)
		default:
			n.outbox.edit([]*item{n.overflow(r, e.Count)}, []*item{e}, true)
		}
	}
}

// name returns what stands for a route in the store. It is keyed, since a URL can hold a secret that could be guessed.
func (r route) name(key string) string { return store.Hash(key, r.url, r.format, string(r.event)) }

// nameOf uses the oldest key, which every replica has during a rotation.
func (n *Notifier) nameOf(r route) string {
	if len(n.routeKeys) == 0 {
		return r.name("")
	}
	return r.name(n.routeKeys[0])
}

func (n *Notifier) routesByName() map[string]route {
	n.mu.Lock()
	defer n.mu.Unlock()
	routes := map[string]route{}
	for r := range n.targets.routes {
		for _, key := range n.routeKeys {
			routes[r.name(key)] = r
		}
	}
	return routes
}
