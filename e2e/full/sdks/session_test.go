//go:build full

package sdks_test

import (
	"slices"
	"strings"
	"testing"

	"toolpin/e2e/rig"
	"toolpin/e2e/rig/drive"
)

// A session is one client's connection, through toolpin, to a server that records what reaches it.
type session struct {
	t        *testing.T
	client   drive.Client
	server   *rig.Server
	revision string
	// id is the MCP session of the first call that the server got.
	id *string
	// reasons lists the denials that the client has read.
	reasons []string
}

// take takes a step, and returns the calls that reached the server meanwhile.
func (s *session) take(st drive.Step) (drive.Answer, []*rig.Seen) {
	s.t.Helper()
	before := len(s.server.Calls())
	a := s.client(st)
	return a, s.server.Calls()[before:]
}

// allows requires that a call reaches the server once, in the same MCP session as the others, and succeeds.
func (s *session) allows(st drive.Step) (drive.Answer, *rig.Seen) {
	s.t.Helper()
	a, calls := s.take(st)
	if a.Error != "" || a.Read().IsError || len(calls) != 1 {
		s.t.Fatalf("after %v, %s reached the server %d times and got: %s", s.reasons, st.Name, len(calls), a)
	}
	request := calls[0].HTTP
	if id := request.Header.Get("Mcp-Session-Id") + request.URL.RawQuery; s.id == nil {
		s.id = &id
	} else if id != *s.id {
		s.t.Fatalf("after %v, the session %q became %q", s.reasons, *s.id, id)
	}
	if got := request.Header.Get("Mcp-Protocol-Version"); s.revision >= "2025-06-18" && got != s.revision {
		s.t.Fatalf("the client speaks %q, not %s", got, s.revision)
	}
	return a, calls[0]
}

// denies requires that the client hands back a denial as a tool's result, and that the server saw nothing.
func (s *session) denies(st drive.Step, reason string) drive.Answer {
	s.t.Helper()
	return s.denial(st, reason, 0)
}

// withholds is denies for a call that ran.
func (s *session) withholds(st drive.Step, reason string) drive.Answer {
	s.t.Helper()
	return s.denial(st, reason, 1)
}

func (s *session) denial(st drive.Step, reason string, runs int) drive.Answer {
	s.t.Helper()
	a, calls := s.take(st)
	if r := a.Read(); !r.IsError || !strings.HasPrefix(r.Text(), denialText(reason)) || r.Meta.Denial["reason"] != reason {
		s.t.Errorf("%s: want a result with the denial %s, got: %.1000s", st.Name, reason, a)
	}
	s.reasons = append(s.reasons, reason)
	if len(calls) != runs {
		s.t.Errorf("%s, denied as %s, reached the server %d times", st.Name, reason, len(calls))
	}
	return a
}

// raises requires that the client raises an error with a denial's text, and that the server saw nothing.
func (s *session) raises(st drive.Step, reason string) {
	s.t.Helper()
	before := len(s.server.Seen())
	if a := s.client(st); !strings.Contains(a.Error, denialText(reason)) {
		s.t.Errorf("%s: want an error with the denial %s, got: %.1000s", st.Name, reason, a)
	}
	if slices.ContainsFunc(s.server.Seen()[before:], func(r *rig.Seen) bool { return r.Params.Name == st.Name }) {
		s.t.Errorf("%s, denied as %s, reached the server", st.Name, reason)
	}
	s.reasons = append(s.reasons, reason)
}

func denialText(reason string) string { return "Denied by toolpin (" + reason + "): " }
