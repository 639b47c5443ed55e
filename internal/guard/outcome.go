package guard

import (
	"cmp"
	"context"
	"time"

	"toolpin/internal/limit"
	"toolpin/internal/mcp"
	"toolpin/internal/strictjson"
	"toolpin/internal/telemetry"
)

// The outcomes of a forwarded request.
const (
	completed     = "completed"
	failed        = "failed"
	partial       = "partial"
	unknown       = "unknown"
	inputRequired = "input_required"
	becameTask    = "task"
)

const (
	// replayWindow is how long a reply is still recognised after its call has ended.
	replayWindow = 10 * time.Minute
	taskWindow   = 7 * 24 * time.Hour
)

// end records a call's outcome, once. A reply that follows an unknown outcome is
// recorded too. keep is how long another stream may still bring the reply.
func (v *Visit) end(c *Call, e telemetry.Ending, keep time.Duration) {
	to := answered
	if e.Outcome == unknown {
		to = lost
	}
	switch {
	case e.Reason == string(mcp.StoreUnavailable) && c.Address.Session != tasks:
		keep = 0 // A replay would bring the client a result whose evidence or task is not stored.
	case c.isResumable():
		keep = max(keep, replayWindow) // However the call ends, another reply could still pass for its own.
	}
	ctx := context.WithoutCancel(v.ctx)
	from, lease := v.advance(ctx, c, to, keep)
	if from == open {
		v.release(lease)
	}
	if from >= to {
		return
	}
	v.reportOutcome(c, e, from == open && c.Address.Session != tasks)
}

func (v *Visit) advance(ctx context.Context, c *Call, to state, keep time.Duration) (from state, lease limit.Lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if from = c.State; from >= to {
		return from, lease
	}
	c.State, c.onCancel = to, nil
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
		v.guard.ledger.stopWaiting(c)
	}
	if c.Address.Session == "" {
		return from, v.guard.takeSlots(c)
	}
	// The note comes first, so that the values are on record at every moment.
	unkept := v.keepOpened(ctx, c, c.DecisionID, replayWindow)
	var err error
	if c.stored {
		var storedState state
		storedState, err = v.guard.ledger.advanceStored(ctx, c, to, keep)
		from = max(from, storedState)
	} else if keep > 0 && (to == lost || c.args.Exists() || c.Opened != "") {
		err = v.guard.ledger.save(ctx, c, v.sealArguments, keep)
	}
	v.logFailure("save a call's record", cmp.Or(err, unkept))
	c.sent, c.args = strictjson.Value{}, strictjson.Value{}
	v.guard.ledger.release(c, keep > 0 && !c.stored || unkept != nil)
	return from, v.guard.takeSlots(c)
}

// Unanswered settles a call whose exchange has ended without its reply. whole says that the response came to its end.
func (v *Visit) Unanswered(c *Call, whole bool) {
	status := v.status
	switch success := status >= 200 && status < 300; {
	case status >= 300 && status < 500 && c.Run == nil:
		v.lose(c, telemetry.Ending{Outcome: failed, ErrorType: httpError(status)}, 0)
	case status >= 300:
		v.lose(c, telemetry.Ending{Outcome: unknown, ErrorType: httpError(status)}, 0)
	case c.Method == mcp.Listen:
		v.end(c, telemetry.Ending{Outcome: completed}, 0)
	case v.legacy || v.session != "" && success && whole:
		v.handOff(c)
		v.endIfCancelled(c)
	default:
		v.lose(c, telemetry.Ending{Outcome: unknown, ErrorType: "no_reply"}, replayWindow)
	}
}

// Fail settles a call whose reply toolpin refused, and returns the reply to send instead.
func (v *Visit) Fail(c *Call, d *mcp.Denial) string {
	v.Withhold(c, d)
	v.lose(c, telemetry.Ending{Outcome: unknown, Reason: string(d.Reason), ErrorType: string(d.Reason)}, 0)
	return c.Reply(d)
}

func (c *Call) isStored() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stored
}

func (v *Visit) sealArguments(raw string) string { return v.envelopes.Seal([]byte(raw), "arguments") }

// arguments returns what the server got, if that was kept.
func (v *Visit) arguments(c *Call) (args strictjson.Value) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.args.Exists() || !c.stored {
		return c.args
	}
	r, _, err := v.guard.ledger.load(v.ctx, c)
	v.logFailure("read a call's record", err)
	if plain, ok := v.envelopes.Open(r.Args, "arguments"); ok {
		args, _ = strictjson.Parse(plain, strictjson.Ceiling)
	}
	return args
}
