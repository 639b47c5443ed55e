package guard

import (
	"toolpin/internal/audit"
	"toolpin/internal/calls"
	"toolpin/internal/decision"
	"toolpin/internal/pii"
)

// Sealing keeps the records of what is sealed for a visit's caller.
type Sealing struct{ Visit *Visit }

// Marker returns nil unless the caller gets in the clear what is sealed for them.
func (s Sealing) Marker() *pii.Marker {
	if !s.Visit.mode.observes() {
		return nil
	}
	return s.Visit.mint.Marker(s.Visit.caller.Tenant)
}

// Report records what was sealed in one message. c is its call, or nil.
func (s Sealing) Report(c *Call, sealed pii.Sealed) {
	v := s.Visit
	if len(sealed.Tokens) == 0 {
		return
	}
	foreteller{v}.remember(sealed.Marks)
	// Under enforcement, a call that is not allowed has no reply to seal.
	if c != nil && (c.Verdict != decision.Allowed || c.addToOutcome(sealed.Tokens)) {
		return
	}
	r, known := recorder{v}.about(c, audit.Sealed)
	r.Sealed, r.Observed = sealed.Tokens, v.mode.observes()
	recorder{v}.ration(&r, known)
}

// addToOutcome reports false if the call has no record of its outcome to come.
func (c *Call) addToOutcome(tokens pii.Tally) bool {
	c.Lock()
	defer c.Unlock()
	if c.Kind == "" || c.State != calls.Running {
		return false
	}
	for class, n := range tokens {
		c.found.sealed.Add(class, n)
	}
	return true
}
