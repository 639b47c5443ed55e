package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"toolpin/internal/store"
	. "toolpin/internal/store/storetest"
)

// A folder is a store's file and its witness.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) read(t *testing.T, name string) []byte {
	text, err := os.ReadFile(f.path(name))
	Must(t, err)
	return text
}

func (f folder) write(t *testing.T, name string, text []byte) {
	Must(t, os.WriteFile(f.path(name), text, 0o600))
}

// serve runs use as a serving process would.
func (f folder) serve(t *testing.T, use func(*store.DB)) error {
	db, err := store.Connect(nil, f.path("db"), 10, Keyring)
	if err != nil {
		return err
	}
	defer db.Close()
	witness, err := store.ReadWitness(f.path("witness"), time.Time{})
	Must(t, err)
	db.UseWitness(witness)
	if err := db.Join(t.Context()); err != nil {
		return err
	}
	Must(t, db.Recalled(db.Epoch()))
	use(db)
	return nil
}

func TestDamagedFileIsRefusedOrWhole(t *testing.T) {
	f, random := folder(t.TempDir()), rand.New(rand.NewPCG(12, 5))
	var want string
	Must(t, f.serve(t, func(db *store.DB) {
		for range 4 {
			var tx store.Tx
			for range 100 {
				key := fmt.Sprint("key/", random.IntN(300))
				tx.Writes = append(tx.Writes, store.Write{Key: key, Value: bytes.Repeat([]byte("v"), 1+random.IntN(60)), TTL: time.Duration(random.IntN(2)) * time.Hour})
			}
			tx.Writes = append(tx.Writes, store.Write{Key: "large", Value: make([]byte, 9000)}, store.Write{Key: tx.Writes[0].Key})
			tx.Adds = []store.Add{{Key: "quota", Delta: 1, Ceiling: 9, TTL: time.Hour, Durable: true}}
			Must(t, db.Commit(t.Context(), tx))
		}
		want = Export(t, db)
	}))
	page, witness := os.Getpagesize(), f.read(t, "witness")
	pages := len(bytes.TrimRight(f.read(t, "db"), "\x00"))/page + 1
	sound, refused := f.read(t, "db")[:(pages+3)*page], 0
	for i := range 400 {
		file, start := slices.Clone(sound), random.IntN(pages)*page
		switch i % 8 {
		case 0:
			file = file[:start+random.IntN(page)]
		case 1:
			clear(file[start : start+page])
		case 2:
			copy(file[start+8:start+page], sound[random.IntN(pages)*page+8:])
		case 3, 4:
			file[start+random.IntN(page)] ^= 1 << random.IntN(8)
		default:
			// A page's header and first elements are where the offsets are.
			file[start+random.IntN(80)] ^= byte(1 + random.IntN(255))
		}
		f.write(t, "db", file)
		f.write(t, "witness", witness)
		err := f.serve(t, func(db *store.DB) {
			if Export(t, db) != want {
				t.Fatalf("damage %d went unseen", i)
			}
		})
		if err == nil {
			continue
		}
		refused++
		if !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrBehind) || strings.Contains(err.Error(), "\n") {
			t.Fatalf("damage %d gave %v", i, err)
		}
	}
	if refused < 100 {
		t.Errorf("only %d files were refused", refused)
	}
}

// A power cut leaves the store at its last durable commit, and the witness at any earlier one or torn.
func TestOnlyAStoreBehindItsWitnessIsRefused(t *testing.T) {
	f := folder(t.TempDir())
	var stores, witnesses [][]byte
	for _, tx := range []store.Tx{Put("a", "1"), {Writes: []store.Write{{Key: "a"}}}, {Adds: []store.Add{{Key: "grant", Delta: 1, Ceiling: 1, Durable: true}}}} {
		Must(t, f.serve(t, func(db *store.DB) {
			Must(t, db.Commit(t.Context(), tx))
			stores, witnesses = append(stores, f.read(t, "db")), append(witnesses, f.read(t, "witness"))
		}))
	}
	Must(t, f.serve(t, func(db *store.DB) {
		Must(t, db.Recover(t.Context()))
		Must(t, db.Recalled(db.Epoch()))
		stores, witnesses = append(stores, f.read(t, "db")), append(witnesses, f.read(t, "witness"))
	}))
	witnesses = append([][]byte{nil, make([]byte, 512), witnesses[2][:30]}, witnesses...)
	for s, file := range stores {
		for w, witness := range witnesses {
			f.write(t, "db", file)
			f.write(t, "witness", witness)
			if err := f.serve(t, func(*store.DB) {}); errors.Is(err, store.ErrBehind) != (s < w-3) || err != nil && s >= w-3 {
				t.Errorf("store %d with witness %d gave %v", s, w-3, err)
			}
		}
	}
}
