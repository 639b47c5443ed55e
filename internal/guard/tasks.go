package guard

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"toolpin/config"
	"toolpin/internal/limit"
	"toolpin/internal/mcp"
	"toolpin/internal/printable"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
	"toolpin/internal/telemetry"
)

// taskOf returns the id of the task that a result creates, in the form of 2025-11-25 or of the later extension.
func taskOf(result strictjson.Value) string {
	id := result.Get("task").Get("taskId")
	if result.Get("resultType").Text() == "task" && !id.Exists() {
		id = result.Get("taskId")
	}
	return id.Text()
}

// follow continues a call under its task's id. The task takes over the call's slots.
// It denies a task that is not on record, since other replicas would not know whose it is.
func (v *Visit) follow(c *Call, task string) *mcp.Denial {
	args := v.arguments(c)
	c.mu.Lock()
	next := &Call{record: c.record, args: args}
	next.Slots, next.Events = v.guard.takeSlots(c), nil
	c.mu.Unlock()
	if next.State == answered {
		return nil // The reply is a replay.
	}
	if next.State == lost {
		next.Slots = limit.Lease{}
	}
	next.Address, next.State, next.TaskID = address{v.name, tasks, store.Hash(task)}, open, printable.Clip(task, 1024)
	v.guard.keepRenewing(next)
	v.guard.ledger.track(next, v.Owner())
	if v.handOff(next); !next.isStored() {
		return recordsUnavailable(errors.New("the task's record could not be saved"))
	}
	longest := max(v.Limits.ResultTimeout.Std(), time.Until(c.Deadline))
	if err := v.keepOpened(context.WithoutCancel(v.ctx), c, c.DecisionID+"/task", longest+replayWindow); err != nil {
		return recordsUnavailable(err)
	}
	return nil
}

// checkTask keeps a task to the caller that started it, and a blocked tool's task from going on.
func (v *Visit) checkTask(c *Call) (config.Pos, *mcp.Denial) {
	if c.Task == "" {
		return config.Pos{}, nil
	}
	started, err := v.starters(c.Task)
	own := slices.IndexFunc(started, func(other *Call) bool { return other.Caller == c.Caller })
	switch {
	case own < 0 && err != nil:
		return config.Pos{}, mcp.Unavailable(err)
	case own < 0 && len(started) > 0:
		return config.Pos{}, mcp.Deny(mcp.NotAllowed, "This task is not yours. Do not retry.").Because("another caller started the task")
	case own < 0 || c.Method == mcp.TasksCancel:
		return config.Pos{}, nil
	default:
		return v.policy.Blocked(v.guard.Blocks, v.name, started[own].Name)
	}
}

// starters returns every call that started a task with this hashed id. With an error, it returns those in memory.
func (v *Visit) starters(id string) ([]*Call, error) {
	return v.guard.ledger.find(v.ctx, address{v.name, tasks, id})
}

// task returns the call that started one of this caller's tasks.
func (v *Visit) task(id string) *Call {
	calls, err := v.starters(id)
	v.logFailure("read call records", err)
	caller, session := v.identity(), v.headers.Get("mcp-session-id")
	calls = slices.DeleteFunc(calls, func(c *Call) bool { return c.Caller != caller })
	// A task can outlive its session, but a server may also number tasks afresh in each.
	if elsewhere := func(c *Call) bool { return c.Session != session }; slices.ContainsFunc(calls, func(c *Call) bool { return !elsewhere(c) }) {
		calls = slices.DeleteFunc(calls, elsewhere)
	}
	return unambiguous(calls)
}

// settleTaskResult checks a task's result as that of the call that started it.
func (v *Visit) settleTaskResult(message *draft, id string, result strictjson.Value) *mcp.Denial {
	c := v.task(id)
	if c == nil {
		return unmatched()
	}
	ending, d := endingOf(result, strictjson.Value{}), v.checkResult(c, result, &message.patch)
	if cause := mcp.CheckResultKeys(result); cause != "" {
		d = mcp.Garbled(cause)
	}
	ending, d = v.closeCall(c, ending, d, c.replyWith("result", result.Raw()), func() string {
		return c.replyWith("result", c.withHandle(message.patch.Apply(result)))
	})
	if d != nil {
		ending = telemetry.Ending{Outcome: ending.Outcome, Reason: string(d.Reason)}
	}
	v.end(c, ending, taskWindow)
	return d
}

func (c *Call) replyWith(member, value string) string {
	return `{"jsonrpc":"2.0","id":` + c.ID + `,"` + member + `":` + value + "}"
}

// withHandle adds the finished task to a result, since a repeat from a client that awaits a task must get one.
func (c *Call) withHandle(result []byte) string {
	value, err := strictjson.Parse(result, strictjson.Ceiling)
	if !c.AsTask || err != nil {
		return string(result)
	}
	var patch strictjson.Patch
	handle := map[string]any{"taskId": c.TaskID, "status": "completed", "ttl": nil, "createdAt": c.Start.UTC(), "lastUpdatedAt": time.Now().UTC()}
	patch.Set(value, "task", string(mustJSON(handle)))
	return string(patch.Apply(value))
}

// settleTaskStatus checks a task's status, which from 2026-07-28 on carries the result.
func (v *Visit) settleTaskStatus(message *draft, id string, status strictjson.Value) *mcp.Denial {
	if result := status.Get("result"); result.IsSet() {
		if d := v.settleTaskResult(message, id, result); d != nil {
			message.patch.Replace(result, d.Result(v.Withhold(nil, d)))
		}
		return nil
	}
	switch state := status.Get("status").Text(); state {
	case "cancelled":
		v.loseTask(id, state)
	case "failed":
		if c := v.task(id); c != nil && c.state() != answered {
			cause := cmp.Or(status.Get("error").Raw(), `{"code":-32603,"message":`+strictjson.Quote(cmp.Or(status.Get("statusMessage").Text(), "The task failed."))+"}")
			ending, d := v.closeCall(c, telemetry.Ending{Outcome: failed, ErrorType: state}, nil, c.replyWith("error", cause), func() string { return "" })
			if d != nil && d.Reason == mcp.StoreUnavailable {
				return d // The task stays open, so the next status stores its evidence.
			}
			v.end(c, ending, taskWindow)
		}
	}
	return nil
}

// loseTask ends a task that has started, where nothing says how far it came.
func (v *Visit) loseTask(id, cause string) {
	if c := v.task(id); c != nil {
		v.lose(c, telemetry.Ending{Outcome: unknown, ErrorType: cause}, taskWindow)
	}
}

// tasksIn returns the calls behind the tasks that a message is about.
func (v *Visit) tasksIn(m *mcp.Message, c *Call) (all []*Call, _ error) {
	var ids []string
	if c != nil && c.Task != "" {
		ids = append(ids, c.Task)
	}
	related := m.Params.Get("_meta").Get("io.modelcontextprotocol/related-task")
	named := map[string]bool{}
	for _, holders := range []iter.Seq[strictjson.Value]{slices.Values([]strictjson.Value{m.Params, related}), m.Result.Get("tasks").Elements()} {
		for holder := range holders {
			if id := holder.Get("taskId"); id.Exists() && !named[id.Text()] {
				named[id.Text()], ids = true, append(ids, store.Hash(id.Text()))
			}
		}
	}
	for _, id := range ids {
		started, err := v.starters(id)
		if err != nil && len(started) == 0 {
			return nil, err
		}
		all = append(all, started...)
	}
	return all, nil
}
