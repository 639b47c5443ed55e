package guard

import (
	"cmp"
	"context"
	"slices"
	"time"

	"toolpin/internal/audit"
	"toolpin/internal/calls"
	"toolpin/internal/mcp"
	"toolpin/internal/notify"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
	"toolpin/internal/telemetry"
)

// checkpoint puts the intents of committed calls in the audit log. If that fails, none may run.
func (v *Visit) checkpoint(batch []*Call) error {
	var records []audit.Record
	for _, c := range batch {
		if c.Run = c.plan.contract.Run; c.Run != nil && c.plan.tool.Execution.Checkpoints() {
			records = append(records, v.recordOf(c, audit.Checkpoint))
		}
	}
	if len(records) == 0 {
		return nil
	}
	return v.guard.Audit.Commit(records...)
}

// launch starts a call's clock, and passes its idempotency key on.
func (v *Visit) launch(c *Call) {
	if timeout := c.plan.tool.Execution.Timeout(); timeout > 0 {
		c.Deadline = time.Now().Add(timeout)
	}
	if c.Run != nil && c.Run.Memory != nil && c.Run.Memory.Replays && v.headers.Get(keyHeader) == "" {
		// A derived key is new for each run, or a server would take a later, equal call for a repeat.
		key := cmp.Or(c.plan.proposal.Key, "toolpin-"+c.DecisionID)
		c.Headers = append(c.Headers, mcp.Header{Name: keyHeader, Value: mcp.EncodeHeaderValue(key)})
	}
}

// TimedOut is the denial for a call that is past its deadline.
func (v *Visit) TimedOut(c *Call) *mcp.Denial {
	return mcp.Deny(mcp.Timeout, "The tool did not reply in the %s that its contract allows. It may still take effect, so do not repeat a call that changes anything; tell the user.",
		c.Deadline.Sub(c.Start).Truncate(time.Second)).Because("execution.timeoutSeconds")
}

// finishRun stores how a call ended. It returns a denial if the reply must not go out without its evidence.
func (v *Visit) finishRun(c *Call, e calls.Ending) *mcp.Denial {
	// A task's result can follow the status that ended it, and belongs in its evidence.
	if c.Run == nil || c.state() == answered && (c.TaskID == "" || e.Served == "") {
		return nil
	}
	changed, err := v.guard.Calls.Finish(context.WithoutCancel(v.ctx), v.CallKeys, c.Run, e)
	v.logFailure("save a call's outcome", err)
	if changed && (e.State == calls.Unknown || e.State == calls.Partial) {
		v.guard.announceOpen(c.Run)
	}
	if len(c.Run.Evidence) == 0 {
		return nil
	}
	if err == nil && changed {
		record := v.recordOf(c, audit.Evidence)
		record.Outcome = string(e.State)
		err = v.guard.Audit.Commit(record)
	}
	if err == nil {
		return nil
	}
	return mcp.Deny(mcp.StoreUnavailable, "The tool ran, but its result was withheld because the evidence could not be stored. Do not repeat a call that changes anything; tell the user.").Because("%v", err)
}

// lose ends a call whose reply nobody will see.
func (v *Visit) lose(c *Call, e telemetry.Ending, keep time.Duration) {
	v.finishRun(c, calls.Ending{State: calls.Unknown, Cause: e.ErrorType})
	v.end(c, e, keep)
}

// NotRun gives back the grant, confirmation and key of a call that was refused before dispatch, unless it has reported progress.
func (v *Visit) NotRun(c *Call) {
	if v.progressed(c) {
		return
	}
	status := v.status
	v.finishRun(c, calls.Ending{State: calls.NotRun, Cause: httpError(status)})
	v.end(c, telemetry.Ending{Outcome: failed, ErrorType: httpError(status)}, 0)
	if c.Ticket != nil && !v.observing {
		back := *c.Ticket
		back.Floor, back.Delta = 1, -1
		v.logFailure("give a continuation back", v.guard.Store.Commit(context.WithoutCancel(v.ctx), store.Tx{Adds: []store.Add{back}}))
	}
}

// noteProgress remembers that a call has done some of its work.
func (v *Visit) noteProgress(token strictjson.Value) {
	key := mcp.IDKey(token)
	if i := slices.IndexFunc(v.calls, func(c *Call) bool { return c.Progress == key || len(v.calls) == 1 }); i >= 0 {
		v.calls[i].mu.Lock()
		defer v.calls[i].mu.Unlock()
		v.calls[i].Progressed = true
		return
	}
	// The call is on another stream, perhaps of another replica. One mark a second is enough for a busy token.
	if v.session != "" && v.server.hasContracts && (key != v.marked || time.Since(v.markedAt) > time.Second) {
		v.marked, v.markedAt = key, time.Now()
		mark := store.Write{Key: v.progressKey(v.session, key), Value: mustJSON(v.markedAt), TTL: v.Limits.ResultTimeout.Std()}
		err := v.guard.Store.Commit(context.WithoutCancel(v.ctx), store.Tx{Writes: []store.Write{mark}})
		v.logFailure("save a call's progress", err)
		v.markLost = v.markLost || err != nil
	}
}

func (v *Visit) progressKey(session, token string) string {
	return "progress/" + store.Hash(v.name, session, token)
}

// progressed errs towards yes, which holds off a repeat.
func (v *Visit) progressed(c *Call) bool {
	c.mu.Lock()
	seen := c.Progressed
	c.mu.Unlock()
	if seen || c.Run == nil || c.Progress == "" || v.session == "" {
		return seen
	}
	mark, err := v.guard.Store.Get(v.ctx, v.progressKey(v.session, c.Progress))
	var at time.Time
	return err != nil || v.markLost || mark.Version != 0 && (at.UnmarshalJSON(mark.Value) != nil || at.After(c.Start.Add(-time.Second)))
}

func (g *Guard) announceOpen(r *calls.Run) {
	g.Log.Warn("a call may or may not have taken effect", "server", r.Server, "tool", r.Tool, "call", r.ID, "rollback", r.Rollback)
	g.Telemetry.Unresolved(r.Server)
	event := subjectEvent(notify.OutcomeUnknown, &r.Subject)
	event.ID, event.DecisionID = r.ID, r.ID
	g.Notifier.Send(event)
}

func subjectEvent(kind notify.Type, s *calls.Subject) notify.Event {
	return notify.Event{
		Type: kind, Server: s.Server, Kind: "tool", Name: s.Tool, Digest: s.Digest,
		User: s.Caller.User, Agent: s.Caller.Agent, Tenant: s.Caller.Tenant, Rollback: s.Rollback,
	}
}

// SubjectRecord returns what the audit log says of a call under a contract.
func SubjectRecord(s *calls.Subject) audit.Record {
	return audit.Record{
		Server: s.Server, Method: mcp.ToolsCall, Tool: s.Tool, Digest: s.Digest, User: s.Caller.User, Agent: s.Caller.Agent, Tenant: s.Caller.Tenant,
		Contract: s.Contract, ContractDigest: s.ContractDigest, Class: string(s.Class), SideEffects: s.SideEffects, Rollback: s.Rollback,
	}
}

// RunRecord is [SubjectRecord] for a call that was let through.
func RunRecord(r *calls.Run) audit.Record {
	record := SubjectRecord(&r.Subject)
	record.DecisionID, record.Approval, record.Approvers = r.ID, r.Approval, r.Approvers
	if r.Memory != nil {
		record.Idempotency, record.Derived = r.Memory.Key, r.Memory.Derived
	}
	return record
}
