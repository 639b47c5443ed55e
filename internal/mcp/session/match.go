package session

import (
	"cmp"
	"slices"

	"toolpin/internal/decision"
	"toolpin/internal/mcp/wire"
	"toolpin/internal/strictjson"
)

// MatchOwn returns the awaited call that a reply with this id answers, or nil, and stops waiting for it.
func (s *Stream) MatchOwn(id strictjson.Value) *Call {
	if !wire.IsID(id) {
		return nil
	}
	if c := s.Take(func(c *Call) bool { return c.Labels.RequestID == id.Raw() }); c != nil {
		return c
	}
	return s.Take(func(c *Call) bool { return c.address.ID == wire.IDKey(id) })
}

// MatchInSession returns the call of this session that a reply with this id answers, or
// nil if there is none. With a denial, the reply may answer a call, but toolpin cannot tell which.
func (s *Stream) MatchInSession(id strictjson.Value) (*Call, *decision.Denial) {
	if !s.InSession() || !wire.IsID(id) {
		return nil, nil
	}
	found, err := s.table.find(s.visit.Context(), s.addressOf(wire.IDKey(id)))
	s.visit.LogFailure("read call records", err)
	if err != nil && len(found) == 0 {
		return nil, recordsUnavailable(err)
	}
	if found, err = s.clientsOwn(found); err != nil {
		return nil, recordsUnavailable(err)
	}
	match := unambiguous(found)
	waiting := slices.DeleteFunc(found, func(c *Call) bool { return !c.isRunning() })
	contested := len(waiting) > 1
	particular := contested && slices.ContainsFunc(waiting, s.isParticular)
	if match != nil && !particular {
		return match, nil
	}
	// None of them can get its reply now, and while they wait, nor could the next call with this id.
	d := decision.BadResponse("several calls wait under its id")
	for _, c := range waiting {
		if c.hasLeftItsStream() {
			s.Fail(c, d)
		}
	}
	if particular || contested && slices.ContainsFunc(waiting, (*Call).BringsToolResult) {
		return nil, d
	}
	return nil, nil
}

// clientsOwn keeps the calls that can be this client's. One client may call for several
// users, but where an endpoint names no session, all its clients share one, and their ids.
func (s *Stream) clientsOwn(found []*Call) ([]*Call, error) {
	caller := s.visit.Identity()
	if len(found) == 0 || slices.ContainsFunc(found, func(c *Call) bool { return c.Caller == caller }) {
		return slices.DeleteFunc(found, func(c *Call) bool { return c.Caller != caller }), nil
	}
	if crowded, err := s.transport.isCrowded(s); crowded || err != nil {
		return nil, err
	}
	return found, nil
}

// isParticular reports whether a call's reply is checked, sealed or stored in a way that fits no other call of its tool.
func (s *Stream) isParticular(c *Call) bool {
	return c.Durable || c.Opened != "" || c.Method() == wire.ToolsCall && s.visit.Terms().HasResultRules(c.Tool)
}

// unambiguous returns the call that has waited longest, if the reply would be checked alike for all.
func unambiguous(found []*Call) *Call {
	differs := func(c *Call) bool {
		return c.Method() != found[0].Method() || c.Tool != found[0].Tool || c.Task != found[0].Task || c.Read != found[0].Read
	}
	if len(found) == 0 || slices.ContainsFunc(found, differs) {
		return nil
	}
	return slices.MinFunc(found, func(a, b *Call) int {
		return cmp.Or(cmp.Compare(storedStateOf(a.Current()), storedStateOf(b.Current())), a.Started.Compare(b.Started))
	})
}

// Outstanding returns the session's calls that wait for a reply on another stream.
func (s *Stream) Outstanding() []*Call {
	found, err := s.sessionCalls()
	s.visit.LogFailure("read call records", err)
	return slices.DeleteFunc(found, func(c *Call) bool { return !c.isRunning() || !c.isStored() })
}
