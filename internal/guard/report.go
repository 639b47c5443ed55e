package guard

import (
	"crypto/rand"
	"strings"
	"time"

	"toolpin/internal/audit"
	"toolpin/internal/calls"
	"toolpin/internal/decision"
	"toolpin/internal/journal"
	"toolpin/internal/printable"
	"toolpin/internal/telemetry"
)

const maxDetail = 512

func (c *Call) auditRecord(event audit.Event) audit.Record {
	r := journal.CallRecord(&c.Record)
	r.Event, r.Method, r.TraceID = event, c.Labels.Method, c.Labels.TraceID()
	return r
}

func (c *Call) telemetry() telemetry.Request {
	return telemetry.Request{Labels: &c.Labels, Start: c.Started, DecisionID: c.ID, Kind: string(c.Kind), Name: c.Tool, Digest: c.Digest}
}

// report records a verdict. stopped says that the call's batch is kept from the server, which ends it.
func (p *plan) report(stopped bool) {
	v, c := p.visit, p.call
	c.Labels.Verdict = label(c.Verdict, stopped)
	if c.Denial != nil {
		c.Labels.Reason = string(c.Denial.Reason)
	}
	if !p.isHeldBack() && !c.Awaits() {
		return
	}
	metrics := v.guard.parts.Telemetry
	metrics.Decided(c.telemetry())
	if p.isHeldBack() || c.Kind != "" {
		r := p.decisionRecord()
		v.audit(c, &r)
	}
	switch {
	case !stopped:
	case c.Verdict == decision.Replayed:
		metrics.Ended(c.telemetry(), telemetry.Ending{Outcome: "replayed"}, time.Now())
	default:
		metrics.Ended(c.telemetry(), telemetry.Ending{Outcome: "denied", ErrorType: c.Labels.Reason}, time.Now())
	}
}

func (p *plan) decisionRecord() audit.Record {
	c := p.call
	r := c.auditRecord(audit.Decision)
	r.Verdict, r.Reason = c.Labels.Verdict, c.Labels.Reason
	switch {
	case c.Denial != nil:
		r.Detail = printable.Clip(c.Denial.Detail, maxDetail)
		r.Approval, _ = c.Denial.Data["approvalId"].(string)
	case c.Verdict == decision.Replayed:
		r.Detail = "repeats " + p.repeats
	}
	if p.repaired {
		r.Detail = strings.TrimSuffix("the arguments were repaired; "+r.Detail, "; ")
	}
	if key := p.visit.caller.Key; key != nil {
		r.Key = key.ID
	}
	return r
}

// audit records a step of a call. Only the records of an allowed call are outside the log's budget,
// since no rule limits how often a caller is denied, would be, or gets a stored result.
func (v *Visit) audit(c *Call, r *audit.Record) {
	if c.Verdict == decision.Allowed {
		v.guard.parts.Audit.Room.Charge(v.ctx, v.guard.parts.Audit.Append(r))
	} else {
		v.guard.parts.Audit.Ration(r, audit.Known{Server: v.servers[r.Server] != nil, Method: c.Labels.Known, Tool: c.Labels.Pinned})
	}
}

// report writes the audit record, and with span also ends the request's span.
func (s *settlement) report(span bool) {
	v, c, e := s.visit, s.call, &s.Ending
	now, ending := time.Now(), telemetry.Ending{Outcome: string(e.State), ErrorType: e.ErrorType, Code: e.Code}
	if e.State == calls.NotRun {
		ending.Outcome = string(calls.Failed)
	}
	if e.Denial != nil {
		ending.Reason, ending.ErrorType, ending.Code = string(e.Denial.Reason), string(e.Denial.Reason), ""
	}
	if span {
		v.guard.parts.Telemetry.Ended(c.telemetry(), ending, now)
	}
	if c.Kind != "" {
		r := c.auditRecord(audit.Outcome)
		r.Outcome, r.Reason, r.Detail, r.DurationMs = ending.Outcome, ending.Reason, ending.ErrorType, float64(now.Sub(c.Started).Microseconds())/1000
		v.audit(c, &r)
	}
}

// Withhold records that something from the server was denied, and returns the decision's id. c may be nil.
func (v *Visit) Withhold(c *Call, d *decision.Denial) (decisionID string) {
	return v.recordDenied(c, d, v.mode.withheldLabel())
}

func (v *Visit) recordDenied(c *Call, d *decision.Denial, verdict string) (decisionID string) {
	var known audit.Known
	r := audit.Record{Server: v.name, DecisionID: rand.Text()}
	if c != nil {
		r, known = c.auditRecord(audit.Withheld), audit.Known{Method: c.Labels.Known, Tool: c.Labels.Pinned}
	}
	r.Verdict, r.Reason, r.Detail = verdict, string(d.Reason), printable.Clip(d.Detail, maxDetail)
	v.reportWithheld(&r, known)
	return r.DecisionID
}

// Withheld counts what the visit has withheld.
func (v *Visit) Withheld() int { return v.withheld }

func (v *Visit) reportWithheld(r *audit.Record, known audit.Known) {
	r.Event = audit.Withheld
	r.User, r.Agent, r.Tenant = v.caller.User, v.caller.Agent, v.caller.Tenant
	known.Server = v.servers[r.Server] != nil
	v.guard.parts.Telemetry.Withheld(v.registeredName(), r.Verdict, r.Reason)
	v.guard.parts.Audit.Ration(r, known)
	v.withheld++
}
