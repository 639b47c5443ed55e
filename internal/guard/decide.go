package guard

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"toolpin/internal/audit"
	"toolpin/internal/mcp"
	"toolpin/internal/strictjson"
	"toolpin/internal/telemetry"
)

// Decision is the verdict on all the messages of one request.
type Decision struct {
	// Calls has one call for each message.
	Calls []*Call
	// Denied is the call whose denial stops them all. It is nil if the request goes on.
	Denied *Call
	// Rewritten holds, for each message, the text to forward, or "" for the client's own.
	Rewritten []string
}

// Decide plans each message and commits their claims together. start is when the request was complete.
func (v *Visit) Decide(messages []mcp.Message, start time.Time) Decision {
	batch := make([]*Call, len(messages))
	for i := range messages {
		batch[i] = v.newCall(&messages[i], start)
		if batch[i].Denial = v.overdue(start); batch[i].Denial == nil {
			batch[i].Denial = v.plan(batch[i], nil)
		}
	}
	if !slices.ContainsFunc(batch, isDenied) {
		v.commit(batch, start)
	}
	for _, c := range batch {
		if c.Denial != nil && c.plan.contract.Ask && !v.observing {
			v.ask(c)
		}
	}
	return v.conclude(batch)
}

// Refuse denies a request whose messages cannot be trusted. m holds what is known of it.
func (v *Visit) Refuse(m *mcp.Message, d *mcp.Denial) Decision {
	c := v.newCall(m, time.Now())
	c.Denial = d
	return v.conclude([]*Call{c})
}

func isDenied(c *Call) bool { return c.Denial != nil }

func (v *Visit) conclude(batch []*Call) Decision {
	decision := Decision{Calls: batch, Rewritten: make([]string, len(batch))}
	if i := slices.IndexFunc(batch, v.enforces); i >= 0 {
		decision.Denied = batch[i]
	}
	first := slices.IndexFunc(batch, isDenied)
	for i, c := range batch {
		if first >= 0 && c.Denial == nil {
			c.Denial = mcp.Deny(cmp.Or(batch[first].Denial.Reason, mcp.IdempotencyConflict), "This message was not forwarded, because another in its batch was not. Send it on its own.").
				Because("its batch was denied by %s", batch[first].DecisionID)
		}
		switch {
		case c.Denial == nil:
			c.Verdict, decision.Rewritten[i] = audit.Allow, c.plan.rewritten()
		case decision.Denied == nil:
			c.Verdict = audit.WouldDeny
		case c.Denial.Replay != "":
			c.Verdict = audit.Replay
		}
		if v.reportDecision(c); c.plan.withheld != nil {
			v.Withhold(c, c.plan.withheld)
		}
		switch {
		case decision.Denied == nil:
			v.forward(c)
		case c.Verdict == audit.Replay:
			v.guard.Telemetry.Ended(&c.Request, telemetry.Ending{Outcome: "replayed"}, time.Now())
		default:
			v.guard.Telemetry.Ended(&c.Request, telemetry.Ending{Outcome: "denied", ErrorType: c.Reason}, time.Now())
		}
	}
	return decision
}

// enforces reports whether a call has a denial that takes effect. In observe
// mode only a block does, and what could hide a call to a blocked tool.
func (v *Visit) enforces(c *Call) bool {
	if c.Denial == nil || !v.observing {
		return c.Denial != nil
	}
	// A store that is held may lack a block of any tool.
	held := v.guard.Store.Held() != nil
	if !held && !v.policy.HasBlocks(v.guard.Blocks, v.name) {
		return false
	}
	if c.Method == mcp.ToolsCall && c.plan.Value.Exists() {
		_, blocked := v.checkBlocks(c)
		if blocked != nil {
			c.Denial = blocked
		}
		return held || blocked != nil
	}
	return !c.plan.Value.Exists() && (c.Denial.Reason == mcp.MalformedRequest || c.Denial.Reason == mcp.TooLarge)
}

// forward lets go of the request's body, and makes the call findable from other streams.
func (v *Visit) forward(c *Call) {
	if c.Method == "notifications/cancelled" {
		v.cancel(c.plan.Params.Get("requestId"))
	}
	if c.plan.tool != nil && !v.observing {
		v.launch(c)
	}
	c.plan, v.calls = nil, append(v.calls, c)
	if c.Denial != nil || !mcp.IsStateless(c.Revision) {
		c.sent = strictjson.Value{}
	}
	if c.Denial != nil || c.Method != mcp.ToolsCall || !v.server.policy.Tool(c.Name).HasResultRules() {
		c.args = strictjson.Value{}
	}
	if !c.Awaits() || v.session == "" {
		return
	}
	// The call can outlive its request, and must not keep all its headers alive.
	c.Address.Session = strings.Clone(c.Address.Session)
	v.guard.ledger.track(c, v.Owner())
	if v.legacy {
		v.handOff(c)
	}
}
