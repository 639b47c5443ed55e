package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"toolpin/internal/codec"
)

// A mark says that somebody meant this store to be used. It never changes within an epoch.
type mark struct {
	Format   string    `json:"format"`
	Epoch    string    `json:"epoch"`
	Imported bool      `json:"imported"`
	Created  time.Time `json:"created"`
}

// Epoch changes with every import. A grant is valid only in the epoch that issued it.
func (db *DB) Epoch() string { return db.mark.Load().Epoch }

// Imported reports whether the data came from a backup, which may lack pins, so that no baseline may open.
func (db *DB) Imported() bool { return db.mark.Load().Imported }

// Importing reports whether the watchers have yet to load the present epoch.
func (db *DB) Importing() bool { return db.importing.get() != nil }

func jsonWrite(key string, value any) Write { return Write{Key: key, Value: codec.MustMarshal(value)} }

func decodeEntry(entry Entry, into any) error {
	if err := codec.Unmarshal(entry.Value, into); err != nil {
		return fmt.Errorf("the stored entry %s is missing or damaged; restore it with `toolpin store import --replace`: %w", entry.Key, err)
	}
	return nil
}

// Began returns when the epoch did.
func (db *DB) Began() time.Time { return db.mark.Load().Created }

// newEpoch returns the entries that start an epoch, the mark last. restore is nil unless an import starts it.
func newEpoch(keyring []string, began time.Time, restore *Restore) []Write {
	m := mark{Format: format, Epoch: rand.Text(), Imported: restore != nil, Created: began.UTC()}
	writes, head := []Write{jsonWrite(keyringKey, keyring)}, revision{Epoch: m.Epoch, Change: m.Epoch}
	if restore != nil {
		writes, head.At = append(writes, jsonWrite(restoreKey, restore)), restore.Since
	}
	return append(writes, jsonWrite(revisionKey, head), jsonWrite(markKey, m))
}

// Init marks an empty store as ready for use. It fails with [ErrInitialised] if that was done before.
func (db *DB) Init(ctx context.Context) error {
	if err := db.backend.check(ctx); err != nil {
		return err
	}
	switch found, err := db.backend.mark(ctx); {
	case err != nil:
		return err
	case found.Version != 0:
		return ErrInitialised
	}
	if db.shared {
		switch entries, err := db.backend.Scan(ctx, ""); {
		case err != nil:
			return err
		case slices.ContainsFunc(entries, func(e Entry) bool { return e.Key == markKey }):
			return ErrInitialised
		case len(entries) > 0:
			return errors.New("the store has lost its init mark but holds other data; restore it with `toolpin store import --replace`")
		}
	}
	writes := newEpoch(*db.keyring.Load(), time.Now(), nil)
	writes[len(writes)-1].Conditional = true
	err := db.backend.Commit(ctx, Tx{Writes: writes})
	if errors.Is(err, ErrConflict) {
		return ErrInitialised
	}
	return err
}

// join binds a starting replica to the store as it is.
func (db *DB) join(ctx context.Context) error {
	if err := db.backend.check(ctx); err != nil {
		return err
	}
	if !db.shared && !db.witness.sawStore() {
		if err := db.Init(ctx); err != nil && !errors.Is(err, ErrInitialised) {
			return err
		}
	}
	if err := db.adoptFirst(ctx); err != nil {
		return err
	}
	head, _, err := db.revision(ctx)
	if err != nil {
		return err
	}
	db.feed.start = head.Change
	if err := db.loadRestore(ctx, nil); err != nil {
		return err
	}
	db.Watch(restoreKey, db.loadRestore)
	db.Watch(keyringKey, func(ctx context.Context, _ []string) error { return db.compareKeyring(ctx) })
	if err := db.UseKeyring(ctx, *db.keyring.Load()); err != nil {
		return err
	}
	if db.shared {
		db.heartbeat(ctx)
	}
	return db.poll(ctx)
}

func (db *DB) readMark(ctx context.Context) (m *mark, version uint64, err error) {
	entry, err := db.backend.mark(ctx)
	if err != nil {
		return nil, 0, err
	}
	if entry.Version == 0 {
		return nil, 0, ErrNotInitialised
	}
	m = new(mark)
	if err := decodeEntry(entry, m); err != nil {
		return nil, 0, err
	}
	if m.Format != format {
		return nil, 0, newerFormat("the store", m.Format)
	}
	return m, entry.Version, nil
}

// adoptFirst binds a starting replica to the store's mark, unless its witness knows better.
func (db *DB) adoptFirst(ctx context.Context) error {
	m, version, err := db.readMark(ctx)
	if errors.Is(err, ErrNotInitialised) && !db.shared && db.witness.sawStore() {
		return behind("its file is missing or empty")
	}
	if err != nil {
		return err
	}
	if e, embedded := db.backend.(*Embedded); embedded && e.torn.Load() && !db.witness.Knows(m.Epoch) {
		return behind("one of its meta pages is damaged, so it may lack its last commit")
	}
	since, err := db.witness.expects(m)
	if err != nil {
		return err
	}
	db.mark.Store(m)
	err = db.backend.bind(ctx, version, since)
	if errors.Is(err, ErrWentBack) && since.Version != 0 {
		return behind("it went back in time, and lost commits that it had acknowledged")
	}
	return err
}

// adoptImport binds a running replica to the store's new mark, which only an import may have set.
func (db *DB) adoptImport(ctx context.Context) error {
	m, version, err := db.readMark(ctx)
	if err != nil {
		return err
	}
	if !m.Imported {
		return ErrReinitialised
	}
	db.importing.set(errImporting)
	db.recalling.set(errImporting)
	if remember := db.beforeImport.Load(); remember != nil {
		(*remember)(db.Began())
	}
	db.mark.Store(m)
	return db.backend.bind(ctx, version, progress{})
}

func newerFormat(what, found string) error {
	return fmt.Errorf("%s has format %q and this toolpin reads format %s; use the newer toolpin that wrote it", what, found, format)
}
