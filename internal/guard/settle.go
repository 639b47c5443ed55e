package guard

import (
	"cmp"
	"context"
	"time"

	"toolpin/internal/audit"
	"toolpin/internal/calls"
	"toolpin/internal/decision"
	"toolpin/internal/limit"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
)

// Ending is how a call has ended.
type Ending struct {
	State calls.State
	// ErrorType is the kind of failure, and Code the code of the server's error.
	ErrorType, Code string
	// Replied says that the server has told of the ending. Reply must then be set for a durable call.
	Replied bool
	Reply   *Reply
	// Denial is why the reply is withheld, also from a repeat. Undelivered is why it is this once.
	Denial, Undelivered *decision.Denial
	// Linger is how long another stream may still bring the reply.
	Linger time.Duration
}

// Reply is a server's reply in its protocol's form, for the evidence and for repeats.
type Reply struct {
	Served, Checked string
	// Denied returns the reply that stands in for it.
	Denied func(*decision.Denial) string
}

// Settle records a call's outcome, once. A reply that follows an unknown outcome is recorded too.
// It returns why the reply must be withheld, or nil. The outcome then stays the server's, so
// that nobody takes a withheld write for one that did not happen.
func (v *Visit) Settle(c *Call, e Ending) *decision.Denial {
	s := settlement{visit: v, call: c, Ending: e, late: e.Replied && e.State != calls.Detached && c.isOverdue()}
	return s.run()
}

// A settlement takes one call to one ending.
type settlement struct {
	Ending
	visit *Visit
	call  *Call
	// late says that the reply has come after the call's deadline.
	late bool
}

func (s *settlement) run() *decision.Denial {
	c, e := s.call, &s.Ending
	unstored := s.storeOutcome()
	if unstored != nil && c.IsTask && e.Replied {
		return unstored // The task stays open, and its client can ask again.
	}
	e.Denial = cmp.Or(unstored, e.Denial)
	if e.Denial == nil && s.late {
		e.Denial = c.Overdue()
	}
	e.Denial = cmp.Or(e.Denial, e.Undelivered)
	from, lease := s.advance()
	if from == calls.Running {
		s.visit.release(lease)
		s.foretellTimeout()
	}
	if from.Yields(e.State, e.Replied) {
		s.report(from == calls.Running && !c.IsTask)
	}
	if from == calls.Running && e.State == calls.NotRun && c.Round != nil {
		s.giveRoundBack()
	}
	return e.Denial
}

// advance moves a call on, and returns the state that it had: here, or on whichever replica was first.
func (s *settlement) advance() (from calls.State, _ limit.Lease) {
	v, c, e := s.visit, s.call, &s.Ending
	c.Lock()
	defer c.Unlock()
	from = c.State
	if !from.Yields(e.State, e.Replied) {
		return from, limit.Lease{}
	}
	c.State = e.State
	if c.Keeper != nil {
		if elsewhere := c.Keeper.Advance(v, e); elsewhere != calls.Running {
			from = elsewhere
		}
	}
	c.Sent, c.Args = strictjson.Value{}, strictjson.Value{}
	return from, v.guard.slots.take(c)
}

// storeOutcome ends a durable call in the store. It returns a denial if the reply must not go out without its evidence.
func (s *settlement) storeOutcome() *decision.Denial {
	v, c, e := s.visit, s.call, &s.Ending
	// A task's result can follow the status that ended it, and belongs in its evidence.
	isTasksResult := c.IsTask && e.Replied
	if !c.Durable || e.State == calls.Detached || c.Current().IsFinal() && !isTasksResult {
		return nil
	}
	parts := &v.guard.parts
	changed, err := parts.Calls.Finish(context.WithoutCancel(v.ctx), v.Cipher, &c.Record, s.outcome())
	v.LogFailure("save a call's outcome", err)
	if changed && e.State.IsOpen() {
		parts.Journal.CallOpen(&c.Record)
	}
	if len(c.Evidence) == 0 {
		return nil
	}
	if changed {
		record := c.auditRecord(audit.Evidence)
		record.Outcome = string(e.State)
		err = parts.Audit.Commit(record)
	}
	if err == nil || !e.Replied {
		return nil
	}
	return decision.Deny(decision.StoreUnavailable, "The tool ran, but its result was withheld because the evidence could not be stored. Do not repeat a call that changes anything; tell the user.").Because("%v", err)
}

func (s *settlement) outcome() calls.Outcome {
	reply, state := s.Reply, s.State
	if reply == nil {
		return calls.Outcome{State: state, Cause: s.ErrorType}
	}
	outcome := calls.Outcome{State: state, Served: reply.Served, Delivered: reply.Checked, Late: s.late}
	outcome.Unkept = func() string { return reply.Denied(calls.Unkept(state)) }
	// A result that is withheld was still produced, so a repeat gets the same denial and does not run.
	if d := s.Denial; d != nil {
		outcome.Cause, outcome.Delivered = string(d.Reason)+": "+d.Detail, reply.Denied(d)
	}
	return outcome
}

func (v *Visit) release(lease limit.Lease) {
	if lease.Held() {
		v.LogFailure("free a call's slots", v.guard.parts.Store.Commit(context.WithoutCancel(v.ctx), store.Tx{Adds: lease.Release()}))
	}
}

func (s *settlement) giveRoundBack() {
	v, round := s.visit, *s.call.Round
	round.Floor, round.Delta = 1, -1
	v.LogFailure("give a continuation back", v.guard.parts.Store.Commit(context.WithoutCancel(v.ctx), store.Tx{Adds: []store.Add{round}}))
}

// Detach returns the task that a call goes on as, which takes over its slots, or nil if the call has ended before.
func (v *Visit) Detach(c *Call) *Call {
	args := v.arguments(c)
	c.Lock()
	defer c.Unlock()
	if c.State.IsFinal() {
		return nil
	}
	task := &Call{
		Record: c.Record, Kind: c.Kind, Labels: c.Labels, Verdict: c.Verdict,
		Durable: c.Durable, Deadline: c.Deadline, Round: c.Round, Opened: c.Opened, IsTask: true, Args: args,
	}
	task.State = calls.Running
	if !hasPassed(c.wouldEnd) {
		task.wouldEnd = c.wouldEnd
	}
	lease := v.guard.slots.take(c)
	if c.State == calls.Running {
		task.Slots = lease
	}
	v.guard.slots.keepRenewing(task)
	return task
}

// HasEnded reports whether the store is known not to have the call as running.
func (v *Visit) HasEnded(c *Call) bool {
	return !c.Durable || v.guard.parts.Calls.HasEnded(v.ctx, &c.Record)
}

// arguments returns what the checks saw, if that was kept.
func (v *Visit) arguments(c *Call) strictjson.Value {
	c.Lock()
	defer c.Unlock()
	if c.Args.Exists() || c.Keeper == nil {
		return c.Args
	}
	return c.Keeper.Arguments(v)
}
