package pinning

import (
	"cmp"
	"slices"
	"time"
)

// actionEvict is the change by which something that is not trusted makes room for what a server lists.
const actionEvict = "evict"

// evictionsPerHour bounds the writes and audit records of a server that keeps listing new things at a limit.
// What an operator has rejected gives way outside it, so a rejection always makes room.
const evictionsPerHour = 1000

// An allowance counts a server's evictions in the current hour.
type allowance struct {
	since time.Time
	spent int
}

func (a *allowance) left() int {
	if time.Since(a.since) >= time.Hour {
		return evictionsPerHour
	}
	return evictionsPerHour - a.spent
}

func (a *allowance) spend(n int) {
	if n > 0 && time.Since(a.since) >= time.Hour {
		*a = allowance{since: time.Now()}
	}
	a.spent += n
}

// spend takes one eviction from the allowance, and reports whether there was one.
func (d *delta) spend() bool {
	if d.spent >= d.evictions.left() {
		return false
	}
	d.spent++
	return true
}

// isOnlyPending reports whether nobody has ruled on the pin, so that nothing is lost with it. A nil Pin is not.
func (p *Pin) isOnlyPending() bool {
	return p != nil && !p.Revoked && p.last(func(v *Version) bool { return v.Ruling != Unreviewed }) == nil
}

// places is what the pin counts toward limits.pinsPerServer. A rejection is kept for good, and so takes no place.
func (p *Pin) places() int {
	if p == nil || p.isForgotten() || p.Newest(Refused) != nil && p.Newest(Accepted) == nil && p.Newest(byLock) == nil {
		return 0
	}
	return 1
}

// unreviewed is what the pin counts toward limits.unreviewedDigests.
func (p *Pin) unreviewed() (n int) {
	if p == nil {
		return 0
	}
	for i := range p.Versions {
		if p.Versions[i].Ruling == Unreviewed {
			n++
		}
	}
	return n
}

// A clearing works out what gives way to one listing.
type clearing struct {
	*delta
	*Listing
	used    usage
	names   map[Key]bool
	digests map[Digest]bool
}

// makeRoom adds the evictions that let a listing's definitions be held.
func (d *delta) makeRoom(l *Listing, sightings []Sighting) {
	if l.cramped {
		return
	}
	c := clearing{delta: d, Listing: l, used: d.usage, names: map[Key]bool{}, digests: map[Digest]bool{}}
	var newNames, newVersions []*Sighting
	for i := range sightings {
		s := &sightings[i]
		switch key := l.key(s); {
		case s.Name == "" || c.digests[s.Digest]:
		case d.view(key) == nil && !c.names[key]:
			newNames = append(newNames, s)
		default:
			newVersions = append(newVersions, s)
		}
		c.names[l.key(s)], c.digests[s.Digest] = true, true
	}
	c.freePlaces(len(newNames))
	places := min(len(newNames), max(l.Limits.PinsPerServer-c.used.pins, 0))
	c.freeBytes(c.bytesWanted(append(newVersions, newNames[:places]...)))
}

// freePlaces evicts the oldest pins that are only pending, and not in the listing.
func (c *clearing) freePlaces(wanted int) {
	fits := func() bool { return wanted == 0 || c.used.pins+wanted <= c.Limits.PinsPerServer }
	if fits() || c.evictions.left() == 0 {
		return
	}
	var pending []*Pin
	for key, s := range c.slots {
		if !c.names[key] && s.saved.isOnlyPending() && s.view.isOnlyPending() && len(s.facts.Versions) > 0 {
			pending = append(pending, s.facts)
		}
	}
	slices.SortFunc(pending, func(a, b *Pin) int {
		return cmp.Or(a.Versions[0].FirstSeen.Compare(b.Versions[0].FirstSeen), a.compare(b.Key))
	})
	for _, pin := range pending {
		if fits() || !c.spend() {
			return
		}
		c.closeBaseline(scope{pin.Server, pin.Kind})
		c.pins[pin.Key], c.used = nil, c.used.replacing(pin, nil)
		c.changes = append(c.changes, Change{Key: pin.Key, Action: actionEvict, Digest: pin.Observed(), From: Pending, Flag: flagPins})
	}
}

// closeBaseline keeps an evicted name from coming back as a first use.
func (d *delta) closeBaseline(at scope) {
	b := d.baselines[at]
	closed := !b.Opened.IsZero() && len(b.Cursors) == 0
	if !closed && !slices.ContainsFunc(d.advanced, func(b baseline) bool { return b.scope == at }) {
		d.advanced = append(d.advanced, baseline{scope: at, Opened: cmp.Or(b.Opened, now())})
	}
}

// bytesWanted adds up the definitions that only a lack of bytes would keep from being held, the rejected ones apart.
func (c *clearing) bytesWanted(sightings []*Sighting) (unruled, rejected int) {
	for _, s := range sightings {
		view := c.view(c.key(s))
		v := view.Version(s.Digest)
		switch {
		case v != nil && v.Definition != "", s.fault(c.Listing, usage{}) != "":
		case v.ruling() == Refused:
			rejected += len(s.Entry.Raw())
		case v != nil || view.unreviewed() < c.Limits.UnreviewedDigests:
			unruled += len(s.Entry.Raw())
		}
	}
	return unruled, rejected
}

// A spare is a version whose text can go.
type spare struct {
	key Key
	*Version
	listed bool
}

func (s spare) rank() int {
	switch {
	case s.Ruling != Refused:
		return 2
	case s.listed:
		return 1
	default:
		return 0
	}
}

// freeBytes drops texts, the rejected ones first and then the oldest. Nothing in the listing gives way to a rejected definition.
func (c *clearing) freeBytes(unruled, rejected int) {
	fits := func(wanted int) bool { return wanted == 0 || c.used.bytes+wanted <= int(c.Limits.PinnedBytesPerServer) }
	if fits(unruled + rejected) {
		return
	}
	for _, s := range c.spares() {
		switch {
		case !fits(unruled) && s.Ruling == Refused:
			c.shed(s)
		case !fits(unruled+rejected) && !s.listed && c.spend():
			c.shed(s)
		}
	}
}

func (c *clearing) spares() (spares []spare) {
	for key, slot := range c.slots {
		if pin, changed := c.pins[key]; slot.facts == nil || changed && pin == nil {
			continue
		}
		for i := range slot.facts.Versions {
			v := &slot.facts.Versions[i]
			listed := c.digests[v.Digest]
			idle := !listed && (v.Ruling == Unreviewed && !slot.view.Approves(v.Digest) || v.Basis != "" && v.Digest != slot.facts.Served)
			if v.Definition != "" && (v.Ruling == Refused || idle) {
				spares = append(spares, spare{key, v, listed})
			}
		}
	}
	slices.SortFunc(spares, func(a, b spare) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), a.FirstSeen.Compare(b.FirstSeen), cmp.Compare(a.Digest, b.Digest))
	})
	return spares
}

// shed drops a version's text, and keeps its digest and ruling. One that only pins.accept approved goes whole.
func (c *clearing) shed(s spare) {
	before := c.facts(s.key)
	pin := before.edited(s.key)
	if v := pin.Version(s.Digest); v.Ruling == Accepted {
		pin.remove(s.Digest)
	} else {
		v.Definition, v.Flag = "", flagBytes
	}
	state := c.view(s.key).State()
	change := Change{Key: s.key, Action: actionEvict, Digest: s.Digest, From: state, To: state, Flag: flagBytes, Decision: Decision{At: now()}}
	pin.remember(&change)
	c.set(pin)
	c.changes, c.used = append(c.changes, change), c.used.replacing(before, pin)
}

// displaced returns the unreviewed version that gives way to an entry past limits.unreviewedDigests, or "". Only an entry
// that was turned away last time too gets a place, so a definition that changes on each list does not churn the others.
func (o *observer) displaced(s *Sighting, facts *Pin) Digest {
	if o.turnedAway[facts.Key] != s.Digest || facts.unreviewed() == 0 || o.cramped || !o.spend() {
		return ""
	}
	return facts.Digests(Unreviewed)[0]
}
