package pinning

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

// flagRecalled is for a version of which a record names only the digest. Its definition is held once it is listed again.
const flagRecalled = "it was seen while it could not be saved, and must be listed again"

// journalDelay bounds how long after a decision its record is dated.
const journalDelay = time.Second

// unknownDigest stands for a definition of which nothing is known but that it was not approved.
const unknownDigest Digest = "unknown"

// Recall puts in force the drift, rejections, revocations, retirements and forgettings among changes that the store has forgotten, for
// [Registry.Flush] to save. Changes come oldest first, and one that the pin has, or has since overruled, does nothing.
// A change without a name is drift of any of its server's pins, which lasts until each is listed again.
func (r *Registry) Recall(changes []Change) {
	for _, c := range recollect(changes) {
		roster := r.roster(c.Server)
		if c.Name != "" {
			roster.recall(c)
			continue
		}
		pins, _ := roster.pins()
		for _, pin := range pins {
			c.Key, c.Digest = pin.Key, unknownDigest
			roster.recall(c)
		}
	}
}

// A recollection is a change to recall. overruled says that a later one approves what it refuses.
type recollection struct {
	Change
	overruled bool
}

// recollect also spells out the versions that each revocation has rejected, for a store that has lost them.
func recollect(changes []Change) (all []recollection) {
	approved, refusals := map[Key][]Digest{}, map[Key][]int{}
	refuse := func(c Change) {
		refusals[c.Key], all = append(refusals[c.Key], len(all)), append(all, recollection{Change: c})
	}
	for _, c := range changes {
		switch c.Action {
		case "reject":
			refuse(c)
		case "revoke":
			refuse(c)
			for _, digest := range approved[c.Key] {
				refuse(Change{Key: c.Key, Action: "reject", Digest: digest, Decision: c.Decision})
			}
			delete(approved, c.Key)
		case actionForget:
			delete(approved, c.Key)
			all = append(all, recollection{Change: c})
		case "approve", "baseline":
			for _, i := range refusals[c.Key] {
				all[i].overruled = all[i].overruled || all[i].Action == "revoke" || all[i].Digest == c.Digest
			}
			if c.Replaces {
				delete(approved, c.Key)
			}
			approved[c.Key] = append(approved[c.Key], c.Digest)
			fallthrough
		default:
			all = append(all, recollection{Change: c})
		}
	}
	return all
}

func (r *roster) recall(c recollection) {
	r.editing.Lock()
	defer r.editing.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	held := cmp.Or(r.slots[c.Key], &noSlot)
	unsaved, facts := slices.Clone(held.unsaved), held.facts
	for _, o := range held.lacks(c) {
		o.Change = r.settings.keeping(facts.edited(c.Key), o.Digest)
		o.Decision.At, o.replaces = c.Decision.At, facts.Version(o.Digest).ruling()
		o.To = r.settings.view(c.Key, o.apply(facts)).State()
		facts, unsaved = o.apply(facts), append(unsaved, o)
	}
	if len(unsaved) > len(held.unsaved) {
		r.place(c.Key, held.saved, unsaved)
	}
}

// lacks returns the observations that bring a change back.
func (s *slot) lacks(c recollection) (lacking []*observation) {
	p, at, named := cmp.Or(s.view, &Pin{}), c.Decision.At, s.view.Version(c.Digest)
	refuse := func(v Version, revokes bool) {
		if v.Ruling != Refused && (v.Decision.At.Before(at) || !c.overruled && p.adoptedSince(at, v.Digest)) {
			refused := Version{Digest: v.Digest, Ruling: Refused, Definition: v.Definition, Flag: v.Flag, FirstSeen: v.FirstSeen, Decision: c.Decision}
			lacking = append(lacking, &observation{Change: Change{Digest: v.Digest}, version: &refused, revokes: revokes})
		}
	}
	if s.facts.wasForgotten() && at.Before(s.facts.Forgotten) {
		return nil
	}
	switch c.Action {
	case actionForget:
		if s.facts.lacksForgetting(at) {
			lacking = append(lacking, &observation{forgets: at})
		}
	case "revoke":
		// An approval ends a revocation, and lets the lock file count again.
		ended := p.hasSince(at, "approve")
		for _, v := range p.Versions {
			if v.Ruling == Accepted && (!ended || !v.Locked) {
				refuse(v, !ended)
			}
		}
		if len(lacking) == 0 && !ended && !c.overruled && !p.Revoked {
			lacking = append(lacking, &observation{Change: Change{Digest: unknownDigest}, revokes: true})
		}
	case "approve":
		// The lock file may have gained versions since an approval that the store has.
		forgotten := !p.hasSince(at.Add(-journalDelay), "approve")
		for _, v := range p.Versions {
			if c.Replaces && v.Ruling == Accepted && v.Digest != c.Digest && (forgotten || !v.Locked) {
				refuse(v, false)
			}
		}
	case "reject":
		knewVersion := named != nil && (named.Ruling != Unreviewed || named.FirstSeen.Before(at))
		if knewVersion || !c.overruled && !p.hasSince(at, "approve") {
			refuse(*cmp.Or(named, &Version{Digest: c.Digest, Flag: flagRecalled, FirstSeen: at}), false)
		}
		// Which of two approved versions was served last is not always stored.
		if len(lacking) > 0 && c.To == Rejected {
			lacking[0].serves = true
		}
	case "observe", actionKeep:
		if c.Digest == "" || c.To == Approved || p.State() != Approved || p.hasSince(at, "approve", "reject", "accept") {
			break
		}
		o := &observation{Change: Change{Digest: c.Digest}, serves: true}
		if named == nil && s.facts.Version(c.Digest) == nil && c.Digest != unknownDigest {
			o.version = &Version{Digest: c.Digest, Ruling: Unreviewed, Flag: flagRecalled, FirstSeen: at}
		}
		if c.To != Pending && p.adoptedSince(at, c.Digest) {
			o.version = new(named.unreviewed())
		}
		if o.version != nil || named.ruling() != Accepted && !p.hasSince(at, "observe") {
			lacking = append(lacking, o)
		}
	}
	return lacking
}

// adoptedSince reports whether first-use trust alone approved a version, after a time.
// A store that was wiped does that unaware of what was held against the version.
func (p *Pin) adoptedSince(at time.Time, digest Digest) bool {
	v := p.Version(digest)
	return v.ruling() == Accepted && v.Decision.By == byBaseline && v.Decision.At.After(at) && !p.hasSince(at, "approve")
}

// hasSince reports whether one of these actions came after a time, or the history does not go back far enough to say.
func (p *Pin) hasSince(at time.Time, actions ...string) bool {
	isLater := func(e Event) bool { return e.At.After(at) }
	return len(p.History) == maxHistory && isLater(p.History[0]) ||
		slices.ContainsFunc(p.History, func(e Event) bool { return isLater(e) && slices.Contains(actions, e.Action) })
}

// CloseBaselines keeps each baseline that changes show to have been opened from opening again.
func (r *Registry) CloseBaselines(ctx context.Context, changes []Change) (err error) {
	done := map[scope]bool{}
	for _, c := range changes {
		if at := (scope{c.Server, c.Kind}); c.Action == "baseline" && !done[at] {
			done[at], err = true, errors.Join(err, r.roster(c.Server).closeBaseline(ctx, baseline{scope: at, Opened: c.Decision.At}))
		}
	}
	return err
}

func (r *roster) closeBaseline(ctx context.Context, closed baseline) error {
	return r.inTurn(ctx, func() error {
		return r.transact(ctx, func(d *delta) error {
			if d.baselines[closed.scope].Opened.IsZero() {
				d.advanced = []baseline{closed}
			}
			return nil
		})
	})
}

// Unsaved reports whether any pin has news that the store lacks.
func (r *Registry) Unsaved() bool {
	return slices.ContainsFunc(r.all(), (*roster).hasUnsaved)
}

func (r *roster) hasUnsaved() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.dirty) > 0
}
