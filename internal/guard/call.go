package guard

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"toolpin/internal/audit"
	"toolpin/internal/calls"
	"toolpin/internal/fair"
	"toolpin/internal/limit"
	"toolpin/internal/mcp"
	"toolpin/internal/printable"
	"toolpin/internal/store"
	"toolpin/internal/strictjson"
	"toolpin/internal/telemetry"
	"toolpin/pinning"
)

// Call is one message from a client, from the decision on it to its outcome.
type Call struct {
	record
	// Denial is why the message is denied, or in observe mode would be.
	Denial *mcp.Denial
	// Headers are to be set on the request.
	Headers []mcp.Header

	plan *plan

	// mu guards what follows and the record's State, since a reply can come on another stream.
	mu sync.Mutex
	// sent is the arguments as the client sent them, and args as the server got them.
	// They keep the request's body alive, so they are kept only while Settle can need them.
	sent, args strictjson.Value
	stored     bool
	cancelled  bool
	onCancel   func()
	// storedUntil is when the record that this replica saved expires.
	storedUntil time.Time
	timer       *time.Timer
	// place is the call's among those that wait, or after its end among those that can be replayed. The ledger's lock guards it.
	place fair.Share[*Call]
}

// A record is what any replica needs to settle a call.
type record struct {
	telemetry.Request
	Address address        `json:"address"`
	Caller  calls.Identity `json:"caller"`
	// Cursor is a list request's cursor, and Task the task that the request asks about.
	Cursor string `json:"cursor,omitempty"`
	Task   string `json:"task,omitempty"`
	// Slots is the call's lease on its concurrency limits.
	Slots limit.Lease `json:"slots,omitzero"`
	// Args holds the sealed arguments, if a rule on the result needs them.
	Args string `json:"args,omitempty"`
	// Opened holds the sealed values of the call's PII tokens.
	Opened string `json:"opened,omitempty"`
	// Ticket is set for a continuation, and can be used once.
	Ticket *store.Add `json:"ticket,omitempty"`
	// AsTask says that the client awaits a task, and TaskID which one the server made.
	AsTask bool   `json:"asTask,omitempty"`
	TaskID string `json:"taskId,omitempty"`
	// Run is set where a contract needs to know how the call ends, and Deadline where it bounds the wait.
	Run      *calls.Run `json:"run,omitempty"`
	Deadline time.Time  `json:"deadline,omitzero"`
	// Progress is the call's progress token, and Progressed says that the server has used it.
	Progress   string `json:"progress,omitempty"`
	Progressed bool   `json:"progressed,omitempty"`
	// Events are the keys of the event ids after which a client can resume the call.
	Events []uint32 `json:"events,omitempty"`
	State  state    `json:"state"`
}

// A plan is what the checks have worked out so far. It lasts until the decision.
type plan struct {
	draft
	name       string
	pin        *pinning.Pin
	definition *definition
	// tool is nil unless the message is a call of one.
	tool         *tool
	opened       bool
	claims       []limit.Claim
	confirmation calls.Confirmation
	proposal     *calls.Proposal
	contract     calls.Claims
	continues    *calls.Consent
	// withheld is why a client's reply goes on as an error.
	withheld *mcp.Denial
}

// A draft is a message that toolpin may change.
type draft struct {
	mcp.Message
	patch   strictjson.Patch
	changed bool
}

// apply makes the changes so far part of the message, for later steps to read.
func (d *draft) apply() {
	if d.patch.Empty() {
		return
	}
	value, err := strictjson.Parse(d.patch.Apply(d.Value), strictjson.Ceiling)
	if err != nil {
		panic("guard: a rewritten message does not parse: " + err.Error())
	}
	*d = draft{changed: true}
	d.Message, _ = mcp.Read(value)
}

// rewritten returns the message's text, or "" if it is unchanged.
func (d *draft) rewritten() string {
	switch {
	case !d.patch.Empty():
		return strictjson.View(d.patch.Apply(d.Value))
	case d.changed:
		return d.Value.Raw()
	default:
		return ""
	}
}

func (v *Visit) newCall(m *mcp.Message, start time.Time) *Call {
	c := &Call{plan: &plan{draft: draft{Message: *m}, name: m.Subject()}}
	c.Caller = v.identity()
	meta := m.Params.Get("_meta")
	c.Request = telemetry.Request{
		Start:      start,
		DecisionID: rand.Text(),
		Server:     v.Name(),
		Method:     printable.Clip(m.Method, 64),
		Session:    printable.Clip(v.headers.Get("mcp-session-id"), 128),
		Revision:   printable.Clip(m.Revision(v.headers), 16),
		Verdict:    audit.Deny,
		Caller:     traceContext(meta.Get("traceparent").Text(), meta.Get("tracestate").Text()),
		Proxy:      v.trace,
	}
	if m.IsRequest() && mcp.IsID(m.ID) {
		c.ID, c.Address = strings.Clone(m.ID.Raw()), address{v.name, v.session, mcp.IDKey(m.ID)}
	}
	switch m.Method {
	case mcp.ToolsCall, mcp.PromptsGet:
		c.Name = printable.Clip(c.plan.name, 1024)
		c.AsTask = m.Params.Get("task").IsSet() && !mcp.IsStateless(c.Revision)
		if token := meta.Get("progressToken"); mcp.IsID(token) {
			c.Progress = mcp.IDKey(token)
		}
	case mcp.ToolsList, mcp.PromptsList:
		c.Cursor = cursorKey(m.Params.Get("cursor"))
	case mcp.TasksGet, mcp.TasksResult, mcp.TasksCancel, mcp.TasksUpdate:
		c.Task = store.Hash(c.plan.name)
	}
	return c
}

func (v *Visit) identity() calls.Identity {
	return calls.Identity{User: v.caller.User, Agent: v.caller.Agent, Tenant: v.caller.Tenant}
}

// credential stands in for the user where there is none, so that callers whom only the server can tell apart share nothing.
func (v *Visit) credential() string {
	secrets := []string{v.headers.Get("authorization"), v.headers.Get("x-api-key"), v.headers.Get("api-key"), v.headers.Get("cookie")}
	if v.caller.User != "" || cmp.Or(secrets...) == "" {
		return ""
	}
	return store.Hash(secrets...)
}

// cursorKey returns "" only where there is no cursor, since the empty string is one.
func cursorKey(cursor strictjson.Value) string {
	if !cursor.IsSet() {
		return ""
	}
	return store.Hash(mcp.IDKey(cursor))
}

// Awaits reports whether the message is a request, which has a reply to come.
func (c *Call) Awaits() bool { return c.ID != "" }

// Key is the [mcp.IDKey] of the request's id.
func (c *Call) Key() string { return c.Address.ID }

// Reply answers the call with a denial.
func (c *Call) Reply(d *mcp.Denial) string {
	toolCall := c.Awaits() && bringsToolResult(c)
	if toolCall && c.Verdict == audit.Allow && !slices.Contains(speakOfTheRun, d.Reason) {
		late := *d
		late.Text += " The call itself did run, so do not repeat one that changes anything."
		d = &late
	}
	// A client that awaits a task discards any other result, but shows an error's text.
	return d.Reply(c.ID, toolCall && !c.AsTask, c.DecisionID)
}

// speakOfTheRun are the reasons whose own text, for a forwarded call, says what became of it.
// Any other would lead a model to repeat a call that has taken effect.
var speakOfTheRun = []mcp.Reason{mcp.MalformedResponse, mcp.InvalidResult, mcp.RuleDenied, mcp.Timeout, mcp.StoreUnavailable}

// Retains reports whether the call keeps its request's body in memory.
func (c *Call) Retains() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sent.Exists() || c.args.Exists()
}

// RunsOnce reports whether the call has taken something that keeps it from being repeated.
func (c *Call) RunsOnce() bool { return c.Run != nil || c.Ticket != nil }
