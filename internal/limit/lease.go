package limit

import (
	"math"
	"strconv"
	"time"

	"toolpin/internal/store"
)

// Term is the span of time that one counter of slots covers. A call counts in
// the present term and the next, so a slot that nobody renews is free within two.
const Term = 10 * time.Second

func termOf(now time.Time) int64 { return now.UnixNano() / int64(Term) }

func slotAdd(key string, term, delta, ceiling int64) store.Add {
	return store.Add{Key: key + strconv.FormatInt(term, 36), Delta: delta, Ceiling: ceiling, TTL: 3 * Term}
}

// A Lease is the slots of one call, and the terms that it counts in.
type Lease struct {
	Counters []string `json:"keys"`
	First    int64    `json:"first"`
	Last     int64    `json:"last"`
}

// Held reports whether the lease has any slot.
func (l *Lease) Held() bool { return len(l.Counters) > 0 }

// Hold adds the slot of a claim that was taken at now.
func (l *Lease) Hold(c Claim, now time.Time) {
	l.Counters, l.First, l.Last = append(l.Counters, c.key), termOf(now), termOf(now)+1
}

// Renew returns the lease as it is once the adds are committed. There are adds
// once a term, and that whole term is left to commit them. They are never refused.
func (l *Lease) Renew(now time.Time) (Lease, []store.Add) {
	// The term that has just ended is still the present one on a clock that is behind.
	next := Lease{Counters: l.Counters, First: max(l.First, termOf(now)-1), Last: max(l.Last, termOf(now)+1)}
	return next, next.adds(max(l.Last+1, next.First), 1)
}

// Release returns the adds that free the slots.
func (l *Lease) Release() []store.Add { return l.adds(l.First, -1) }

func (l *Lease) adds(from, delta int64) (adds []store.Add) {
	for _, key := range l.Counters {
		for term := from; term <= l.Last; term++ {
			adds = append(adds, slotAdd(key, term, delta, math.MaxInt64))
		}
	}
	return adds
}
