//go:build full

// Package stores_test holds the shared stores to their contract, on real servers.
package stores_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolpin/config"
	"toolpin/e2e/postgrestest"
	"toolpin/e2e/storerig"
	"toolpin/e2e/valkeytest"
	"toolpin/internal/store"
	. "toolpin/internal/store/storetest"
)

// connect is what a store command does.
func connect(t testing.TB, cfg *config.Store) *store.DB {
	t.Helper()
	db, err := store.Connect(cfg, "", 1000, Keyring)
	Must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func tryOpen(t testing.TB, cfg *config.Store, keyring ...string) (*store.DB, error) {
	db, err := store.Open(t.Context(), cfg, "", 1000, keyring)
	if err == nil {
		t.Cleanup(func() { db.Close() })
	}
	return db, err
}

func replica(t testing.TB, cfg *config.Store) *store.DB {
	t.Helper()
	db, err := tryOpen(t, cfg, Keyring...)
	Must(t, err)
	return db
}

func first(t testing.TB, cfg *config.Store) *store.DB {
	t.Helper()
	Must(t, connect(t, cfg).Init(t.Context()))
	return replica(t, cfg)
}

func TestContract(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		Contract(t, func(t testing.TB) *store.DB { return first(t, kind.Start(t).Config()) })
	})
}

func TestBackupMovesBetweenStores(t *testing.T) {
	t.Parallel()
	embedded, postgres, valkey := Embedded(t), postgrestest.Start(t), valkeytest.Start(t)
	var tx store.Tx
	for i := range 3000 {
		tx.Writes = append(tx.Writes, store.Write{Key: fmt.Sprint("pin/", i), Value: []byte(strings.Repeat("x", i)), TTL: time.Duration(i) * time.Hour})
		tx.Adds = append(tx.Adds, store.Add{Key: fmt.Sprint(i), Delta: int64(i), Ceiling: 1 << 62, TTL: time.Hour, Durable: true})
	}
	tx.Writes = append(tx.Writes, store.Write{Key: strings.Repeat("long", 4000), Value: []byte("x")})
	Must(t, embedded.Commit(t.Context(), tx))
	backup := Export(t, embedded)

	// The path leads from each kind to each other. nil is the embedded store.
	moving := backup
	for _, server := range []storerig.Server{postgres, valkey, nil, valkey, postgres, nil} {
		db := Embedded(t)
		if server == nil {
			Must(t, Replace(t, db, moving))
		} else {
			Must(t, Replace(t, connect(t, server.Config()), moving))
			server.Restart()
			db = replica(t, server.Config())
		}
		if moving = Export(t, db); moving != backup || !db.Imported() || Count(t, db, "2999", true) != 2999 {
			t.Fatalf("the data changed on its way to %T", server)
		}
	}
	if keys, _ := valkey.Do("INFO", "keyspace").ToString(); !strings.Contains(keys, "keys=3,expires=0") {
		t.Errorf("scratch keys remain, or live keys expire: %s", keys)
	}
}

func TestSharedLimitAdmitsExactly(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		cfg := kind.Start(t).Config()
		replicas := []*store.DB{first(t, cfg), replica(t, cfg), replica(t, cfg)}
		for name, add := range map[string]func() store.Add{
			"rate": func() store.Add {
				now := time.Now()
				return store.Add{Key: "rate", Floor: now.UnixNano(), Delta: int64(time.Hour), Ceiling: now.Add(1000 * time.Hour).UnixNano(), TTL: 1000 * time.Hour}
			},
			"slots": func() store.Add { return store.Add{Key: "slots", Delta: 1, Ceiling: 1000, TTL: time.Hour} },
			"quota": func() store.Add {
				return store.Add{Key: "quota", Delta: 1, Ceiling: 1000, TTL: time.Hour, Durable: true}
			},
		} {
			var admitted atomic.Int64
			var callers sync.WaitGroup
			for caller := range 30 {
				callers.Go(func() {
					for range 50 {
						err := replicas[caller%3].Commit(t.Context(), store.Tx{Adds: []store.Add{add()}})
						_, refused := errors.AsType[*store.Refusal](err)
						if err == nil {
							admitted.Add(1)
						} else if !refused {
							t.Error(err)
						}
					}
				})
			}
			callers.Wait()
			if admitted.Load() != 1000 {
				t.Errorf("%s admitted %d of 1500 calls, want 1000", name, admitted.Load())
			}
		}
	})
}

// Rate limits skip the server's disk, which must not leave WAITAOF waiting for them.
func TestRateLimitsDoNotHoldUpDurableCommits(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		db := first(t, kind.Start(t).Config())
		var callers sync.WaitGroup
		for caller := range 8 {
			callers.Go(func() {
				for range 100 {
					tx := store.Tx{Adds: []store.Add{{Key: "rate", Floor: 1 << 60, Delta: 1, Ceiling: 1 << 62}, {Key: "quota", Delta: 1, Ceiling: 400, Durable: true}}}
					tx.Adds = tx.Adds[:1+caller%2]
					if err := db.Commit(t.Context(), tx); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		callers.Wait()
		if Count(t, db, "rate", false) != 1<<60+800 || Count(t, db, "quota", true) != 400 {
			t.Error("a commit was not counted")
		}
	})
}

func TestReplicasAgreeOnConcurrentChanges(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		cfg := kind.Start(t).Config()
		replicas := []*store.DB{first(t, cfg), replica(t, cfg), replica(t, cfg)}
		var mirrors []*Mirror
		var writers sync.WaitGroup
		want := map[string]string{}
		for i, db := range replicas {
			mirrors = append(mirrors, NewMirror(db, "pin/"))
			for j := range 30 {
				key := fmt.Sprint("pin/", i, j)
				want[key] = "x"
				writers.Go(func() {
					if err := db.Commit(t.Context(), Put(key, "x")); err != nil {
						t.Error(err)
					}
				})
			}
		}
		writers.Wait()
		for _, m := range mirrors {
			m.Reaches(t, want)
		}
	})
}

func TestKeyringRotatesReplicaByReplica(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		cfg := kind.Start(t).Config()
		old := first(t, cfg)
		_, err := tryOpen(t, cfg, "foreign")
		Fails(t, err, store.ErrForeignKeyring)
		rotated, err := tryOpen(t, cfg, "first", "second")
		Must(t, err)
		Eventually(t, func() error {
			if !old.Health().KeyringBehind {
				return errors.New("the old replica has not seen the new key")
			}
			return nil
		})
		Must(t, old.Commit(t.Context(), Put("k", "v")))
		if !replica(t, cfg).Health().KeyringBehind || rotated.Health().KeyringBehind {
			t.Error("the wrong replica is behind")
		}
		_, err = tryOpen(t, cfg, "first", "another second")
		Fails(t, err, store.ErrForeignKeyring)
		_, err = tryOpen(t, cfg, "second")
		Must(t, err)
	})
}
