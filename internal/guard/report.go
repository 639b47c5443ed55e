package guard

import (
	"crypto/rand"
	"strconv"
	"time"

	"toolpin/internal/audit"
	"toolpin/internal/mcp"
	"toolpin/internal/printable"
	"toolpin/internal/store"
	"toolpin/internal/telemetry"
	"toolpin/pinning"
)

func (v *Visit) recordOf(c *Call, event audit.Event) audit.Record {
	r := audit.Record{Server: v.name, Method: c.Method, Tool: c.Name, Digest: c.Digest, User: c.Caller.User, Agent: c.Caller.Agent, Tenant: c.Caller.Tenant}
	if c.Run != nil {
		r = RunRecord(c.Run)
	} else if c.plan != nil && c.plan.proposal != nil {
		r = SubjectRecord(&c.plan.proposal.Subject)
	}
	r.Event, r.DecisionID, r.TraceID = event, c.DecisionID, c.TraceID()
	return r
}

// isAudited reports whether a method acts on something, as opposed to keeping a session going.
func isAudited(method string) bool {
	return method == mcp.ToolsCall || method == mcp.PromptsGet || method == mcp.ResourcesRead
}

func (v *Visit) reportDecision(c *Call) {
	if c.Denial == nil && !c.Awaits() {
		return
	}
	var detail string
	if c.Denial != nil {
		c.Reason, detail = string(c.Denial.Reason), printable.Clip(c.Denial.Detail, 512)
	}
	v.guard.Telemetry.Decided(&c.Request)
	if c.Denial != nil || isAudited(c.Method) {
		r := v.recordOf(c, audit.Decision)
		if r.Verdict, r.Reason, r.Detail = c.Verdict, c.Reason, detail; c.Denial != nil {
			r.Approval, _ = c.Denial.Data["approvalId"].(string)
		}
		if v.caller.Key != nil {
			r.Key = v.caller.Key.ID
		}
		v.audit(c, &r)
	}
}

// audit records a step of a call. Only the records of an allowed call are outside the log's budget,
// since no rule limits how often a caller is denied, would be, or gets a stored result.
func (v *Visit) audit(c *Call, r *audit.Record) {
	if c.Verdict == audit.Allow {
		v.guard.Audit.Append(r)
	} else {
		v.guard.Audit.Ration(r, v.known(r, c.Pinned))
	}
}

func (v *Visit) known(r *audit.Record, pinned bool) audit.Known {
	return audit.Known{Server: v.servers[r.Server] != nil, Method: mcp.Known(r.Method), Tool: pinned}
}

// reportOutcome writes the audit record, and with span also ends the request's span.
func (v *Visit) reportOutcome(c *Call, e telemetry.Ending, span bool) {
	now := time.Now()
	if span {
		v.guard.Telemetry.Ended(&c.Request, e, now)
	}
	if isAudited(c.Method) {
		r := v.recordOf(c, audit.Outcome)
		r.Outcome, r.Reason, r.Detail, r.DurationMs = e.Outcome, e.Reason, e.ErrorType, float64(now.Sub(c.Start).Microseconds())/1000
		v.audit(c, &r)
	}
}

// Withhold records that something from the server was refused, and returns the decision's id. c may be nil.
func (v *Visit) Withhold(c *Call, d *mcp.Denial) (decisionID string) {
	r := audit.Record{Server: v.name, DecisionID: rand.Text()}
	if c != nil {
		r = v.recordOf(c, audit.Withheld)
	}
	r.Reason, r.Detail = string(d.Reason), printable.Clip(d.Detail, 512)
	v.reportWithheld(&r, c != nil && c.Pinned)
	return r.DecisionID
}

// Withheld counts what the visit has withheld.
func (v *Visit) Withheld() int { return v.withheld }

func (v *Visit) reportHidden(kind pinning.Kind, s *pinning.Sighting, reason mcp.Reason) {
	method := map[pinning.Kind]string{pinning.Tool: mcp.ToolsList, pinning.Prompt: mcp.PromptsList, pinning.Instructions: mcp.Initialize}[kind]
	v.reportWithheld(&audit.Record{
		Server: v.name, Method: method, Kind: string(kind), Tool: printable.Clip(s.Name, 1024), Digest: string(s.Digest), Reason: string(reason), Detail: s.Flag,
	}, s.Pin != nil)
	if s.Flag != "" && v.withheld == 1 {
		v.guard.Log.Warn("a listed definition cannot be pinned and is hidden", "server", v.name, "kind", kind, "name", printable.Clip(s.Name, 128), "cause", s.Flag)
	}
}

func (v *Visit) reportWithheld(r *audit.Record, pinned bool) {
	r.Event, r.Verdict = audit.Withheld, audit.Deny
	if v.observing {
		r.Verdict = audit.WouldDeny
	}
	r.User, r.Agent, r.Tenant = v.caller.User, v.caller.Agent, v.caller.Tenant
	v.guard.Telemetry.Withheld(v.Name(), r.Verdict, r.Reason)
	v.guard.Audit.Ration(r, v.known(r, pinned))
	v.withheld++
}

// logFailure leaves out an outage of the store, which is logged once and not for each call.
func (v *Visit) logFailure(action string, err error) {
	if err != nil && !store.IsOutage(err) {
		v.guard.Log.Error("cannot "+action, "server", v.name, "error", err)
	}
}

func httpError(status int) string { return "http_" + strconv.Itoa(status) }
