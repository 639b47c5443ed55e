package service

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"toolpin/config"
	"toolpin/internal/audit"
	"toolpin/internal/keyring"
	"toolpin/internal/store"
)

// State is the folder in which toolpin keeps its files.
type State string

// Audit returns the audit log's folder.
func (s State) Audit() string { return filepath.Join(string(s), "audit") }

// Store returns the embedded store's file.
func (s State) Store() string { return filepath.Join(string(s), "toolpin.db") }

// Webhooks returns the file that holds undelivered webhooks while the store cannot.
func (s State) Webhooks() string { return filepath.Join(string(s), "webhooks") }

// Witness returns the file that says how far the store has got.
func (s State) Witness() string { return filepath.Join(string(s), "witness") }

// Drift returns the file for drift that the store lacks.
func (s State) Drift() string { return filepath.Join(string(s), "drift") }

// readWitness gives the witness the time of the audit log's last record.
func (s State) readWitness() (w *store.Witness, err error) {
	var lastUse time.Time
	err = audit.Tail(s.Audit(), audit.Filter{Limit: 1}, func(r *audit.Record) error {
		lastUse = r.Time
		return nil
	})
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		w, err = store.ReadWitness(s.Witness(), lastUse)
	}
	return w, err
}

// Keyring returns the keyring's file: the config's, else the one in the folder. cfg may be nil.
func (s State) Keyring(cfg *config.Config) string {
	if cfg != nil && cfg.Keyring.File != "" {
		return string(cfg.Keyring.File)
	}
	return filepath.Join(string(s), "keyring")
}

// prepare makes the folder, and on a first start its keyring. A keyring that
// vanishes later is not replaced, since the audit log and tokens need it.
func (s State) prepare(cfg *config.Config) error {
	if err := os.MkdirAll(string(s), 0o700); err != nil || cfg.Keyring.File != "" {
		return err
	}
	for _, path := range []string{s.Keyring(cfg), s.Store()} {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return keyring.Generate().Save(s.Keyring(cfg))
}
