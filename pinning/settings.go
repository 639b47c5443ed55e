package pinning

import (
	"cmp"
	"sync"

	"toolpin/config"
)

// Settings is what the config says about pins. Nothing in it may change after [Registry.Use].
type Settings struct {
	// Lock may be nil.
	Lock *Lock
	// Accept lists the classes of change that keep an approval. Only Whitespace, Icons and Narrowed count.
	Accept []Class
	// BoundTo lists what approvals are bound to, besides the image.
	BoundTo []string
	// Releases holds each server's image and version.
	Releases map[string]config.Release
	// Synced holds the servers whose baseline only sync can open.
	Synced map[string]bool
	// Servers holds each server's config, for the `varies` and the terms of its tools.
	Servers map[string]*config.Server
	// PinsPerServer is only for the message about a name that has no pin.
	PinsPerServer int
	// Contract, if set, returns the digest of a pin's contract for approvals to record.
	Contract func(Key) string
}

// SettingsOf returns a config's settings, with its lock file read and checked.
func SettingsOf(c *config.Config) (s Settings, err error) {
	s = Settings{Releases: map[string]config.Release{}, Synced: map[string]bool{}, BoundTo: c.Pins.BoundTo, Servers: c.Servers, PinsPerServer: c.Limits.PinsPerServer}
	for name, server := range c.Servers {
		s.Releases[name], s.Synced[name] = server.Release, server.Sync != nil
	}
	for _, class := range c.Pins.Accept {
		s.Accept = append(s.Accept, Class(class))
	}
	if c.Pins.LockFile == "" {
		return s, nil
	}
	if s.Lock, err = ReadLock(string(c.Pins.LockFile)); err != nil {
		return s, err
	}
	return s, s.Lock.checkServers(c)
}

// Use puts settings in force, for all of a server's pins at once. It does not touch the store.
func (r *Registry) Use(s Settings) {
	r.switching.Lock()
	defer r.switching.Unlock()
	r.joining.Lock()
	r.settings = &s
	r.joining.Unlock()
	var group sync.WaitGroup
	for _, roster := range r.all() {
		group.Go(func() { roster.use(&s) })
	}
	for _, server := range s.Lock.Servers() {
		r.roster(server)
	}
	group.Wait()
}

func (r *roster) use(s *Settings) {
	r.editing.Lock()
	defer r.editing.Unlock()
	slots := make(map[Key]*slot, len(r.slots))
	for key, old := range r.slots {
		if old.facts != nil {
			slots[key] = newSlot(key, old.saved, old.unsaved, s)
		}
	}
	for key := range s.Lock.all() {
		if key.Server == r.server && slots[key] == nil {
			slots[key] = newSlot(key, nil, nil, s)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.settings, r.slots = s, slots
	r.cataloged.Store(nil)
	r.revision.Add(1)
}

func (r *roster) inForce() *Settings {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.settings
}

// stamp completes a decision with what it was made under.
func (s *Settings) stamp(key Key, d Decision) Decision {
	release := s.Releases[key.Server]
	d.Image, d.Version = cmp.Or(d.Image, string(release.Image)), cmp.Or(d.Version, release.Version)
	if d.Contract == "" {
		d.Contract, d.terms = s.contract(key), s.terms(key)
	}
	if d.At.IsZero() {
		d.At = now()
	}
	return d
}

// view lays the settings over a pin's stored facts, which may be nil.
func (s *Settings) view(key Key, facts *Pin) *Pin {
	locked := s.Lock.all()[key]
	if locked == nil && facts.isForgotten() {
		return nil
	}
	disowned := facts.last(func(v *Version) bool { return s.disowns(key, v) }) != nil
	varies := s.variations(key)
	if locked == nil && !disowned && (facts == nil || varies == nil) && facts.last(isConditional) == nil && s.newSetup(facts).IsZero() {
		return facts
	}
	pin := facts.edited(key)
	if disowned {
		pin.leaveToLock()
	}
	for _, v := range locked {
		pin.layOver(v)
	}
	pin.Versions = pin.withoutLapsed()
	if varies != nil {
		pin.layVariations(varies)
	}
	pin.NewSetup = s.newSetup(pin)
	return pin
}

// disowns reports whether a version has only the baseline's approval, on a server where the lock file takes its place.
func (s *Settings) disowns(key Key, v *Version) bool {
	return v.isFirstUse() && s.Lock.names(key.Server)
}

// leaveToLock makes the baseline's approvals depend on the lock file.
func (p *Pin) leaveToLock() {
	for i := range p.Versions {
		if v := &p.Versions[i]; v.isFirstUse() {
			v.Ruling = byLock
		}
	}
	if p.last((*Version).isReviewed) == nil {
		p.clearSetups()
	}
}

func isConditional(v *Version) bool { return v.Ruling == byLock || v.Basis != "" }

func (p *Pin) layOver(locked Version) {
	p.Served = cmp.Or(p.Served, locked.Digest)
	held := p.Version(locked.Digest)
	switch {
	case p.Revoked || held.ruling() == Refused:
	case held == nil:
		p.Versions = append(p.Versions, locked)
	case held.isReviewed():
		held.Locked = true
	default:
		locked.FirstSeen, locked.Definition = held.FirstSeen, cmp.Or(held.Definition, locked.Definition)
		*held = locked
	}
}

// withoutLapsed drops each approval whose lock entry or basis is gone. The version last served awaits review instead.
func (p *Pin) withoutLapsed() []Version {
	kept := make([]Version, 0, len(p.Versions))
	for _, v := range p.Versions {
		switch {
		case v.Ruling != byLock && (v.Basis == "" || p.Version(v.Basis).isReviewed()):
			kept = append(kept, v)
		case v.Digest == p.Served:
			kept = append(kept, v.unreviewed())
		}
	}
	return kept
}
