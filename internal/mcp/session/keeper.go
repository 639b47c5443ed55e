package session

import (
	"cmp"
	"context"
	"errors"
	"time"

	"toolpin/internal/calls"
	"toolpin/internal/codec"
	"toolpin/internal/decision"
	"toolpin/internal/guard"
	"toolpin/internal/limit"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
)

// How long a reply is still recognised after its call has ended.
const (
	replayWindow = 10 * time.Minute
	taskWindow   = 7 * 24 * time.Hour
)

// handOff stores a call whose reply is due on another stream. If none comes in time, its outcome is unknown.
// Until the entry is saved, only this replica can settle the call, and others refuse its result.
func (c *Call) handOff(visit *guard.Visit) {
	v, timeout, linger := visit.Outlast(), visit.Limits.ResultTimeout.Std(), replayWindow
	if c.IsTask {
		linger = taskWindow
	}
	if !c.Deadline.IsZero() {
		timeout = max(0, time.Until(c.Deadline))
	}
	c.Lock()
	defer c.Unlock()
	if c.State != calls.Running || c.timer != nil {
		return
	}
	c.persist(v, timeout+linger)
	c.timer = time.AfterFunc(timeout, func() { c.lose(v, "timeout", linger) })
	if evicted := c.table.wait(c); evicted != nil {
		go evicted.timeOut()
	}
	if v.Store != nil {
		c.watchEntry(v, calls.SweepInterval)
	}
}

// timeOut ends a call's wait early.
func (c *Call) timeOut() {
	c.Lock()
	defer c.Unlock()
	if c.timer != nil {
		c.timer.Reset(0)
	}
}

// persist saves a locked call, and tries again while it runs.
func (c *Call) persist(v *guard.Visit, ttl time.Duration) {
	err := c.save(v, ttl)
	if err == nil {
		return
	}
	v.LogFailure("save a call's record", err)
	time.AfterFunc(calls.SweepInterval, func() {
		c.Lock()
		defer c.Unlock()
		if c.State == calls.Running {
			c.persist(v, ttl)
		}
	})
}

// save writes a locked call's entry, with its arguments sealed.
func (c *Call) save(v *guard.Visit, ttl time.Duration) error {
	e := c.entry()
	if c.Args.Exists() {
		e.Args = v.Envelopes.Seal([]byte(c.Args.Raw()), "arguments")
	}
	err := c.table.store.Commit(context.WithoutCancel(v.Context()), store.Tx{Writes: []store.Write{{Key: c.storeKey(), Value: e.encode(), TTL: ttl}}})
	if err == nil {
		c.stored, c.storedUntil, c.Sent, c.Args = true, time.Now().Add(ttl), strictjson.Value{}, strictjson.Value{}
	}
	return err
}

// load returns a stored call's entry. One that is gone has version 0, and is final.
func (c *Call) load(ctx context.Context) (e entry, version uint64, err error) {
	stored, err := c.table.store.Get(ctx, c.storeKey())
	if err != nil || stored.Version == 0 {
		return entry{State: final}, 0, err
	}
	err = codec.Unmarshal(stored.Value, &e)
	return e, stored.Version, err
}

// watchEntry lets go of a call once another replica has settled it, since until then it counts as waiting.
func (c *Call) watchEntry(v *guard.Visit, wait time.Duration) {
	time.AfterFunc(wait, func() {
		switch {
		case !c.isRunning():
		case c.isSettledElsewhere(v):
			c.lose(v, "", 0) // The store knows better, so this frees and records nothing.
		default:
			c.watchEntry(v, min(2*wait, time.Minute))
		}
	})
}

func (c *Call) isSettledElsewhere(v *guard.Visit) bool {
	if !c.isStored() {
		return false
	}
	e, _, err := c.load(v.Context())
	// A record outlasts its entry where the call goes on as a task, and would be swept if this replica forgot it.
	return err == nil && e.State.state() != calls.Running && v.HasEnded(c.Call)
}

// Advance implements [guard.Keeper].
func (c *Call) Advance(v *guard.Visit, e *guard.Ending) calls.State {
	c.onCancel = nil
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
		c.table.stopWaiting(c)
	}
	// The note comes first, so that the values are on record at every moment.
	unnoted := c.noteOpened(v, c.ID, replayWindow)
	elsewhere, linger := calls.Running, c.linger(e)
	var err error
	switch {
	case c.stored:
		elsewhere, err = c.advanceEntry(context.WithoutCancel(v.Context()), e, linger)
	case linger > 0 && (e.State == calls.Unknown || c.Args.Exists() || c.Opened != ""):
		err = c.save(v, linger)
	}
	v.LogFailure("save a call's record", cmp.Or(err, unnoted))
	c.table.release(c, linger > 0 && !c.stored || unnoted != nil)
	return elsewhere
}

func (c *Call) linger(e *guard.Ending) time.Duration {
	switch {
	case e.Denial != nil && e.Denial.Reason == decision.StoreUnavailable && !c.IsTask:
		return 0 // A replay would bring the client a result whose evidence or task is not stored.
	case len(c.events) > 0:
		return max(e.Linger, replayWindow) // However the call ends, another reply could still pass for its own.
	default:
		return e.Linger
	}
}

// advanceEntry moves a stored call on, and returns the state that it had. Of
// replicas that race, one sees the old state. The entry is kept for linger, or deleted.
func (c *Call) advanceEntry(ctx context.Context, ending *guard.Ending, linger time.Duration) (calls.State, error) {
	for {
		e, version, err := c.load(ctx)
		if err != nil {
			return calls.Running, err
		}
		from := e.State.state()
		if !from.Yields(ending.State, ending.Replied) {
			return from, nil
		}
		if c.Slots.Held() {
			c.Slots = e.Slots // The replica that admitted the call renews its lease there.
		}
		write := store.Write{Key: c.storeKey(), Conditional: true, Version: version, TTL: linger}
		if linger > 0 {
			e.State = storedStateOf(ending.State)
			write.Value = e.encode()
		}
		if err = c.table.store.Commit(ctx, store.Tx{Writes: []store.Write{write}}); !errors.Is(err, store.ErrConflict) {
			return from, err
		}
	}
}

// Renew implements [guard.Keeper]. The lease is in the entry, since whichever replica settles the call releases it.
func (c *Call) Renew(ctx context.Context) (stored bool, _ error) {
	if !c.stored {
		return false, nil
	}
	e, version, err := c.load(ctx)
	if err != nil {
		return true, err
	}
	if e.State.state() != calls.Running {
		c.Slots = limit.Lease{}
		return true, nil
	}
	var adds []store.Add
	e.Slots, adds = e.Slots.Renew(time.Now())
	write := store.Write{Key: c.storeKey(), Value: e.encode(), TTL: max(time.Until(c.storedUntil), time.Second), Conditional: true, Version: version}
	switch err := c.table.store.Commit(ctx, store.Tx{Writes: []store.Write{write}, Adds: adds}); {
	case err == nil:
		c.Slots = e.Slots
	case !errors.Is(err, store.ErrConflict): // After a conflict, the call has just been settled.
		return true, err
	}
	return true, nil
}

// Arguments implements [guard.Keeper].
func (c *Call) Arguments(v *guard.Visit) (args strictjson.Value) {
	if !c.stored {
		return args
	}
	e, _, err := c.load(v.Context())
	v.LogFailure("read a call's record", err)
	if plain, ok := v.Envelopes.Open(e.Args, "arguments"); ok {
		args, _ = strictjson.Parse(plain, strictjson.Ceiling)
	}
	return args
}
