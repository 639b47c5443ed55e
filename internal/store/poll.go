package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// follow polls a shared store. Only this process changes an embedded one, so there it waits to be woken.
func (db *DB) follow(ctx context.Context) {
	for {
		var tick <-chan time.Time
		if db.shared || db.stuck.get() != nil {
			tick = time.After(pollInterval)
		}
		select {
		case <-tick:
		case <-db.feed.wake:
		case <-ctx.Done():
			return
		}
		if db.poll(ctx) == nil && db.shared {
			db.repay(ctx)
		}
	}
}

var errImporting = errors.New("the store was just imported, and this replica is reloading it")

func (db *DB) poll(ctx context.Context) (err error) {
	db.feed.polling.Lock()
	defer db.feed.polling.Unlock()
	began := time.Now()
	head, _, err := db.revision(ctx)
	if errors.Is(err, ErrReinitialised) || err == nil && head.Epoch != db.Epoch() {
		if err = db.adoptImport(ctx); err == nil {
			head, _, err = db.revision(ctx)
		}
	}
	if errors.Is(err, ErrDown) {
		db.down.set(err)
	} else {
		db.down.set(nil)
	}
	if err == nil {
		err = db.deliver(ctx, head.Change)
	}
	if err == nil {
		db.lastPoll.Store(&began)
		db.importing.set(nil)
	} else if errors.Is(err, ErrWentBack) {
		signal(db.alarm)
	}
	db.stuck.set(err)
	return err
}

// deliver brings each watcher up to a change. One that fails does not hold back the others.
func (db *DB) deliver(ctx context.Context, head string) (failed error) {
	since := map[string][]string{}
	for _, w := range db.feed.all() {
		if w.seen == head {
			continue
		}
		changed, known := since[w.seen]
		if !known {
			var err error
			if changed, err = db.changedSince(ctx, w.seen, head); err != nil {
				return err
			}
			since[w.seen] = changed
		}
		keys := slices.DeleteFunc(slices.Clone(changed), func(key string) bool { return !strings.HasPrefix(key, w.prefix) })
		if changed == nil || len(keys) > 0 {
			if err := w.reload(ctx, keys); err != nil {
				failed = errors.Join(failed, fmt.Errorf("reload %s: %w", w.prefix, err))
				continue
			}
		}
		w.seen = head
	}
	return failed
}

// changedSince returns the keys of the changes after seen, or nil if they do not lead back to it.
func (db *DB) changedSince(ctx context.Context, seen, head string) ([]string, error) {
	var keys []string
	for range maxChanges {
		entry, err := db.Get(ctx, changePrefix+head)
		if err != nil || entry.Version == 0 {
			return nil, err
		}
		var c change
		if err := decodeEntry(entry, &c); err != nil {
			return nil, err
		}
		for _, key := range c.Keys {
			keys = append(keys, string(key))
		}
		if head = c.Previous; head == seen {
			slices.Sort(keys)
			return slices.Compact(keys), nil
		}
	}
	return nil, nil
}
