package pinning

import (
	"cmp"
	"context"
	"slices"

	"toolpin/config"
	"toolpin/internal/printable"
	"toolpin/internal/strictjson"
)

// noContract is a tool's contract where it has no terms. It is a value, since to delete a contract loosens it most.
const noContract = "none"

// emptyContract is the digest of settings that demand nothing of a call, such as a rate limit alone.
var emptyContract = new(config.Contract).Digest()

// contractOf returns a contract's digest as a [Setup] has it.
func contractOf(kind Kind, digest string) string {
	switch {
	case kind != Tool:
		return ""
	case digest == "" || digest == emptyContract:
		return noContract
	default:
		return digest
	}
}

func (s *Settings) contract(key Key) string {
	if s.Contract == nil {
		return ""
	}
	return s.Contract(key)
}

// terms returns what a pin's contract demands as JSON, or "" if it demands nothing.
func (s *Settings) terms(key Key) string {
	server := s.Servers[key.Server]
	if server == nil || key.Kind != Tool || contractOf(Tool, s.contract(key)) == noContract {
		return ""
	}
	return server.Tool(key.Name).Terms()
}

// AwaitsContract reports whether the contract that these settings give a pin is bound, and not approved.
// The pin's own state is under the settings in force, which a request that began earlier does not have.
func (s *Settings) AwaitsContract(pin *Pin) bool {
	return s.binds(contractBinding) && s.newSetup(pin).Contract != ""
}

// describeContract lists the terms that differ, key by key.
func describeContract(before, after, termsBefore, termsAfter string) []Difference {
	var c comparison
	p := pair{path: "contract", after: reparse(cmp.Or(termsAfter, "{}"))}
	if termsBefore != "" || before == noContract {
		p.before = reparse(cmp.Or(termsBefore, "{}"))
		c.terms(p)
	}
	if len(c.found) > 0 {
		return c.found
	}
	return []Difference{{
		Path: p.path, Class: Other, After: indented(p.after),
		Sentence: printable.Line("the contract is " + after + ", and no approved terms are on record to compare it with"),
	}}
}

func (c *comparison) terms(p pair) {
	if !p.either(strictjson.Object) || p.before.Len()+p.after.Len() == 0 {
		c.value(p, Other, p.path)
		return
	}
	for _, member := range p.members() {
		c.terms(member)
	}
}

// lacksTerms reports whether a pin was approved for the contract in force, and holds only its digest.
func (s *Settings) lacksTerms(pin *Pin) bool {
	return pin != nil && pin.Terms == "" && len(pin.Contracts) == 1 && pin.Contracts[0] != noContract &&
		pin.Contracts[0] == s.setup(pin.Key).Contract && s.terms(pin.Key) != ""
}

// flushTerms stores the terms of such pins while they are still known, so that a change to them can be shown.
func (r *roster) flushTerms(ctx context.Context) error {
	if !r.inForce().binds(contractBinding) {
		return nil
	}
	if pins, settings := r.pins(); !slices.ContainsFunc(pins, settings.lacksTerms) {
		return nil
	}
	return r.inTurn(ctx, func() error {
		return r.transact(ctx, func(d *delta) error {
			for key := range d.slots {
				if facts := d.facts(key); d.settings.lacksTerms(facts) {
					pin := facts.edited(key)
					pin.Terms = d.settings.terms(key)
					d.set(pin)
				}
			}
			return nil
		})
	})
}
