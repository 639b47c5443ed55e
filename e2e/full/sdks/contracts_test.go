//go:build full

package sdks_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"toolpin/e2e/rig"
	"toolpin/e2e/rig/drive"
)

const proposal = `{"text":"new address"}`

func (s *story) confirmation() {
	if s.wire.elicits && s.revision == drive.Newest {
		s.confirmationByUser()
		return
	}
	for _, tool := range s.client.Must(s.t, drive.Step{Op: "list"}).Read().Tools {
		if _, offered := tool.InputSchema.Properties["_confirm"]; offered != (tool.Name == "update") {
			s.t.Errorf("%s lists the properties %v", tool.Name, tool.InputSchema.Properties)
		}
	}
	code := s.handed(s.denies(drive.Call("update", proposal), "confirmation_required"), "code")
	s.denies(drive.Call("update", fmt.Sprintf(`{"text":"other","_confirm":%q}`, code)), "confirmation_required")
	confirmed := drive.Call("update", fmt.Sprintf(`{"text":"new address","_confirm":%q}`, code))
	_, seen := s.allows(confirmed)
	s.sameJSON(seen.Params.Arguments, proposal)
	s.denies(confirmed, "confirmation_required")
}

func (s *story) confirmationByUser() {
	answering := func(user string) drive.Step {
		st := drive.Call("update", proposal)
		st.User = json.RawMessage(user)
		return st
	}
	declined := s.denies(answering(`{"action":"decline"}`), "confirmation_required")
	cancelled := s.denies(answering(`{"action":"cancel"}`), "confirmation_required")
	accepted, seen := s.allows(answering(`{"action":"accept","content":{}}`))
	for _, a := range []drive.Answer{declined, cancelled, accepted} {
		if len(a.Asked) != 1 || !strings.Contains(a.Asked[0], "new address") {
			s.t.Errorf("the user was asked %q", a.Asked)
		}
	}
	s.sameJSON(seen.Params.Arguments, proposal)
	if strings.Contains(seen.Body, "requestState") || strings.Contains(seen.Body, "inputResponses") {
		s.t.Errorf("the server got toolpin's own question: %s", seen.Body)
	}
}

// handed returns a field of a denial's data, and requires that a model can also read it in the text.
func (s *story) handed(a drive.Answer, field string) string {
	s.t.Helper()
	value, _ := a.Read().Meta.Denial[field].(string)
	if value == "" || !strings.Contains(a.Read().Text(), value) {
		s.t.Fatalf("the denial does not give its %s: %s", field, a)
	}
	return value
}

func (s *story) approval() {
	refund := drive.Call("refund", proposal)
	s.toolpin.Do("approvals", "approve", s.handed(s.denies(refund, "approval_required"), "approvalId"))
	s.allows(refund)
	s.denies(refund, "approval_required")
}

func (s *story) repeats() {
	keyed := func(arguments string) drive.Step {
		st := drive.Call("once", arguments)
		st.Meta = map[string]any{"toolpin/idempotencyKey": "first"}
		return st
	}
	s.allows(keyed(proposal))
	s.replays(keyed(proposal))
	s.denies(keyed(`{"text":"other"}`), "idempotency_conflict")

	twin, done, before := drive.Go(s.t), make(chan drive.Answer, 1), len(s.server.Calls())
	twin.Must(s.t, drive.Connect(s.tap.url, s.revision, false))
	go func() { done <- twin(drive.Call("held", `{}`)) }()
	rig.Eventually(s.t, "the twin's call runs", func() bool { return len(s.server.Calls()) > before })
	s.denies(drive.Call("held", `{}`), "call_in_progress")
	s.crm.release()
	if a := <-done; a.Error != "" || a.Read().IsError {
		s.t.Errorf("the twin's call got: %s", a)
	}
	twin.Must(s.t, drive.Step{Op: "close"})
}

// replays requires that a call with the proposal gets an earlier call's result, and does not run.
func (s *story) replays(st drive.Step) {
	s.t.Helper()
	if a, calls := s.take(st); len(calls) != 0 || a.Read().StructuredContent["text"] != "new address" || !strings.Contains(a.String(), "toolpin/replay") {
		s.t.Errorf("a repeat of %s ran %d times and got: %s", st.Name, len(calls), a)
	}
}

// One tool sends nothing before the time is up. The other has begun its reply, where that is a stream.
func (s *story) timeouts() {
	defer s.crm.abandon()
	silent, stalled := drive.Call("silent", proposal), drive.Call("stalled", proposal)
	s.withholds(silent, "timeout")
	if s.revision == drive.Oldest {
		s.replays(silent)
	} else {
		s.denies(silent, "outcome_unknown")
	}
	if s.wire.json || s.wire.duplex {
		s.withholds(stalled, "timeout")
	} else {
		s.outwaits(stalled)
	}
	s.denies(stalled, "outcome_unknown")
}

// outwaits makes a call whose stream toolpin cannot write to, so that the client may have to end the wait itself.
func (s *story) outwaits(st drive.Step) {
	st.Seconds = 3
	if a := s.client(st); a.Error == "" && a.Read().Meta.Denial["reason"] != "timeout" {
		s.t.Errorf("a call past its deadline got: %s", a)
	}
	rig.Eventually(s.t, "toolpin gives the call up", func() bool { return strings.Contains(s.toolpin.Stderr.String(), "tool="+st.Name) })
}
