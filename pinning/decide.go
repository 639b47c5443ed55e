package pinning

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var (
	// ErrNoPin says that the name was never listed.
	ErrNoPin = errors.New("no such pin")
	// ErrNotObserved says that toolpin does not hold the definition with that digest.
	ErrNotObserved = errors.New("toolpin does not hold a definition with that digest")
	// ErrSetupUnnamed says that approvals are bound to a setup, and this one names none.
	ErrSetupUnnamed = errors.New("an approval is for the image, version or contract that its review showed, and this names none")
	// ErrSetupOnly says that a rejection would fall on a good definition, and outlast the setup that it was meant for.
	ErrSetupOnly = errors.New("only the server's image is new, or its version or the tool's contract, and that stays unapproved until someone approves it; " +
		"put the last one back in the config, or stop the tools with `toolpin block` or `toolpin pins revoke`")
)

// Approve approves one version. It returns [ErrNotObserved] unless that exact
// definition is held, so that nobody approves what they cannot have been shown.
// Approvals add up, unless replace retires the others. A digest says nothing of a
// [Setup], so where approvals are bound to one, it returns [ErrSetupUnnamed].
func (r *Registry) Approve(ctx context.Context, key Key, seen Digest, replace bool, by Decision) (*Pin, error) {
	return r.decideOne(ctx, key, by.Seen, func(d *delta) error {
		var flags []string
		for name := range d.settings.setup(key).Parts {
			flags = append(flags, "--"+name)
		}
		if flags != nil {
			return fmt.Errorf("%w; name what you reviewed with %s, as `toolpin pins diff` shows", ErrSetupUnnamed, strings.Join(flags, " and "))
		}
		return d.approve(key, seen, replace, by)
	})
}

// ApproveFor is [Registry.Approve] that fails unless the config still has the setup of the [Diff] that was read.
func (r *Registry) ApproveFor(ctx context.Context, key Key, seen Digest, setup Setup, replace bool, by Decision) (*Pin, error) {
	return r.decideOne(ctx, key, by.Seen, func(d *delta) error {
		if err := setup.check(d.settings.setup(key), key.Server); err != nil {
			return err
		}
		return d.approve(key, seen, replace, by)
	})
}

// Reject refuses one version. The pin works again once the server lists an approved one.
// It returns [ErrSetupOnly] for a version that awaits review only for a new setup.
func (r *Registry) Reject(ctx context.Context, key Key, seen Digest, by Decision) (*Pin, error) {
	return r.decideOne(ctx, key, by.Seen, func(d *delta) error { return d.reject(key, seen, by) })
}

// Revoke withdraws every approval, the lock file's too. The pin stays rejected until one is given again.
func (r *Registry) Revoke(ctx context.Context, key Key, by Decision) (*Pin, error) {
	return r.decideOne(ctx, key, by.Seen, func(d *delta) error {
		d.decide(Change{Key: key, Action: "revoke", Decision: by}, func(pin, view *Pin, by Decision) {
			for _, digest := range view.Digests(Accepted) {
				pin.rule(view.Version(digest), Refused, by)
			}
			// What the baseline approved would otherwise count again without the lock file.
			for _, digest := range pin.Digests(Accepted) {
				pin.rule(pin.Version(digest), Refused, by)
			}
			pin.Revoked = true
		})
		return nil
	})
}

func (r *Registry) decideOne(ctx context.Context, key Key, seen Standing, plan func(*delta) error) (*Pin, error) {
	roster := r.roster(key.Server)
	err := roster.inTurn(ctx, func() error {
		if err := roster.fetch(ctx, []string{key.storeKey()}); err != nil {
			return err
		}
		return roster.transact(ctx, func(d *delta) error {
			if _, err := r.Find(key); err != nil {
				return err
			}
			if err := seen.check(d.view(key)); err != nil {
				return err
			}
			return plan(d)
		})
	})
	if err != nil {
		return nil, err
	}
	return r.Pin(key), nil
}

func (d *delta) approve(key Key, seen Digest, replace bool, by Decision) error {
	v, err := d.view(key).held(seen)
	if err != nil {
		return err
	}
	d.decide(Change{Key: key, Action: "approve", Digest: seen, Replaces: replace, Decision: by}, func(pin, view *Pin, by Decision) {
		if replace {
			pin.retireAllBut(seen, view, by)
		}
		pin.Revoked = false
		pin.rule(v, Accepted, by)
	})
	return nil
}

func (d *delta) reject(key Key, seen Digest, by Decision) error {
	v := d.view(key).Version(seen)
	if v == nil {
		return d.view(key).notObserved(seen)
	}
	if d.view(key).awaitsSetup(v) {
		return ErrSetupOnly
	}
	d.decide(Change{Key: key, Action: "reject", Digest: seen, Decision: by}, func(pin, _ *Pin, by Decision) { pin.rule(v, Refused, by) })
	return nil
}

// decide adds an operator's edit to a pin's facts. view is the pin as the operator sees it.
func (d *delta) decide(c Change, edit func(pin, view *Pin, by Decision)) {
	view, pin := d.view(c.Key), d.facts(c.Key).edited(c.Key)
	if pin.Served == "" && view != nil {
		// The pin comes from the lock file alone, and must stay whole without it.
		pin.Served = view.Served
		pin.rule(view.Version(view.Served), byLock, Decision{})
	}
	pin.dropVariants(view)
	c.Decision = d.settings.stamp(c.Key, c.Decision)
	c.Decision.Seen = ""
	edit(pin, view, c.Decision)
	c.From, c.To = view.State(), d.settings.view(c.Key, pin).State()
	pin.remember(&c)
	d.set(pin)
	d.changes, d.decided = append(d.changes, c), true
}

func (p *Pin) rule(v *Version, ruling Ruling, by Decision) {
	p.put(Version{Digest: v.Digest, Ruling: ruling, Definition: v.Definition, Flag: v.Flag, FirstSeen: v.FirstSeen, Decision: by})
	if ruling == Accepted {
		p.approveSetup(&by)
	}
}

// retireAllBut forgets the other approvals. One from the lock file would come back, so it is rejected.
func (p *Pin) retireAllBut(keep Digest, view *Pin, by Decision) {
	if view.Approves(p.Served) {
		p.Served = keep
	}
	p.clearSetups()
	p.Versions = slices.DeleteFunc(p.Versions, func(v Version) bool { return view.Approves(v.Digest) || v.isFirstUse() && v.Digest != p.Served })
	for _, v := range view.Versions {
		if v.Locked && v.Digest != keep {
			p.rule(&v, Refused, by)
		}
	}
}

// held returns the version with this digest, if its definition is held.
func (p *Pin) held(digest Digest) (*Version, error) {
	v := p.Version(digest)
	if v == nil {
		return nil, p.notObserved(digest)
	}
	if v.Flag != "" {
		return nil, fmt.Errorf("%w: it was refused (%s)", ErrNotObserved, v.Flag)
	}
	return v, nil
}

func (p *Pin) notObserved(digest Digest) error {
	if p.last(func(v *Version) bool { return strings.HasPrefix(string(v.Digest), string(digest)) }) != nil {
		return fmt.Errorf("%w: %s is abbreviated; give the whole digest, which `toolpin pins diff` shows", ErrNotObserved, digest)
	}
	return fmt.Errorf("%w; the one to review is %s", ErrNotObserved, p.Observed())
}
