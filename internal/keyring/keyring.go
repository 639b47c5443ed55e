// Package keyring holds the keys that seal what toolpin hands to clients and servers.
//
// Each purpose has its own derived key. The newest key seals, and every key opens.
package keyring

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"toolpin/internal/codec"
	"toolpin/internal/safefile"
)

const secretSize = 32

// Keyring is immutable.
type Keyring struct {
	Version int `json:"version"`
	// Keys is ordered oldest first.
	Keys []Key `json:"keys"`
}

// Key is one secret.
type Key struct {
	ID      uint16    `json:"id"`
	Created time.Time `json:"created"`
	Secret  []byte    `json:"secret"`
}

// Generate returns a keyring with one new key.
func Generate() *Keyring { return &Keyring{Version: 1, Keys: []Key{newKey(1)}} }

func newKey(id uint16) Key {
	key := Key{ID: id, Created: time.Now().UTC().Truncate(time.Second), Secret: make([]byte, secretSize)}
	_, _ = rand.Read(key.Secret) // It never fails.
	return key
}

// Rotate returns a keyring with one more key, which seals from then on.
func (k *Keyring) Rotate() (*Keyring, error) {
	newest := k.Keys[len(k.Keys)-1].ID
	if newest == math.MaxUint16 {
		return nil, fmt.Errorf("the keyring's newest key has the highest possible id, %d", newest)
	}
	return &Keyring{Version: k.Version, Keys: append(slices.Clone(k.Keys), newKey(newest+1))}, nil
}

// Load reads a keyring file.
func Load(path string) (*Keyring, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the keyring: %w", err)
	}
	k := new(Keyring)
	if err = codec.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), k); err == nil {
		err = k.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a keyring from `toolpin keyring generate`: %w", path, err)
	}
	return k, nil
}

func (k *Keyring) check() error {
	if k.Version != 1 || len(k.Keys) == 0 {
		return errors.New("it needs version 1 and at least one key")
	}
	for i, key := range k.Keys {
		if len(key.Secret) != secretSize || i > 0 && key.ID <= k.Keys[i-1].ID {
			return fmt.Errorf("key %d needs a secret of %d bytes, and an id above the one before", key.ID, secretSize)
		}
	}
	return nil
}

// File returns the keyring as a file's content.
func (k *Keyring) File() []byte { return codec.Pretty(k) }

// Save writes the keyring so that a reader, or a crash, finds either the old file
// or the new one. It follows a symbolic link, and only the owner may read a new file.
func (k *Keyring) Save(path string) error {
	return safefile.Write(path, safefile.KeepMode, safefile.Bytes(k.File()))
}

// Fingerprint is equal for equal secrets and reveals nothing of them, so replicas can compare it by key id.
func (k Key) Fingerprint() string { return hex.EncodeToString(k.Derive("fingerprint")[:8]) }

// Derive returns the key's 32-byte subkey for one purpose.
func (k Key) Derive(purpose string) []byte {
	return must(hkdf.Key(sha256.New, k.Secret, nil, "toolpin/"+purpose, secretSize))
}

// must is for the ciphers' constructors, which refuse only a key of the wrong size.
func must[T any](value T, err error) T {
	if err != nil {
		panic("keyring: " + err.Error())
	}
	return value
}

// A Sealer encrypts and authenticates with AES-256-GCM, for one purpose.
type Sealer struct {
	newest  uint16
	ciphers map[uint16]cipher.AEAD
}

// Sealer returns the sealer for a purpose.
func (k *Keyring) Sealer(purpose string) *Sealer {
	s := &Sealer{ciphers: map[uint16]cipher.AEAD{}}
	for _, key := range k.Keys {
		block := must(aes.NewCipher(key.Derive(purpose)))
		s.newest, s.ciphers[key.ID] = key.ID, must(cipher.NewGCMWithRandomNonce(block))
	}
	return s
}

// Seal returns URL-safe text that opens only with the same binding.
func (s *Sealer) Seal(plain []byte, binding string) string {
	id := binary.BigEndian.AppendUint16(nil, s.newest)
	return base64.RawURLEncoding.EncodeToString(s.ciphers[s.newest].Seal(id, nil, plain, []byte(binding))) //nolint:gosec // The cipher draws its own nonce.
}

// Open reverses [Sealer.Seal]. It reports false for text that was altered or sealed with another binding.
func (s *Sealer) Open(sealed, binding string) ([]byte, bool) {
	raw, err := base64.RawURLEncoding.Strict().DecodeString(sealed)
	if err != nil || len(raw) < 2 {
		return nil, false
	}
	aead := s.ciphers[binary.BigEndian.Uint16(raw)]
	if aead == nil {
		return nil, false
	}
	plain, err := aead.Open(nil, nil, raw[2:], []byte(binding))
	return plain, err == nil
}
