package store

import (
	"cmp"
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"sync"
)

// counters holds the counters that need not survive a restart. A key is a
// 128-bit hash, so an entry's size is fixed and the collector has nothing to trace.
type counters struct {
	limit int
	seeds [2]maphash.Seed

	mu   sync.Mutex
	size int
	// shards lets a sweep hold mu for a small part of the counters at a time.
	shards [256]shard
	// turn is the shard that is swept next.
	turn uint8
}

type shard struct {
	live map[counterKey]counter
	// due is a time before which no counter here expires.
	due int64
}

type (
	counterKey [2]uint64
	counter    struct{ value, expires int64 }
)

func newCounters(limit int) *counters {
	return &counters{limit: limit, seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}}
}

func (c *counters) key(name string) counterKey {
	return counterKey{maphash.String(c.seeds[0], name), maphash.String(c.seeds[1], name)}
}

func (c *counters) shard(key counterKey) *shard { return &c.shards[key[0]%uint64(len(c.shards))] }

// add applies all the adds that are not durable, or none.
func (c *counters) add(adds []Add, now int64) error {
	type undo struct {
		key    counterKey
		before counter
	}
	applied := make([]undo, 0, 4)
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range adds {
		if adds[i].Durable {
			continue
		}
		key := c.key(adds[i].Key)
		before, err := c.addOne(key, &adds[i], i, now)
		if err != nil {
			for _, u := range slices.Backward(applied) {
				c.put(u.key, u.before)
			}
			return err
		}
		applied = append(applied, undo{key, before})
	}
	return nil
}

func (c *counters) addOne(key counterKey, add *Add, index int, now int64) (before counter, err error) {
	before, known := c.shard(key).live[key]
	if before.expires <= now {
		before = counter{}
	}
	next, err := add.apply(before.value, index)
	if err != nil {
		return before, err
	}
	if !known && next > 0 && !c.makeRoom(now) {
		return before, ErrCountersFull
	}
	c.put(key, counter{next, cmp.Or(expiry(now, add.TTL), math.MaxInt64)})
	return before, nil
}

// giveBack reverses an add whose commit failed afterwards.
func (c *counters) giveBack(adds []Add, now int64) {
	for _, a := range adds {
		if !a.Durable && a.Delta > 0 {
			c.lower(Add{Key: a.Key, Delta: -a.Delta}, now)
		}
	}
}

// lower applies a negative add, and reports whether the counter held anything.
func (c *counters) lower(a Add, now int64) bool {
	key := c.key(a.Key)
	c.mu.Lock()
	defer c.mu.Unlock()
	held := c.shard(key).live[key]
	if held.expires <= now {
		return false
	}
	c.put(key, counter{max(held.value, a.Floor) + a.Delta, held.expires})
	return true
}

func (c *counters) put(key counterKey, value counter) {
	s := c.shard(key)
	c.size -= len(s.live)
	if value.value > 0 {
		if s.live == nil {
			s.live = map[counterKey]counter{}
		}
		s.live[key], s.due = value, min(s.due, value.expires)
	} else {
		delete(s.live, key)
	}
	c.size += len(s.live)
}

func (c *counters) makeRoom(now int64) bool {
	for i := 0; c.size >= c.limit && i < len(c.shards); i++ {
		c.sweepNext(now)
	}
	return c.size < c.limit
}

// sweepSome is called once a second, and so passes over all counters in half a minute.
func (c *counters) sweepSome(now int64) {
	for range 8 {
		c.mu.Lock()
		c.sweepNext(now)
		c.mu.Unlock()
	}
}

// sweepNext drops the expired counters of one shard. The caller holds mu.
func (c *counters) sweepNext(now int64) {
	s := &c.shards[c.turn]
	c.turn++
	if now < s.due {
		return
	}
	before := len(s.live)
	s.due = math.MaxInt64
	for key, entry := range s.live {
		if entry.expires <= now {
			delete(s.live, key)
		} else {
			s.due = min(s.due, entry.expires)
		}
	}
	c.size -= before - len(s.live)
	if len(s.live) < before/4 {
		s.live = maps.Collect(maps.All(s.live)) // A map never returns its memory.
	}
}
