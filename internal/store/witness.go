package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"toolpin/internal/codec"
	"toolpin/internal/safefile"
)

// ErrBehind says that the store lacks what a state folder has seen in it.
var ErrBehind = errors.New("the store is behind what the state folder proves")

// witnessSize is one disk sector, so that writing the file in place is atomic and needs no free block.
const witnessSize = 512

// A Witness is a state folder's note of how far its store has got. It is written after each commit
// is durable and before that is acknowledged, so no crash leaves it ahead of the store.
type Witness struct {
	// path is empty for a process without a state folder.
	path string
	// found is the file as it was opened. It is zero where there was none to read.
	found testimony
	// lastUse stands in for the file in a folder that has none.
	lastUse time.Time

	mu sync.Mutex
	// file is nil until the first [DB.Recalled].
	file     *os.File
	written  testimony
	unsynced bool
	failure  error
}

type testimony struct {
	Epoch   string    `json:"epoch"`
	Created time.Time `json:"created"`
	// At is when the store was found to have got that far, and to have lost nothing.
	At time.Time `json:"at,omitzero"`
	progress
}

// ReadWitness reads the file, if there is one. lastUse is when the folder is otherwise known to have had a store, or zero.
func ReadWitness(path string, lastUse time.Time) (*Witness, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	w := &Witness{path: path, lastUse: lastUse}
	if codec.Unmarshal(text, &w.found) != nil {
		w.found = testimony{}
	}
	return w, nil
}

// Knows reports whether the folder had called [DB.Recalled] for this epoch before it was opened.
func (w *Witness) Knows(epoch string) bool { return w.found.Epoch == epoch }

// LastSound returns when the folder last knew its store to have lost nothing, or zero.
func (w *Witness) LastSound() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.file != nil:
		return w.written.At
	case w.found.Epoch != "":
		return w.found.At
	}
	return w.lastUse
}

// Sync puts the file on disk, and returns what has kept it from being written.
func (w *Witness) Sync() error {
	w.mu.Lock()
	file, due, failure := w.file, w.unsynced, w.failure
	w.unsynced, w.failure = false, nil
	w.mu.Unlock()
	if !due {
		return nil
	}
	return errors.Join(failure, file.Sync())
}

func (w *Witness) close() error {
	if w.file == nil {
		return nil
	}
	return errors.Join(w.Sync(), w.file.Close())
}

func behind(cause string) error { return fmt.Errorf("%w: %s", ErrBehind, cause) }

// sawStore reports whether the folder has ever been used with a store.
func (w *Witness) sawStore() bool { return w.found.Epoch != "" || !w.lastUse.IsZero() }

// expects returns how far a store with this mark must have got. Only an import may follow the epoch that the folder knows.
func (w *Witness) expects(m *mark) (progress, error) {
	switch hasFile := w.found.Epoch != ""; {
	case w.Knows(m.Epoch):
		return w.found.progress, nil
	case !m.Imported && (hasFile || w.sawStore() && m.Created.After(w.lastUse)):
		return progress{}, behind("it is not the one that this folder was used with")
	case m.Created.Before(w.found.Created):
		return progress{}, behind("it is from before the last import")
	}
	return progress{}, nil
}

// Vouch fails with [ErrBehind] where [DB.Join] would refuse an embedded store, so that no backup hides a loss.
// A shared store passes, since the folder at hand need not be a replica's.
func (db *DB) Vouch(ctx context.Context) error {
	if db.shared {
		return nil
	}
	return db.adoptFirst(ctx)
}

// testify notes what the store has acknowledged. A witness that cannot be written only lags, so it fails no commit.
func (db *DB) testify() {
	w := db.witness
	w.mu.Lock()
	defer w.mu.Unlock()
	// The mark changes before the binding, so progress that is read first is never from a later epoch.
	now := db.backend.progress()
	if w.file != nil && now != w.written.progress && db.Epoch() == w.written.Epoch {
		w.write(testimony{w.written.Epoch, w.written.Created, time.Now().UTC(), now})
	}
}

func (w *Witness) write(t testimony) {
	sector := bytes.Repeat([]byte{' '}, witnessSize)
	copy(sector, jsonWrite("", t).Value)
	sector[witnessSize-1] = '\n'
	_, w.failure = w.file.WriteAt(sector, 0)
	w.written, w.unsynced = t, true
}

// Recalled says that the store holds all that this replica and its state folder knew when epoch began.
// The witness follows that epoch from here on. It does nothing if another has begun.
func (db *DB) Recalled(epoch string) error {
	db.feed.polling.Lock()
	defer db.feed.polling.Unlock()
	m, w := db.mark.Load(), db.witness
	if m.Epoch != epoch {
		return nil
	}
	if err := w.begin(testimony{m.Epoch, m.Created, time.Now().UTC(), db.backend.progress()}); err != nil {
		return err
	}
	db.recalling.set(nil)
	db.testify()
	return w.Sync()
}

func (w *Witness) begin(t testimony) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.path == "" {
		return nil
	}
	if w.file == nil {
		if w.file, err = safefile.Reserve(w.path, witnessSize); err != nil {
			return err
		}
	}
	w.write(t)
	return nil
}
