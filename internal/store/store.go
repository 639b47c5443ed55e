// Package store keeps toolpin's state behind three operations. All logic lives
// above them, so a feature is written once for every backend.
package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"toolpin/internal/fair"
)

// Store is a key-value store with atomic commits. It is safe for concurrent use.
type Store interface {
	// Get returns an entry, whose Version is 0 if the key has none.
	Get(ctx context.Context, key string) (Entry, error)
	// Scan returns the entries whose keys start with prefix, in key order.
	Scan(ctx context.Context, prefix string) ([]Entry, error)
	// Commit applies all of tx or none of it. Writes are durable when it returns.
	// It fails with [ErrConflict] or a [*Refusal] if a condition does not hold.
	Commit(ctx context.Context, tx Tx) error
	// Room is the disk or the memory that the store takes, which it keeps measured.
	Room() *fair.Room
}

// Entry is a stored value. Every write gives it a Version that the key never had.
type Entry struct {
	Key     string
	Value   []byte
	Version uint64
}

// Tx is one atomic change.
type Tx struct {
	Writes []Write
	Adds   []Add
}

// Write puts a value, or deletes the key if Value is nil.
type Write struct {
	Key   string
	Value []byte
	// TTL is how long the value lasts; zero is for ever.
	TTL time.Duration
	// Conditional requires the key to be at Version, where 0 is absent.
	Conditional bool
	Version     uint64
}

// Add sets a counter to max(its value, Floor) + Delta, unless that is above
// Ceiling. That expresses rate limits, quotas and single use alike. Counters have
// their own key space, start at 0 and never fall below it. The adds of one Tx
// apply in order; if both kinds would be refused, a durable one is named.
type Add struct {
	Key                   string
	Floor, Delta, Ceiling int64
	// TTL is how long the counter lasts after this add; zero is for ever.
	TTL time.Duration
	// Durable makes the counter survive a restart, at the cost of a disk write.
	Durable bool
}

// ErrConflict says that a conditional write found another version.
var ErrConflict = errors.New("store: the entry changed")

// ErrCountersFull says that there is no room for another counter. Live counters are never evicted.
var ErrCountersFull = errors.New("too many live counters (limits.counters)")

// Refusal says which add would have passed its ceiling.
type Refusal struct {
	// Index is the add's place in Tx.Adds.
	Index int
	// Excess is how far above the ceiling the counter would have been.
	Excess int64
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("store: add %d is %d above its ceiling", r.Index, r.Excess)
}

// apply returns the counter's next value.
func (a *Add) apply(value int64, index int) (int64, error) {
	base := max(value, a.Floor)
	if a.Delta > math.MaxInt64-base {
		return 0, &Refusal{Index: index, Excess: math.MaxInt64}
	}
	next := base + a.Delta
	if next > a.Ceiling {
		return 0, &Refusal{Index: index, Excess: next - a.Ceiling}
	}
	return max(next, 0), nil
}

// durable reports whether tx holds anything that must survive a restart.
func (tx Tx) durable() bool {
	return len(tx.Writes) > 0 || slices.ContainsFunc(tx.Adds, func(a Add) bool { return a.Durable })
}

// Size returns about how many bytes tx can add to a store, whose indexes repeat each key.
func (tx Tx) Size() (bytes int) {
	const copies, overhead = 3, 128
	for _, w := range tx.Writes {
		if w.Value != nil {
			bytes += len(w.Value) + copies*len(w.Key) + overhead
		}
	}
	for _, a := range tx.Adds {
		if a.Durable && a.Delta > 0 {
			bytes += copies*len(a.Key) + overhead
		}
	}
	return bytes
}

const maxKeyBytes = 16 << 10

func checkKey(key string) error {
	if key == "" || len(key) > maxKeyBytes {
		return fmt.Errorf("store: a key of %d bytes is not valid", len(key))
	}
	return nil
}

func (tx Tx) checkKeys() (err error) {
	for i := 0; i < len(tx.Writes) && err == nil; i++ {
		err = checkKey(tx.Writes[i].Key)
	}
	for i := 0; i < len(tx.Adds) && err == nil; i++ {
		if tx.Adds[i].Durable {
			err = checkKey(tx.Adds[i].Key)
		}
	}
	return err
}

// expiry returns when a TTL ends, in Unix nanoseconds, or 0 for never.
func expiry(now int64, ttl time.Duration) int64 {
	if ttl == 0 || int64(ttl) > math.MaxInt64-now {
		return 0
	}
	return max(now+int64(ttl), 1)
}
