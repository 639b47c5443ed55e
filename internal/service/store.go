package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"toolpin/config"
	"toolpin/internal/audit"
	"toolpin/internal/keyring"
	"toolpin/internal/store"
)

const anchorPrefix = "anchor/"

func fingerprints(keys *keyring.Keyring) (all []string) {
	for _, key := range keys.Keys {
		all = append(all, key.Fingerprint())
	}
	return all
}

// OnDamage says what [WithStore] does with an embedded store whose file is damaged.
type OnDamage int

// The choices. SetAside renames the file, and goes on with an empty store.
const (
	Refuse OnDamage = iota
	SetAside
)

// WithStore runs use on a config's store, in whatever state that is. An embedded one must not be in use.
func WithStore(cfg *config.Config, state State, onDamage OnDamage, use func(*store.DB) error) error {
	keys, err := loadKeyring(cfg, state)
	if err != nil {
		return err
	}
	if cfg.Store == nil {
		if err := state.prepare(cfg); err != nil {
			return err
		}
	}
	witness, err := state.readWitness()
	if err != nil {
		return err
	}
	db, err := store.Connect(cfg.Store, state.Store(), cfg.Limits.Counters, fingerprints(keys))
	if errors.Is(err, store.ErrDamaged) && onDamage == SetAside {
		if err = os.Rename(state.Store(), fmt.Sprintf("%s.damaged-%d", state.Store(), time.Now().UnixMilli())); err == nil {
			db, err = store.Connect(cfg.Store, state.Store(), cfg.Limits.Counters, fingerprints(keys))
		}
	}
	if err != nil {
		return withWaysOut(err, state)
	}
	db.UseWitness(witness)
	return withWaysOut(errors.Join(use(db), db.Close()), state)
}

// openStore refuses a store that is behind what the state folder proves.
func (s *Service) openStore(ctx context.Context, first *settings) (db *store.DB, err error) {
	state, t := s.options.State, &s.trust
	if db, err = store.Connect(first.Store, state.Store(), first.Limits.Counters, fingerprints(first.keys)); err != nil {
		return nil, err
	}
	s.onStop(func(context.Context) error { return db.Close() })
	if t.witness, err = state.readWitness(); err != nil {
		return nil, err
	}
	db.UseWitness(t.witness)
	return db, db.Join(ctx)
}

// auditOptions anchors the chain's head in a shared store, where whoever can change this host's files cannot reach it.
func (s *Service) auditOptions(first *settings, db *store.DB) audit.Options {
	o := audit.Options{Keyring: first.keys, Retention: first.Audit.Retention.Std(), FileSize: int64(first.Audit.FileSize), Log: s.log}
	if first.Audit.Stdout {
		o.Mirror = s.options.Stdout
	}
	if first.Store == nil {
		return o
	}
	o.Anchor = func(ctx context.Context, chain string, head []byte) error {
		return db.Commit(ctx, store.Tx{Writes: []store.Write{{Key: anchorPrefix + chain, Value: head, TTL: o.Retention}}})
	}
	o.Anchored = func(ctx context.Context, chain string) ([]byte, error) {
		entry, err := db.Get(ctx, anchorPrefix+chain)
		return entry.Value, err
	}
	return o
}

// Anchors returns the heads that replicas have put in a config's shared store, if it has one.
func Anchors(ctx context.Context, cfg *config.Config, keys *keyring.Keyring) (heads [][]byte, err error) {
	if cfg == nil || cfg.Store == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	db, err := store.Open(ctx, cfg.Store, "", cfg.Limits.Counters, fingerprints(keys))
	if err != nil {
		return nil, err
	}
	entries, err := db.Scan(ctx, anchorPrefix)
	for _, entry := range entries {
		heads = append(heads, entry.Value)
	}
	return heads, errors.Join(err, db.Close())
}
