package admin

import (
	"bytes"
	"encoding/json"
	"errors"

	"toolpin/internal/audit"
	"toolpin/internal/calls"
	"toolpin/internal/journal"
	"toolpin/internal/operator"
	"toolpin/internal/printable"
	"toolpin/internal/strictjson"
	"toolpin/pinning"
)

// The use cases on calls under a contract.
var (
	ListCalls   = define("calls/list", anyone, narrowed(callRequest.listCalls))
	ShowCall    = define("calls/show", operator.Auditor, narrowed(callRequest.showCall))
	InspectCall = define("calls/inspect", anyone, narrowed(callRequest.inspectCall))
	ClearCall   = define("calls/clear", operator.Reviewer, narrowed(callRequest.clearCall))
)

// A callRequest is about calls or their approval.
type callRequest struct{ *request }

// CallDetail is a call whose outcome is open, with what a person needs to find out what it did.
type CallDetail struct {
	calls.Record
	Description string `json:"description,omitempty"`
	// Request is the approval that the call used, if it needed one.
	Request *Approval `json:"request,omitempty"`
	// Text is the arguments, as in [ApprovalDetail]. It is empty if they are not kept, or if Withheld says that the operator may not see them.
	Text     string `json:"argumentsText,omitempty"`
	Withheld bool   `json:"withheld,omitempty"`
}

// dropPayer leaves out the caller's budget, which only the store needs.
func dropPayer(call *calls.Record) {
	if call.Idempotency != nil {
		call.Idempotency.Payer = calls.Payer{}
	}
}

func (r callRequest) listCalls(None) ([]calls.Record, error) {
	records, err := r.Calls.Records(r.ctx)
	for i := range records {
		dropPayer(&records[i])
	}
	return records, err
}

// showCall records who looked, since evidence holds real values.
func (r callRequest) showCall(t Target) (calls.Evidence, error) {
	evidence, err := r.Calls.Evidence(r.ctx, r.Snapshot().Cipher, t.ID)
	if err != nil {
		return evidence, err
	}
	return evidence, r.record("read_evidence", t.Reason, audit.Record{DecisionID: t.ID, Server: evidence.Subject.Server, Tool: evidence.Subject.Tool})
}

func (r callRequest) inspectCall(t Target) (detail CallDetail, err error) {
	if detail.Record, err = r.Calls.Record(r.ctx, t.ID); err != nil {
		return detail, err
	}
	dropPayer(&detail.Record)
	var approvers []string
	var arguments []byte
	if detail.Approval != "" {
		// The call outlasts its request, if the outcome stays open for longer than the audit period.
		if request, approved, err := r.Calls.Show(r.ctx, r.Snapshot().Cipher, detail.Approval, r.Store.Epoch()); err == nil {
			detail.Request, approvers, arguments = new(r.approvalOf(request)), request.Roles, approved
		}
	}
	detail.Description, detail.Withheld = r.description(&detail.Subject), !r.seesArguments(approvers)
	if detail.Withheld {
		return detail, nil
	}
	if arguments == nil {
		evidence, err := r.showCall(t)
		if err != nil && !errors.Is(err, calls.ErrNoEvidence) {
			return detail, err
		}
		arguments = evidence.Input
	}
	if arguments != nil {
		detail.Text = Indent(arguments)
	}
	return detail, nil
}

func (r callRequest) clearCall(t Target) (calls.Record, error) {
	return r.Calls.Clear(r.ctx, t.ID, func(call *calls.Record) error {
		dropPayer(call)
		record := journal.CallRecord(call)
		record.Outcome = string(call.State)
		return r.record("clear_call", t.Reason, record)
	})
}

// Indent lays JSON out for a person, with every digit kept and hidden characters escaped.
func Indent(text []byte) string {
	var out bytes.Buffer
	v, err := strictjson.Parse(text, strictjson.Ceiling)
	if err != nil || pinning.Sprawls(v) {
		err = json.Compact(&out, text)
	} else {
		err = json.Indent(&out, text, "", "  ")
	}
	if err != nil {
		return printable.Text(string(text))
	}
	return printable.Text(out.String())
}
