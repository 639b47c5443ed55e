package store

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	pollInterval = 40 * time.Millisecond
	// A watcher that is further behind than these reloads everything.
	changeTTL  = 10 * time.Minute
	maxChanges = 64
)

// The revision names the newest change, and each change names the one before.
// Names are random, so a history that a failover rewrote is never mistaken for the old one.
type revision struct {
	Epoch  string `json:"epoch"`
	Change string `json:"change"`
	// At is when that change was made.
	At time.Time `json:"at,omitzero"`
}

type change struct {
	Previous string   `json:"previous"`
	Keys     [][]byte `json:"keys"`
}

type feed struct {
	// start is the newest change when the store was opened.
	start    string
	watchers atomic.Pointer[[]*watcher]
	// turn keeps this replica's commits from racing each other for the revision.
	turn chan struct{}
	wake chan struct{}
	// polling guards each watcher's seen.
	polling sync.Mutex
}

type watcher struct {
	prefix string
	reload func(ctx context.Context, keys []string) error
	seen   string
}

// Watch calls reload with the keys under prefix that were written or deleted since
// [Open], by any replica, this one too. Nil keys mean that any may have changed.
// Expiry is not reported. Every replica must watch a prefix before it writes there.
//
// Calls come one at a time, in the order of the Watch calls, on the store's own goroutine.
// One that fails is repeated, and counts against [DB.Health] until it succeeds.
// It must not depend on a commit, since those wait for it after an import.
func (db *DB) Watch(prefix string, reload func(ctx context.Context, keys []string) error) {
	f := &db.feed
	f.turn <- struct{}{}
	watchers := append(slices.Clone(f.all()), &watcher{prefix, reload, f.start})
	f.watchers.Store(&watchers)
	<-f.turn
	signal(f.wake)
}

func (f *feed) all() []*watcher {
	if watchers := f.watchers.Load(); watchers != nil {
		return *watchers
	}
	return nil
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (db *DB) revision(ctx context.Context) (head revision, version uint64, err error) {
	entry, err := db.backend.Get(ctx, revisionKey)
	if err == nil {
		err = decodeEntry(entry, &head)
	}
	return head, entry.Version, err
}

// publish commits tx, and with it a new revision if it writes a watched key.
func (db *DB) publish(ctx context.Context, tx Tx) error {
	defer db.testify()
	var keys [][]byte
	for _, write := range tx.Writes {
		if slices.ContainsFunc(db.feed.all(), func(w *watcher) bool { return strings.HasPrefix(write.Key, w.prefix) }) {
			keys = append(keys, []byte(write.Key))
		}
	}
	if keys == nil {
		return db.backend.Commit(ctx, tx)
	}
	select {
	case db.feed.turn <- struct{}{}:
		defer func() { <-db.feed.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// The commit ahead may have found the store down or unsafe, and the queue behind it must not wait in turn.
	if err := db.refusal(); err != nil {
		return err
	}
	defer signal(db.feed.wake)
	return db.note(db.advance(ctx, tx, keys))
}

func (db *DB) advance(ctx context.Context, tx Tx, keys [][]byte) error {
	for tried := uint64(0); ; {
		head, version, err := db.revision(ctx)
		if err != nil {
			return err
		}
		if version == tried {
			return ErrConflict // The revision stood still, so the conflict was the caller's.
		}
		name := rand.Text()
		entry, next := jsonWrite(changePrefix+name, change{head.Change, keys}), jsonWrite(revisionKey, revision{head.Epoch, name, time.Now().UTC()})
		entry.TTL, next.Conditional, next.Version, tried = changeTTL, true, version, version
		err = db.backend.Commit(ctx, Tx{Writes: slices.Concat(tx.Writes, []Write{entry, next}), Adds: tx.Adds})
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
}
