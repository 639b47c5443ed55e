//go:build full

package stores_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"toolpin/config"
	"toolpin/e2e/postgrestest"
	"toolpin/e2e/storerig"
	"toolpin/e2e/valkeytest"
	"toolpin/internal/store"
	. "toolpin/internal/store/storetest"
)

func take(key string, ceiling int64, durable bool) store.Tx {
	return store.Tx{Adds: []store.Add{{Key: key, Delta: 1, Ceiling: ceiling, TTL: time.Hour, Durable: durable}}}
}

func free(key string) store.Tx {
	return store.Tx{Adds: []store.Add{{Key: key, Floor: 1, Delta: -1, Ceiling: 1 << 62, TTL: time.Hour}}}
}

func impatient(cfg *config.Store) *config.Store {
	cfg.Timeout, cfg.MaxStale = config.Duration(2*time.Second), config.Duration(time.Second)
	return cfg
}

func commits(t *testing.T, db *store.DB, tx store.Tx) {
	t.Helper()
	Eventually(t, func() error { return db.Commit(t.Context(), tx) })
}

func TestFrozenStore(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		server := kind.Start(t)
		db := first(t, impatient(server.Config()))
		for range 3 {
			Must(t, db.Commit(t.Context(), take("slots", 9, false)))
		}
		server.Freeze()
		Fails(t, db.Commit(t.Context(), take("grant", 1, true)), store.ErrDown)

		// Were each to wait for its timeout, these would outlast the test's.
		for range 1000 {
			_, err := db.Get(t.Context(), "k")
			Fails(t, err, store.ErrDown)
			Fails(t, db.Commit(t.Context(), Put("k", "v")), store.ErrDown)
		}
		Must(t, db.Commit(t.Context(), take("rate", 1, false)))
		Says(t, db.Commit(t.Context(), take("rate", 1, false)), "above its ceiling")
		Must(t, db.Commit(t.Context(), free("slots")))
		Must(t, db.Commit(t.Context(), take("slots", 9, false)))
		if h := db.Health(); !h.Stale || !errors.Is(h.Err, store.ErrDown) {
			t.Errorf("health is %+v", h)
		}

		server.Thaw()
		Reports(t, db, nil)
		Eventually(t, func() error {
			if db.Health().Stale {
				return errors.New("the replica still counts as stale")
			}
			return db.Commit(t.Context(), Put("k", "v"))
		})
		if Count(t, db, "grant", true) != 0 {
			t.Error("the store ran a commit after its timeout")
		}
		// Of four slots, one was freed during the outage, and one is freed where it was taken.
		Must(t, db.Commit(t.Context(), free("slots")))
		Eventually(t, func() error {
			if n := Count(t, db, "slots", false); n != 2 {
				return fmt.Errorf("%d shared slots are held, want 2", n)
			}
			return nil
		})
	})
}

func TestCrashLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		server := kind.Start(t)
		db := first(t, server.Config())
		pins, epoch := NewMirror(db, "pin/"), db.Epoch()
		Must(t, db.Commit(t.Context(), Put("pin/a", "1")))
		Must(t, db.Commit(t.Context(), take("grant", 1, true)))
		server.Kill()
		Reports(t, db, store.ErrDown)
		_, err := tryOpen(t, server.Config(), Keyring...)
		Says(t, err, "connect to the store")
		server.Restart()
		commits(t, db, Put("pin/b", "2"))
		pins.Reaches(t, map[string]string{"pin/a": "1", "pin/b": "2"})
		if Count(t, db, "grant", true) != 1 || db.Epoch() != epoch {
			t.Error("the restart lost the grant's use, or changed the epoch")
		}
	})
}

func TestWipedStoreIsNotTrusted(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		server := kind.Start(t)
		_, err := tryOpen(t, server.Config(), Keyring...)
		Fails(t, err, store.ErrNotInitialised)
		db := first(t, server.Config())
		pins := NewMirror(db, "pin/")
		Must(t, db.Commit(t.Context(), Put("pin/a", "1")))
		backup := Export(t, db)
		Must(t, db.Commit(t.Context(), Put("pin/b", "2")))
		known := map[string]string{"pin/a": "1", "pin/b": "2"}
		pins.Reaches(t, known)
		refuses := func(want error) {
			t.Helper()
			Fails(t, db.Commit(t.Context(), take("grant", 1, true)), want)
			Fails(t, db.Commit(t.Context(), Put("pin/c", "3")), want)
			_, err := db.Scan(t.Context(), "pin/")
			Fails(t, err, want)
			Reports(t, db, want)
			Must(t, pins.Differs(known))
			Must(t, db.Commit(t.Context(), take("rate", 9, false)))
		}

		server.Empty()
		refuses(store.ErrNotInitialised)
		command := connect(t, server.Config())
		Fails(t, command.Export(t.Context(), io.Discard), store.ErrNotInitialised)
		Must(t, command.Init(t.Context()))
		refuses(store.ErrReinitialised)

		Must(t, command.Import(t.Context(), strings.NewReader(backup), store.ImportOptions{}))
		pins.Reaches(t, map[string]string{"pin/a": "1"})
		commits(t, db, Put("pin/c", "3"))
		if !db.Imported() {
			t.Error("the replica does not know of the import")
		}
	})
}

func TestOldSnapshotIsNotTrusted(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		server := kind.Start(t)
		db := first(t, server.Config())
		Must(t, db.Commit(t.Context(), Put("pin/a", "1")))
		old := server.Snapshot()
		// The only thing lost is a grant's use, which no watcher sees.
		Must(t, db.Commit(t.Context(), take("grant", 1, true)))
		server.Kill()

		// Another replica's commits take the old copy further than the store ever was.
		elsewhere := kind.Start(t)
		elsewhere.Restore(old)
		other := replica(t, elsewhere.Config())
		for range 10 {
			Must(t, other.Commit(t.Context(), Put("call/x", "x")))
		}
		server.Restore(elsewhere.Snapshot())
		Reports(t, db, store.ErrWentBack)
		Eventually(t, func() error {
			if _, err := tryOpen(t, server.Config(), Keyring...); !errors.Is(err, store.ErrWentBack) {
				return errors.Join(errors.New("a new replica is not told"), err)
			}
			return nil
		})
		if db.Commit(t.Context(), take("grant", 1, true)) == nil {
			t.Fatal("the grant was used twice")
		}

		command, epoch := connect(t, server.Config()), db.Epoch()
		Must(t, Replace(t, command, Export(t, command)))
		commits(t, db, Put("pin/b", "2"))
		Holds(t, db, "pin/a", "1")
		if db.Epoch() == epoch {
			t.Error("the grant's epoch goes on")
		}

		// A snapshot from before the import does not bring that epoch back.
		server.Restore(old)
		Reports(t, db, store.ErrWentBack)
	})
}

func TestLossIsSeenAfterItsWriterLeft(t *testing.T) {
	t.Parallel()
	storerig.Each(t, func(t *testing.T, kind storerig.Kind) {
		server := kind.Start(t)
		db, old := first(t, server.Config()), server.Snapshot()
		leaver := replica(t, server.Config())
		Must(t, leaver.Commit(t.Context(), take("grant", 1, true)))
		Must(t, leaver.Close())
		// A heartbeat ends each of these states, so one has covered the commit.
		server.Set(kind.Setting, kind.Unsafe)
		Reports(t, db, store.ErrUnsafe)
		server.Set(kind.Setting, kind.Safe)
		Reports(t, db, nil)
		server.Restore(old)
		Reports(t, db, store.ErrWentBack)
	})
}

func TestFailoverUnderLoadKeepsEveryAcknowledgedCommit(t *testing.T) {
	t.Parallel()
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		group := postgrestest.StartGroup(t, postgrestest.Synchronous)
		failOverUnderLoad(t, group.Config(), func() {
			group.Primary.Kill()
			group.Promote()
			group.AddStandby()
		})
	})
	t.Run("valkey", func(t *testing.T) {
		t.Parallel()
		group := valkeytest.StartGroup(t, 2)
		failOverUnderLoad(t, group.Config(), func() { group.Failover() })
	})
}

func failOverUnderLoad(t *testing.T, cfg *config.Store, failOver func()) {
	db := first(t, impatient(cfg))
	var (
		acknowledged sync.Map
		writers      sync.WaitGroup
	)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for writer := range 4 {
		writers.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				if key := fmt.Sprint("k/", writer, "/", i); db.Commit(ctx, Put(key, "x")) == nil {
					acknowledged.Store(key, true)
				}
				time.Sleep(time.Millisecond)
			}
		})
	}
	Eventually(t, func() error {
		if entries, _ := db.Scan(ctx, "k/"); len(entries) < 100 {
			return errors.New("the load has not begun")
		}
		return nil
	})
	failOver()
	commits(t, db, Put("after", "x"))
	stop()
	writers.Wait()
	Reports(t, db, nil)
	for key := range acknowledged.Range {
		Holds(t, db, key.(string), "x")
	}
}
