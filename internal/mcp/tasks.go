package mcp

import (
	"cmp"
	"time"

	"toolpin/internal/calls"
	"toolpin/internal/decision"
	"toolpin/internal/guard"
	"toolpin/internal/mcp/session"
	"toolpin/internal/mcp/wire"
	"toolpin/internal/strictjson"
)

// taskOf returns the id of the task that a result creates, in the form of 2025-11-25 or of the later extension.
func taskOf(result strictjson.Value) string {
	id := result.Get("task").Get("taskId")
	if result.Get("resultType").Text() == "task" && !id.Exists() {
		id = result.Get("taskId")
	}
	return id.Text()
}

// settleTaskResult checks a task's result as that of the call that started it.
func (k checker) settleTaskResult(message *wire.Edit, key string, result strictjson.Value) *decision.Denial {
	task := k.stream.Tasks().Find(key)
	if task == nil {
		return decision.Unmatched()
	}
	ending := endingOf(result, strictjson.Value{})
	ending.Denial = cmp.Or(k.files(message, task).checkEmbedded(result), k.visit.CheckResult(task.Call, result, &message.Patch))
	if cause := wire.CheckResultKeys(result); cause != "" {
		ending.Denial = decision.BadResponse(cause)
	}
	k.describe(&ending, task, replyWith(task, "result", result.Raw()), func() string {
		return replyWith(task, "result", withHandle(task, message.Patch.Apply(result)))
	})
	return k.stream.Tasks().Settle(task, ending)
}

func replyWith(c *session.Call, member, value string) string {
	return `{"jsonrpc":"2.0","id":` + c.Labels.RequestID + `,"` + member + `":` + value + "}"
}

// withHandle adds the finished task to a result, since a repeat from a client that awaits a task must get one.
func withHandle(task *session.Call, result []byte) string {
	value, err := strictjson.Parse(result, strictjson.Ceiling)
	if !task.AsTask || err != nil {
		return string(result)
	}
	var patch strictjson.Patch
	stamp := func(t time.Time) string { return `"` + t.UTC().Format(time.RFC3339Nano) + `"` }
	patch.Set(value, "task", `{"createdAt":`+stamp(task.Started)+`,"lastUpdatedAt":`+stamp(time.Now())+`,"status":"completed","taskId":`+strictjson.Quote(task.TaskID)+`,"ttl":null}`)
	return string(patch.Apply(value))
}

// settleTaskStatus checks a task's status, which from 2026-07-28 on carries the result.
func (k checker) settleTaskStatus(message *wire.Edit, key string, status strictjson.Value) *decision.Denial {
	if result := status.Get("result"); result.IsSet() {
		if d := k.settleTaskResult(message, key, result); d != nil {
			message.Patch.Replace(result, wire.DenialOf(d).Result(k.visit.Withhold(nil, d)))
		}
		return nil
	}
	switch state := status.Get("status").Text(); state {
	case "cancelled":
		k.stream.Tasks().Lose(key, state)
	case "failed":
		return k.failTask(key, status)
	}
	return nil
}

// failTask denies the status only if the task's evidence cannot be stored.
func (k checker) failTask(key string, status strictjson.Value) *decision.Denial {
	task := k.stream.Tasks().Find(key)
	if task == nil || task.Current().IsFinal() {
		return nil
	}
	cause := cmp.Or(status.Get("error").Raw(), `{"code":-32603,"message":`+strictjson.Quote(cmp.Or(status.Get("statusMessage").Text(), "The task failed."))+"}")
	ending, reply := guard.Ending{State: calls.Failed, ErrorType: "failed", Replied: true}, replyWith(task, "error", cause)
	k.describe(&ending, task, reply, func() string { return reply })
	if d := k.stream.Tasks().Settle(task, ending); d != nil && d.Reason == decision.StoreUnavailable {
		return d
	}
	return nil
}
