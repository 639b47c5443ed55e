package store

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"
)

// fallback counts for this replica alone while the shared store cannot.
type fallback struct {
	counters *counters

	mu sync.Mutex
	// owed holds releases of slots that were taken in the shared store, and have not reached it.
	owed []Add
}

// count commits adds that are not durable. A Tx of only negative adds is a release, which is never refused.
func (db *DB) count(ctx context.Context, tx Tx) error {
	local := db.fallback.counters
	if !slices.ContainsFunc(tx.Adds, func(a Add) bool { return a.Delta >= 0 }) {
		// A slot goes back to where it was taken, or the shared count would drift.
		var releases []Add
		for _, a := range tx.Adds {
			if !local.lower(a, time.Now().UnixNano()) {
				releases = append(releases, a)
			}
		}
		db.release(ctx, releases)
		return nil
	}
	err := db.down.get()
	if err == nil {
		// A caller that left halfway would not know whether it holds a slot.
		err = db.note(db.backend.Commit(context.WithoutCancel(ctx), tx))
	}
	if _, refused := errors.AsType[*Refusal](err); err == nil || refused {
		return err
	}
	return local.add(tx.Adds, time.Now().UnixNano())
}

// release sends negative adds, or keeps them for later if they provably did not run.
func (db *DB) release(ctx context.Context, adds []Add) {
	if len(adds) == 0 {
		return
	}
	if db.down.get() == nil && !notRun(db.note(db.backend.Commit(context.WithoutCancel(ctx), Tx{Adds: adds}))) {
		return
	}
	f := &db.fallback
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.owed) < f.counters.limit {
		f.owed = append(f.owed, adds...)
	}
}

func notRun(err error) bool {
	_, refused := errors.AsType[serverRefusal](err)
	dial, failed := errors.AsType[*net.OpError](err)
	return refused || errors.Is(err, errLate) || errors.Is(err, errNotSent) || failed && dial.Op == "dial"
}

// repay sends some of the releases that were kept.
func (db *DB) repay(ctx context.Context) {
	f := &db.fallback
	f.mu.Lock()
	n := min(len(f.owed), 500)
	adds := f.owed[:n:n]
	f.owed = f.owed[n:]
	f.mu.Unlock()
	db.release(ctx, adds)
}
