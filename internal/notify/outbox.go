package notify

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"sync"
	"time"

	"toolpin/internal/codec"
	"toolpin/internal/safefile"
	"toolpin/internal/store"
)

const (
	leasePrefix = "webhook-lease/"
	// A process renews its lease while it holds items. Others take them over once it has lapsed.
	renewInterval = 2 * time.Second
	leaseTTL      = 5 * renewInterval
	// patience is how long a save waits for the store before it uses the file.
	patience = 250 * time.Millisecond
	// maxChanges bounds what waits for a store that refuses it. Past it, deletions are left to each item's expiry.
	maxChanges = 20_000
)

// An outbox keeps items in the store, where any replica finds them after a crash. What the store
// does not take in time goes to a file, until it does. A nil outbox keeps nothing.
type outbox struct {
	Storage
	log   *slog.Logger
	owner string
	wake  chan struct{}

	// spilling is held while the file is written, and guards spilled.
	spilling sync.Mutex
	spilled  bool

	mu sync.Mutex
	// held has the keys of the items that this process delivers.
	held map[string]bool
	// changes is what the store lacks.
	changes map[string]*change
	// version counts changes. urgent is the last that a save waits for, and safe the last that a crash would keep.
	version, urgent, safe uint64
	// attempted is closed once the next commit has ended.
	attempted chan struct{}

	// leased and failing belong to whoever commits.
	leased, failing bool
}

// A change puts a value, or deletes the key if that is nil.
type change struct {
	value []byte
	// unknown says that the store cannot have the key.
	unknown bool
}

func newOutbox(k Storage, log *slog.Logger) *outbox {
	return &outbox{
		Storage: k, log: log, owner: rand.Text(), wake: make(chan struct{}, 1),
		held: map[string]bool{}, changes: map[string]*change{}, attempted: make(chan struct{}),
	}
}

// edit applies changes that reach the store together. Unless they are urgent, they wait for the next renewal.
func (o *outbox) edit(put, drop []*item, urgent bool) {
	if o == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, e := range put {
		o.changes[e.key], o.held[e.key] = &change{e.text, o.isUnknown(e)}, true
	}
	for _, e := range drop {
		if o.isUnknown(e) || len(o.changes) >= maxChanges {
			delete(o.changes, e.key)
		} else {
			o.changes[e.key] = &change{}
		}
		delete(o.held, e.key)
	}
	o.version++
	if urgent {
		o.urgent = o.version
		o.signal()
	}
}

// isUnknown reports whether the store has never heard of an item. An event with an id can have come through [Notifier.Writes].
func (o *outbox) isUnknown(e *item) bool {
	if c := o.changes[e.key]; c != nil {
		return c.unknown
	}
	return !o.held[e.key] && (e.Event == nil || e.Event.ID == "")
}

func (o *outbox) signal() {
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// save returns once the urgent changes are in the store or the file.
func (o *outbox) save() {
	if o == nil {
		return
	}
	o.mu.Lock()
	want, safe, attempted := o.urgent, o.safe, o.attempted
	o.mu.Unlock()
	if safe >= want {
		return
	}
	o.signal()
	if o.Store.Health().Err == nil {
		select {
		case <-attempted:
		case <-time.After(patience):
		}
	}
	o.spilling.Lock()
	defer o.spilling.Unlock()
	if !o.isSafe(want) {
		o.spill()
	}
}

func (o *outbox) isSafe(version uint64) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.safe >= version
}

// commit gives the store what it lacks, and with it renews or ends the lease. One goroutine at a time may call it.
func (o *outbox) commit(leaving bool) {
	err := o.Store.Health().Err
	o.mu.Lock()
	changes, version, holds, attempted := maps.Clone(o.changes), o.version, len(o.held) > 0 && !leaving, o.attempted
	o.attempted = make(chan struct{})
	defer close(attempted)
	var tx store.Tx
	for key, c := range changes {
		c.unknown = c.unknown && err != nil
		tx.Writes = append(tx.Writes, store.Write{Key: key, Value: c.value, TTL: itemTTL})
	}
	o.mu.Unlock()

	if o.Shared && (holds || o.leased) {
		tx.Writes = append(tx.Writes, o.lease(holds))
	}
	if len(tx.Writes) > 0 && err == nil {
		err = o.Store.Commit(context.Background(), tx)
		if err != nil && !o.failing && !store.IsOutage(err) {
			o.log.Warn("cannot keep webhooks in the store; retrying", "error", err)
		}
		o.leased, o.failing = holds || err != nil, err != nil
	}

	o.spilling.Lock()
	defer o.spilling.Unlock()
	if err == nil {
		o.confirm(changes, version)
	} else if !o.isSafe(version) {
		o.spill()
	}
}

func (o *outbox) lease(holds bool) store.Write {
	if !holds {
		return store.Write{Key: leasePrefix + o.owner}
	}
	return store.Write{Key: leasePrefix + o.owner, Value: []byte("alive"), TTL: leaseTTL}
}

// confirm forgets the changes that the store has taken, in the file too. The caller holds spilling.
func (o *outbox) confirm(changes map[string]*change, version uint64) {
	o.mu.Lock()
	maps.DeleteFunc(o.changes, func(key string, c *change) bool { return changes[key] == c })
	o.safe = max(o.safe, version)
	o.mu.Unlock()
	if o.spilled {
		o.spill()
	}
}

// spill makes the file hold what the store lacks. The caller holds spilling.
func (o *outbox) spill() {
	o.mu.Lock()
	values, version := make(map[string][]byte, len(o.changes)), o.version
	for key, c := range o.changes {
		values[key] = c.value
	}
	o.mu.Unlock()
	var err error
	if len(values) > 0 {
		err = safefile.Write(o.File, safefile.Replace, safefile.Bytes(codec.MustMarshal(values)))
	} else if err = os.Remove(o.File); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err != nil {
		o.log.Warn("cannot keep webhooks on disk, so a crash would lose them", "error", err)
		return
	}
	o.spilled = len(values) > 0
	o.mu.Lock()
	defer o.mu.Unlock()
	o.safe = max(o.safe, version)
}

// knows reports whether this process delivers an item, or has just done so.
func (o *outbox) knows(key string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.held[key] || o.changes[key] != nil
}

// hold notes that the store has these items under this process's name.
func (o *outbox) hold(items []*item) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, e := range items {
		o.held[e.key] = true
	}
}
