package guard

import (
	"context"
	"slices"
	"time"

	"toolpin/internal/calls"
	"toolpin/internal/telemetry"
)

// Awaits reports whether a call that began in a span of time waits for a reply that a stream of this replica could bring.
func (g *Guard) Awaits(from, until time.Time) bool {
	return slices.ContainsFunc(g.ledger.allWaiting(), func(c *Call) bool {
		return c.Start.After(from) && c.Start.Before(until) && g.ledger.hasListener(c)
	})
}

// Listen notes that this stream can bring the replies of its session's waiting calls.
// A server may answer only on the stream of a 2024-11-05 session, or on one that is resumed.
func (v *Visit) Listen() {
	if v.listening == (address{}) && (v.endpointUse != "" || v.resumes()) {
		v.listening = address{Server: v.name, Session: v.session}
		v.guard.ledger.countListeners(v.listening, 1)
	}
}

// StopListening undoes [Visit.Listen].
func (v *Visit) StopListening() {
	if v.listening != (address{}) {
		v.guard.ledger.countListeners(v.listening, -1)
	}
}

// handOff stores a call whose reply is due on another stream. If none comes in time, its outcome is unknown.
// Until the record is saved, only this replica can settle the call, and others refuse its result.
func (v *Visit) handOff(c *Call) {
	timeout, keep := v.Limits.ResultTimeout.Std(), replayWindow
	if c.Address.Session == tasks {
		keep = taskWindow
	}
	if !c.Deadline.IsZero() {
		timeout = max(0, time.Until(c.Deadline))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.State != open || c.timer != nil {
		return
	}
	later := v.forTimers()
	later.persist(c, timeout+keep)
	if evicted := v.guard.ledger.wait(c); evicted != nil {
		go evicted.timeOut()
	}
	c.timer = time.AfterFunc(timeout, func() { later.lose(c, telemetry.Ending{Outcome: unknown, ErrorType: "timeout"}, keep) })
	if v.Store != nil {
		later.watchRecord(c, calls.SweepInterval)
	}
}

// timeOut ends a call's wait early.
func (c *Call) timeOut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Reset(0)
	}
}

// forTimers returns a visit that keeps no request's headers alive.
func (v *Visit) forTimers() *Visit {
	return &Visit{Snapshot: v.Snapshot, guard: v.guard, ctx: context.Background(), name: v.name, observing: v.observing}
}

// persist saves a call's record, and tries again while the call is open. It needs c.mu.
func (v *Visit) persist(c *Call, ttl time.Duration) {
	err := v.guard.ledger.save(v.ctx, c, v.sealArguments, ttl)
	if v.logFailure("save a call's record", err); err == nil {
		return
	}
	time.AfterFunc(calls.SweepInterval, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.State == open {
			v.persist(c, ttl)
		}
	})
}

// watchRecord lets go of a call once another replica has settled it, since until then it counts as waiting.
func (v *Visit) watchRecord(c *Call, wait time.Duration) {
	time.AfterFunc(wait, func() {
		switch {
		case c.state() != open:
		case v.isSettledInStore(c):
			// The other replica has freed the slots and recorded the outcome.
			if v.advance(v.ctx, c, lost, 0); c.Run != nil {
				v.guard.Calls.Forget(c.Run)
			}
		default:
			v.watchRecord(c, min(2*wait, time.Minute))
		}
	})
}

func (v *Visit) isSettledInStore(c *Call) bool {
	if !c.isStored() {
		return false
	}
	r, version, err := v.guard.ledger.load(v.ctx, c)
	// A run outlasts its call's record where it goes on as a task, and would be swept if this replica forgot it.
	return err == nil && (version == 0 || r.State != open) && (c.Run == nil || v.guard.Calls.HasEnded(v.ctx, c.Run))
}
