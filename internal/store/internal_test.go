package store

import (
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"
)

func one(key string, ttl time.Duration) []Add {
	return []Add{{Key: key, Delta: 1, Ceiling: 1, TTL: ttl}}
}

func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func TestMillionCountersAreSmallAndLeave(t *testing.T) {
	const callers = 1_000_000
	c, before := newCounters(callers), heap()
	for i := range callers {
		if err := c.add(one(strconv.Itoa(i), 10), 1); err != nil {
			t.Fatal(err)
		}
	}
	each := (heap() - before) / callers
	t.Logf("%.0f bytes a counter", each)
	if each > 100 {
		t.Error("a counter takes more than 100 bytes")
	}
	for range 32 {
		c.sweepSome(11)
	}
	if left := heap() - before; c.size != 0 || left > 1<<20 {
		t.Errorf("%d counters and %.0f bytes are left", c.size, left)
	}
	runtime.KeepAlive(c)
}

func TestFullCountersEvictNothingLive(t *testing.T) {
	c := newCounters(2)
	if err := errors.Join(c.add(one("brief", 10), 1), c.add(one("long", 100), 1)); err != nil {
		t.Fatal(err)
	}
	if err := c.add(one("new", 100), 10); !errors.Is(err, ErrCountersFull) {
		t.Errorf("a third counter gave %v", err)
	}
	if err := c.add(one("new", 100), 11); err != nil {
		t.Errorf("an expired counter made no room: %v", err)
	}
	if _, refused := errors.AsType[*Refusal](c.add(one("long", 100), 11)); !refused {
		t.Error("a live counter was evicted")
	}
}

func openFile(t *testing.T) *Embedded {
	e, err := OpenEmbedded(filepath.Join(t.TempDir(), "store.db"), 10)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.Close() })
	return e
}

func TestFailedDiskWriteTakesNoCounter(t *testing.T) {
	e := openFile(t)
	e.db.MaxSize = 1 << 20
	if e.Commit(t.Context(), Tx{Writes: []Write{{Key: "k", Value: make([]byte, 2<<20)}}, Adds: one("slot", time.Hour)}) == nil {
		t.Fatal("the write fitted")
	}
	if err := e.Commit(t.Context(), Tx{Adds: one("slot", time.Hour)}); err != nil {
		t.Errorf("the slot is still taken: %v", err)
	}
}

func TestSweepFreesOnlyWhatExpired(t *testing.T) {
	e := openFile(t)
	err := e.Commit(t.Context(), Tx{
		Writes: []Write{{Key: "gone", Value: []byte("x"), TTL: -1}, {Key: "renewed", Value: []byte("x"), TTL: -1}, {Key: "renewed", Value: []byte("x")}},
		Adds:   []Add{{Key: "renewed", Delta: 1, Ceiling: 1, TTL: -1, Durable: true}},
	})
	e.sweep()
	var left []int
	err = errors.Join(err, e.db.View(func(tx *bbolt.Tx) error {
		for _, name := range [][]byte{entriesBucket, countersBucket, expiryBucket} {
			left = append(left, tx.Bucket(name).Stats().KeyN)
		}
		return nil
	}))
	if err != nil || !slices.Equal(left, []int{1, 0, 0}) {
		t.Errorf("entries, counters and expiries left: %v, %v", left, err)
	}
}

func TestKeyringHistory(t *testing.T) {
	for _, c := range []struct{ history, keyring, want string }{
		{"a", "a", "a"}, {"a", "ab", "ab"}, {"ab", "a", "ab"}, {"abc", "c", "abc"}, {"ab", "bc", "abc"}, {"b", "ab", "b"},
		{"a", "x", ""}, {"ab", "ax", ""}, {"a", "", ""},
	} {
		got, err := extend(strings.Split(c.history, ""), strings.Split(c.keyring, ""))
		if strings.Join(got, "") != c.want || errors.Is(err, ErrForeignKeyring) != (c.want == "") {
			t.Errorf("%+v gave %v, %v", c, got, err)
		}
	}
}
