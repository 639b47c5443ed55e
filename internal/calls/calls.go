// Package calls is the state machine of a call under a contract: confirmation,
// approval, idempotency, its checkpoint and its evidence.
//
// [Ledger.Plan] only reads. It returns the store writes that let the call run,
// each conditional on what was read, so that of calls that race exactly one commits.
// [Ledger.Finish] records how the call ended.
package calls

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"sync"
	"time"

	"toolpin/config"
	"toolpin/internal/codec"
	"toolpin/internal/keyring"
	"toolpin/internal/store"
)

// Ledger keeps the calls in a store. It is safe for concurrent use.
type Ledger struct {
	store store.Store
	// replica names this process. Where the store is shared, a lease says that it lives.
	replica string
	shared  bool
	// active holds the ids of the calls that this process waits on.
	active sync.Map
	// doubted holds the ids of the calls that may be running with nobody to wait on them.
	doubted sync.Map
	sweeper
}

// NewLedger returns the ledger in a store, which other replicas may share.
func NewLedger(s store.Store, shared bool) *Ledger {
	return &Ledger{store: s, replica: rand.Text(), shared: shared}
}

// Cipher seals and hashes what the ledger stores.
type Cipher struct {
	sealer *keyring.Sealer
	mac    []byte
}

// NewCipher derives the cipher. Hashes use the oldest, so that a rotation forgets no call.
func NewCipher(ring *keyring.Keyring) *Cipher {
	return &Cipher{sealer: ring.Sealer("calls"), mac: ring.Keys[0].Derive("calls hash")}
}

// hash is keyed, since arguments can be few enough to guess.
func (c *Cipher) hash(parts ...string) string {
	mac := hmac.New(sha256.New, c.mac)
	mac.Write([]byte(store.Hash(parts...)))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:24])
}

// sealed returns a write of text that opens only under its own key.
func (c *Cipher) sealed(key string, text []byte, ttl time.Duration) store.Write {
	return store.Write{Key: key, Value: []byte(c.sealer.Seal(text, key)), TTL: ttl}
}

func (c *Cipher) open(entry store.Entry) ([]byte, error) {
	text, ok := c.sealer.Open(string(entry.Value), entry.Key)
	if !ok {
		return nil, fmt.Errorf("%s does not open with this keyring", entry.Key)
	}
	return text, nil
}

// Identity is who calls.
type Identity struct {
	User   string `json:"user,omitempty"`
	Agent  string `json:"agent,omitempty"`
	Tenant string `json:"tenant,omitempty"`
}

// Subject is a call without its arguments.
type Subject struct {
	Server         string       `json:"server"`
	Tool           string       `json:"tool"`
	Digest         string       `json:"digest"`
	Caller         Identity     `json:"caller"`
	Contract       string       `json:"contract,omitempty"`
	ContractDigest string       `json:"contractDigest"`
	Class          config.Class `json:"permissionClass,omitempty"`
	SideEffects    []string     `json:"sideEffects,omitempty"`
	Rollback       string       `json:"rollback,omitempty"`
}

// A versioned value is a stored one with the version that it was read at, which is 0 if there is none.
type versioned[T any] struct {
	value   T
	key     string
	version uint64
}

func read[T any](ctx context.Context, s store.Store, key string) (versioned[T], error) {
	entry, err := s.Get(ctx, key)
	if err != nil {
		return versioned[T]{}, err
	}
	entry.Key = key
	return decode[T](entry)
}

func decode[T any](entry store.Entry) (h versioned[T], err error) {
	h.key, h.version = entry.Key, entry.Version
	if h.version != 0 {
		if err = codec.Unmarshal(entry.Value, &h.value); err != nil {
			err = fmt.Errorf("the stored record %s is damaged: %w", entry.Key, err)
		}
	}
	return h, err
}

func scan[T any](ctx context.Context, s store.Store, prefix string) ([]versioned[T], error) {
	entries, err := s.Scan(ctx, prefix)
	all := make([]versioned[T], len(entries))
	for i := 0; i < len(all) && err == nil; i++ {
		all[i], err = decode[T](entries[i])
	}
	return all, err
}

// put writes the value, provided that nobody else has since it was read.
func (h *versioned[T]) put(ttl time.Duration) store.Write {
	return store.Write{Key: h.key, Value: codec.MustMarshal(h.value), TTL: ttl, Conditional: true, Version: h.version}
}

func (h *versioned[T]) remove() store.Write {
	return store.Write{Key: h.key, Conditional: true, Version: h.version}
}

// update commits what change returns, and asks it again for as long as others get there first.
func (l *Ledger) update(ctx context.Context, change func() (store.Tx, error)) error {
	for {
		tx, err := change()
		if err == nil && len(tx.Writes) > 0 {
			err = l.store.Commit(ctx, tx)
		}
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}
