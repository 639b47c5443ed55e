package admin

import (
	"bytes"
	"encoding/json"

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
	ListCalls = define("calls/list", anyone, (*request).listCalls)
	ShowCall  = define("calls/show", operator.Auditor, (*request).showCall)
	ClearCall = define("calls/clear", operator.Reviewer, (*request).clearCall)
)

// dropPayer leaves out the caller's budget, which only the store needs.
func dropPayer(call *calls.Record) {
	if call.Idempotency != nil {
		call.Idempotency.Payer = calls.Payer{}
	}
}

func (r *request) listCalls(None) ([]calls.Record, error) {
	records, err := r.Calls.Records(r.ctx)
	for i := range records {
		dropPayer(&records[i])
	}
	return records, err
}

// showCall records who looked, since evidence holds real values.
func (r *request) showCall(t Target) (calls.Evidence, error) {
	evidence, err := r.Calls.Evidence(r.ctx, r.Snapshot().Cipher, t.ID)
	if err != nil {
		return evidence, err
	}
	return evidence, r.record("read_evidence", t.Reason, audit.Record{DecisionID: t.ID, Server: evidence.Subject.Server, Tool: evidence.Subject.Tool})
}

func (r *request) clearCall(t Target) (calls.Record, error) {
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
