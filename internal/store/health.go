package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

// Health is how a replica stands with its store.
type Health struct {
	// Err says why durable commits fail or changes do not arrive, and what to do.
	Err error
	// LastPoll is when the watchers were last known to be up to date.
	LastPoll time.Time
	// Stale says that LastPoll is longer ago than store.maxStale.
	Stale bool
	// KeyringBehind says that another replica has a newer key, whose seals this one cannot open.
	KeyringBehind bool
}

// Health takes no lock and does no I/O.
func (db *DB) Health() Health {
	h := Health{Err: cmp.Or(db.down.get(), db.misset.get(), db.stuck.get(), db.unsafe.get(), db.refusing.get()), LastPoll: time.Now(), KeyringBehind: db.keyringBehind.Load()}
	if db.shared {
		last := *db.lastPoll.Load()
		h.LastPoll, h.Stale = last, h.LastPoll.Sub(last) > db.maxStale
	}
	return h
}

// beat proves, once a second, that the store is still set up safely and confirms commits.
// It also keeps this replica's witness fresh, so that the loss of others' commits shows too.
func (db *DB) beat(ctx context.Context) {
	for ctx.Err() == nil {
		db.fallback.counters.sweepSome(time.Now().UnixNano())
		pause := time.Second
		if db.Health().Err != nil {
			pause = 100 * time.Millisecond
		}
		select {
		case <-time.After(pause):
			db.heartbeat(ctx)
		case <-db.alarm:
			db.heartbeat(ctx)
		case <-ctx.Done():
		}
	}
}

func (db *DB) heartbeat(ctx context.Context) {
	err := db.backend.check(ctx)
	if err == nil || errors.Is(err, ErrUnsafe) {
		db.misset.set(err)
	}
	if err == nil {
		err = db.backend.confirm(ctx)
		db.testify()
	}
	// The other failures show in each commit by themselves, and end without a heartbeat.
	if err == nil || errors.Is(err, ErrUnsafe) || errors.Is(err, ErrUnconfirmed) {
		db.unsafe.set(err)
	}
	if _, refused := errors.AsType[serverRefusal](err); refused || err == nil {
		db.refusing.set(err)
	}
}

// IsOutage reports whether err is about the store as a whole, and so shows in [DB.Health] too.
func IsOutage(err error) bool {
	return slices.ContainsFunc([]error{ErrDown, ErrUnconfirmed, ErrUnsafe, ErrNotInitialised, ErrReinitialised, ErrWentBack},
		func(outage error) bool { return errors.Is(err, outage) })
}
