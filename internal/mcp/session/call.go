package session

import (
	"strings"
	"time"

	"toolpin/internal/calls"
	"toolpin/internal/fair"
	"toolpin/internal/guard"
	"toolpin/internal/mcp/wire"
	"toolpin/internal/policy"
	"toolpin/internal/printable"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
	"toolpin/internal/telemetry"
)

// Call is a call with what it takes to match and check its reply. The call's lock guards all that is not exported.
type Call struct {
	*guard.Call
	Asked
	address address

	table *Table
	// events are the keys of the event ids after which a client can resume the call.
	events     []uint32
	progressed bool
	cancelled  bool
	onCancel   func()
	// stored says that the store has the call's entry, until storedUntil if this replica saved it.
	stored      bool
	storedUntil time.Time
	// timer is set while the call waits for its reply on another stream.
	timer *time.Timer
	// place is the call's among those that wait, or after its end among those that can be replayed. The table's lock guards it.
	place fair.Share[*Call]
}

// Asked is what a request said that bears on its reply.
type Asked struct {
	// Cursor is a list request's cursor, and Task the key of the task that the request asks about.
	Cursor string `json:"cursor,omitempty"`
	Task   string `json:"task,omitempty"`
	// Read is the URI that the request reads, if that belongs to a skill or an app.
	Read string `json:"read,omitempty"`
	// AsTask says that the client awaits a task, and TaskID which one the server made.
	AsTask bool   `json:"asTask,omitempty"`
	TaskID string `json:"taskId,omitempty"`
	// Progress is the key of the call's progress token.
	Progress string `json:"progress,omitempty"`
}

// kinds holds the methods that act on something, as opposed to keeping a session going.
var kinds = map[string]policy.TargetKind{wire.ToolsCall: policy.ToolTarget, wire.PromptsGet: policy.PromptTarget, wire.ResourcesRead: policy.ResourceTarget}

// NewCall returns the call for a client's message, which was complete at start.
func (s *Stream) NewCall(m *wire.Message, start time.Time) *Call {
	c, meta := &Call{table: s.table}, m.Params.Get("_meta")
	labels := telemetry.Labels{
		Method: printable.Clip(m.Method, 64), Known: wire.Known(m.Method),
		Session: printable.Clip(s.headers.Get(sessionHeader), 128), Revision: printable.Clip(m.Revision(s.headers), 16),
		Caller: telemetry.NewTraceContext(meta.Get("traceparent").Text(), meta.Get("tracestate").Text()),
	}
	if m.IsRequest() && wire.IsID(m.ID) {
		labels.RequestID, c.address = strings.Clone(m.ID.Raw()), s.addressOf(wire.IDKey(m.ID))
	}
	var name string
	switch m.Method {
	case wire.ToolsCall, wire.PromptsGet:
		name, c.AsTask = m.Subject(), m.Params.Get("task").IsSet() && !wire.IsStateless(labels.Revision)
		if token := meta.Get("progressToken"); wire.IsID(token) {
			c.Progress = wire.IDKey(token)
		}
	case wire.ToolsList, wire.PromptsList, wire.SkillsList, wire.ResourcesList:
		c.Cursor = CursorKey(m.Params.Get("cursor"))
	case wire.TasksGet, wire.TasksResult, wire.TasksCancel, wire.TasksUpdate:
		c.Task = TaskKey(m.Subject())
	}
	c.Call = s.visit.NewCall(kinds[m.Method], name, start, labels)
	return c
}

// CursorKey returns "" only where there is no cursor, since the empty string is one.
func CursorKey(cursor strictjson.Value) string {
	if !cursor.IsSet() {
		return ""
	}
	return store.Hash(wire.IDKey(cursor))
}

// Method returns the request's.
func (c *Call) Method() string { return c.Labels.Method }

// BringsToolResult reports whether the request is answered with a tool's result.
func (c *Call) BringsToolResult() bool {
	return c.Method() == wire.ToolsCall || c.Method() == wire.TasksResult
}

func (c *Call) isRunning() bool { return c.Current() == calls.Running }

func (c *Call) isStored() bool {
	c.Lock()
	defer c.Unlock()
	return c.stored
}

// hasLeftItsStream reports whether the call's reply is due on another stream.
func (c *Call) hasLeftItsStream() bool {
	c.Lock()
	defer c.Unlock()
	return c.stored || c.timer != nil
}

// lose ends a call whose reply nobody has seen.
func (c *Call) lose(v *guard.Visit, cause string, linger time.Duration) {
	v.Settle(c.Call, guard.Ending{State: calls.Unknown, ErrorType: cause, Linger: linger})
}
