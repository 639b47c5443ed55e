package guard

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"toolpin/internal/fair"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
)

// An address is how a reply names its call: by session and id, or by task.
type address struct {
	Server  string `json:"server"`
	Session string `json:"session"`
	ID      string `json:"id"`
}

// tasks stands for the session in a task's address. No header can hold it.
const tasks = "\ntasks"

func (a address) sessionPrefix() string { return "call/" + store.Hash(a.Server, a.Session) + "/" }
func (a address) prefix() string        { return a.sessionPrefix() + store.Hash(a.ID) + "/" }

// A state only ever moves forward.
type state uint8

const (
	open state = iota
	// lost is a call whose outcome is recorded as unknown. Its reply may still come.
	lost
	answered
)

// The most calls in memory that wait for a reply on another stream, and that are answered and can be replayed.
const (
	maxWaiting    = 100_000
	maxReplayable = 1 << 14
)

// The ledger finds the call that a reply on another stream belongs to. Calls in
// flight are in memory. Those that outlive their request are in the store too,
// for other replicas and for after a restart.
type ledger struct {
	store store.Store

	mu    sync.Mutex
	calls map[address][]*Call
	// sessions holds those of calls that bear on their session's other streams: they opened PII tokens, or can be resumed.
	sessions map[address]map[*Call]bool
	// replayable holds answered calls whose reply a resuming client may be sent again.
	waiting, replayable fair.Pool[*Call]
	// listeners counts each session's open streams that can bring replies.
	listeners map[address]int
}

func newLedger(s store.Store) *ledger {
	return &ledger{store: s, calls: map[address][]*Call{}, sessions: map[address]map[*Call]bool{}, listeners: map[address]int{}}
}

func (a address) session() address { return address{Server: a.Server, Session: a.Session} }

func (l *ledger) track(c *Call, owner fair.Owner) {
	c.place.Owner, c.place.Holder = owner, c
	if c.Opened != "" {
		l.enrol(c)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls[c.Address] = append(l.calls[c.Address], c)
}

func (l *ledger) enrol(c *Call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	session := c.Address.session()
	if l.sessions[session] == nil {
		l.sessions[session] = map[*Call]bool{}
	}
	l.sessions[session][c] = true
}

// inSession returns a session's stored calls and notes, and its enrolled calls. With an error, it returns those in memory.
func (l *ledger) inSession(ctx context.Context, session address) ([]*Call, error) {
	// A call moves from memory to the store, so memory is read first.
	l.mu.Lock()
	enrolled := maps.Clone(l.sessions[session])
	l.mu.Unlock()
	stored, err := l.scan(ctx, session.sessionPrefix())
	return slices.AppendSeq(slices.DeleteFunc(stored, func(c *Call) bool { return enrolled[c] }), maps.Keys(enrolled)), err
}

// find returns the calls at an address.
func (l *ledger) find(ctx context.Context, a address) ([]*Call, error) {
	l.mu.Lock()
	calls := slices.Clone(l.calls[a])
	l.mu.Unlock()
	saved := slices.DeleteFunc(slices.Clone(calls), func(c *Call) bool { return !c.isStored() })
	stored, err := l.scan(ctx, a.prefix())
	if err == nil && a.Session != tasks {
		// A record that is gone was settled by another replica, and its id may be in use again.
		calls = slices.DeleteFunc(calls, func(c *Call) bool { return slices.Contains(saved, c) })
	}
	for _, c := range stored {
		if !slices.Contains(calls, c) {
			calls = append(calls, c)
		}
	}
	return calls, err
}

// scan returns stored calls, as the ones in memory where there are such.
func (l *ledger) scan(ctx context.Context, prefix string) (calls []*Call, err error) {
	entries, err := l.store.Scan(ctx, prefix)
	for _, entry := range entries {
		c := &Call{stored: true}
		if err := json.Unmarshal(entry.Value, &c.record); err != nil {
			return nil, err
		}
		l.mu.Lock()
		if i := slices.IndexFunc(l.calls[c.Address], func(held *Call) bool { return held.DecisionID == c.DecisionID }); i >= 0 {
			c = l.calls[c.Address][i]
		}
		l.mu.Unlock()
		calls = append(calls, c)
	}
	return calls, err
}

func (c *Call) storeKey() string { return c.Address.prefix() + c.DecisionID }

// save writes a call's record, with its arguments sealed. It needs c.mu.
func (l *ledger) save(ctx context.Context, c *Call, seal func(string) string, ttl time.Duration) error {
	r := c.record
	if c.args.Exists() {
		r.Args = seal(c.args.Raw())
	}
	err := l.store.Commit(ctx, store.Tx{Writes: []store.Write{{Key: c.storeKey(), Value: mustJSON(r), TTL: ttl}}})
	if err == nil {
		c.stored, c.storedUntil, c.sent, c.args = true, time.Now().Add(ttl), strictjson.Value{}, strictjson.Value{}
	}
	return err
}

// load returns a stored call's record, with version 0 if it is gone.
func (l *ledger) load(ctx context.Context, c *Call) (r record, version uint64, err error) {
	entry, err := l.store.Get(ctx, c.storeKey())
	if err == nil && entry.Version != 0 {
		err = json.Unmarshal(entry.Value, &r)
	}
	return r, entry.Version, err
}

// advanceStored moves a stored call on, and returns the state that it had. Of
// replicas that race, one sees the old state. The record is kept for keep, or deleted.
func (l *ledger) advanceStored(ctx context.Context, c *Call, to state, keep time.Duration) (state, error) {
	for {
		r, version, err := l.load(ctx, c)
		switch {
		case err != nil:
			return open, err
		case version == 0:
			return answered, nil
		case r.State >= to:
			return r.State, nil
		}
		if c.Slots.Held() {
			c.Slots = r.Slots // The replica that admitted the call renews its lease there.
		}
		from, write := r.State, store.Write{Key: c.storeKey(), Conditional: true, Version: version, TTL: keep}
		if r.State = to; keep > 0 {
			write.Value = mustJSON(r)
		}
		if err = l.store.Commit(ctx, store.Tx{Writes: []store.Write{write}}); !errors.Is(err, store.ErrConflict) {
			return from, err
		}
	}
}

// release takes a call out of memory: now, or if it is replayable once enough others have followed.
func (l *ledger) release(c *Call, replayable bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Only a call that this replica let through has a place.
	if replayable && c.place.Holder != nil {
		c = admit(&l.replayable, c, maxReplayable)
	}
	if c == nil {
		return
	}
	if l.calls[c.Address] = slices.DeleteFunc(l.calls[c.Address], func(other *Call) bool { return other == c }); len(l.calls[c.Address]) == 0 {
		delete(l.calls, c.Address)
	}
	session := c.Address.session()
	if delete(l.sessions[session], c); len(l.sessions[session]) == 0 {
		delete(l.sessions, session)
	}
}

// admit adds a call to a pool, and returns the one that must make room, if any.
func admit(pool *fair.Pool[*Call], c *Call, limit int) (evicted *Call) {
	pool.Set(&c.place, 1)
	if pool.Total() <= limit {
		return nil
	}
	next := pool.Next()
	pool.Set(next, 0)
	return next.Holder
}

func (l *ledger) wait(c *Call) (evicted *Call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return admit(&l.waiting, c, maxWaiting)
}

func (l *ledger) stopWaiting(c *Call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting.Set(&c.place, 0)
}

func (l *ledger) allWaiting() []*Call {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(l.waiting.Holders)
}

func (l *ledger) countListeners(session address, change int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listeners[session] += change
	if l.listeners[session] == 0 {
		delete(l.listeners, session)
	}
}

func (l *ledger) hasListener(c *Call) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.listeners[c.Address.session()] > 0
}
