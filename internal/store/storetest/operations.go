package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolpin/internal/store"
)

type counterName struct {
	key     string
	durable bool
}

// model is the contract in its plainest form, with numbers that cannot overflow.
type model struct {
	entries  map[string]store.Entry
	counters map[counterName]int64
}

func (m *model) commit(tx store.Tx) error {
	for _, w := range tx.Writes {
		if w.Conditional && m.entries[w.Key].Version != w.Version {
			return store.ErrConflict
		}
	}
	counters := maps.Clone(m.counters)
	for _, durable := range []bool{true, false} {
		for i, a := range tx.Adds {
			name := (counterName{a.Key, durable})
			if a.Durable == durable {
				next := new(big.Int).Add(big.NewInt(max(counters[name], a.Floor)), big.NewInt(a.Delta))
				if !next.IsInt64() {
					return &store.Refusal{Index: i, Excess: math.MaxInt64}
				}
				if next.Int64() > a.Ceiling {
					return &store.Refusal{Index: i, Excess: next.Int64() - a.Ceiling}
				}
				counters[name] = max(next.Int64(), 0)
			}
		}
	}
	m.counters = counters
	for _, w := range tx.Writes {
		m.entries[w.Key] = store.Entry{Key: w.Key, Value: w.Value}
	}
	return nil
}

var oddKeys = []string{"a", "a/b", "a/\xff", "a/\xff\xff", "b \"\n\x00é", "\xff"}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (m *model) draw(r *rand.Rand, round int) (tx store.Tx) {
	const nanos = 1_800_000_000_123_456_789 // Far more digits than a double holds.
	for range r.IntN(3) {
		key := pick(r, oddKeys...)
		tx.Writes = append(tx.Writes, store.Write{
			Key: key, Value: pick(r, nil, []byte{}, []byte("1 2 x"), []byte{0, 0xff, '\n', byte(r.Uint32())}), TTL: pick(r, 0, time.Hour, math.MaxInt64), //nolint:gosec // Any byte will do.
			Conditional: r.IntN(2) == 0, Version: pick(r, 0, m.entries[key].Version, m.entries[key].Version, m.entries[key].Version+1),
		})
	}
	for range r.IntN(4) {
		base := pick[int64](r, 0, 1<<32-2, nanos, math.MaxInt64-8)
		tx.Adds = append(tx.Adds, store.Add{
			Key: fmt.Sprint(round/20, base), Floor: pick(r, 0, -5, base, base+1), Delta: pick[int64](r, 0, 1, 1, 3, -1, 1<<32+1), Ceiling: pick(r, base+1, base+4, math.MaxInt64),
			TTL: pick(r, 0, time.Hour, math.MaxInt64), Durable: r.IntN(2) == 0,
		})
	}
	return tx
}

func agreesWithModel(t *testing.T, db *store.DB) {
	r := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The test is seeded.
	m, used := &model{map[string]store.Entry{}, map[counterName]int64{}}, map[string]bool{}
	for round := range 500 {
		tx := m.draw(r, round)
		if got, want := db.Commit(t.Context(), tx), m.commit(tx); !reflect.DeepEqual(got, want) {
			t.Fatalf("round %d: %+v gave %v, want %v", round, tx, got, want)
		}
		for _, w := range tx.Writes {
			got, err := db.Get(t.Context(), w.Key)
			Must(t, err)
			want, version := m.entries[w.Key], fmt.Sprint(w.Key, " ", got.Version)
			want.Key = w.Key
			if want.Value != nil && want.Version == 0 && !used[version] {
				want.Version, used[version] = max(got.Version, 1), true
			}
			m.entries[w.Key] = want
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("round %d: got %+v, want %+v", round, got, want)
			}
		}
	}
	for name, want := range m.counters {
		if got := Count(t, db, name.key, name.durable); want < math.MaxInt64 && got != want {
			t.Errorf("%v is %d, want %d", name, got, want)
		}
	}
}

func scanIsOrderedAndComplete(t *testing.T, db *store.DB) {
	var tx store.Tx
	keys := slices.Clone(oddKeys)
	for i := range 1500 {
		keys = append(keys, fmt.Sprint("many/", i))
	}
	for _, key := range keys {
		tx.Writes = append(tx.Writes, store.Write{Key: key, Value: []byte(key)})
	}
	for i := range 4 {
		keys = append(keys, fmt.Sprint("large/", i))
		tx.Writes = append(tx.Writes, store.Write{Key: keys[len(keys)-1], Value: bytes.Repeat([]byte(keys[len(keys)-1]), 200_000)})
	}
	tx.Adds = []store.Add{{Key: "a/counter", Delta: 1, Ceiling: 1, Durable: true}}
	Must(t, db.Commit(t.Context(), tx))
	slices.Sort(keys)
	for _, prefix := range []string{"a", "a/", "a/\xff", "\xff", "many/", "many/14", "large/", "none", "*"} {
		entries, err := db.Scan(t.Context(), prefix)
		Must(t, err)
		want := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !strings.HasPrefix(key, prefix) })
		if !slices.EqualFunc(entries, want, func(e store.Entry, key string) bool { return e.Key == key && bytes.HasSuffix(e.Value, []byte(key)) }) {
			t.Errorf("%q gave %d entries that are not the %d written, in order", prefix, len(entries), len(want))
		}
	}
}

func entriesAndCountersExpire(t *testing.T, db *store.DB) {
	once := store.Tx{
		Writes: []store.Write{{Key: "t/brief", Value: []byte("x"), TTL: time.Microsecond, Conditional: true}},
		Adds:   []store.Add{{Key: "c", Delta: 1, Ceiling: 1, TTL: time.Microsecond}, {Key: "c", Delta: 1, Ceiling: 1, TTL: time.Microsecond, Durable: true}},
	}
	Must(t, db.Commit(t.Context(), store.Tx{Writes: []store.Write{{Key: "t/renewed", Value: []byte("x"), TTL: time.Millisecond}}}))
	Must(t, db.Commit(t.Context(), Put("t/renewed", "kept")))
	Must(t, db.Commit(t.Context(), once))
	Eventually(t, func() error { return db.Commit(t.Context(), once) })
	Eventually(t, func() error {
		if entries, err := db.Scan(t.Context(), "t/"); len(entries) != 1 {
			return errors.Join(fmt.Errorf("got %v, want only t/renewed", entries), err)
		}
		return nil
	})
	Holds(t, db, "t/brief", "")
	Holds(t, db, "t/renewed", "kept")
}

func oneRacerWins(t *testing.T, db *store.DB) {
	db.Watch("pin/", func(context.Context, []string) error { return nil })
	for _, key := range []string{"pin/x", "call/x"} {
		var wins atomic.Int64
		var racers sync.WaitGroup
		for range 16 {
			racers.Go(func() {
				err := db.Commit(t.Context(), store.Tx{
					Writes: []store.Write{{Key: key, Value: []byte("x"), Conditional: true}},
					Adds:   []store.Add{{Key: key, Delta: 1, Ceiling: 100}, {Key: key, Delta: 1, Ceiling: 100, Durable: true}},
				})
				if err == nil {
					wins.Add(1)
				} else if !errors.Is(err, store.ErrConflict) {
					t.Error(err)
				}
			})
		}
		racers.Wait()
		if got := [3]int64{wins.Load(), Count(t, db, key, false), Count(t, db, key, true)}; got != [3]int64{1, 1, 1} {
			t.Errorf("%s: wins and counters are %v, want 1 each", key, got)
		}
	}
}

// Commits that share a disk write or a round trip must not see the parts of one that is refused.
func concurrentCommitsAreEachAtomic(t *testing.T, db *store.DB) {
	var callers sync.WaitGroup
	for caller := range 32 {
		callers.Go(func() {
			adds := []store.Add{{Key: "tries", Delta: 1, Ceiling: 99, Durable: true}, {Key: "places", Delta: 1, Ceiling: 5}, {Key: "sum", Delta: 1, Ceiling: 99}}
			if caller%2 == 0 {
				slices.Reverse(adds)
			}
			tx := Put(fmt.Sprint("place/", caller), "x")
			tx.Adds = adds
			err := db.Commit(t.Context(), tx)
			if want := (&store.Refusal{Index: 1, Excess: 1}); err != nil && !reflect.DeepEqual(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
	callers.Wait()
	placed, err := db.Scan(t.Context(), "place/")
	if got := [3]int64{int64(len(placed)), Count(t, db, "tries", true), Count(t, db, "sum", false)}; got != [3]int64{5, 5, 5} {
		t.Errorf("entries and counters are %v, want 5 each (%v)", got, err)
	}
}

func longKeysStayApart(t *testing.T, db *store.DB) {
	stem := strings.Repeat("k", 16_000)
	keys := []string{stem[:1023], stem[:1024], stem + "a", stem + "b1", stem + "b2", stem + "b3", stem + "c"}
	for _, key := range keys {
		tx := Put(key, fmt.Sprint(len(key), key[len(key)-1]))
		tx.Adds = []store.Add{{Key: key, Delta: 1, Ceiling: 1}, {Key: key, Delta: 1, Ceiling: 1, Durable: true}}
		Must(t, db.Commit(t.Context(), tx))
		Holds(t, db, key, string(tx.Writes[0].Value))
	}
	for prefix, want := range map[string][]string{"k": keys, stem + "b": keys[3:6]} {
		entries, err := db.Scan(t.Context(), prefix)
		if !slices.EqualFunc(entries, want, func(e store.Entry, key string) bool { return e.Key == key }) {
			t.Errorf("a scan gave %d entries that are not the %d written, in order (%v)", len(entries), len(want), err)
		}
	}
}

func badKeyIsRefused(t *testing.T, db *store.DB) {
	for _, key := range []string{"", strings.Repeat("k", 40_000)} {
		withAdd, withWrite := Put("good", "x"), Put("good", "x")
		withAdd.Adds = []store.Add{{Key: key, Delta: 1, Ceiling: 1, Durable: true}}
		withWrite.Writes = append(withWrite.Writes, store.Write{Key: key, Value: []byte("x")})
		for _, tx := range []store.Tx{withAdd, withWrite} {
			Says(t, db.Commit(t.Context(), tx), "is not valid")
		}
	}
	Holds(t, db, "good", "")
}

func endedContextCommitsNothing(t *testing.T, db *store.DB) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	Fails(t, db.Commit(ctx, Put("k", "x")), context.Canceled)
	Holds(t, db, "k", "")
	Must(t, db.Health().Err)
}
