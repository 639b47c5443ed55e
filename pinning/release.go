package pinning

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
)

// Approvals is the result of [Registry.ApproveFrom].
type Approvals struct {
	Approved []ReviewItem `json:"approved"`
	// Unchanged counts the definitions that were approved already.
	Unchanged int `json:"unchanged"`
	// Refused lists what an operator has rejected or revoked. That stands until it is approved by name.
	Refused []ReviewItem `json:"refused"`
}

// ApproveFrom approves a lock's definitions, each server's in one step, for the lock's setup, and for
// the one that runs if that has been approved. Earlier approvals stay, so the release causes no denial.
func (r *Registry) ApproveFrom(ctx context.Context, lock *Lock, by Decision) (Approvals, error) {
	r.joining.Lock()
	registered := r.settings.Releases
	r.joining.Unlock()
	var rosters []*roster
	results := map[string]*Approvals{}
	for _, server := range lock.Servers() {
		if _, known := registered[server]; !known && registered != nil {
			return Approvals{}, fmt.Errorf("%w: the lock file names the server %q, which is not registered", ErrNoPin, server)
		}
		rosters, results[server] = append(rosters, r.roster(server)), new(Approvals)
	}
	keys := lock.keys()
	err := together(rosters, func(r *roster) error {
		err := r.decideOn(ctx, func(d *delta) error {
			*results[r.server] = d.approveLock(lock, keys, by)
			return nil
		})
		if err != nil {
			return fmt.Errorf("server %q: %w", r.server, err)
		}
		return nil
	})
	if err != nil {
		return Approvals{}, err
	}
	all := Approvals{Approved: []ReviewItem{}, Refused: []ReviewItem{}}
	for _, server := range lock.Servers() {
		own := results[server]
		all = Approvals{append(all.Approved, own.Approved...), all.Unchanged + own.Unchanged, append(all.Refused, own.Refused...)}
	}
	return all, nil
}

func (d *delta) approveLock(lock *Lock, keys []Key, by Decision) (result Approvals) {
	vouched := d.vouchedSetup()
	for _, key := range keys {
		if key.Server != d.server {
			continue
		}
		for _, v := range lock.pins[key] {
			d.approveAhead(key, v, vouched, by, &result)
		}
	}
	return result
}

// vouchedSetup returns each part of the server's own setup that any approval is for.
func (d *delta) vouchedSetup() (vouched Setup) {
	running := d.settings.setup(Key{Server: d.server})
	for _, s := range d.slots {
		for _, b := range bindings {
			if s.view.Newest(Accepted) != nil && b.of(s.view.NewSetup) == "" {
				*b.in(&vouched) = b.of(running)
			}
		}
	}
	return vouched
}

func (d *delta) approveAhead(key Key, v Version, vouched Setup, by Decision, result *Approvals) {
	facts, item, named, running := d.facts(key), ReviewItem{Key: key, Digest: v.Digest}, v.Decision.named(), d.settings.setup(key)
	held, awaited := facts.Version(v.Digest), cmp.Or(d.view(key), &Pin{}).NewSetup
	// A tool's contract is its own, so no other pin needs to vouch for it.
	vouched.Contract = running.Contract
	// A file that does not name a part of the setup says nothing for one that awaits review.
	isSilent := func(b *binding) bool {
		return b.of(named) == "" && (b.of(vouched) != b.of(running) || b.of(awaited) != "")
	}
	by.Image, by.Version, by.Contract, by.terms = cmp.Or(named.Image, by.Image), cmp.Or(named.Version, by.Version), named.Contract, v.Decision.terms
	by = d.settings.stamp(key, by)
	isNews := func(b *binding) bool {
		return d.settings.binds(b) && !isSilent(b) && !b.isMet(facts, b.of(by.setup(key.Kind)))
	}
	switch {
	case facts != nil && facts.Revoked || held.ruling() == Refused:
		result.Refused = append(result.Refused, item)
		return
	case held.isReviewed() && !d.settings.disowns(key, held) && !slices.ContainsFunc(bindings, isNews):
		result.Unchanged++
		return
	case held != nil:
		v.FirstSeen, v.Definition = held.FirstSeen, cmp.Or(held.Definition, v.Definition)
	}
	result.Approved = append(result.Approved, item)
	d.decide(Change{Key: key, Action: "approve", Digest: v.Digest, Decision: by}, func(pin, _ *Pin, by Decision) {
		before := *pin
		pin.Served = cmp.Or(pin.Served, v.Digest)
		pin.rule(&v, Accepted, by)
		for _, b := range bindings {
			if isSilent(b) {
				*b.approved(pin) = *b.approved(&before)
			} else if b.of(awaited) == "" && b.of(vouched) != "" {
				// The new build may answer before the config names it. A running one that awaits review still does.
				*b.approved(pin) = b.with(b.with(*b.approved(&before), b.of(vouched), b.remembered), b.of(by.setup(key.Kind)), max(b.remembered, 2))
			}
		}
		if isSilent(contractBinding) {
			pin.Terms = before.Terms
		}
	})
}

// Servers returns the names of the lock's servers, in order.
func (l *Lock) Servers() []string {
	if l == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(l.servers))
}

// Definitions returns what the lock approves on one server.
func (l *Lock) Definitions(server string) Definitions {
	definitions := Definitions{}
	for _, key := range l.keys() {
		for _, v := range l.pins[key] {
			if key.Server == server {
				definitions[key.Kind] = append(definitions[key.Kind], v.Parse())
			}
		}
	}
	return definitions
}
