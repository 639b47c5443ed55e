package pinning

import "slices"

// actionKeep is the change by which a replica saves again what the store has forgotten.
const actionKeep = "keep"

// follows reports whether p grew out of old. One from an older backup did not.
func (p *Pin) follows(old *Pin) bool {
	if old == nil || len(old.History) == 0 {
		return true
	}
	last := old.History[len(old.History)-1]
	if len(p.History) == maxHistory && p.History[0].At.After(last.At) {
		return true
	}
	return slices.ContainsFunc(p.History, func(e Event) bool { return e.Action == last.Action && e.Digest == last.Digest && e.At.Equal(last.At) })
}

// forgotten returns the observations that bring back what old held against a
// server and restored lacks: drift, rejections, a revocation, retirements and a forgetting. No approval comes back.
func (s *Settings) forgotten(old, restored *Pin) (kept []*observation) {
	if restored.follows(old) {
		return nil
	}
	keep := func(o *observation) {
		o.Change = s.keeping(restored, o.Digest)
		o.To = s.view(o.Key, o.apply(restored)).State()
		restored, kept = o.apply(restored), append(kept, o)
	}
	if old.Forgotten.After(restored.Forgotten) {
		keep(&observation{forgets: old.Forgotten})
	}
	for _, v := range old.Versions {
		held, served := restored.Version(v.Digest), v.Digest == old.Served
		switch {
		case v.Ruling == Refused && held.ruling() != Refused && (held == nil || held.Decision.At.Before(v.Decision.At)):
		case v.Ruling != Accepted && restored.adoptedSince(v.FirstSeen, v.Digest):
		case held == nil && (v.Ruling == Unreviewed || served):
			if v.Ruling == Accepted {
				v = v.unreviewed()
			}
		default:
			continue
		}
		keep(&observation{Change: Change{Digest: v.Digest}, version: &v, replaces: held.ruling(), serves: served, revokes: old.Revoked})
	}
	for _, v := range restored.Versions {
		known := slices.ContainsFunc(old.History, func(e Event) bool { return e.Digest == v.Digest && e.At.Equal(v.Decision.At) })
		if retired := v.Ruling == Accepted && known && !old.Approves(v.Digest); retired {
			v.Ruling = Refused
			if listedAgain := old.Version(v.Digest); listedAgain != nil {
				v = *listedAgain
			}
			keep(&observation{Change: Change{Digest: v.Digest}, version: &v, replaces: Accepted})
		}
	}
	if old.Revoked && !restored.Revoked {
		keep(&observation{Change: Change{Digest: old.Served}, revokes: true})
	}
	if !old.isForgotten() && restored.Served != old.Served && !restored.Approves(old.Served) {
		keep(&observation{Change: Change{Digest: old.Served}, serves: true})
	}
	return kept
}

// keeping returns a change that leaves the pin's state as it is.
func (s *Settings) keeping(pin *Pin, digest Digest) Change {
	state := s.view(pin.Key, pin).State()
	return Change{Key: pin.Key, Action: actionKeep, Digest: digest, From: state, To: state, Decision: Decision{At: now()}}
}

// isContested reports whether the pin holds something against its server, which a lock file alone would not show.
func (p *Pin) isContested() bool {
	return p.Version(p.Served) == nil || p.Newest(Unreviewed) != nil || p.Newest(Refused) != nil
}
