package store_test

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"toolpin/internal/store"
	. "toolpin/internal/store/storetest"
)

func TestContract(t *testing.T) { Contract(t, Embedded) }

func BenchmarkCommit(b *testing.B) { Benchmark(b, Embedded(b)) }

func open(t *testing.T, path string, keyring ...string) *store.DB {
	t.Helper()
	db, err := store.Open(t.Context(), nil, path, 10, keyring)
	Must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func TestRestartKeepsWhatIsDurable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store.db")
	db, tx := open(t, path, "first"), Put("k", "v")
	tx.Adds = []store.Add{{Key: "c", Delta: 2, Ceiling: 9, TTL: time.Hour, Durable: true}, {Key: "c", Delta: 3, Ceiling: 9, TTL: time.Hour}}
	Must(t, db.Commit(t.Context(), tx))
	_, err := store.OpenEmbedded(path, 10)
	Says(t, err, "in use by another toolpin")
	Must(t, db.Close())

	again := open(t, path, "another keyring")
	Holds(t, again, "k", "v")
	if Count(t, again, "c", true) != 2 || Count(t, again, "c", false) != 0 || again.Epoch() != db.Epoch() || again.Imported() || again.Health().Stale {
		t.Errorf("wrong state after a restart: %+v", again.Health())
	}
}

// fixture unpacks a file of format 1 that every release must open. Never change it.
func fixture(t *testing.T) string {
	packed, err := os.Open("testdata/format1.db.gz")
	Must(t, err)
	defer packed.Close()
	reader, err := gzip.NewReader(packed)
	Must(t, err)
	content, err := io.ReadAll(reader)
	Must(t, err)
	path := filepath.Join(t.TempDir(), "store.db")
	Must(t, os.WriteFile(path, content, 0o600))
	return path
}

func TestFrozenFileOpens(t *testing.T) { HoldsFixture(t, open(t, fixture(t), Keyring...)) }

func TestNewerFileIsRefused(t *testing.T) {
	path := fixture(t)
	file, err := bbolt.Open(path, 0o600, nil)
	Must(t, err)
	Must(t, file.Update(func(tx *bbolt.Tx) error { return tx.Bucket([]byte("meta")).Put([]byte("format"), []byte("2")) }))
	Must(t, file.Close())
	_, err = store.Open(t.Context(), nil, path, 10, Keyring)
	Says(t, err, "newer toolpin")
}
