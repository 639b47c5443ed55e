package guard

import (
	"context"
	"errors"
	"slices"
	"time"

	"toolpin/internal/calls"
	"toolpin/internal/limit"
	"toolpin/internal/mcp"
	"toolpin/internal/store"
)

// An owner is the call behind one add. Its claim is nil for a ticket: that of a confirmation, or else of a continuation.
type owner struct {
	call     *Call
	claim    *limit.Claim
	confirms bool
}

// commit takes the claims of all calls or of none. If it fails, one call gets the denial.
func (v *Visit) commit(batch []*Call, start time.Time) {
	if err := v.guard.Audit.Err(); err != nil {
		batch[0].Denial = mcp.Unavailable(err)
		return
	}
	if v.stranded && slices.ContainsFunc(batch, bringsToolResult) {
		batch[0].Denial = mcp.Unavailable(v.sessionFault)
		return
	}
	for v.tryCommit(batch, start) {
		for _, c := range batch {
			if c.plan.tool != nil {
				_, c.Denial = v.planContract(c)
			}
		}
		if slices.ContainsFunc(batch, isDenied) {
			return
		}
	}
}

// tryCommit reports whether the calls must be planned again, because another got there first.
func (v *Visit) tryCommit(batch []*Call, start time.Time) (again bool) {
	if batch[0].Denial = v.overdue(start); batch[0].Denial != nil {
		return false
	}
	if twin := findTwin(batch); twin != nil && !v.observing {
		twin.Denial = calls.InProgress().Because("its batch has the same call")
		return false
	}
	now := time.Now()
	tx, owners := transaction(batch, now, !v.observing)
	eachRun(batch, v.guard.Calls.Watch)
	err := v.shareOpened(batch, &tx)
	if err == nil {
		err = v.apply(tx, start)
	}
	if err == nil && !v.observing {
		v.guard.holdSlots(batch, now)
		v.admit(batch)
		return false
	}
	eachRun(batch, v.guard.Calls.Forget)
	switch refusal, refused := errors.AsType[*store.Refusal](err); {
	case err == nil:
		v.guard.holdSlots(batch, now)
	case refused:
		return owners[refusal.Index].refuse(refusal, now)
	case errors.Is(err, store.ErrConflict):
		return true
	case errors.Is(err, store.ErrCountersFull):
		batch[0].Denial = mcp.Deny(mcp.RateLimited, "Too many callers are being counted (limits.counters), so the call was not run. Retry in 1s.").
			Because("%v", err).With("retryAfterMs", 1000)
	default:
		// The commit may have been applied all the same.
		eachRun(batch, v.guard.Calls.Doubt)
		batch[0].Denial = mcp.Unavailable(err)
	}
	return false
}

func (o owner) refuse(refusal *store.Refusal, now time.Time) (again bool) {
	switch {
	case o.claim != nil:
		o.call.Denial = o.claim.Denial(refusal.Excess, now)
	case o.confirms:
		o.call.Denial = o.call.plan.proposal.Spent()
	default:
		// The continuation was used before, so this is a new call.
		o.call.Ticket = nil
	}
	return o.call.Denial == nil
}

// admit lets committed calls go, or undoes the commit if their checkpoints cannot be written.
func (v *Visit) admit(batch []*Call) {
	err := v.checkpoint(batch)
	if err == nil {
		return
	}
	batch[0].Denial = mcp.Unavailable(err)
	for _, c := range batch {
		v.finishRun(c, calls.Ending{State: calls.NotRun, Cause: "the audit log failed"})
		c.mu.Lock()
		v.release(v.guard.takeSlots(c))
		c.mu.Unlock()
	}
}

func eachRun(batch []*Call, visit func(*calls.Run)) {
	for _, c := range batch {
		if run := c.plan.contract.Run; run != nil {
			visit(run)
		}
	}
}

// findTwin returns a call that needs the same key or grant as one before it. One transaction would give it to both.
func findTwin(batch []*Call) *Call {
	if len(batch) == 1 {
		return nil
	}
	taken := map[string]bool{}
	for _, c := range batch {
		for _, w := range c.plan.contract.Writes {
			if taken[w.Key] {
				return c
			}
			taken[w.Key] = true
		}
	}
	return nil
}

// transaction gathers the claims on limits, and with contracts also those on keys, codes and grants.
func transaction(batch []*Call, now time.Time, contracts bool) (tx store.Tx, owners []owner) {
	for _, c := range batch {
		if c.Ticket != nil {
			tx.Adds, owners = append(tx.Adds, *c.Ticket), append(owners, owner{call: c})
		}
		if contracts {
			tx.Writes = append(tx.Writes, c.plan.contract.Writes...)
			for _, add := range c.plan.contract.Adds {
				tx.Adds, owners = append(tx.Adds, add), append(owners, owner{call: c, confirms: true})
			}
		}
		for i, claim := range c.plan.claims {
			// A continuation is paid for, but is in flight again.
			if claim.IsSlot() || c.Ticket == nil {
				for tx.Adds = claim.Take(tx.Adds, now); len(owners) < len(tx.Adds); {
					owners = append(owners, owner{call: c, claim: &c.plan.claims[i]})
				}
			}
		}
	}
	return tx, owners
}

func (v *Visit) apply(tx store.Tx, start time.Time) error {
	if len(tx.Adds)+len(tx.Writes) == 0 {
		return nil
	}
	ctx := v.ctx
	if len(tx.Writes) > 0 || slices.ContainsFunc(tx.Adds, func(a store.Add) bool { return a.Durable }) {
		// A client that hangs up must not leave it open whether the commit happened.
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(context.WithoutCancel(ctx), start.Add(v.Limits.DecisionTimeout.Std()))
		defer cancel()
	}
	return v.guard.Store.Commit(ctx, tx)
}

// overdue denies once Envoy may have given up, so that nothing is taken for a call that never runs.
func (v *Visit) overdue(start time.Time) *mcp.Denial {
	if time.Since(start) <= v.Limits.DecisionTimeout.Std() {
		return nil
	}
	return mcp.Deny(mcp.Timeout, "toolpin could not decide within %s (limits.decisionTimeout), so nothing was run. Try again.", v.Limits.DecisionTimeout).
		Because("limits.decisionTimeout")
}
