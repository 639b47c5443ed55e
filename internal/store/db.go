package store

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"toolpin/config"
	"toolpin/internal/fair"
)

// DB is the [Store] that toolpin runs on, embedded or shared. It adds the init
// mark, a change feed, backups, and the behaviour during an outage.
// Keys under "store/" are its own.
type DB struct {
	backend  backend
	shared   bool
	maxStale time.Duration
	// keyring holds the fingerprints of this process's keys, oldest first.
	keyring atomic.Pointer[[]string]

	mark         atomic.Pointer[mark]
	witness      *Witness
	restore      atomic.Pointer[Restore]
	beforeImport atomic.Pointer[func(time.Time)]
	feed         feed
	fallback     fallback
	// down fails every operation at once, until a poll gets through.
	down fault
	// unsafe fails durable commits before they are applied, until a heartbeat is confirmed.
	unsafe fault
	// misset is what is wrong with the server's settings. It is named first, since it is how data gets lost.
	misset fault
	// importing fails durable commits until the watchers have dropped what they knew before an import.
	importing fault
	// recalling holds the store from an import until [DB.Recalled].
	recalling fault
	// stuck is why the last poll failed.
	stuck fault
	// refusing is why the server refused the last heartbeat, such as a lack of memory.
	refusing fault
	// alarm brings the next heartbeat forward, which measures the store, and flags one that went back in time.
	alarm         chan struct{}
	lastPoll      atomic.Pointer[time.Time]
	keyringBehind atomic.Bool

	stop  context.CancelFunc
	loops sync.WaitGroup
}

// A fault is an error that many goroutines set and read.
type fault struct{ err atomic.Pointer[error] }

func (f *fault) set(err error) { f.err.Store(&err) }

func (f *fault) get() error {
	if err := f.err.Load(); err != nil {
		return *err
	}
	return nil
}

// Connect reaches a store in whatever state it is, for [DB.Init], [DB.Export], [DB.Import],
// [DB.Recover] and [DB.Join] alone. A nil cfg selects the embedded store. keyring holds a
// fingerprint for each key of the keyring, oldest first.
func Connect(cfg *config.Store, embeddedPath string, maxCounters int, keyring []string) (db *DB, err error) {
	db = &DB{shared: cfg != nil, witness: new(Witness), stop: func() {}, alarm: make(chan struct{}, 1)}
	db.keyring.Store(&keyring)
	db.mark.Store(&mark{})
	db.lastPoll.Store(&time.Time{})
	db.feed.turn, db.feed.wake = make(chan struct{}, 1), make(chan struct{}, 1)
	if db.shared {
		db.maxStale, db.fallback.counters = cmp.Or(cfg.MaxStale.Std(), time.Hour), newCounters(maxCounters)
		db.backend, err = connectShared(cfg)
	} else {
		db.backend, err = OpenEmbedded(embeddedPath, maxCounters)
	}
	if err != nil {
		return nil, err
	}
	return db, nil
}

// Open is [Connect] and [DB.Join], for a process without a state folder.
func Open(ctx context.Context, cfg *config.Store, embeddedPath string, maxCounters int, keyring []string) (*DB, error) {
	db, err := Connect(cfg, embeddedPath, maxCounters, keyring)
	if err != nil {
		return nil, err
	}
	if err := db.Join(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// UseWitness must come before the store is used. The store closes the witness.
func (db *DB) UseWitness(w *Witness) { db.witness = w }

// Join is for a process that serves. It refuses a store that cannot be trusted, with [ErrBehind] if the
// witness knows better, and follows its changes until [DB.Close]. ctx bounds only the joining.
func (db *DB) Join(ctx context.Context) error {
	if err := db.join(ctx); err != nil {
		return err
	}
	ctx, db.stop = context.WithCancel(context.WithoutCancel(ctx))
	db.loops.Go(func() { db.follow(ctx) })
	if db.shared {
		db.loops.Go(func() { db.beat(ctx) })
	}
	return nil
}

// Close stops the watchers and releases the store.
func (db *DB) Close() error {
	db.stop()
	db.loops.Wait()
	return errors.Join(db.backend.Close(), db.witness.close())
}

// Get implements [Store]. It fails rather than read a store that was wiped or went back in time.
func (db *DB) Get(ctx context.Context, key string) (Entry, error) {
	if err := db.down.get(); err != nil {
		return Entry{}, err
	}
	entry, err := db.backend.Get(ctx, key)
	return entry, db.note(err)
}

// Scan implements [Store], and fails as [DB.Get] does.
func (db *DB) Scan(ctx context.Context, prefix string) ([]Entry, error) {
	if err := db.down.get(); err != nil {
		return nil, err
	}
	entries, err := db.backend.Scan(ctx, prefix)
	return entries, db.note(err)
}

// Commit implements [Store]. After [ErrDown] or [ErrUnconfirmed], tx may or may not have been applied.
func (db *DB) Commit(ctx context.Context, tx Tx) error {
	switch {
	case tx.durable():
		return db.commitDurably(ctx, tx)
	case db.shared:
		return db.count(ctx, tx)
	}
	return db.backend.Commit(ctx, tx)
}

func (db *DB) commitDurably(ctx context.Context, tx Tx) error {
	if err := db.refusal(); err != nil {
		return err
	}
	if err := db.Room().Take(ctx, tx.Size()); err != nil {
		return err
	}
	err := db.note(db.publish(ctx, tx))
	if err == nil && db.Room().NeedsMeasuring() {
		signal(db.alarm)
	}
	return err
}

// Room implements [Store]. [DB.Commit] charges it to the context's [fair.Payer].
func (db *DB) Room() *fair.Room { return db.backend.Room() }

// refusal returns why a durable commit should not even be tried.
func (db *DB) refusal() error { return cmp.Or(db.down.get(), db.unsafe.get(), db.importing.get()) }

// note lets later operations fail fast.
func (db *DB) note(err error) error {
	switch {
	case errors.Is(err, ErrDown):
		db.down.set(err)
	case errors.Is(err, ErrUnconfirmed):
		db.unsafe.set(err)
		signal(db.alarm)
	}
	return err
}
