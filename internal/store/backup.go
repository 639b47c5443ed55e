package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"
)

// Export writes every entry and durable counter as they are at one instant.
// It also works on a store that went back in time.
func (db *DB) Export(ctx context.Context, w io.Writer) error {
	out, marked := newBackupWriter(w), false
	var head revision
	restored := Restore{Confirmed: true}
	err := db.backend.dump(ctx, func(it item) error {
		switch {
		case !it.own() || it.key == keyringKey:
			return errors.Join(ctx.Err(), out.item(it))
		case it.key == markKey:
			marked = true
			return checkFormat(it)
		case it.key == revisionKey:
			return it.decode(&head)
		case it.key == restoreKey:
			return it.decode(&restored)
		}
		return nil
	})
	if err == nil && !marked {
		// A scheduled backup must not replace a good file by an empty one.
		err = ErrNotInitialised
	}
	if !restored.Confirmed {
		// What it lacks may go back further than its last change.
		head.At = restored.Since
	}
	if err == nil && !head.At.IsZero() {
		err = out.item(item{key: sinceKey, value: jsonWrite(sinceKey, head.At).Value})
	}
	if err == nil {
		return out.finish()
	}
	// Wrong settings do not stop an export, but they are the likely cause of one that fails.
	if unsafe := db.backend.check(ctx); errors.Is(unsafe, ErrUnsafe) {
		return errors.Join(unsafe, err)
	}
	return err
}

func (it item) own() bool { return !it.isCounter && strings.HasPrefix(it.key, ownPrefix) }

func (it item) decode(into any) error { return decodeEntry(Entry{Key: it.key, Value: it.value}, into) }

func checkFormat(stored item) error {
	var m mark
	if err := stored.decode(&m); err != nil || m.Format == format {
		return err
	}
	return newerFormat("the store", m.Format)
}

// CopyBackup passes a backup on, and fails unless it is whole.
func CopyBackup(w io.Writer, r io.Reader) error {
	for _, err := range readBackup(io.TeeReader(r, w)) {
		if err != nil {
			return err
		}
	}
	return nil
}

// ImportOptions permits what [DB.Import] otherwise refuses.
type ImportOptions struct {
	// Replace overwrites a store that holds data.
	Replace bool
	// NewKeyring accepts a backup made with another keyring. What that one sealed cannot be opened.
	NewKeyring bool
	// Confirm vouches that the backup lacks nothing, in place of [DB.Confirm].
	Confirm bool
}

// Import replaces the store's content by a backup, all at once, and starts a new
// epoch, in which the store is [DB.Held]. A file that is cut short or damaged changes nothing. The store need not be initialised.
func (db *DB) Import(ctx context.Context, r io.Reader, options ImportOptions) error {
	if err := db.backend.check(ctx); err != nil {
		return err
	}
	if err := db.backend.restore(ctx, db.importItems(r, db.nextBeginning(ctx), options), options.Replace); err != nil {
		return err
	}
	if db.Epoch() == "" {
		return nil // It came from Connect, and follows nothing.
	}
	if err := db.poll(ctx); err != nil {
		return fmt.Errorf("the backup is imported, but this replica has not loaded it yet: %w", err)
	}
	return nil
}

// nextBeginning is now, or after the epochs that are known if a clock says otherwise, since witnesses order epochs by it.
func (db *DB) nextBeginning(ctx context.Context) time.Time {
	times := []time.Time{time.Now(), db.witness.found.Created.Add(time.Millisecond)}
	if m, _, err := db.readMark(ctx); err == nil {
		times = append(times, m.Created.Add(time.Millisecond))
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// importItems yields what has not expired, and once the whole file has proved sound, a new epoch.
func (db *DB) importItems(r io.Reader, began time.Time, options ImportOptions) iter.Seq2[item, error] {
	return func(yield func(item, error) bool) {
		keyring := Entry{Key: keyringKey, Value: []byte("[]")}
		restore := Restore{Confirmed: options.Confirm}
		for it, err := range readBackup(r) {
			if err == nil && it.own() && it.key == sinceKey {
				err = it.decode(&restore.Since)
			}
			switch {
			case err != nil:
				yield(it, err)
				return
			case it.own() && it.key == keyringKey:
				keyring.Value = it.value
			case it.own() || it.expires != 0 && it.expires <= time.Now().UnixMilli():
			case !yield(it, nil):
				return
			}
		}
		history, err := db.importedKeyring(keyring, options)
		if err != nil {
			yield(item{}, err)
			return
		}
		for _, w := range newEpoch(history, began, &restore) {
			if !yield(item{key: w.Key, value: w.Value}, nil) {
				return
			}
		}
	}
}

func (db *DB) importedKeyring(stored Entry, options ImportOptions) (history []string, err error) {
	if options.NewKeyring {
		return *db.keyring.Load(), nil
	}
	if err := decodeEntry(stored, &history); err != nil {
		return nil, err
	}
	if history, err = extend(history, *db.keyring.Load()); err != nil {
		return nil, fmt.Errorf("%w; use the backup's keyring, or pass --new-keyring to give up what it sealed", ErrForeignKeyring)
	}
	return history, nil
}
