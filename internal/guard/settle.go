package guard

import (
	"cmp"
	"strings"
	"time"

	"toolpin/internal/audit"
	"toolpin/internal/calls"
	"toolpin/internal/mcp"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
	"toolpin/internal/telemetry"
)

// Settle checks a reply and records the outcome of its call, which is nil if the
// reply matches none. It returns the text to send instead, or "" for the server's
// own. resumable says that the client can ask for the reply again.
func (v *Visit) Settle(m *mcp.Message, c *Call, resumable bool) string {
	reply := draft{Message: *m}
	ending, d := v.checkReply(&reply, c)
	if c != nil && c.Method == mcp.ToolsCall && ending.Outcome != becameTask {
		ending, d = v.closeCall(c, ending, d, m.Value.Raw(), reply.rewritten)
	}
	if d == nil {
		d = cmp.Or(v.sealReply(&reply, c), v.cutOff)
	}
	if d != nil {
		// The outcome stays the server's, so that nobody takes a withheld write for one that did not happen.
		ending = telemetry.Ending{Outcome: cmp.Or(ending.Outcome, failed), Reason: string(d.Reason), ErrorType: string(d.Reason)}
	}
	if c != nil {
		var keep time.Duration
		if resumable && !v.legacy {
			keep = replayWindow
		}
		v.end(c, ending, keep)
	}
	switch {
	case d == nil:
		return reply.rewritten()
	case c == nil:
		return v.Reject(m.ID, d)
	default:
		v.Withhold(c, d)
		return c.Reply(d)
	}
}

// closeCall stores how a tool's call ended. rewritten returns the reply as checked, or "" if that is as served.
func (v *Visit) closeCall(c *Call, e telemetry.Ending, d *mcp.Denial, served string, rewritten func() string) (telemetry.Ending, *mcp.Denial) {
	if e.Outcome == failed && v.progressed(c) {
		e.Outcome = partial
	}
	late := !c.Deadline.IsZero() && time.Now().After(c.Deadline) && c.state() != answered
	if c.Run != nil {
		// A result that is withheld was still produced, so a repeat gets the same denial and does not run.
		ending := calls.Ending{State: calls.State(e.Outcome), Served: served, Delivered: cmp.Or(rewritten(), served), Late: late}
		if d != nil {
			ending.Cause, ending.Delivered = string(d.Reason)+": "+d.Detail, c.Reply(d)
		}
		ending.Unkept = func() string { return c.Reply(calls.Unkept(ending.State)) }
		d = cmp.Or(v.finishRun(c, ending), d)
	}
	if d == nil && late {
		d = v.TimedOut(c)
	}
	return e, d
}

func (v *Visit) sealReply(reply *draft, c *Call) (d *mcp.Denial) {
	defer v.denyPanic(&d)
	return v.seal(reply, c)
}

// Overhear pins the lists in a reply that is not delivered.
func (v *Visit) Overhear(m *mcp.Message) {
	if v.server != nil {
		v.filterLists(&draft{Message: *m}, nil)
	}
}

// Reject returns an error to send in place of a reply that belongs to no known call.
func (v *Visit) Reject(id strictjson.Value, d *mcp.Denial) string {
	if !mcp.IsID(id) {
		id = strictjson.Value{}
	}
	return d.Reply(id.Raw(), false, v.Withhold(nil, d))
}

func (v *Visit) checkReply(reply *draft, c *Call) (e telemetry.Ending, d *mcp.Denial) {
	defer v.denyPanic(&d)
	e = endingOf(reply.Result, reply.Error)
	if v.server == nil {
		return e, v.unreachable
	}
	if !reply.Result.IsSet() && reply.Error.IsSet() {
		if c != nil && c.Method == mcp.TasksResult {
			// The error may be the task's, or only this request's.
			v.loseTask(c.Task, e.ErrorType)
		}
		// Under an error status, the error may be that of a proxy or an API which gave up while the tool ran.
		if v.status >= 500 || v.status >= 300 && c != nil && c.Run != nil {
			e.Outcome = unknown
		}
		return e, nil
	}
	if d := cmp.Or(v.filterLists(reply, c), v.checkInputRequests(reply.Result), v.checkResumed(c, reply.Result)); d != nil {
		return e, d
	}
	reply.apply()
	switch {
	case c == nil && isToolResult(reply.Result), c != nil && v.resumes() && posesAsToolResult(reply.Result, c):
		return e, unmatched()
	case c == nil || c.Verdict != audit.Allow:
		return e, nil
	case c.Method == mcp.ToolsCall:
		return v.settleToolCall(reply, c, e)
	case c.Method == mcp.TasksResult:
		return e, v.settleTaskResult(reply, c.Task, reply.Result)
	case c.Method == mcp.TasksGet, c.Method == mcp.TasksCancel:
		return e, v.settleTaskStatus(reply, c.Task, reply.Result)
	}
	return e, nil
}

func unmatched() *mcp.Denial {
	return mcp.Garbled("the result belongs to no call that toolpin checked")
}

func isToolResult(result strictjson.Value) bool {
	for key := range result.Members() {
		switch key {
		case "content", "structuredContent", "toolResult", "isError", "task", "taskId", "result", "inputRequests", "requestState":
			return true
		}
	}
	return false
}

// posesAsToolResult reports whether a result has a tool's output, though its request is one that gets none.
func posesAsToolResult(result strictjson.Value, c *Call) bool {
	return mcp.Known(c.Method) && !bringsToolResult(c) &&
		(result.Get("content").Exists() || result.Get("structuredContent").Exists() || result.Get("toolResult").Exists())
}

func endingOf(result, rpcError strictjson.Value) telemetry.Ending {
	switch {
	case rpcError.IsSet():
		var code string
		if number := rpcError.Get("code"); number.IsInteger() && len(number.Raw()) < 12 {
			code = strings.Clone(number.Raw())
		}
		return telemetry.Ending{Outcome: failed, ErrorType: cmp.Or(code, "_OTHER"), Code: code}
	case result.Get("isError").IsTrue():
		return telemetry.Ending{Outcome: failed, ErrorType: "tool_error"}
	case result.Get("resultType").Text() == "input_required":
		return telemetry.Ending{Outcome: inputRequired}
	default:
		return telemetry.Ending{Outcome: completed}
	}
}

func (v *Visit) settleToolCall(reply *draft, c *Call, e telemetry.Ending) (telemetry.Ending, *mcp.Denial) {
	result, task := reply.Result, taskOf(reply.Result)
	// Older clients take any result for the final one, so an interim result with content is checked as such.
	interim := (task != "" || e.Outcome == inputRequired) && result.Get("content").Len() == 0 && !result.Get("structuredContent").IsSet()
	if !interim {
		if d := v.checkResult(c, result, &reply.patch); d != nil {
			return e, d
		}
	}
	if e.Outcome == inputRequired {
		v.suspend(c, result, &reply.patch)
	} else if task != "" {
		return telemetry.Ending{Outcome: becameTask}, cmp.Or(v.follow(c, task), v.settleTaskStatus(reply, store.Hash(task), result))
	}
	return e, nil
}
