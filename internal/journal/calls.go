package journal

import (
	"toolpin/internal/audit"
	"toolpin/internal/calls"
	"toolpin/internal/notify"
	"toolpin/internal/store"
)

// SubjectRecord returns what the audit log says of a tool call.
func SubjectRecord(s *calls.Subject) audit.Record {
	return audit.Record{
		Server: s.Server, Method: "tools/call", Tool: s.Tool, Digest: s.Digest, User: s.Caller.User, Agent: s.Caller.Agent, Tenant: s.Caller.Tenant,
		Contract: s.Contract, ContractDigest: s.ContractDigest, Class: string(s.Class), SideEffects: s.SideEffects, Rollback: s.Rollback,
	}
}

// CallRecord is [SubjectRecord] for a call that has had its decision.
func CallRecord(c *calls.Record) audit.Record {
	record := SubjectRecord(&c.Subject)
	record.DecisionID, record.Approval, record.Approvers = c.ID, c.Approval, c.Approvers
	if c.Idempotency != nil {
		record.Idempotency, record.Derived = c.Idempotency.Key, c.Idempotency.Derived
	}
	return record
}

// CallLost records the outcome of a call that nobody waited on any more.
func (j *Journal) CallLost(c *calls.Record) {
	record := CallRecord(c)
	record.Event, record.Outcome, record.Detail = audit.Outcome, string(calls.Unknown), "lost"
	j.Audit.Append(&record)
	j.CallOpen(c)
}

// CallOpen tells people of a call whose effect they must find out.
func (j *Journal) CallOpen(c *calls.Record) {
	j.Log.Warn("a call may or may not have taken effect", "server", c.Server, "tool", c.Tool, "call", c.ID, "rollback", c.Rollback)
	j.Telemetry.Unresolved(c.Server)
	event := subjectEvent(notify.OutcomeUnknown, &c.Subject)
	event.ID, event.DecisionID = c.ID, c.ID
	j.Notifier.Send(event)
}

// ApprovalWrites returns what to write in the transaction that opens an approval request, so that no crash loses its webhook.
// credential tells the caller from others with the same identity.
func (j *Journal) ApprovalWrites(a *calls.Approval, decisionID, credential string) []store.Write {
	return j.Notifier.Writes(approvalEvent(a, decisionID, credential))
}

// ApprovalOpened follows that transaction.
func (j *Journal) ApprovalOpened(a *calls.Approval, decisionID, credential string) error {
	record := SubjectRecord(&a.Subject)
	record.Event, record.Action, record.Approval, record.DecisionID = audit.Approval, "request", a.ID, decisionID
	defer j.Notifier.Send(approvalEvent(a, decisionID, credential))
	return j.Audit.Commit(record)
}

func approvalEvent(a *calls.Approval, decisionID, credential string) notify.Event {
	event := subjectEvent(notify.ApprovalRequest, &a.Subject)
	event.ID, event.DecisionID, event.Roles, event.Credential = a.ID, decisionID, a.Roles, credential
	return event
}

func subjectEvent(kind notify.Type, s *calls.Subject) notify.Event {
	return notify.Event{
		Type: kind, Server: s.Server, Kind: "tool", Name: s.Tool, Digest: s.Digest,
		User: s.Caller.User, Agent: s.Caller.Agent, Tenant: s.Caller.Tenant, Rollback: s.Rollback,
	}
}
