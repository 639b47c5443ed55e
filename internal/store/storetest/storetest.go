// Package storetest holds the tests that every backend must pass.
package storetest

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"toolpin/internal/store"
)

// Keyring is the keyring of every store in these tests.
var Keyring = []string{"first"}

// Opener returns a new, initialised store, which the end of the test closes.
type Opener func(t testing.TB) *store.DB

// Embedded is the [Opener] of the embedded store.
func Embedded(t testing.TB) *store.DB {
	db, err := store.Open(t.Context(), nil, filepath.Join(t.TempDir(), "store.db"), 1000, Keyring)
	Must(t, err)
	t.Cleanup(func() { Must(t, db.Close()) })
	return db
}

// Contract runs every test, each on a new store.
func Contract(t *testing.T, open Opener) {
	for name, test := range map[string]func(*testing.T, *store.DB){
		"AgreesWithModel":                agreesWithModel,
		"ScanIsOrderedAndComplete":       scanIsOrderedAndComplete,
		"EntriesAndCountersExpire":       entriesAndCountersExpire,
		"OneRacerWins":                   oneRacerWins,
		"LongKeysStayApart":              longKeysStayApart,
		"ConcurrentCommitsAreEachAtomic": concurrentCommitsAreEachAtomic,
		"BadKeyIsRefused":                badKeyIsRefused,
		"EndedContextCommitsNothing":     endedContextCommitsNothing,
		"WatcherGetsChangedKeys":         watcherGetsChangedKeys,
		"LaggingWatcherReloadsAll":       laggingWatcherReloadsAll,
		"ImportStartsNewEpoch":           importStartsNewEpoch,
		"DamagedBackupChangesNothing":    damagedBackupChangesNothing,
		"ImportIsHeldUntilConfirmed":     importIsHeldUntilConfirmed,
		"ImportChecksKeyring":            importChecksKeyring,
		"FrozenBackupImports":            frozenBackupImports,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Fails fails the test unless err is want.
func Fails(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// Eventually waits until check passes, and fails the test with its error after a minute.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// Put is a transaction of one write.
func Put(key, value string) store.Tx {
	return store.Tx{Writes: []store.Write{{Key: key, Value: []byte(value)}}}
}

// Holds fails the test unless key has this value, where "" is none.
func Holds(t testing.TB, s store.Store, key, want string) {
	t.Helper()
	entry, err := s.Get(t.Context(), key)
	if err != nil || string(entry.Value) != want {
		t.Fatalf("%q holds %q (error %v), want %q", key, entry.Value, err, want)
	}
}

// Count reads a counter, by an add that is always refused.
func Count(t testing.TB, s store.Store, key string, durable bool) int64 {
	t.Helper()
	err := s.Commit(t.Context(), store.Tx{Adds: []store.Add{{Key: key, Ceiling: -1, Durable: durable}}})
	refusal, ok := errors.AsType[*store.Refusal](err)
	if !ok {
		t.Fatalf("read the counter %q: %v", key, err)
	}
	return refusal.Excess - 1
}

// Benchmark measures a read, and a commit of one add from one caller and from many.
func Benchmark(b *testing.B, db *store.DB) {
	b.Run("read", func(b *testing.B) {
		Must(b, db.Commit(b.Context(), Put("k", "v")))
		for b.Loop() {
			Holds(b, db, "k", "v")
		}
	})
	for _, kind := range []string{"rate", "slot", "quota"} {
		commit := func() {
			add := store.Add{Key: kind, Delta: 1, Ceiling: 1 << 62, TTL: time.Hour, Durable: kind == "quota"}
			if kind == "rate" {
				add.Floor = time.Now().UnixNano()
			}
			if err := db.Commit(b.Context(), store.Tx{Adds: []store.Add{add}}); err != nil {
				b.Error(err)
			}
		}
		b.Run(kind+"/serial", func(b *testing.B) {
			for b.Loop() {
				commit()
			}
		})
		b.Run(kind+"/parallel", func(b *testing.B) {
			b.SetParallelism(32)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					commit()
				}
			})
		})
	}
}

// Says fails the test unless err holds this text.
func Says(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one that says %q", err, want)
	}
}
