package store

import (
	"bytes"
	"context"
	"errors"
	"time"
)

// ErrUnconfirmedRestore says that the store came from a backup, and that nobody has vouched for it yet.
var ErrUnconfirmedRestore = errors.New("the store was restored and may lack later revocations and blocks, so nothing is trusted until an operator runs `toolpin store confirm`")

// A Restore is what a store knows of the import that began its epoch.
type Restore struct {
	// Since is when the backup's pins, keys, operators and blocks last changed. It is zero if the backup does not say.
	Since     time.Time `json:"since,omitzero"`
	Confirmed bool      `json:"confirmed"`
}

// Restore returns nil unless the epoch began with an import that needs or needed confirming.
func (db *DB) Restore() *Restore { return db.restore.Load() }

// Held returns why nothing in the store may be trusted yet, or nil. It takes no lock and does no I/O.
func (db *DB) Held() error {
	if err := db.recalling.get(); err != nil {
		return err
	}
	if r := db.Restore(); r != nil && !r.Confirmed {
		return ErrUnconfirmedRestore
	}
	return nil
}

// BeforeImport has remember called when this replica is about to load an import, with the time at which the epoch that ends began.
// Until it returns, the replica can read nothing of the new epoch from a shared store.
func (db *DB) BeforeImport(remember func(began time.Time)) { db.beforeImport.Store(&remember) }

func (db *DB) loadRestore(ctx context.Context, _ []string) error {
	entry, err := db.backend.Get(ctx, restoreKey)
	if err != nil {
		return err
	}
	var r *Restore
	if entry.Version != 0 {
		if err := decodeEntry(entry, &r); err != nil {
			return err
		}
	}
	db.restore.Store(r)
	return nil
}

// Confirm trusts a restored store again, on every replica, if journal agrees. It does nothing unless the store awaits that.
// It waits for [DB.Recalled], so that the operator vouches only for what this replica cannot know.
func (db *DB) Confirm(ctx context.Context, journal func(Restore) error) error {
	if err := db.poll(ctx); err != nil {
		return err
	}
	for db.recalling.get() != nil {
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	entry, err := db.Get(ctx, restoreKey)
	if err != nil || entry.Version == 0 {
		return err
	}
	var r Restore
	if err := decodeEntry(entry, &r); err != nil || r.Confirmed {
		return err
	}
	if err := journal(r); err != nil {
		return err
	}
	write := jsonWrite(restoreKey, Restore{r.Since, true})
	write.Conditional, write.Version = true, entry.Version
	if err := db.Commit(ctx, Tx{Writes: []Write{write}}); err != nil {
		return err
	}
	return db.poll(ctx)
}

// Recover imports what the store holds, which may be nothing, as if it were a backup.
func (db *DB) Recover(ctx context.Context) error {
	var backup bytes.Buffer
	err := db.Export(ctx, &backup)
	if errors.Is(err, ErrNotInitialised) {
		backup.Reset()
		err = newBackupWriter(&backup).finish()
	}
	if err != nil {
		return err
	}
	return db.Import(ctx, &backup, ImportOptions{Replace: true, NewKeyring: !db.shared})
}
